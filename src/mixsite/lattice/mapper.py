"""The supercell, orientation and origin that put one structure on a parent lattice.

Candidate supercells are the triples of lattice vectors that have the structure's cell, up to a
strain. The one that needs the least strain and displacement wins (Thomas, Natarajan and Van der
Ven, npj Comput. Mater. 7, 164 (2021)).
"""

from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from scipy.sparse.csgraph import connected_components

from mixsite.crystal.distances import find_bonds
from mixsite.lattice.assignment import (
    MAX_MEAN_SHIFT,
    MAX_STRAIN,
    VOLUMES,
    assign,
    spacing,
    stretches,
)
from mixsite.lattice.mapper_kernels import best_setting, matching_triples
from mixsite.lattice.parent import ParentLattice, Supercell
from mixsite.lattice.shapes import canonical_shape, shortest_vectors
from mixsite.lattice.states import REVERSED, VACANCY
from mixsite.lattice.structures import symbols

if TYPE_CHECKING:
    from ase import Atoms

_GOOD = 0.09**2
"""A cost so low that no other setting can be better. A cost is a squared strain plus a mean
squared displacement in units of `spacing`."""
_MOST_VECTORS, _MOST_MATRICES = 2500, 3000
"""These narrow the strain that is searched in very large cells."""


class Setting(NamedTuple):
    """How a frame lies on the parent, and the site that is then nearest to each atom."""

    matrix: np.ndarray
    spacing: float
    shift: np.ndarray
    basis: np.ndarray
    offsets: np.ndarray
    furthest: float
    """The greatest distance in Å of an atom from its site."""

    def points(self, frame: "Atoms") -> np.ndarray:
        """The atoms of a frame with this cell, in the parent's fractional coordinates."""
        return frame.get_scaled_positions(wrap=False) @ self.matrix + self.shift


class Mapper:
    """Places structures on one parent, and remembers the cells that it has seen."""

    def __init__(self, parent: ParentLattice) -> None:
        self.parent, self.volume = parent, abs(np.linalg.det(parent.cell))
        self._matrices: dict[tuple[bytes, int, float], tuple[np.ndarray, np.ndarray]] = {}
        self._shapes: dict[bytes, tuple[Supercell, int]] = {}

    def setting(self, frame: "Atoms") -> Setting | str:
        """The axes and origin that suit a frame best, or why none does."""
        parent, cell, numbers = self.parent, frame.cell.array, frame.numbers
        hosts = self._hosts[numbers]
        if not hosts.all():
            return f"no site takes {symbols(np.unique(numbers[hosts == 0]))}"
        sizes = self._sizes(numbers, abs(np.linalg.det(cell)) / self.volume)
        if not sizes:
            return "its composition and volume fit no whole number of primitive cells"
        points, best, found = frame.positions @ np.linalg.inv(cell), np.inf, None
        numbers, anchor = numbers.astype(np.int64), int(hosts.argmin())
        # One memory layout, or each would be compiled anew.
        lattice, sites = np.ascontiguousarray(parent.cell), np.ascontiguousarray(parent.positions)
        tables = (lattice, sites, parent.admitted, numbers, np.ascontiguousarray(points), anchor)
        for cells, (matrices, costs) in self._candidates(cell, sizes):
            unit = (cells * self.volume / len(points)) ** (1 / 3)
            result = best_setting(*tables, matrices, costs, unit, best)
            if result[0] < best:
                best, found = result[0], Setting(matrices[result[1]], unit, *result[2:])
            if best < _GOOD:
                break
        if found is None:
            return (
                f"no supercell within {MAX_STRAIN:.0%} of its shape has sites for its atoms, "
                f"to {MAX_MEAN_SHIFT * spacing(cell, len(points)):.1f} Å on average"
            )
        return found

    def place(self, frame: "Atoms") -> tuple[Supercell, np.ndarray] | str:
        """The frame's cell, in its canonical shape, and every site's state; or why it has none."""
        if isinstance(found := self.setting(frame), str):
            return found
        parent, numbers = self.parent, frame.numbers
        matrix, unit, _, basis, offsets, furthest = found
        supercell, operation = self._shape(matrix)
        sites = supercell.index(*parent.moved(operation, basis, offsets))
        states = np.zeros(len(supercell.basis), dtype=np.uint8)
        states[sites] = numbers
        fits = np.count_nonzero(states) == len(sites) and furthest < MAX_MEAN_SHIFT * unit
        if not (fits and parent.admitted[supercell.basis, states].all()):
            moved = found.points(frame) @ parent.rotations[operation].T
            moved = (moved + parent.translations[operation]) @ np.linalg.inv(supercell.matrix)
            assigned = assign(supercell, moved, numbers)
            if isinstance(assigned, str):
                return assigned
            sites, states[:] = assigned, VACANCY
            states[sites] = numbers
        if (moments := frame.arrays.get("initial_magmoms")) is not None and moments.ndim == 1:
            down = (moments < 0) & parent.admitted[supercell.basis[sites], REVERSED[numbers]]
            states[sites[down]] = REVERSED[numbers[down]]
        return supercell, states

    @cached_property
    def _hosts(self) -> np.ndarray:
        """Per element, how many sites take it; more if it is mobile, so as not to be the anchor."""
        table = self.parent.admitted
        return table.sum(axis=0) + 1000 * table[table[:, VACANCY]].any(axis=0)

    @cached_property
    def _sublattices(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Sites that share elements: each element's group, and each group's full and all sites."""
        table = self.parent.admitted[:, VACANCY + 1 :]
        groups = connected_components(table @ table.T)[1]
        full = np.bincount(groups, ~self.parent.admitted[:, VACANCY])
        return np.r_[0, groups[table.argmax(axis=0)]], full, np.bincount(groups)

    def _sizes(self, numbers: np.ndarray, cells: float) -> list[int]:
        """The numbers of primitive cells with room for these atoms, nearest in volume first."""
        groups, full, sites = self._sublattices
        atoms = np.bincount(groups[numbers], minlength=len(sites))
        low = max(np.ceil(atoms / sites).max(), np.ceil(cells / VOLUMES[1]))
        high = min((atoms[full > 0] // full[full > 0]).min(initial=1e9), cells // VOLUMES[0])
        sizes = sorted(range(int(low), int(high) + 1), key=lambda size: abs(np.log(size / cells)))
        return sizes[:1] + [size for size in sizes[1:24] if abs(np.log(size / cells)) < 0.4]

    def _candidates(
        self, cell: np.ndarray, sizes: list[int]
    ) -> Iterator[tuple[int, tuple[np.ndarray, np.ndarray]]]:
        """Matrices and the costs of their strains: in the same axes, then ever more strained."""
        for strain in (0.0, 0.01, 0.06, MAX_STRAIN):
            for size in sizes:
                key = (cell.tobytes(), size, strain)
                if key not in self._matrices:
                    scale = (size * self.volume / abs(np.linalg.det(cell))) ** (1 / 3)
                    matrices = self._supercells(cell * scale, size, strain)
                    logs = stretches(matrices @ self.parent.cell, cell)
                    costs = np.square(logs).sum(axis=1) + (len(sizes) > 1) * np.log(scale) ** 2
                    order = np.argsort(costs, kind="stable")
                    order = order[np.abs(logs[order]).max(axis=1) <= MAX_STRAIN]
                    self._matrices[key] = np.ascontiguousarray(matrices[order], float), costs[order]
                if len(self._matrices[key][0]):
                    yield size, self._matrices[key]

    def _supercells(self, cell: np.ndarray, size: int, strain: float) -> np.ndarray:
        """(n, 3, 3) matrices M of this size for which M @ parent.cell has about `cell`'s shape."""
        parent = self.parent
        if not strain:
            matrices = np.rint(cell @ np.linalg.inv(parent.cell))[None]
            return matrices[np.abs(np.linalg.det(matrices)).round() == size]
        change = shortest_vectors(np.eye(3)[None], cell)[0]
        lengths = np.linalg.norm(change @ cell, axis=1)
        strain = min(strain, _MOST_VECTORS * self.volume / (8 * np.pi * lengths[1] ** 3))
        origin = np.zeros((1, 3))
        bonds = find_bonds(parent.cell, origin, origin, lengths.max() * np.exp(strain))
        logs = np.log(np.maximum(bonds.distances, 1e-9)[:, None] / lengths)
        a, b, c = (bonds.offsets[np.abs(column) <= strain] for column in logs.T)
        # Symmetry can turn the first vector into the greatest of its images.
        digits = np.array([2**40, 2**20, 1])
        a = a[a @ digits >= (a @ (digits @ parent.rotations).T).max(axis=1)]
        target = change @ cell @ (change @ cell).T
        matrices, misfits = matching_triples(
            a, b, c, parent.cell @ parent.cell.T, target, size, strain
        )
        matrices = matrices[np.argsort(misfits, kind="stable")[:_MOST_MATRICES]]
        return np.rint(np.linalg.inv(change)) @ matrices

    def _shape(self, matrix: np.ndarray) -> tuple[Supercell, int]:
        """The canonical cell of this matrix, and an operation that takes its sites there."""
        if matrix.tobytes() not in self._shapes:
            rotations = self.parent.rotations
            shape, operation = canonical_shape(self.parent, matrix.astype(np.int64))
            inverse = (rotations @ rotations[operation] == np.eye(3)).all(axis=(1, 2)).argmax()
            self._shapes[matrix.tobytes()] = self.parent.supercell(shape), int(inverse)
        return self._shapes[matrix.tobytes()]
