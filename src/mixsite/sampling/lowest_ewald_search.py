"""The extremes of the point-charge energy in a space that is too large to go through.

Annealing and parallel tempering find the lowest ordering. Its runners-up are among their finds, or
a few swaps away from those.
"""

from dataclasses import replace
from itertools import chain as flatten

import numpy as np

from mixsite.clusters.hamiltonian import Hamiltonian, Interaction
from mixsite.errors import MixsiteError
from mixsite.lattice.configurations import Configurations, concatenate
from mixsite.lattice.states import VACANCY
from mixsite.orderings.canonical import distinct
from mixsite.orderings.compositions import Composition
from mixsite.orderings.ewald import PointCharges
from mixsite.orderings.sampling import no_room
from mixsite.orderings.space import Progress, Space
from mixsite.sampling.annealing import random_chain
from mixsite.sampling.lowest_ewald_tempering import temper
from mixsite.sampling.system import System

TRIALS = 300
"""Times the cube of the number of mixed sites, up to `MOST_TRIALS`."""
MOST_TRIALS = 4e8
MOST_EXPANDED = 200
"""Orderings whose swaps are all tried, once enough orderings are found."""


def anneal_ewald(space: Space, progress: Progress | None = None) -> Configurations:
    """The `keep` best configurations found for each composition, the best first."""
    _ = space.selected
    search, parts, crowded = _Search(space), [], []
    for composition in space.compositions:
        rows = search.anneal(composition)
        if rows is None:
            crowded.append(composition)
            continue
        parts.append(search.with_neighbours(rows))
        if progress:
            progress(len(parts[-1]))
    no_room(space, crowded)
    return concatenate(space.geometry, parts)


class _Search:
    def __init__(self, space: Space) -> None:
        self.space, self.keep = space, space.settings.keep or 1
        self.sign = 1 if space.settings.selection == "lowest_ewald" else -1
        self.charges = PointCharges(space)
        self.homes = space.homes[space.geometry.mixed]
        parent, table = space.mixture.parent, self.charges.table
        points = tuple(
            Interaction(
                np.array([[site]]),
                np.zeros((1, 1, 3), dtype=int),
                self.sign * potential * table[site, list(parent.allowed[site])],
            )
            for site, potential in zip(parent.mixed, self.charges.linear, strict=True)
        )
        hamiltonian = Hamiltonian(parent, 0.0, points, table[None], np.array([[1.0 * self.sign]]))
        self.system = System(hamiltonian, parent.supercell(np.eye(3)))

    def anneal(self, composition: Composition) -> np.ndarray | None:
        """Rows of low occupations; None if no way is found to place the atoms."""
        space, sites = self.space, self.system.sites
        # Seeded by the composition too, as a random selection is.
        random = np.random.default_rng([space.settings.seed, *flatten(*composition)])
        trials = min(TRIALS * sites**3, MOST_TRIALS * min(1, 4 / len(space.compositions)))
        seed = int(random.integers(2**63))
        try:
            chain = random_chain(self.system, space.mixture, composition, seed)
        except MixsiteError:
            return None
        states = temper(chain, int(trials / sites), min(self.keep, 1000), random)
        return self.system.configurations(states).occupations

    def with_neighbours(self, rows: np.ndarray) -> Configurations:
        """The best among `rows` and what swaps make of the best, again and again."""
        best, expanded = self._best(rows), set[bytes]()
        while len(expanded) < MOST_EXPANDED or len(best) < self.keep:
            fresh = [row for row in best.occupations if row.tobytes() not in expanded][:8]
            if not fresh:
                break
            expanded.update(row.tobytes() for row in fresh)
            scores = self.sign * self.charges.energies(best.occupations[-1:])
            limit = scores[0] if len(best) == self.keep else np.inf
            rows = np.vstack([best.occupations, *(self._swaps(row, limit) for row in fresh)])
            best = self._best(rows)
        return best

    def _best(self, rows: np.ndarray) -> Configurations:
        scores = (self.sign * self.charges.energies(rows)).round(7)
        levels = np.unique(scores)
        found = distinct(self.space.geometry, rows[scores <= levels[: self.keep][-1]])[0]
        energies = self.charges.energies(found.occupations)
        order = np.argsort((self.sign * energies).round(7), kind="stable")[: self.keep]
        return replace(found, ewald_energies=energies)[order]

    def _swaps(self, row: np.ndarray, limit: float) -> np.ndarray:
        """The best rows that are one allowed swap from `row`, and score below `limit`."""
        q, matrix = self.charges.charges(row), self.charges.quadratic
        potential, own = 2 * matrix @ q + self.charges.linear, matrix.diagonal()
        i, j = np.nonzero((self.homes[:, None] == self.homes) & (row[:, None] > row))
        step = q[j] - q[i]
        change = step * (potential[i] - potential[j])
        change += step**2 * (own[i] + own[j] - 2 * matrix[i, j])
        scores = self.sign * (self.charges.energies(row[None]) + change)
        excluded = np.zeros(matrix.shape, dtype=bool)
        excluded[*self.space.exclusions.T] = True
        excluded |= excluded.T
        blockers = excluded[:, row != VACANCY].sum(axis=1)
        good = (scores < limit - 1e-7) & ((row[j] != VACANCY) | (blockers[j] == excluded[i, j]))
        picks = np.flatnonzero(good)[np.argsort(scores[good])][: 2000 + self.keep // 4]
        rows, each = np.tile(row, (len(picks), 1)), np.arange(len(picks))
        rows[each, i[picks]], rows[each, j[picks]] = row[j[picks]], row[i[picks]]
        return rows
