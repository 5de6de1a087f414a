"""What the potential relaxes and what DFT computes next, among any set of candidates.

Both choose what most lowers the variance of the targets' energies, per unit of cost. Both also
follow up the orderings that may be ground states.
"""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from mixsite.lattice.observations import Observations
from mixsite.lattice.orderings import Orderings
from mixsite.learning import stopping
from mixsite.learning.candidates import Candidates
from mixsite.learning.design import Design
from mixsite.models.cluster.posterior import Belief, Posterior, species_counts
from mixsite.models.cluster.spins import paramagnet
from mixsite.models.threads import one_thread
from mixsite.thermo.hull import TIE
from mixsite.thermo.landscape import MEAN_ABSOLUTE, UNLIKELY, Landscape, least, lots

MOST_CANDIDATES = 1200
OVERHEAD_ATOMS = 12
"""A relaxation costs as much as its atoms and this many more."""
NEAR_HULL = 1e-3
"""eV per atom above the hull within which a possible energy earns an ordering a relaxation."""
PROBED = 3
"""How many of one composition's lowest orderings are checked for a state behind their symmetry."""
CONFIRM_EVERY = 3
"""One run in this many goes to a possible ground state, while any is left."""
HORIZON = 20
"""Small early batches are parts of one plan for this many energies, which beats several plans."""
OFF_HULL = 0.2
"""What a composition's ground state counts, against one on the convex hull."""


class Runs(NamedTuple):
    rows: np.ndarray
    costs: np.ndarray
    met: bool
    """Whether the target error was met before them."""


@dataclass(frozen=True, eq=False)
class Choice:
    """Masks, arrays and results go by the rows of the candidates' `orderings`."""

    candidates: Candidates
    known: Observations
    """The energies so far, with the ids that the candidates have."""
    posterior: Posterior
    seed: int = 0

    @property
    def orderings(self) -> Orderings:
        return self.candidates.orderings

    @cached_property
    def potential(self) -> np.ndarray:
        """Relaxed energies in eV per cell, or NaN."""
        return _energies(self.known[self.known.sources == "potential"], self.orderings)

    @cached_property
    def dft(self) -> np.ndarray:
        """The same from DFT."""
        return _energies(self.known[self.known.sources != "potential"], self.orderings)

    @cached_property
    def landscape(self) -> Landscape:
        """Of the wanted orderings."""
        wanted = self.candidates.wanted
        rows = np.flatnonzero(np.isfinite(self.dft[wanted]))
        return Landscape.of(
            self.orderings[wanted],
            self.posterior,
            rows,
            self.dft[wanted][rows],
            self.seed,
            potential=self.potential[wanted],
            precision=self.candidates.precision,
        )

    @one_thread()
    def to_survey(self, free: np.ndarray, count: int) -> np.ndarray:
        """The free orderings whose relaxed energies would teach the most, before any DFT."""
        of_potential = paramagnet(self.posterior)
        rows = self._sample(free, max(count, MOST_CANDIDATES))
        if count >= len(rows) or not count:
            return rows[:count]
        targets = self._relative(of_potential.belief(self.candidates.targets).loadings)
        costs = self.orderings.atom_counts[rows] + OVERHEAD_ATOMS
        design = Design(of_potential.belief(self.orderings[rows]), targets, costs)
        return rows[[design.add(design.best()) for _ in range(count)]]

    def smallest(self, count: int) -> np.ndarray:
        """The orderings of the smallest cells."""
        return least(self.orderings.sizes, self._lots, count)

    def to_relax(self, free: np.ndarray, count: int, listed: int) -> np.ndarray:
        """The free orderings that may lie on the hull, or among the `listed` lowest."""
        rows, heights, ranks, stds = self._standing
        single = len(self.landscape.compositions) == 1
        lowest_possible = heights - 2 * stds
        near = (lowest_possible < NEAR_HULL) | (ranks < (listed if single else 1))
        near &= free[rows]
        # The predicted ground states go first.
        order = np.where(ranks == 0, heights - 1, lowest_possible)[near].round(7)
        return rows[near][least(order, self._lots[rows][near], count)]

    def to_probe(self, free: np.ndarray, count: int) -> np.ndarray:
        """The lowest of the relaxed orderings, where `free` says that they were not yet probed."""
        rows, heights, ranks, _ = self._standing
        single = len(self.landscape.compositions) == 1
        low = (ranks < PROBED) if single else (ranks == 0) & (heights < NEAR_HULL)
        return rows[low & free[rows]][:count]

    @one_thread()
    def to_compute(
        self,
        free: np.ndarray,
        count: int,
        cost_of: Callable[[Orderings], np.ndarray] | None = None,
        allowance: float = np.inf,
        target: float | None = None,
    ) -> Runs:
        """Up to `count` free orderings for DFT, whose costs stay within `allowance`.

        One in three is a possible ground state; all are, once the `target` error in meV/atom is
        met. By default a run costs the square of its atoms. A lower `count` gives the first ones.
        """
        computed, wanted = self.known.sources != "potential", np.flatnonzero(self.candidates.wanted)
        met = stopping.meets(target, self.error, computed.sum() - self._trend_terms)
        rivals = wanted[self._rivals(free[wanted])][: 3 * count]
        rows = np.unique(np.r_[self._sample(free, max(count, MOST_CANDIDATES)), rivals])
        rows = rows[np.argsort(self._lots[rows])]
        if not len(rows):
            return Runs(rows, np.empty(0), met)
        orderings = self.orderings[rows]
        costs = cost_of(orderings) if cost_of else np.square(orderings.atom_counts.clip(1) / 1e3)
        belief = self.posterior.belief(orderings, self.potential[rows])
        design = Design(belief, self._targets.loadings, costs)
        waiting = [int((rows == row).argmax()) for row in rivals]
        if not np.ptp(costs) and not met:
            # Runs of one cost can be exchanged, so the choice is from the best batch as a whole.
            # Each round doubles what is known, whether or not the budget cuts it short.
            size = max(count, computed.sum())
            planned = max(size, min(HORIZON, len(self.orderings) // 4) - computed.sum())
            batch = deepcopy(design).best_batch(waiting[: -(-size // CONFIRM_EVERY)], planned)
            design.open = np.isin(range(len(rows)), batch)
        predicted = np.isin(rows, wanted[self.landscape.lowest])
        chosen: list[int] = []
        while len(chosen) < count:
            design.open &= costs <= allowance - costs[chosen].sum()
            due = [index for index in waiting if design.open[index]]
            teach = not met and design.open.any()
            if teach:
                # While the model is rough, a mere rival is worth no more than a teaching run, and
                # a large ground state must not use up what the small cells need first.
                limits = np.where(predicted, allowance / 4, 2 * costs[design.best()])
                due = [index for index in due if costs[index] <= limits[index]]
            if due and not (teach and len(chosen) % CONFIRM_EVERY):
                chosen.append(design.add(due[0]))
            elif teach:
                chosen.append(design.add(design.best()))
            else:
                break
        return Runs(rows[chosen], costs[chosen], met)

    @cached_property
    def error(self) -> float:
        """The expected mean absolute error of the targets' energy differences, in meV/atom."""
        unknown = ~np.isin(self.candidates.targets.ids, self.orderings.ids[np.isfinite(self.dft)])
        return float(
            1000 * MEAN_ABSOLUTE * self._targets.std[unknown].sum() / max(1, unknown.sum())
        )

    @cached_property
    def _targets(self) -> Belief:
        """Per atom. What the clusters miss counts only in a target that DFT could compute, since
        it averages out of the bulk crystal that the others stand for."""
        targets = self.candidates.targets
        own = np.isin(targets.ids, self.orderings.ids[self.candidates.affordable])
        potential = _energies(self.known[self.known.sources == "potential"], targets)
        belief = self.posterior.belief(targets, np.where(own, potential, np.nan))
        atoms = targets.atom_counts.clip(1)
        noise = own * belief.noise / atoms**2
        return Belief(belief.values / atoms, self._relative(belief.loadings), noise)

    @property
    def _trend_terms(self) -> int:
        """How many energies the trend in composition takes."""
        computed = self.known.orderings[self.known.sources != "potential"]
        counts = species_counts(computed, self.posterior.space.species)
        return int(np.linalg.matrix_rank(counts)) if len(counts) else 0

    def _rivals(self, free: np.ndarray) -> np.ndarray:
        """Free rows of the landscape that may be ground states: those predicted on the hull, and
        then the others by their odds."""
        landscape, known = self.landscape, self.known
        has_spins = len(self.posterior.space.spin_columns)
        if len(known) < 2 or (has_spins and (known.sources == "potential").all()):
            return np.empty(0, dtype=np.int64)  # nothing is known yet of what lies low
        odds, lowest = landscape.odds, landscape.lowest
        levels = landscape.levels[lowest]
        stable = lowest[free[lowest] & (levels < landscape.compositions.hull(levels) + TIE)]
        rows, inverse = np.unique(odds.winners.ravel(), return_inverse=True)
        worth = np.where(odds.on_hull, 1, OFF_HULL).ravel()
        chances = (np.bincount(inverse, worth) / len(odds.winners)).round(9)
        rows, chances = rows[free[rows]], chances[free[rows]]
        order = np.lexsort((landscape.lots[rows], -chances))
        left = np.cumsum(chances[order][::-1])[::-1]
        rows = np.r_[
            stable[np.argsort(landscape.lots[stable])], rows[order][left > UNLIKELY + 1e-6]
        ]
        return rows[np.sort(np.unique(rows, return_index=True)[1])]

    def _relative(self, loadings: np.ndarray) -> np.ndarray:
        """The targets' loadings per atom, less the trend in composition, which no answer needs."""
        targets = self.candidates.targets
        atoms = targets.atom_counts.clip(1)[:, None]
        shares = species_counts(targets, self.posterior.space.species) / atoms
        return loadings / atoms - shares @ np.linalg.lstsq(shares, loadings / atoms, rcond=1e-9)[0]

    @cached_property
    def _standing(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """The wanted rows; their heights above the hull and errors, in eV per atom; and their
        ranks within a composition, from 0."""
        landscape, rows = self.landscape, np.flatnonzero(self.candidates.wanted)
        sizes, atoms = self.orderings.sizes[rows], self.orderings.atom_counts[rows].clip(1)
        levels, groups = landscape.levels, landscape.compositions.groups
        hull = landscape.compositions.hull(levels[landscape.lowest])[groups]
        heights = (levels - hull) * sizes / atoms
        order = np.lexsort((self._lots[rows], heights.round(7), groups))
        ranks = np.empty(len(rows), dtype=np.int64)
        ranks[order] = np.arange(len(rows)) - np.searchsorted(groups[order], groups[order])
        return rows, heights, ranks, landscape.std / atoms

    @cached_property
    def _lots(self) -> np.ndarray:
        return lots(self.orderings, self.seed)

    def _sample(self, free: np.ndarray, most: int) -> np.ndarray:
        """Free rows at random, about as many of each size of cell."""
        rows = np.flatnonzero(free)
        sizes = self.orderings.sizes[rows]
        return rows[least(self._lots[rows] * np.bincount(sizes)[sizes], self._lots[rows], most)]


def _energies(known: Observations, orderings: Orderings) -> np.ndarray:
    """Those of the `orderings` in eV per cell, by id, and NaN where none is known."""
    levels = dict(zip(known.orderings.ids, known.values / known.orderings.sizes, strict=True))
    return np.array([levels.get(name, np.nan) for name in orderings.ids]) * orderings.sizes
