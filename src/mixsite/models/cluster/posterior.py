"""The cluster model's belief about every ordering of one lattice. It needs no scikit-learn."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields
from functools import cached_property, lru_cache

import numpy as np

from mixsite.clusters.hamiltonian import Hamiltonian
from mixsite.clusters.space import ClusterSpace
from mixsite.errors import MixsiteError
from mixsite.lattice.configurations import Configurations
from mixsite.lattice.observations import Observations
from mixsite.lattice.orderings import Orderings
from mixsite.lattice.parent import ParentLattice
from mixsite.lattice.states import REVERSED
from mixsite.models.cluster.prior import build_prior, noise_scales
from mixsite.models.cluster.regression import Prior, noise_variances, symmetric_root
from mixsite.models.cluster.settings import ClusterSettings
from mixsite.models.cluster.sources import Expansion, learn
from mixsite.models.threads import one_thread
from mixsite.models.trend import unfixed_amounts

CHUNK = 2048
SYSTEMATIC = 2.0
"""The part of the omitted terms that has one sign throughout, against the noise. It is the larger,
because the fitted terms absorb most of it. Set on Cu-Au, from 8 atoms to 108."""


@dataclass(frozen=True, eq=False)
class Belief:
    """Some orderings' values are `values + loadings @ normal`, plus independent noise."""

    values: np.ndarray
    loadings: np.ndarray
    noise: np.ndarray
    """Variances."""

    @property
    def std(self) -> np.ndarray:
        return np.sqrt(np.einsum("ij,ij->i", self.loadings, self.loadings) + self.noise)


@dataclass(frozen=True, eq=False)
class Posterior:
    """Values are `design @ (mean + root @ normal)` plus independent noise, per cell.

    The orderings X may be in any supercells of `parent`.
    """

    space: ClusterSpace
    expansion: Expansion
    """Of the truth, given the potential's expansion if there is one."""
    of_potential: Expansion | None = None
    """Only where the truth is something else: DFT, or values from a file."""
    name: str = "energy"
    intensive: bool = False
    potential: str = ""
    """The label of the potential that the values or their geometries rest on, if any."""

    @property
    def parent(self) -> ParentLattice:
        return self.space.parent

    @property
    def mean(self) -> np.ndarray:
        return self.expansion.mean[1:]

    @cached_property
    def root(self) -> np.ndarray:
        """Square and symmetric."""
        covariance = self.expansion.covariance[1:, 1:]
        if self.of_potential is not None:
            covariance = covariance + self._squared_weight * self.of_potential.covariance[1:, 1:]
        with one_thread():
            return symmetric_root(covariance)

    @property
    def potential_weight(self) -> tuple[float, float] | None:
        """The mean and standard deviation of the truth's slope in the potential's value."""
        return None if self.of_potential is None else self.expansion.weight

    def design(self, X: Orderings) -> np.ndarray:
        design = self.space.design(X)
        return design / self.space.sizes(design)[:, None] if self.intensive else design

    def covers(self, X: Orderings) -> np.ndarray:
        """Whether the known values fix each composition's offset."""
        counts = species_counts(X, self.space.species)
        return unfixed_amounts(counts, self.expansion.unfixed) == 0

    def values(self, X: Orderings) -> np.ndarray:
        """The predictions alone, which is quicker."""
        return np.concatenate([self.design(X[rows]) @ self.mean for rows in chunks(len(X))])

    def predict(
        self, X: Orderings, potential: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Values and their standard deviations.

        `potential` has each ordering's own value from the potential, or NaN. A model of the
        potential alone returns those as they are.
        """
        answers = []
        for rows in chunks(len(X)):
            belief = self.belief(X[rows], None if potential is None else potential[rows])
            answers.append([belief.values, belief.std])
        values, std = np.hstack(answers)
        return values, std

    def belief(self, X: Orderings, potential: np.ndarray | None = None) -> Belief:
        """As `predict`, with the errors' correlations. Calls that all give a `potential`, or that
        all give none, share their normal variables."""
        design = self.design(X)
        values, biases = design @ self.mean, self.biases(design)
        if potential is None or (self.of_potential is None and not self.expansion.is_potential):
            return Belief(values, np.hstack([design @ self.root, biases]), self._noise(design))
        unknown = np.isnan(potential)
        if self.of_potential is None:
            # Spins stay as uncertain as they were.
            design[~unknown] *= np.isin(range(len(self.mean)), self.space.spin_columns)
            noise = np.zeros(len(values))
            noise[unknown] = self._noise(design[unknown])
            loadings = np.hstack([design @ self.root, biases * unknown[:, None]])
            return Belief(np.where(unknown, values, potential), loadings, noise)
        # The truth follows what the potential's own expansion misses by the potential's weight.
        missed = np.where(unknown, 0, potential - design @ self.of_potential.mean[1:])
        shared = np.zeros((len(design), len(self.mean) + 1))
        shared[unknown] = design[unknown] @ self.of_potential.root[1:]
        biases[~unknown, 1] = 0
        own = np.column_stack([missed, design]) @ self.expansion.root
        return Belief(
            values + self.expansion.mean[0] * missed,
            np.hstack([own, self._squared_weight**0.5 * shared, biases]),
            self._noise(design, unknown),
        )

    def hamiltonian(self, coefficients: np.ndarray | None = None) -> Hamiltonian:
        """`design @ coefficients` in every supercell, by default for the mean.

        For an intensive property it gives the value times the number of primitive cells.
        """
        return self.space.hamiltonian(self.mean if coefficients is None else coefficients)

    @property
    def _squared_weight(self) -> float:
        return float(self.expansion.mean[0] ** 2 + self.expansion.covariance[0, 0])

    def biases(self, design: np.ndarray) -> np.ndarray:
        """Per source, a prediction's error if what the clusters miss had one sign throughout.

        The gain from relaxing a small cell's shape has. It cancels between cells that are alike,
        but no number of small cells averages it out of a large one.
        """
        scales, sizes = noise_scales(self.space, design), self.space.sizes(design)
        parts = [self.expansion, *([] if self.of_potential is None else [self.of_potential])]
        biases = [design @ x.bias - sizes * noise_variances(x.noise, scales) ** 0.5 for x in parts]
        return SYSTEMATIC * np.column_stack(biases) * [1, self._squared_weight**0.5][: len(parts)]

    def _noise(self, design: np.ndarray, unknown: np.ndarray | bool = True) -> np.ndarray:
        scales = noise_scales(self.space, design)
        noise = noise_variances(self.expansion.noise, scales)
        if self.of_potential is not None:
            noise += (
                unknown * self._squared_weight * noise_variances(self.of_potential.noise, scales)
            )
        return noise * np.square(self.space.sizes(design))

    def to_arrays(self) -> dict[str, np.ndarray]:
        arrays = self.space.to_arrays()
        for prefix, part in ("", self.expansion), ("potential_", self.of_potential):
            if part is not None:
                arrays |= {prefix + f.name: np.asarray(vars(part)[f.name]) for f in fields(part)}
        return arrays

    @classmethod
    def from_arrays(
        cls, parent: ParentLattice, arrays: Mapping[str, np.ndarray], name: str, intensive: bool
    ) -> "Posterior":
        def read(prefix: str) -> Expansion:
            mean, covariance, noise, unfixed, bias, flag, weight = (
                arrays[prefix + field.name] for field in fields(Expansion)
            )
            return Expansion(
                mean, covariance, noise, unfixed, bias, bool(flag), (weight[0], weight[1])
            )

        of_potential = read("potential_") if "potential_mean" in arrays else None
        space = ClusterSpace.from_arrays(parent, arrays)
        return cls(space, read(""), of_potential, name, intensive)


@one_thread()
def fit_posterior(
    observations: Observations, settings: ClusterSettings | None = None, *, of_dft: bool = False
) -> Posterior:
    """Learn from values in any cells. With none this is the prior.

    With the potential's values alone, the model is of the potential. `of_dft` then asks for what
    DFT would give instead, which is less certain: that is the model that chooses the first runs.
    """
    if not (np.isfinite(observations.values).all() and np.isfinite(observations.errors).all()):
        raise MixsiteError(f"Every {observations.name} must be finite. Leave failed runs out.")
    space, prior = basis(observations.orderings.parent, ClusterSettings.of(settings).order)
    truth, of_potential = learn(space, prior, observations, of_dft)
    return Posterior(space, truth, of_potential, observations.name, observations.intensive)


@lru_cache(maxsize=2)
def basis(parent: ParentLattice, order: int) -> tuple[ClusterSpace, Prior]:
    """Kept, since every fold and round has the same."""
    if not len(parent.mixed):
        raise MixsiteError("The crystal has no mixed site, so there are no orderings to learn.")
    space = ClusterSpace(parent, order)
    return space, build_prior(space)


def chunks(rows: int) -> Iterator[slice]:
    return (slice(start, start + CHUNK) for start in range(0, max(rows, 1), CHUNK))


def species_counts(X: Orderings, species: list[int]) -> np.ndarray:
    """(orderings, species) on the parent's mixed sites, vacancies included and spins ignored."""

    def count(part: Configurations) -> np.ndarray:
        cell = part.geometry
        sites = np.flatnonzero(np.isin(X.parent.locate(cell).basis, X.parent.mixed))
        fixed = [cell.allowed[site][0] for site in np.setdiff1d(sites, cell.mixed)]
        held = part.sites_holding
        return np.transpose([fixed.count(z) + held(z) + held(REVERSED[z]) for z in species])

    return X.gather(count) if species else np.empty((len(X), 0), dtype=np.int64)
