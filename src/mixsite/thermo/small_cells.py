"""Orderings worth learning from: all those of the smallest cells, and samples of larger ones."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice, product

import numpy as np

from mixsite.calculators.espresso.chemistry import bonding, elements_of, usual_charges
from mixsite.errors import MixsiteError
from mixsite.lattice.configurations import Configurations
from mixsite.lattice.orderings import Orderings
from mixsite.lattice.parent import Supercell
from mixsite.lattice.shapes import compact_shape, distinct_shapes
from mixsite.lattice.states import NUMBER_OF, VACANCY, species_name
from mixsite.orderings.compositions import Composition, partitions
from mixsite.orderings.derivative_counts import count_derivatives
from mixsite.orderings.derivatives import derivative_structures
from mixsite.orderings.mixture import Mixture

MOST_ENUMERATED = 4000
"""Sizes are enumerated whole, from the smallest up, while they hold no more orderings together."""
MOST_SAMPLED_SIZES = 5
SHAPES = 3
"""The most compact shapes of each sampled size."""
SAMPLE = 40
"""Random orderings per shape."""
FEWEST_SAMPLED = 240
"""In all shapes together. A large primitive cell has only one."""
DRAWN = 30
"""Compositions near the crystal's, for a cell that cannot hold its own."""
MOST_COMPOSITIONS = 3000
NEAR = 0.2
"""How far a share may be from the crystal's in a small cell that cannot hold it exactly."""


@dataclass(frozen=True, eq=False)
class SmallCells:
    mixture: Mixture
    max_atoms: int
    seed: int = 0

    @cached_property
    def largest(self) -> int:
        """The most primitive cells in a candidate. It is past `max_atoms` only if smaller cells
        cannot teach about some species."""
        rarest = min(
            (pool.high[pool.high > 0].min() * len(pool.sites) for pool in self.mixture.pools),
            default=1,
        )
        limit = max(1, int(self.max_atoms / self.atoms_per_cell + 1e-6))
        holds_all = max(limit, int(np.ceil(1 / rarest - 1e-6)))
        return next((n for n in range(limit, holds_all) if self._teaches_all(n)), holds_all)

    @cached_property
    def atoms_per_cell(self) -> float:
        """In a primitive cell of the fullest composition."""
        mixture = self.mixture
        empty = sum(p.low[0] * len(p.sites) for p in mixture.pools if p.species[0] == VACANCY)
        return max(1.0, len(mixture.parent.positions) - empty)

    @cached_property
    def enumerated_sizes(self) -> list[int]:
        sizes, total = [], 0
        for size in range(1, self.largest + 1):
            try:
                (count,) = count_derivatives(self.mixture, [size], self.compositions)
            except MixsiteError:  # too many to count
                break
            total += count.structures
            if total > MOST_ENUMERATED:
                break
            sizes.append(size)
        return sizes

    @cached_property
    def larger_cells(self) -> list[Supercell]:
        """Compact cells of sizes too large to enumerate, first those that fit the composition."""
        parent, first = self.mixture.parent, len(self.enumerated_sizes) + 1
        sizes = list(range(first, self.largest + 1))
        sizes = [size for size in sizes if self.counts_to_search(size)] or sizes[-1:]
        # Sizes with many divisors hold the most superstructures.
        sizes.sort(key=lambda size: (-sum(size % n == 0 for n in range(1, size + 1)), size))
        bands = {
            int(MOST_SAMPLED_SIZES * (s - first) / (self.largest + 1 - first)): s
            for s in sizes[::-1]
        }
        return [
            parent.supercell(matrix)
            for size in sorted(bands.values())
            for matrix in (
                distinct_shapes(parent, size)[:SHAPES]
                if size <= 16
                else [compact_shape(parent, size)]
            )
        ]

    @cached_property
    def enumerated(self) -> Orderings:
        if not self.enumerated_sizes:
            return Orderings.of(self.mixture.parent, [])
        return derivative_structures(self.mixture, self.enumerated_sizes, self.compositions)

    def sampled(self) -> Iterator[Configurations]:
        """Random orderings of the larger cells, as drawn."""
        random = np.random.default_rng(self.seed)
        for cell in self.larger_cells:
            choices = self.spread(cell.size, 8) or self._nearby(cell.size)
            choices = choices or [self.mixture.counts(cell.size)]
            number = max(SAMPLE, FEWEST_SAMPLED // len(self.larger_cells)) // len(choices)
            for counts in choices:
                seed = int(random.integers(2**31))
                try:
                    yield self.mixture.random_orderings(cell, counts, number, seed)
                except MixsiteError:  # this shape has no room for them between its exclusions
                    continue

    def compositions(self, size: int) -> list[Composition]:
        """Those that a cell may have in order to teach.

        Other compositions than the crystal's teach as well, and fit smaller cells, so long as they
        leave the electrons as they are: in a metal, or where the formal charge stays the same.
        Failing that, the nearest to the crystal's will do if some element can change its valence.
        """
        mixture = self.mixture
        own = self.counts_to_search(size)
        if mixture.ranged:
            return own
        each = [
            islice(
                partitions(size * len(p.sites), [(0, size * len(p.sites))] * len(p.species)),
                MOST_COMPOSITIONS,
            )
            for p in mixture.pools
        ]
        everything = list(islice(product(*each), MOST_COMPOSITIONS))
        if len(everything) == MOST_COMPOSITIONS:
            return own or self._nearby(size)
        return list(dict.fromkeys([*own, *self._teaching(size, everything, fits=bool(own))]))

    def _nearby(self, size: int) -> list[Composition]:
        """Random compositions that teach, in which trace species are common enough to be met."""
        if self.mixture.ranged:
            return []
        random, drawn = np.random.default_rng(self.seed), []
        for pool in self.mixture.pools:
            sites = size * len(pool.sites)
            odds = np.where(pool.shares > 0, np.maximum(pool.shares, 0.5 / sites), 0)
            rows = random.multinomial(sites, odds / odds.sum(), MOST_COMPOSITIONS // 10)
            drawn.append(map(tuple, rows.tolist()))
        distinct = list(dict.fromkeys(zip(*drawn, strict=True)))
        return self._teaching(size, distinct, fits=False)[:DRAWN]

    def _teaches_all(self, size: int) -> bool:
        if not (nearby := self._nearby(size)):
            return False
        wanted = np.concatenate([pool.shares for pool in self.mixture.pools]) > 0
        return bool(np.sum([np.concatenate(one) for one in nearby], axis=0)[wanted].all())

    def _teaching(self, size: int, everything: list[Composition], fits: bool) -> list[Composition]:
        """`fits` says whether the crystal's own composition fits this size."""
        mixture = self.mixture
        shares = np.array(
            [[n / sum(pool) for pool in counts for n in pool] for counts in everything]
        )
        gaps = shares - np.concatenate([np.empty(0), *(pool.shares for pool in mixture.pools)])
        allowed = np.zeros(len(everything), dtype=bool)
        vacancies = any(VACANCY in pool.species for pool in mixture.pools)
        if bonding(mixture.parent) == "metallic":
            allowed |= (np.abs(gaps) <= NEAR).all(axis=1) if vacancies else True
        elif self._charges is not None:
            allowed |= np.abs(gaps @ self._charges) * size < 0.05
        if not fits and not allowed.any() and self._has_mixed_valence:
            allowed |= (np.abs(gaps) <= NEAR).all(axis=1)
        return [everything[row] for row in np.flatnonzero(allowed)]

    def counts_to_search(self, size: int) -> list[Composition]:
        """The crystal's own compositions that fit this size."""
        try:
            return self.mixture.compositions(size)
        except MixsiteError:  # too many to list
            random = np.random.default_rng(self.seed)
            drawn = [
                [random.uniform(pool.low, pool.high) for pool in self.mixture.pools]
                for _ in range(40)
            ]
            return list(dict.fromkeys(self.mixture.counts(size, shares) for shares in drawn))

    def spread(self, size: int, most: int) -> list[Composition]:
        """Up to `most` of those, evenly spaced, and without end members if there are others."""
        found = self.counts_to_search(size)
        found = [one for one in found if any(max(pool) < sum(pool) for pool in one)] or found
        count = min(most, len(found))
        return [found[(2 * index + 1) * len(found) // (2 * count)] for index in range(count)]

    @cached_property
    def _charges(self) -> np.ndarray | None:
        """Per pool and species, its formal charge times the pool's sites; None unless all known."""
        charges = []
        span: tuple[float, ...]
        for pool in self.mixture.pools:
            for number in pool.species:
                name = species_name(number)
                if self.mixture.charges is not None:
                    span = (self.mixture.charges[pool.sites[0], number],)
                else:
                    span = (0,) if number == VACANCY else usual_charges(name)
                if len(set(span)) != 1:
                    return None
                charges.append(span[0] * len(pool.sites))
        return np.array(charges)

    @cached_property
    def _has_mixed_valence(self) -> bool:
        return any(len(set(usual_charges(e))) > 1 for e in elements_of(self.mixture.parent))


def pool_shares(mixture: Mixture, configurations: Configurations) -> np.ndarray:
    """(configurations, species of each pool in turn): the share of the pool's sites that it has."""
    cell = mixture.parent.locate(configurations.geometry)
    homes = mixture.homes[cell.basis]
    numbers = NUMBER_OF[configurations.geometry.numbers(configurations.occupations)]
    shares = [
        (numbers[:, homes == home, None] == pool.species).mean(axis=1)
        for home, pool in enumerate(mixture.pools)
    ]
    return np.hstack([np.empty((len(configurations), 0)), *shares])
