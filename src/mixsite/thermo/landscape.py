"""Every ordering's energy, computed or predicted, and the odds of each being lowest."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from mixsite.lattice.configurations import Configurations
from mixsite.lattice.ids import fingerprints
from mixsite.lattice.orderings import Orderings
from mixsite.models.cluster.posterior import Belief, Posterior
from mixsite.thermo.hull import TIE, Compositions

DRAWS = 400
RIVALS = 3000
"""The most orderings followed as possible ground states."""
MEAN_ABSOLUTE = np.sqrt(2 / np.pi)
"""The mean absolute value of a standard normal variable."""
PRECISION = 1e-5
"""eV per atom to which DFT energies of one cell can be told apart."""
ACROSS_CELLS = {"ionic": 2e-4, "covalent": 5e-4, "metallic": 1e-3}
"""The same for unlike cells, with the default k-point meshes."""
UNLIKELY = 0.05
"""The chance of a lower ordering below which none is sought, and a ground state is confirmed."""


@dataclass(frozen=True, eq=False)
class Landscape:
    orderings: Orderings
    posterior: Posterior | None
    """Not needed where every energy is known."""
    computed: np.ndarray
    """Whether the energy is from DFT, ours or a file's."""
    energies: np.ndarray
    """eV per cell, each of its own cell."""
    std: np.ndarray
    potential: np.ndarray | None = None
    """The potential's relaxed energies, or NaN."""
    precision: float = PRECISION
    """eV per atom. Orderings closer than this are a tie."""
    seed: int = 0

    @classmethod
    def of(
        cls,
        orderings: Orderings,
        posterior: Posterior | None,
        known_rows: np.ndarray,
        known_energies: np.ndarray,
        seed: int = 0,
        *,
        errors: np.ndarray | float = 0.0,
        potential: np.ndarray | None = None,
        precision: float = PRECISION,
    ) -> "Landscape":
        """`errors` are the standard deviations of the known energies."""
        energies, std = np.zeros((2, len(orderings)))
        if posterior is not None:
            energies, std = posterior.predict(orderings, potential)
        elif potential is not None:
            energies = potential.copy()
        computed = np.zeros(len(orderings), dtype=bool)
        computed[known_rows], energies[known_rows], std[known_rows] = True, known_energies, errors
        return cls(orderings, posterior, computed, energies, std, potential, precision, seed)

    @cached_property
    def settled(self) -> np.ndarray:
        """Whether the energy is no prediction: it is DFT's or, without any DFT, the potential's."""
        alone = self.posterior is None or self.posterior.expansion.is_potential
        if self.potential is None or not alone:
            return self.computed
        return self.computed | np.isfinite(self.potential)

    @cached_property
    def compositions(self) -> Compositions:
        return Compositions.of(self.orderings)

    @cached_property
    def levels(self) -> np.ndarray:
        """Energies per primitive cell, in which cells of any size compare."""
        return self.energies / self.orderings.sizes

    @cached_property
    def atoms(self) -> np.ndarray:
        """Atoms per primitive cell."""
        return self.orderings.atom_counts.clip(1) / self.orderings.sizes

    @cached_property
    def lots(self) -> np.ndarray:
        return lots(self.orderings, self.seed)

    @cached_property
    def error(self) -> float:
        """The expected mean absolute error of the predicted energies, in meV/atom."""
        if self.settled.all():
            return 0.0
        errors = self.std / self.orderings.atom_counts.clip(1)
        return float(1000 * MEAN_ABSOLUTE * errors[~self.settled].mean())

    @cached_property
    def lowest(self) -> np.ndarray:
        """The row of each composition's lowest energy."""
        return np.array([self.ranked(rows, 1)[0] for rows in self.compositions.members])

    def ranked(self, rows: np.ndarray, count: int) -> np.ndarray:
        """The lowest few of `rows`, in order. Of equal energies, a computed one comes first."""
        if not len(rows):
            return rows
        levels = np.rint((self.levels[rows] - self.levels[rows].min()) / TIE)
        return rows[least(2 * levels + ~self.settled[rows], self.lots[rows], count)]

    def belief(self, rows: np.ndarray) -> Belief:
        assert self.posterior is not None
        potential = None if self.potential is None else self.potential[rows]
        return self.posterior.belief(self.orderings[rows], potential)

    def draws(self, rows: np.ndarray, count: int = DRAWS) -> np.ndarray:
        """(count, rows) `levels` drawn from the posterior, in mirrored pairs."""
        random, open_ = np.random.default_rng(self.seed), ~self.settled[rows]
        errors, noise = np.zeros((count // 2, len(rows))), self.std[rows].copy()
        if open_.any():
            belief = self.belief(rows[open_])
            normal = random.standard_normal((count // 2, belief.loadings.shape[1]))
            errors[:, open_], noise[open_] = normal @ belief.loadings.T, np.sqrt(belief.noise)
        errors += noise * random.standard_normal(errors.shape)
        return (self.energies[rows] + np.vstack([errors, -errors])) / self.orderings.sizes[rows]

    @cached_property
    def odds(self) -> "Odds":
        groups, ground, std = self.compositions.groups, self.lowest, self.std / self.orderings.sizes
        scores = (self.levels - self.levels[ground][groups]) / (std + std[ground][groups] + TIE)
        rivals = least(scores.round(6), self.lots, RIVALS)
        known = [self.ranked(rows[self.settled[rows]], 1) for rows in self.compositions.members]
        rows = np.unique(np.concatenate([rivals[scores[rivals] < 5], ground, *known]))
        rows = rows[np.lexsort((self.lots[rows], ~self.settled[rows], groups[rows]))]
        draws = self.draws(rows, DRAWS if self.std[rows].any() else 2)
        starts = np.searchsorted(groups[rows], np.arange(len(ground) + 1))
        # What lies below a known energy by less than its precision has not beaten it.
        contest = draws - self.settled[rows] * self.precision * self.atoms[rows]
        columns = np.column_stack([a + contest[:, a:b].argmin(axis=1) for a, b in pairwise(starts)])
        minima = np.take_along_axis(draws, columns, axis=1)
        hulls = (
            minima if len(ground) == 1 else np.array([self.compositions.hull(m) for m in minima])
        )
        return Odds(rows[columns], minima, minima < hulls + TIE)

    @cached_property
    def probability_lower(self) -> np.ndarray:
        """Per composition, the chance that a predicted ordering lies below all the settled ones."""
        return (~self.settled[self.odds.winners]).mean(axis=0)


@dataclass(frozen=True, eq=False)
class Odds:
    """Each array is (draws from the posterior, compositions)."""

    winners: np.ndarray
    """The row that lies lowest."""
    minima: np.ndarray
    on_hull: np.ndarray


def lots(orderings: Orderings, seed: int) -> np.ndarray:
    """Per ordering, a random number in [0, 1) that depends on the ordering, not on its row.

    These lots draw samples and break ties, alike on every machine.
    """

    def draw(part: Configurations) -> np.ndarray:
        own = seed
        if len(orderings.parts) > 1:  # The same occupations are another crystal in another cell.
            own += int(orderings.parent.locate(part.geometry).hermite.ravel() @ 101 ** np.arange(9))
        salt = np.random.default_rng(own).integers(2**63, dtype=np.uint64)
        salted = fingerprints(part.occupations) ^ salt
        return (fingerprints(salted.view(np.uint8).reshape(-1, 8)) >> np.uint64(11)) / 2**53

    return orderings.gather(draw)


def least(values: np.ndarray, lots: np.ndarray, count: int) -> np.ndarray:
    """Indices of the `count` least values, in order, with ties decided by lot."""
    few = np.arange(len(values))
    if count < len(values):
        few = np.flatnonzero(values <= np.partition(values, count)[count])
    return few[np.lexsort((lots[few], values[few]))][:count]
