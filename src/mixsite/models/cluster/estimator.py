"""The cluster model as a scikit-learn estimator."""

from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from mixsite.archive import write_archive
from mixsite.errors import MixsiteError
from mixsite.files import PathLike
from mixsite.lattice.configurations import Configurations
from mixsite.lattice.mapping import map_structures
from mixsite.lattice.observations import Observations
from mixsite.lattice.orderings import Orderings
from mixsite.lattice.parent import ParentLattice
from mixsite.lattice.structures import as_structures
from mixsite.models.base import FORMAT, EnergyModel, check_energies
from mixsite.models.cluster.posterior import Posterior, fit_posterior
from mixsite.models.cluster.settings import ClusterSettings
from mixsite.models.cluster.spins import has_spins, paramagnet

if TYPE_CHECKING:
    import pandas as pd


class ClusterModel(EnergyModel):
    """A Bayesian cluster expansion of the infinite lattice. It learns from any supercells.

    It has nothing to tune, and its standard deviations include what the clusters cannot explain.
    """

    name = "cluster"
    settings_type = ClusterSettings

    def __init__(self, settings: ClusterSettings | None = None) -> None:
        self.settings = settings

    @classmethod
    def from_posterior(cls, posterior: Posterior, settings: ClusterSettings | None = None) -> Self:
        model = cls(settings)
        model.posterior_ = posterior
        return model

    def fit(
        self, X: Any, y: Any, parent: Any = None, *, name: str = "energy", intensive: bool = False
    ) -> Self:
        """Learn energies in eV per cell, or the property `name` in any unit.

        The structures may have any cells and may be relaxed. They are mapped onto `parent`, the
        disordered crystal or its file, or onto the lattice that they imply. An `intensive` property
        stays the same when a cell is doubled, as a band gap does.
        """
        settings = ClusterSettings.of(self.settings)
        structures = X if isinstance(X, Orderings) else as_structures(X)
        values = check_energies(structures, y)
        orderings = (
            self.inputs(structures) if parent is None else map_structures(structures, parent)
        )
        observations = Observations.of(orderings, values, "file", name=name, intensive=intensive)
        self.posterior_ = fit_posterior(observations, settings)
        return self

    def inputs(self, X: Any) -> Orderings:
        return map_structures(X)

    def interactions(self) -> "pd.DataFrame":
        """The effective cluster interactions with their error bars, one row per term."""
        from mixsite.models.cluster.inspection import interactions

        check_is_fitted(self, "posterior_")
        return interactions(self.posterior_)

    def predict(self, X: Any, return_std: bool = False) -> Any:
        """Values, or (values, standard deviations): eV per cell for energies.

        A composition that is no combination of the training ones has an unknown offset. It is
        answered only together with its standard deviation, which is then as wide as that offset.
        Where the model has spins, a structure without moments gets the paramagnet's value.
        """
        orderings, posterior = self.place(X), self.posterior_
        if not return_std and not (covered := posterior.covers(orderings)).all():
            raise MixsiteError(
                f"Structure {covered.argmin()} has a composition whose {posterior.name} the "
                "training data do not fix. Fit on values at more compositions."
            )
        if not len(posterior.space.spin_columns):
            return posterior.predict(orderings) if return_std else posterior.values(orderings)
        unpolarised = paramagnet(posterior).predict(orderings)
        values, std = np.where(has_spins(X), posterior.predict(orderings), unpolarised)
        return (values, std) if return_std else values

    def covers(self, X: Any) -> np.ndarray:
        return self.posterior_.covers(self.place(X))

    def place(self, X: Any) -> Orderings:
        """Structures as orderings of the model's lattice."""
        check_is_fitted(self, "posterior_")
        parent = self.posterior_.parent
        X = Orderings.of(parent, [X]) if isinstance(X, Configurations) else X
        if isinstance(X, Orderings):
            # With the lattice's own axes and origin, no atom needs to be matched.
            with suppress(MixsiteError):
                self.posterior_.design(Orderings.of(parent, [part[:1] for part in X.parts]))
                return replace(X, parent=parent)
        return map_structures(list(X) if isinstance(X, Orderings) else X, parent)

    def save(self, path: PathLike) -> None:
        """Write the fitted model to one file, for `load_model`."""
        check_is_fitted(self, "posterior_")
        header = {
            "name": self.name,
            "settings": ClusterSettings.of(self.settings).model_dump(mode="json"),
            "lattice": self.posterior_.parent.to_json(),
            "property": self.posterior_.name,
            "intensive": self.posterior_.intensive,
            "potential": self.posterior_.potential,
        }
        write_archive(path, *FORMAT, header, self.posterior_.to_arrays())

    def _load(self, header: dict[str, Any], arrays: dict[str, np.ndarray]) -> Self:
        self.settings = ClusterSettings.of(header["settings"])
        parent = ParentLattice.from_json(header["lattice"])
        posterior = Posterior.from_arrays(parent, arrays, header["property"], header["intensive"])
        self.posterior_ = replace(posterior, potential=header.get("potential", ""))
        return self
