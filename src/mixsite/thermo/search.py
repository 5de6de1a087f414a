"""The search for ground states: every ordering of the small cells, and annealing in larger ones."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from mixsite.clusters.hamiltonian import Hamiltonian
from mixsite.errors import MixsiteError
from mixsite.lattice.configurations import Configurations
from mixsite.lattice.geometry import Geometry
from mixsite.lattice.orderings import Orderings
from mixsite.lattice.parent import ParentLattice
from mixsite.lattice.shapes import compact_shape
from mixsite.lattice.states import DOWN
from mixsite.lattice.unfolding import respin
from mixsite.learning.candidates import Candidates, pool_shares
from mixsite.orderings.derivatives import reduced
from mixsite.orderings.mixture import Mixture
from mixsite.orderings.space import Composition
from mixsite.sampling.annealing import anneal, typical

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
    def candidates(self) -> Candidates:
        return Candidates(self.mixture, self.max_atoms, self.seed)

    def pool(
        self, hamiltonian: Hamiltonian | None, known: Orderings, patterns: bool = True
    ) -> Orderings:
        """The `known` orderings and all that the search finds, each once, in its smallest cell.

        On a lattice with spins it has many orderings with all spins parallel, and with `patterns`
        the others of the smallest cells.
        """
        parent = known.parent
        found = list(self.candidates.sampled())
        if hamiltonian is not None:
            for cell, counts in self._annealed_cells():
                try:
                    found.append(anneal(hamiltonian, self.mixture, cell, counts, self.seed, keep=6))
                    found.append(
                        typical(hamiltonian, self.mixture, cell, counts, TEMPERATURES, self.seed)
                    )
                except MixsiteError:  # this shape has no room for them between its exclusions
                    continue
        pool = self.candidates.enumerated + reduced(Orderings.of(parent, found))
        if max(parent.species) >= DOWN:
            plain = self._without_spins
            parallel = respin(pool, plain)
            if len(plain.mixed):
                chemistry = replace(self.candidates, mixture=replace(self.mixture, parent=plain))
                parallel += chemistry.enumerated
            parallel = reduced(respin(parallel, parent))
            pool = pool + parallel if patterns else parallel
        pool = known + pool
        if not self.wanted(pool).any():  # only the listed cell holds the composition
            pool += reduced(respin(Orderings.of(parent, [self.listed[:FEW]]), parent))
        return pool[np.sort(np.unique(pool.ids, return_index=True)[1])]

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
        spread = Candidates(bulk, 1, self.seed).spread(cell.size, 7) if bulk.ranged else []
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
        return reduced(respin(respin(kept, self._without_spins), targets.parent))

    def describe(self) -> str:
        """The cells searched, as a sentence."""
        complete = len(self.candidates.enumerated_sizes)
        annealed = sorted({self._size(cell) for cell, _ in self._annealed_cells()})
        parts = [f"every ordering in cells of any shape up to size {complete}"] if complete else []
        parts += [f"annealing in cells of size {', '.join(map(str, annealed))}"] if annealed else []
        return f"{', and '.join(parts)}, counted in primitive cells"

    @cached_property
    def _without_spins(self) -> ParentLattice:
        parent = self.bulk.parent
        allowed = tuple(tuple(z for z in states if z < DOWN) for states in parent.allowed)
        return replace(parent, allowed=allowed)

    def _annealed_cells(self) -> list[tuple[Geometry, Composition]]:
        cells: list[Geometry] = list(self.candidates.larger_cells)
        listed = self.listed.geometry
        large = self._size(listed) > len(self.candidates.enumerated_sizes)
        if large and len(listed.mixed) <= MOST_ANNEALED_SITES:
            cells.append(self.bulk.parent.supercell(self.bulk.parent.locate(listed).matrix))
        return [
            (cell, counts)
            for cell in dict.fromkeys(cells)
            for counts in self.candidates.spread(self._size(cell), ANNEALED_COMPOSITIONS)
        ]

    def _size(self, cell: Geometry) -> int:
        return len(cell.positions) // len(self.bulk.parent.positions)
