"""What every energy model shares: input checks, the composition trend and the saved file."""

from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin, clone
from sklearn.utils.validation import check_is_fitted

from mixsite.archive import write_archive
from mixsite.crystal.convert import as_crystal
from mixsite.crystal.crystal import Crystal
from mixsite.errors import MixsiteError
from mixsite.files import PathLike
from mixsite.lattice.configurations import Configurations
from mixsite.lattice.geometry import Geometry
from mixsite.lattice.mapping import infer_configurations, occupations_on
from mixsite.lattice.orderings import Orderings
from mixsite.lattice.structures import Structures, as_structures, element_counts, symbols
from mixsite.models.trend import Trend, unfixed_amounts
from mixsite.settings import Settings

FORMAT = ("model", 2)
State = tuple[dict[str, Any], dict[str, np.ndarray]]
"""What a model saves: JSON values, and arrays."""


class EnergyModel(RegressorMixin, BaseEstimator):
    """A scikit-learn regressor from structures to energies in eV per cell.

    X is `Configurations` or a sequence of ASE or pymatgen structures. One energy per element is
    fitted first, and a subclass learns what that leaves. A subclass stores its constructor's
    `settings`, sets `name` and `settings_type`, and defines `_fit`, `_predict`, `_state` and
    `_restore`.
    """

    name: str
    """The name that `make_model` and `mixsite fit --model` know it by."""
    settings_type: ClassVar[type[Settings]]
    settings: Any = None

    def fit(self, X: Any, y: Any, parent: Crystal | PathLike | None = None) -> Self:
        """Learn energies in eV per cell.

        With a `parent`, the disordered crystal, every structure here and in `predict` is moved
        onto its ideal sites, so that energies of relaxed structures are learnt from the ordering.
        """
        if isinstance(self.settings, dict):
            self.settings = self.settings_type.of(self.settings)
        structures = as_structures(X)
        self.parent_geometry_ = None
        if parent is not None:
            structures = infer_configurations(structures, as_crystal(parent))
            self.parent_geometry_ = structures.geometry
        energies = check_energies(structures, y)
        self.elements_, counts = element_counts(structures)
        sizes = counts.sum(axis=1)
        trend = Trend(counts / sizes[:, None])
        self.element_energies_, self.unfixed_ = trend.coefficients(energies / sizes), trend.unfixed
        self._fit(structures, energies - counts @ self.element_energies_)
        return self

    def predict(self, X: Any, return_std: bool = False) -> Any:
        """Energies, or (energies, standard deviations), in eV per cell.

        A composition that is no combination of the training ones has an unknown offset. It is
        answered only together with its standard deviation, which is then as wide as that offset.
        """
        check_is_fitted(self, "elements_")
        structures = as_structures(X)
        counts = self._counts(structures)
        if self.parent_geometry_ is not None:
            occupations = occupations_on(self.parent_geometry_, structures)
            structures = Configurations(self.parent_geometry_, occupations, np.ones(len(counts)))
        unfixed = unfixed_amounts(counts, self.unfixed_)
        if unfixed.any() and not return_std:
            raise MixsiteError(
                f"Structure {unfixed.argmax()} has a composition whose energy the training data "
                "do not fix. Fit on energies at more compositions."
            )
        residuals, std = self._predict(structures, return_std)
        energies = counts @ self.element_energies_ + residuals
        if not return_std:
            return energies
        assert std is not None
        return energies, np.hypot(std, unfixed * max(10, 2 * np.abs(self.element_energies_).max()))

    def summary(self) -> str:
        """What `mixsite fit` tells the user about the fit, if anything."""
        return ""

    def inputs(self, X: Any) -> "Structures | Orderings":
        """X in the form that this model reads quickest, for fitting on several parts of it."""
        return as_structures(X)

    def prepared_for(self, X: Structures) -> Self:
        """An unfitted copy whose clones share any work on X that needs no energies."""
        return clone(self)

    def covers(self, X: Structures) -> np.ndarray:
        """Whether each structure's elements were seen, and its composition is fixed, in fitting."""
        elements, counts = element_counts(X)
        seen = counts @ (elements[:, None] == self.elements_)
        fixed = unfixed_amounts(seen, self.unfixed_) == 0
        return fixed & (seen.sum(axis=1) == counts.sum(axis=1))

    def trend(self, X: Structures) -> np.ndarray:
        """The part of each energy that is linear in the numbers of atoms."""
        return self._counts(X) @ self.element_energies_

    def _counts(self, X: Structures) -> np.ndarray:
        elements, counts = element_counts(X)
        unseen = np.setdiff1d(elements, self.elements_)
        if len(unseen):
            raise MixsiteError(
                f"The model has not seen {symbols(unseen)}: it was fitted on "
                f"{symbols(self.elements_)}. Fit one on data with every element."
            )
        return counts @ (elements[:, None] == self.elements_).astype(float)

    def save(self, path: PathLike) -> None:
        """Write the fitted model to one file, for `load_model`."""
        check_is_fitted(self, "elements_")
        state, arrays = self._state()
        header = {
            "name": self.name,
            "settings": (self.settings or self.settings_type()).model_dump(mode="json"),
            "elements": self.elements_.tolist(),
            "element_energies": self.element_energies_.tolist(),
            "unfixed": self.unfixed_.tolist(),
            "parent": self.parent_geometry_ and self.parent_geometry_.to_json(),
            "state": state,
        }
        write_archive(path, *FORMAT, header, arrays)

    def _load(self, header: dict[str, Any], arrays: dict[str, np.ndarray]) -> Self:
        self.settings = self.settings_type.model_validate(header["settings"])
        self.elements_ = np.array(header["elements"])
        self.element_energies_ = np.array(header["element_energies"])
        self.unfixed_ = np.array(header["unfixed"])
        self.parent_geometry_ = header["parent"] and Geometry.from_json(header["parent"])
        self._restore(header["state"], arrays)
        return self

    def _fit(self, X: Structures, residuals: np.ndarray) -> None:
        """Learn the energies less the trend, in eV per cell."""
        raise NotImplementedError

    def _predict(self, X: Structures, return_std: bool) -> tuple[np.ndarray, np.ndarray | None]:
        """Residuals in eV per cell and, if asked for, their standard deviations."""
        raise NotImplementedError

    def _state(self) -> State:
        raise NotImplementedError

    def _restore(self, state: dict[str, Any], arrays: dict[str, np.ndarray]) -> None:
        raise NotImplementedError


def check_energies(X: "Structures | Orderings", y: Any) -> np.ndarray:
    """One finite float64 energy per structure, in data that there is something to learn from."""
    energies = np.asarray(y, dtype=float)
    if energies.shape != (len(X),):
        raise MixsiteError(
            f"There are {len(X)} structures and {energies.size} energies. Give one energy each."
        )
    if not np.isfinite(energies).all():
        raise MixsiteError(
            f"The energy of structure {np.isfinite(energies).argmin()} is missing or not finite. "
            "Correct it or leave the structure out."
        )
    if isinstance(X, Configurations) and not len(X.geometry.mixed):
        raise MixsiteError("The cell has no mixed site, so there are no orderings to learn.")
    if len(X) < 2:
        raise MixsiteError("One energy is too few to fit a model. Give at least two.")
    first, *_ = X[:1]
    if all(atoms == first for atoms in X):
        raise MixsiteError("Every structure is the same. Give energies of different orderings.")
    return energies
