"""The search for ground states: every ordering of the small cells, and annealing in larger ones."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from mixsite.clusters.hamiltonian import Hamiltonian
from mixsite.errors import MixsiteError
from mixsite.lattice.configurations import Configurations
from mixsite.lattice.geometry import Geometry
from mixsite.lattice.orderings import Orderings
from mixsite.lattice.shapes import compact_shape
from mixsite.lattice.unfolding import respin
from mixsite.orderings.compositions import Composition
from mixsite.orderings.derivatives import reduced
from mixsite.orderings.mixture import Mixture
from mixsite.sampling.annealing import anneal, typical
from mixsite.thermo.small_cells import SmallCells, pool_shares

TEMPERATURES = (500.0, 1000.0, 1500.0, 2500.0)
"""In K, of the snapshots that stand for the crystal as it is made and used."""
BULK_SITES = 96
"""Mixed sites in the cell of those snapshots."""
SNAPSHOT_SIZE = 4
"""The atoms of a snapshot that is relaxed, at most, over `max_atoms`."""
ANNEALED_COMPOSITIONS = 7
MOST_ANNEALED_SITES = 300
FEW = 4


@dataclass(frozen=True, eq=False)
class Search:
    """Ground states are sought over the crystal's range, or else at the listed cell's composition,
    since the crystal's own may fit no small cell."""

    bulk: Mixture
    listed: Configurations
    max_atoms: int
    seed: int = 0

    @cached_property
    def mixture(self) -> Mixture:
        if self.bulk.ranged:
            return self.bulk
        ends = np.cumsum([len(pool.species) for pool in self.bulk.pools])
        shares = np.split(pool_shares(self.bulk, self.listed[:1])[0], ends)
        pools = [
            replace(pool, shares=own, low=own, high=own)
            for pool, own in zip(self.bulk.pools, shares, strict=False)
        ]
        return replace(self.bulk, pools=tuple(pools))

    @cached_property
    def small_cells(self) -> SmallCells:
        return SmallCells(self.mixture, self.max_atoms, self.seed)

    def orderings(
        self, hamiltonian: Hamiltonian | None, known: Orderings, patterns: bool = True
    ) -> Orderings:
        """The `known` orderings and all that the search finds, each once, in its smallest cell.

        On a lattice with spins it has many orderings with all spins parallel, and with `patterns`
        the others of the smallest cells.
        """
        parent = known.parent
        found = list(self.small_cells.sampled())
        if hamiltonian is not None:
            for cell, counts in self._annealed_cells():
                try:
                    found.append(anneal(hamiltonian, self.mixture, cell, counts, self.seed, keep=6))
                    found.append(
                        typical(hamiltonian, self.mixture, cell, counts, TEMPERATURES, self.seed)
                    )
                except MixsiteError:  # this shape has no room for them between its exclusions
                    continue
        every = self.small_cells.enumerated + reduced(Orderings.of(parent, found))
        if parent.has_spins:
            plain = self.bulk.parent.without_spins
            parallel = respin(every, plain)
            if len(plain.mixed):
                chemistry = replace(self.small_cells, mixture=replace(self.mixture, parent=plain))
                parallel += chemistry.enumerated
            parallel = reduced(respin(parallel, parent))
            every = every + parallel if patterns else parallel
        every = known + every
        if not self.wanted(every).any():  # only the listed cell holds the composition
            every += reduced(respin(Orderings.of(parent, [self.listed[:FEW]]), parent))
        return every[np.sort(np.unique(every.ids, return_index=True)[1])]

    def wanted(self, orderings: Orderings) -> np.ndarray:
        """Whether each has a composition at which a ground state is sought."""
        shares = orderings.gather(lambda part: pool_shares(self.mixture, part))
        low = np.concatenate([np.empty(0), *(pool.low for pool in self.mixture.pools)])
        high = np.concatenate([np.empty(0), *(pool.high for pool in self.mixture.pools)])
        return ((shares > low - 1e-6) & (shares < high + 1e-6)).all(axis=1)

    def targets(self, hamiltonian: Hamiltonian | None) -> Orderings:
        """Orderings of a large cell, random and thermal: what the averages need to be right."""
        parent, bulk = self.bulk.parent, self.bulk
        cell = parent.supercell(compact_shape(parent, -(-BULK_SITES // len(parent.mixed))))
        spread = SmallCells(bulk, 1, self.seed).spread(cell.size, 7) if bulk.ranged else []
        choices = spread or [bulk.counts(cell.size)]
        parts, repeats = [], -(-6 // len(choices))
        for counts in choices:
            parts.append(bulk.random_orderings(cell, counts, 2 * repeats, self.seed))
            if hamiltonian is not None:
                temperatures = TEMPERATURES * repeats
                parts.append(typical(hamiltonian, bulk, cell, counts, temperatures, self.seed, 40))
        return Orderings.of(parent, parts)

    def to_relax(self, targets: Orderings) -> Orderings:
        """Those of the targets that the potential can afford, with all spins parallel."""
        kept = targets[targets.atom_counts <= SNAPSHOT_SIZE * self.max_atoms]
        return reduced(respin(respin(kept, self.bulk.parent.without_spins), targets.parent))

    def describe(self) -> str:
        """The cells searched, as a sentence."""
        complete = len(self.small_cells.enumerated_sizes)
        annealed = sorted({self._size(cell) for cell, _ in self._annealed_cells()})
        parts = [f"every ordering in cells of any shape up to size {complete}"] if complete else []
        parts += [f"annealing in cells of size {', '.join(map(str, annealed))}"] if annealed else []
        return f"{', and '.join(parts)}, counted in primitive cells"

    def _annealed_cells(self) -> list[tuple[Geometry, Composition]]:
        cells: list[Geometry] = list(self.small_cells.larger_cells)
        listed = self.listed.geometry
        large = self._size(listed) > len(self.small_cells.enumerated_sizes)
        if large and len(listed.mixed) <= MOST_ANNEALED_SITES:
            cells.append(self.bulk.parent.supercell(self.bulk.parent.locate(listed).matrix))
        return [
            (cell, counts)
            for cell in dict.fromkeys(cells)
            for counts in self.small_cells.spread(self._size(cell), ANNEALED_COMPOSITIONS)
        ]

    def _size(self, cell: Geometry) -> int:
        return len(cell.positions) // len(self.bulk.parent.positions)
