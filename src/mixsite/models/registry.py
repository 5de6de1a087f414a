"""Models by name. Each is imported only when it is asked for."""

from typing import TYPE_CHECKING, Any

from mixsite.descriptors.settings import DESCRIPTORS
from mixsite.errors import MixsiteError
from mixsite.files import PathLike

if TYPE_CHECKING:
    from mixsite.models.base import EnergyModel

MODELS = ("cluster", *(f"krr-{name}" for name in DESCRIPTORS), "hdnn", "cgcnn")


def make_model(name: str, settings: Any = None, **options: Any) -> "EnergyModel":
    """An unfitted model. `options` go to its constructor."""
    if name not in MODELS:
        raise MixsiteError(f"There is no model {name!r}. Choose from {', '.join(MODELS)}.")
    if name == "cluster":
        from mixsite.models.cluster.estimator import ClusterModel

        return ClusterModel(settings=settings, **options)
    if name == "hdnn":
        from mixsite.models.networks.hdnn import HDNN

        return HDNN(settings=settings, **options)
    if name == "cgcnn":
        from mixsite.models.networks.cgcnn import CGCNN

        return CGCNN(settings=settings, **options)
    from mixsite.models.krr.estimator import KRR

    return KRR(descriptor=name.removeprefix("krr-"), settings=settings, **options)


def load_model(path: PathLike) -> "EnergyModel":
    """The model that `save` wrote to `path`."""
    from mixsite.archive import read_archive
    from mixsite.models.base import FORMAT

    header, arrays = read_archive(path, *FORMAT)
    if (header["name"], header["version"]) == ("cluster", 1):
        from mixsite.models.cluster.released import OneCellModel

        return OneCellModel()._load(header, arrays)
    return make_model(header["name"])._load(header, arrays)
