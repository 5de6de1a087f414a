"""The MBTR of many structures on the same sites, from one DScribe call.

The terms of pairs and triples depend on the elements only through the block that each goes to.
So DScribe is given all the sites at once, with an element for each set of sites that are occupied
alike in all the structures, and its blocks are added up by what the sites really hold.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from mixsite.crystal.distances import close_pairs
from mixsite.descriptors.definition import MOST_ELEMENTS, Definition, agrees, for_each

if TYPE_CHECKING:
    from ase import Atoms

_LARGEST_TENSOR = 2**24
"""Numbers in the triples' term of the one call."""
_APART = 0.01
"""Å. Sites any closer could give values that are not finite, and spoil every sum."""
_FEWEST = 3
"""Structures below which the one call, with its check, saves nothing."""


def mbtr_vectors(definition: Definition, frames: list["Atoms"]) -> list[np.ndarray]:
    """`definition.vector` of each frame, checked against it on one."""
    cells: dict[bytes, list[int]] = {}
    for row, atoms in enumerate(frames):
        cells.setdefault(atoms.cell.array.tobytes(), []).append(row)
    groups = [group for rows in cells.values() for group in _groups(definition, frames, rows)]
    found = for_each(partial(_together, definition), [[frames[i] for i in g] for g in groups])
    vectors = {
        i: v for g, part in zip(groups, found, strict=True) for i, v in zip(g, part, strict=True)
    }
    *others, last = max(groups, key=len, default=[0])
    if others and not agrees(vectors[last], definition.vector(frames[last])):
        return for_each(definition.vector, frames)
    return [vectors[row] for row in range(len(frames))]


def pair_weights(holds: np.ndarray, triangle: Callable[[int], Any]) -> np.ndarray:
    """(..., pairs of elements, pairs of labels): 1 where those labels hold those elements.

    `holds` is (..., elements, labels). `triangle` lists pairs in the descriptor's order, as
    `np.triu_indices` or `np.tril_indices` does.
    """
    (a, b), (s, t) = map(triangle, holds.shape[-2:])
    first, second = holds[..., a, :], holds[..., b, :]
    return first[..., s] * second[..., t] + (a != b)[:, None] * first[..., t] * second[..., s]


def _groups(definition: Definition, frames: list["Atoms"], rows: list[int]) -> Iterator[list[int]]:
    """The rows of one cell, halved until one call pays for each part, or else one by one."""
    sizes = np.array([len(frames[row]) for row in rows], dtype=float)
    sites = len(np.unique(np.vstack([frames[row].positions for row in rows]), axis=0))
    # In a given cell, a call's cost is the cube of the number of atoms.
    if len(rows) < _FEWEST or 2 * sites**3 > (sizes**3).sum():
        yield from ([row] for row in rows)
        return
    union, held = _labelled([frames[row] for row in rows])
    labels = held.shape[1]
    merged = ((held > 0) @ np.bincount(union.numbers)[1:] != sizes).any()
    if merged or len(close_pairs(union.cell.array, union.get_scaled_positions(), _APART)[0]):
        yield from ([row] for row in rows)
    elif labels <= MOST_ELEMENTS and labels**3 / 2 * definition.settings.k3.n <= _LARGEST_TENSOR:
        yield rows
    else:
        yield from _groups(definition, frames, rows[::2])
        yield from _groups(definition, frames, rows[1::2])


def _labelled(frames: list["Atoms"]) -> tuple["Atoms", np.ndarray]:
    """All the sites, numbered from 1 by label, and the (frames, labels) atomic numbers."""
    from ase import Atoms

    positions, site = np.unique(
        np.vstack([x.positions for x in frames]), axis=0, return_inverse=True
    )
    numbers = np.zeros((len(frames), len(positions)), dtype=np.uint8)
    owners = np.repeat(np.arange(len(frames)), [len(atoms) for atoms in frames])
    numbers[owners, site.ravel()] = np.concatenate([atoms.numbers for atoms in frames])
    held, labels = np.unique(numbers, axis=1, return_inverse=True)
    return Atoms(labels.ravel() + 1, positions, cell=frames[0].cell, pbc=True), held


def _together(definition: Definition, frames: list["Atoms"]) -> list[np.ndarray]:
    if len(frames) == 1:
        return [definition.vector(frames[0])]
    sites, held = _labelled(frames)
    labels, elements = held.shape[1], np.array(definition.elements)
    by_label = replace(definition, elements=tuple(range(1, labels + 1)))
    orders = sorted(set(definition.settings.terms))
    tensors = {k: by_label.term(k, sites) for k in orders if k > 1}
    # DScribe lists pairs by the upper triangle, and triples by their centre and then likewise.
    vectors = []
    for atoms, numbers in zip(frames, held, strict=True):
        holds = (numbers == elements[:, None]).astype(float)
        pairs = pair_weights(holds, np.triu_indices)
        terms = [definition.term(1, atoms)] if 1 in orders else []
        if 2 in orders:
            terms.append(pairs @ tensors[2].reshape(pairs.shape[1], -1))
        if 3 in orders:
            by_centre = holds @ tensors[3].reshape(labels, -1)
            terms.append(pairs @ by_centre.reshape(len(elements), pairs.shape[1], -1))
        vectors.append(np.concatenate([term.ravel() for term in terms]))
    return vectors
