"""Site occupancies and Warren-Cowley short-range order."""

from functools import lru_cache
from itertools import combinations, combinations_with_replacement

import numpy as np
from numba import njit

from mixsite.crystal.distances import bonds_within
from mixsite.lattice.configurations import Configurations
from mixsite.lattice.parent import ParentLattice, Supercell
from mixsite.lattice.states import species_name
from mixsite.sampling.system import Grid

SAME_SHELL = 0.02
"""Å between distances that count as one."""


@njit(cache=True, nogil=True)
def _count(
    held: np.ndarray, neighbours: np.ndarray, shells: np.ndarray, counts: np.ndarray
) -> None:
    cells = held.shape[1] // len(shells)
    for row in range(len(held)):
        for site in range(held.shape[1]):
            own = shells[site // cells]
            for slot in range(len(own)):
                counts[row, own[slot], held[row, site], held[row, neighbours[site, slot]]] += 1


@lru_cache(maxsize=8)
def _shells(parent: ParentLattice, shells: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Bonds among the mixed sites: the near end, the far end's place, and the shell's distance."""
    labels = np.array(parent.labels)[parent.mixed]
    cutoff = (abs(np.linalg.det(parent.cell)) / len(labels)) ** (1 / 3)
    while True:
        bonds = bonds_within(parent.cell, parent.positions[parent.mixed], cutoff := 1.4 * cutoff)
        bonds = bonds.take(bonds.distances > SAME_SHELL)
        distinct = np.unique(bonds.distances)
        distinct = distinct[np.diff(distinct, prepend=0) > SAME_SHELL]
        distances = distinct[np.searchsorted(distinct, bonds.distances, side="right") - 1]
        seen = [np.unique(distances[labels[bonds.i] == label]) for label in labels]
        if min(map(len, seen)) > shells:
            break
    reach = np.array([own[shells - 1] for own in seen])
    near = distances <= np.maximum(reach[bonds.i], reach[bonds.j])
    return bonds.i[near], np.column_stack([bonds.j, bonds.offsets])[near], distances[near]


class Neighbours:
    """Counts the species on each crystallographic site, and the unlike pairs in each shell.

    Its columns are the `shares`, as (site, species), and then the `pairs`, as (name, distance).
    """

    def __init__(self, cell: Supercell, site_labels: tuple[str, ...], shells: int) -> None:
        """`site_labels` name the parent's sites."""
        parent, self._grid = cell.parent, Grid(cell)
        labels = np.array(site_labels)[parent.mixed]
        species = [
            (str(label), parent.allowed[s]) for label, s in zip(labels, parent.mixed, strict=True)
        ]
        shares = list(dict.fromkeys((a, species_name(z)) for a, own in species for z in own))
        self.shares = shares
        self.sites = np.array([(labels == label).sum() * cell.size for label, _ in shares])
        """Per share, the positions of its site in the cell."""
        self._share = np.zeros((len(labels), 256), dtype=np.uint16)
        for row, (label, states) in zip(self._share, species, strict=True):
            row[list(states)] = [shares.index((label, species_name(z))) for z in states]

        near, places, distances = _shells(parent, shells)
        # In a small cell a site meets its own images, which says nothing about order.
        others = self._grid.seen_from_origin(places) != near * cell.size
        near, places, distances = near[others], places[others], distances[others]
        lengths, shell = np.unique(distances, return_inverse=True)
        seen = [self._grid.seen_from_origin(places[near == b]) for b in range(len(labels))]
        self._neighbours = self._grid.translated(seen)
        self._shells = np.full((len(labels), self._neighbours.shape[1]), len(lengths), np.uint32)
        for b, own in enumerate(seen):
            self._shells[b, : len(own)] = shell[near == b]
        self.pairs, columns = [], []
        names = list(dict.fromkeys(labels.tolist()))
        words = [f"{z}({site})" if len(names) > 1 else z for site, z in shares]
        for a, b in combinations_with_replacement(names, 2):
            between = (labels[near] == a) & (labels[places[:, 0]] == b)
            for number, bonds in zip(*np.unique(shell[between], return_counts=True), strict=True):
                for (i, x), (j, y) in combinations(enumerate(shares), 2):
                    if (x[0], y[0]) == (a, b) and x[1] != y[1]:
                        self.pairs.append(
                            (f"{words[i]}-{words[j]}", round(float(lengths[number]), 3))
                        )
                        columns.append((number, i, j, bonds * cell.size))
        self._columns, self._lengths = np.array(columns, dtype=int).reshape(-1, 4).T, len(lengths)

    def count(self, configurations: Configurations) -> np.ndarray:
        """(configurations, columns): each species' share of its site, and each pair's of its shell.

        The configurations are of this cell, with its sites in the same order.
        """
        codes = configurations.occupations[:, self._grid.columns]
        held, width = np.ascontiguousarray(self._share[self._grid.basis, codes]), len(self.shares)
        shares = np.transpose([(held == share).sum(axis=1) for share in range(width)])
        counts = np.zeros((len(held), self._lengths + 1, width, width), dtype=np.int32)
        _count(held, self._neighbours, self._shells, counts)
        shell, i, j, bonds = self._columns
        return np.hstack([shares / self.sites, counts[:, shell, i, j] / bonds])

    def random(self, shares: np.ndarray) -> np.ndarray:
        """(rows, pairs): each pair's share of its shell in a random crystal with these `shares`."""
        return shares[:, self._columns[1]] * shares[:, self._columns[2]]

    def least_order(self, shares: np.ndarray) -> np.ndarray:
        """(rows, pairs): the α at which the rarer species has only the other around it."""
        return 1 - 1 / np.maximum(shares[:, self._columns[1]], shares[:, self._columns[2]]).clip(
            1e-9
        )

    def order(self, means: np.ndarray) -> np.ndarray:
        """Means of `count`, with each pair as its Warren-Cowley α: NaN if a species is absent."""
        shares, pairs = np.split(means, [len(self.shares)], axis=1)
        random = self.random(shares)
        return np.hstack([shares, 1 - pairs / np.where(random > 1e-15, random, np.nan)])

    def samples(self, snapshots: Configurations) -> np.ndarray:
        """`order` to first order in each snapshot, so that the rows' mean is that of the means."""
        counted = self.count(snapshots)
        mean = counted.mean(axis=0)
        _, i, j, _ = self._columns
        shares, pairs = np.split(counted, [len(self.shares)], axis=1)
        random = np.where(mean[i] * mean[j] > 0, mean[i] * mean[j], np.nan)
        drift = (shares[:, i] * mean[j] + shares[:, j] * mean[i]) / random - 2
        return np.hstack([shares, 1 - (pairs - pairs.mean(axis=0) * drift) / random])
