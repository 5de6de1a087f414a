"""The infinite crystal's lattice, and its supercells."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np
from numpy.typing import ArrayLike

from mixsite.crystal.symmetry import find_symmetry, reduce_cell
from mixsite.errors import MixsiteError
from mixsite.lattice.geometry import Geometry, grid_keys, site_symmetry
from mixsite.lattice.states import SiteState, without_spins
from mixsite.lattice.supercell import adjugate, hermite_form, kept_rotations, lattice_points

IDEAL = 1e-3
"""Å within which the sites of an ideal geometry coincide."""


@dataclass(frozen=True, eq=False)
class ParentLattice(Geometry):
    """The primitive cell, its symmetry, and the states that each site may take.

    A site of the infinite lattice is a `basis` site of this cell and a whole-number `offset`.
    """

    @classmethod
    @lru_cache(maxsize=8)
    def of(cls, geometry: Geometry) -> "ParentLattice":
        """The lattice that `geometry` is a supercell of, with the same axes and origin.

        It is kept, so that fits in one cell share their clusters.
        """
        if isinstance(geometry, Supercell):
            return geometry.parent
        spins = [1] * len(geometry.allowed) if geometry.spins is None else geometry.spins.tolist()
        kinds = [
            (states, label if len(states) > 1 else "", spin)
            for states, label, spin in zip(geometry.allowed, geometry.labels, spins, strict=True)
        ]
        numbering = {kind: number for number, kind in enumerate(dict.fromkeys(kinds))}
        types = np.array([numbering[kind] for kind in kinds])
        found = find_symmetry(geometry.cell, geometry.marks, types, IDEAL)
        reduced = reduce_cell(found.primitive_lattice)
        matrix = np.rint(geometry.cell @ np.linalg.inv(reduced * np.sign(np.linalg.det(reduced))))
        cell = np.linalg.solve(matrix, geometry.cell)
        sites = np.unique(found.mapping_to_primitive, return_index=True)[1]
        positions = (geometry.positions[sites] @ matrix % 1).round(12) % 1
        order = np.lexsort((grid_keys(positions), types[sites]))
        sites, positions = sites[order], positions[order]
        molecules = geometry.molecules_at(sites)
        rotations, translations = site_symmetry(cell, positions, types[sites], molecules, IDEAL)
        return cls(
            cell,
            positions,
            tuple(geometry.allowed[site] for site in sites),
            tuple(geometry.labels[site] for site in sites),
            rotations,
            translations,
            None if geometry.spins is None else geometry.spins[sites],
            molecules,
        )

    def with_spins(self, elements: Iterable[int]) -> "ParentLattice":
        """The same lattice, where these elements may point up or down."""
        magnetic = set(elements)
        allowed = tuple(
            (*states, *(SiteState(z, spin=-1).code for z in states if z in magnetic))
            for states in self.allowed
        )
        return replace(self, allowed=allowed)

    @cached_property
    def without_spins(self) -> "ParentLattice":
        allowed = tuple(map(without_spins, self.allowed))
        return replace(self, allowed=allowed) if self.has_spins else self

    @cached_property
    def site_images(self) -> tuple[np.ndarray, np.ndarray]:
        """(operations, sites) basis sites and (operations, sites, 3) offsets of each site's image.

        Operation k takes site b at offset n to `basis[k, b]` at `rotations[k] @ n + offsets[k, b]`.
        """
        basis = self.images(np.arange(len(self.positions)))
        moved = self.positions @ self.rotations.transpose(0, 2, 1) + self.translations[:, None]
        return basis, np.rint(moved - self.positions[basis]).astype(np.int64)

    def moved(
        self, operations: np.ndarray | int, basis: np.ndarray, offsets: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The basis sites and offsets to which one operation, or each of several, takes sites."""
        images, shifts = (table[operations] for table in self.site_images)
        turned = offsets @ self.rotations[operations].swapaxes(-1, -2)
        return images[..., basis], turned + shifts[..., basis, :]

    def supercell(self, matrix: ArrayLike) -> "Supercell":
        """The cell whose vectors are the rows of `matrix @ cell`. One matrix gives one object."""
        rows = np.asarray(matrix, dtype=np.int64)
        if rows.tobytes() not in self._supercells:
            self._supercells[rows.tobytes()] = Supercell(self, rows)
        return self._supercells[rows.tobytes()]

    def locate(self, geometry: Geometry) -> "Supercell":
        """`geometry` as a supercell of this lattice, with its sites in the order that they have.

        The two must share their axes and origin. `lattice.mapping` places any other structure.
        """
        if isinstance(geometry, Supercell) and geometry.parent is self:
            return geometry
        matrix = np.rint(geometry.cell @ np.linalg.inv(self.cell)).astype(np.int64)
        points = geometry.positions @ matrix
        basis = self.nearest_sites(geometry.marks @ matrix)
        offsets = np.rint(points - self.positions[basis]).astype(np.int64)
        misses = [(points - offsets - self.positions[basis]) @ self.cell]
        misses.append(matrix @ self.cell - geometry.cell)
        sites = abs(round(np.linalg.det(matrix))) * len(self.positions)
        if np.abs(np.vstack(misses)).max() > 10 * IDEAL or sites != len(basis):
            raise MixsiteError(
                "These orderings are not in a supercell of the parent lattice. Check that they "
                "come from the same crystal."
            )
        return Supercell(self, matrix, basis, offsets)

    @cached_property
    def _supercells(self) -> dict[bytes, "Supercell"]:
        return {}


class Supercell(Geometry):
    """The geometry of the cell `matrix @ parent.cell`. Its symmetry is found when it is first used.

    Site i is the parent's site `basis[i]` at `offsets[i]`. Unless these are given, the copies of
    each basis site follow each other, in the order of `cell_index`.
    """

    def __init__(
        self,
        parent: ParentLattice,
        matrix: np.ndarray,
        basis: np.ndarray | None = None,
        offsets: np.ndarray | None = None,
    ) -> None:
        self.parent, self.matrix, self.hermite = parent, matrix, hermite_form(matrix)
        self.size = int(self.hermite.diagonal().prod())
        """How many primitive cells it holds."""
        if basis is None or offsets is None:
            basis = np.repeat(np.arange(len(parent.positions)), self.size)
            offsets = np.tile(lattice_points(self.hermite), (len(parent.positions), 1))
        self.basis, self.offsets = basis, offsets
        # `Geometry` is frozen.
        self.__dict__.update(
            cell=matrix @ parent.cell,
            positions=self._wrapped(parent.positions[basis] + offsets),
            allowed=tuple(parent.allowed[site] for site in basis.tolist()),
            labels=tuple(parent.labels[site] for site in basis.tolist()),
            spins=None if parent.spins is None else parent.spins[basis],
            molecules=parent.molecules_at(basis),
        )

    def cell_index(self, offsets: np.ndarray) -> np.ndarray:
        """Which of the `size` primitive cells each offset, (..., 3), is a periodic image of."""
        for axis, row in enumerate(self.hermite):
            offsets = offsets - offsets[..., axis, None] // row[axis] * row
        _, b, c = self.hermite.diagonal()
        return offsets @ np.array([b * c, c, 1])

    def index(self, basis: np.ndarray, offsets: np.ndarray) -> np.ndarray:
        """The site of this cell that each site of the infinite lattice is an image of."""
        return self.sites_by_cell[basis, self.cell_index(offsets)]

    def images(self, sites: np.ndarray) -> np.ndarray:
        places = np.zeros(len(self.basis), dtype=np.int32)
        places[sites] = np.arange(len(sites))
        basis, offsets = self.basis[sites], self.offsets[sites]
        turned = self.index(*self.parent.moved(self.operations, basis, offsets))
        shifted = self.index(basis, offsets + lattice_points(self.hermite)[:, None])
        images = places[shifted][:, places[turned]].transpose(1, 0, 2)
        return images.reshape(len(turned) * self.size, len(sites))

    @cached_property
    def operations(self) -> np.ndarray:
        """The indices of the parent's operations that keep this cell."""
        return np.flatnonzero(self._kept[0])

    @cached_property
    def _kept(self) -> tuple[np.ndarray, np.ndarray]:
        return kept_rotations(self.parent.rotations, self.matrix)

    @cached_property
    def rotations(self) -> np.ndarray:
        return np.repeat(self._kept[1], self.size, axis=0)

    @cached_property
    def translations(self) -> np.ndarray:
        kept = self.parent.translations[self._kept[0]]
        return self._wrapped(kept[:, None] + lattice_points(self.hermite)).reshape(-1, 3)

    @cached_property
    def sites_by_cell(self) -> np.ndarray:
        """(basis sites, size): the site of this cell, by basis site and `cell_index`."""
        sites = np.empty((len(self.parent.positions), self.size), dtype=np.int64)
        sites[self.basis, self.cell_index(self.offsets)] = np.arange(len(self.basis))
        return sites

    def _wrapped(self, points: np.ndarray) -> np.ndarray:
        """From the parent's fractional coordinates to this cell's."""
        inverse, cells = adjugate(self.matrix)
        return (points @ inverse / cells % 1).round(12) % 1
