"""The same orderings in another form: repeated in a larger cell, or with other spin states."""

import numpy as np

from mixsite.lattice.configurations import Configurations
from mixsite.lattice.geometry import Geometry
from mixsite.lattice.multiplicity import multiplicities
from mixsite.lattice.orderings import Orderings
from mixsite.lattice.parent import ParentLattice, Supercell
from mixsite.lattice.states import NUMBER_OF
from mixsite.lattice.supercell import adjugate


def unfold(orderings: Orderings, geometry: Geometry) -> tuple[np.ndarray, np.ndarray]:
    """Items of `orderings`, and rows of occupations of `geometry` that are the same crystals.

    An item gets a row for each orientation in which it tiles that cell, so it may get none.
    """
    parent = orderings.parent
    target = parent.locate(geometry)
    basis, offsets = target.basis[target.mixed], target.offsets[target.mixed]
    images, shifts = parent.site_images
    items, rows = [np.empty(0, dtype=np.int64)], [np.empty((0, len(basis)), dtype=np.uint8)]
    for own, part in orderings.by_cell():
        cell = parent.locate(part.geometry)
        inverse, size = adjugate(cell.matrix)
        states = part.geometry.numbers(part.occupations)
        for operation, rotation in enumerate(parent.rotations):
            if not (target.matrix @ rotation.T @ inverse % size).any():
                moved = offsets @ rotation.T + shifts[operation, basis]
                items.append(own)
                rows.append(states[:, cell.index(images[operation, basis], moved)])
                if cell.size == target.size:
                    break  # The other orientations differ only by the cell's own symmetry.
    return np.concatenate(items), np.concatenate(rows)


def respin(orderings: Orderings, parent: ParentLattice) -> Orderings:
    """The orderings on a lattice that differs from theirs only in its reversed states.

    Spins that it does not have are dropped, and those that only it has point up.
    """
    parts: list[Configurations] = []
    part, row = np.empty((2, len(orderings)), dtype=np.int64)
    for items, own in orderings.by_cell():
        old = orderings.parent.locate(own.geometry)
        cell = Supercell(parent, old.matrix, old.basis, old.offsets)
        part[items], row[items] = len(parts), np.arange(len(items))
        parts.append(on_cell(cell, own.geometry.numbers(own.occupations)))
    return Orderings(parent, tuple(parts), part, row)


def on_cell(cell: Supercell, states: np.ndarray, names: np.ndarray | None = None) -> Configurations:
    """From rows of states on all the cell's sites. A spin that its lattice lacks is dropped."""
    states = np.where(cell.parent.admitted[cell.basis, states], states, NUMBER_OF[states])
    occupations = np.ascontiguousarray(states[:, cell.mixed])
    return Configurations(cell, occupations, multiplicities(cell, occupations), names=names)
