"""What `describe`, `fit` and `predict` share in taking the user's files."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from mixsite.config import ModelSettings
from mixsite.crystal.crystal import Crystal
from mixsite.descriptors.settings import DescriptorSettings, settings_for
from mixsite.errors import MixsiteError
from mixsite.lattice.structures import Structures
from mixsite.models.registry import make_model
from mixsite.settings import Settings
from mixsite.validation import validate
from mixsite.yaml_file import read_yaml

if TYPE_CHECKING:
    from mixsite.lattice.configurations import Configurations
    from mixsite.lattice.observations import Observations
    from mixsite.lattice.orderings import Orderings
    from mixsite.lattice.parent import ParentLattice
    from mixsite.models.base import EnergyModel


class _Sections(Settings):
    descriptors: DescriptorSettings = DescriptorSettings()
    models: ModelSettings = ModelSettings()


def _read_sections(path: Path | None) -> _Sections:
    if path is None:
        return _Sections()
    content = read_yaml(path)
    if isinstance(content, dict) and "compounds" in content:  # A project's whole config.
        content = {key: content[key] for key in _Sections.model_fields if key in content}
    return validate(_Sections, content, path)


def descriptor_settings(name: str, path: Path | None) -> Settings:
    return settings_for(name, _read_sections(path).descriptors)


def configured_model(name: str, path: Path | None) -> "EnergyModel":
    sections = _read_sections(path)
    model = make_model(name)
    model.set_params(settings=sections.models.of_model(name))
    if "descriptor_settings" in model.get_params():
        model.set_params(descriptor_settings=sections.descriptors)
    return model


def protect(output: Path, *inputs: Path | None) -> None:
    """Refuse, before any work, an output that would replace an input or cannot be a file."""
    if output.is_dir():
        raise MixsiteError(f"{output}: is a folder. Give -o a file name.")
    if output.exists() and any(p and p.exists() and output.samefile(p) for p in inputs):
        raise MixsiteError(f"{output}: is also an input. Give -o another name.")


@contextmanager
def named(path: Path) -> Iterator[None]:
    """Say which file an error about structures is about."""
    try:
        yield
    except MixsiteError as error:
        raise MixsiteError(f"{path}: {error}") from error


def survey(X: Structures, parent: Crystal | None = None) -> str:
    """The symmetry found, for the user to check."""
    from mixsite.lattice.mapping import NoSharedLattice, describe_symmetry, infer_configurations

    try:
        return describe_symmetry(infer_configurations(X, parent).geometry)
    except NoSharedLattice:
        if parent:
            raise
        return "No shared lattice with mixed sites was found."


def read_parent(path: Path | None, substitute: list[str] | None) -> "ParentLattice | None":
    """The lattice that `--parent` and `--substitute` name."""
    from mixsite.cli.count import parse_substitute
    from mixsite.crystal.convert import as_crystal
    from mixsite.lattice.mapping import parent_of
    from mixsite.orderings.mixture import build_mixture
    from mixsite.orderings.settings import OrderingSettings

    if path is None:
        if substitute:
            raise MixsiteError("--substitute needs the crystal that it changes. Give --parent.")
        return None
    crystal = as_crystal(path, audit=False)
    if not substitute:
        return parent_of(crystal)
    settings = OrderingSettings.of({"substitute": parse_substitute(substitute)})
    return build_mixture(crystal, settings).parent


def read_listed(path: Path, parent: "ParentLattice | None") -> "Configurations | Orderings":
    """The structures whose ids a table uses."""
    from mixsite.lattice.mapping import map_structures
    from mixsite.orderings.structures import read_structures

    structures = read_structures(path).structures
    with named(path):
        return map_structures(structures, parent) if isinstance(structures, list) else structures


def read_known(
    path: Path,
    orderings: "Configurations | Orderings | None",
    parent: "ParentLattice | None",
    accept: list[str] | None,
    name: str = "energy",
) -> "Observations":
    """A file's values, as the workflow reads them. Whatever is left out is named."""
    import typer

    from mixsite.calculators.imports.external import read_observations
    from mixsite.models.cluster.outliers import suspects

    imported = read_observations(path, orderings, parent, name)
    known, rejected = imported.observations(name), list(imported.rejected)
    own = {key: frame.info.get("id", key) for key, frame in imported.structures.items()}
    ids = [str(own.get(key, key)) for key in known.orderings.ids]
    accepted = ",".join(accept or ()).split(",")
    doubted = suspects(known) if known.name == "energy" else {}
    doubted = {row: cause for row, cause in doubted.items() if ids[row] not in accepted}
    rejected += [
        (ids[row], f"{cause}. If it is right, pass --accept {ids[row]}")
        for row, cause in doubted.items()
    ]
    for entry, cause in rejected:
        typer.echo(f"Left out {entry}: {cause}.", err=True)
    return known[[row for row in range(len(known)) if row not in doubted]]
