"""The periodic neighbour search, and how close two atoms can be."""

from functools import cache
from typing import NamedTuple

import gemmi
import numpy as np

from mixsite.crystal.symmetry import reduce_cell

_PAIRS_AT_ONCE = 200_000


class Bonds(NamedTuple):
    """Bond k runs from `centres[i[k]]` to `positions[j[k]] + offsets[k]`."""

    i: np.ndarray
    j: np.ndarray
    offsets: np.ndarray
    """(bonds, 3) whole numbers of cells."""
    vectors: np.ndarray
    """(bonds, 3) in Å."""
    distances: np.ndarray

    def take(self, rows: np.ndarray) -> "Bonds":
        """The bonds at these indices, or where this mask is true."""
        rows = np.flatnonzero(rows) if rows.dtype == bool else rows
        return Bonds(*(column.take(rows, 0) for column in self))

    def once(self) -> "Bonds":
        """Of the bonds among one set of positions: one direction of each, and no site itself."""
        onwards = self.offsets @ [1, np.e, np.pi] > 0
        return self.take((self.i < self.j) | ((self.i == self.j) & onwards))


@cache
def contact_limit(first: str, second: str) -> float:
    """The distance in Å below which atoms of two elements cannot both be present.

    It is 60% of their covalent bond, which spares the shortest real contacts (N2, uranyl, metals
    under pressure, O-H as X-rays see it).
    """
    bond = gemmi.Element(first).covalent_r + gemmi.Element(second).covalent_r
    floor = 0.55 if "H" in (first, second) else 1.0
    return min(max(round(0.6 * bond, 2), floor), 2.0)


def wrap(gaps: np.ndarray) -> np.ndarray:
    """Fractional differences, brought into [-1/2, 1/2]."""
    return gaps - np.rint(gaps)


def squared_lengths(gaps: np.ndarray, cell: np.ndarray) -> np.ndarray:
    """The squared length in Å² of each fractional vector of `gaps`, (..., 3)."""
    vectors = gaps.reshape(-1, 3) @ cell
    return np.einsum("ij,ij->i", vectors, vectors).reshape(gaps.shape[:-1])


def find_bonds(
    cell: np.ndarray, centres: np.ndarray, positions: np.ndarray, cutoff: float
) -> Bonds:
    """Every periodic image of `positions` less than `cutoff` Å from each of `centres`, by centre.

    Both are fractional, and may lie outside the cell. A position on a centre is found too, at
    distance 0. The positions are sorted into bins, so the time grows as the number of bonds.
    """
    basis = cell
    if np.linalg.norm(cell, axis=1).prod() > 3 * abs(np.linalg.det(cell)):
        basis = reduce_cell(cell)
    inverse = np.linalg.inv(basis)
    change = np.rint(cell @ inverse)
    heights = 1 / np.linalg.norm(inverse, axis=0)
    width = max(cutoff / 2, (heights.prod() / max(1, len(positions))) ** (1 / 3))
    bins = np.maximum(1, heights // width).astype(np.int64)
    strides = np.array([bins[1] * bins[2], bins[2], 1])

    homes, own = np.divmod(np.floor(positions @ change * bins).astype(np.int64), bins)
    order = np.argsort(own @ strides, kind="stable")
    filling = np.bincount(own @ strides, minlength=bins.prod())
    firsts = filling.cumsum() - filling
    inside = ((positions @ change - homes) @ basis)[order]

    reach = cutoff / heights * bins + 1e-9
    stencil = np.indices((2 * reach + 2).astype(int).tolist()).reshape(3, -1).T
    step = max(1, _PAIRS_AT_ONCE // (len(stencil) * max(1, len(positions) // bins.prod())))
    found = []
    for start in range(0, max(1, len(centres)), step):
        points = centres[start : start + step] @ change
        low = np.floor(points * bins - reach).astype(np.int64)
        spans = np.floor(points * bins + reach) - low
        a, b, c = (stencil[:, axis] <= spans[:, axis, None] for axis in range(3))
        centre, place = np.nonzero(a & b & c)
        images, visited = np.divmod(low.take(centre, 0) + stencil.take(place, 0), bins)
        visited = visited @ strides
        sizes = filling[visited]
        visit = np.repeat(np.arange(len(sizes)), sizes)
        rank = np.arange(len(visit)) + (firsts[visited] + sizes - sizes.cumsum())[visit]
        # `take` is several times as fast as indexing, for rows this short.
        vectors = inside.take(rank, 0) + ((images - points.take(centre, 0)) @ basis).take(visit, 0)
        near = np.flatnonzero(np.einsum("ij,ij->i", vectors, vectors) < cutoff**2)
        visit, j = visit[near], order[rank[near]]
        offsets = images.take(visit, 0) - homes.take(j, 0)
        found.append((centre[visit] + start, j, offsets, vectors.take(near, 0)))
    i, j, offsets, vectors = map(np.concatenate, zip(*found, strict=True))
    offsets = offsets @ np.rint(np.linalg.inv(change)).astype(np.int64)
    return Bonds(i, j, offsets, vectors, np.linalg.norm(vectors, axis=1))


def bonds_within(cell: np.ndarray, positions: np.ndarray, cutoff: float) -> Bonds:
    """The bonds among one set of positions, in both directions, without each site itself."""
    bonds = find_bonds(cell, positions, positions, cutoff)
    return bonds.take((bonds.i != bonds.j) | bonds.offsets.any(axis=1))


def nearest(
    cell: np.ndarray, sites: np.ndarray, points: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For each fractional point, (..., 3): the nearest site, and the vector from it in Å."""
    flat = points.reshape(-1, 3)
    index, vectors = np.empty(len(flat), dtype=np.int64), np.empty(flat.shape)
    # Most points are on a site or close to one, and a short search is much the quickest.
    left, spacing = np.arange(len(flat)), (abs(np.linalg.det(cell)) / len(sites)) ** (1 / 3)
    for reach in (0.1, *(0.7 * 2.0 ** np.arange(12))):
        bonds = find_bonds(cell, flat[left], sites, reach * spacing)
        bonds = _shortest(bonds, bonds.i)
        index[left[bonds.i]], vectors[left[bonds.i]] = bonds.j, -bonds.vectors
        left = np.delete(left, bonds.i)
        if not len(left):
            break
    return index.reshape(points.shape[:-1]), vectors.reshape(points.shape)


def neighbours(
    cell: np.ndarray, centres: np.ndarray, positions: np.ndarray, cutoff: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """(i, j, distance) wherever the nearest image of positions[j] is near centres[i]."""
    bonds = find_bonds(cell, centres, positions, cutoff)
    bonds = _shortest(bonds, bonds.i * len(positions) + bonds.j)
    return bonds.i, bonds.j, bonds.distances


def close_pairs(
    cell: np.ndarray, positions: np.ndarray, cutoff: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """(i, j, distance), with i < j, for fractional positions less than `cutoff` Å apart."""
    i, j, distances = neighbours(cell, positions, positions, cutoff)
    once = i < j
    return i[once], j[once], distances[once]


def _shortest(bonds: Bonds, keys: np.ndarray) -> Bonds:
    """The shortest bond of each key, in the order of the keys."""
    order = np.lexsort((bonds.distances, keys))
    return bonds.take(order[np.diff(keys[order], prepend=-1) != 0])
