"""The average structure of an ordered phase, from a snapshot of a large cell."""

from itertools import product

import numpy as np
from scipy.fft import fftn
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from mixsite.crystal.crystal import Crystal, Occupant, Site
from mixsite.crystal.labels import with_unique_labels
from mixsite.lattice.parent import Supercell
from mixsite.lattice.shapes import shortest_vectors
from mixsite.lattice.states import NUMBER_OF, VACANCY, species_name
from mixsite.lattice.supercell import adjugate, lattice_points

MOST_CELLS = 32
"""Primitive cells in a superstructure."""
STRONG = 0.3
"""The least power of a concentration wave that counts, relative to the strongest."""
ALIKE = 0.3
"""An operation is kept if it changes the occupancies by less than this share of their spread."""


def ordered_average(
    cell: Supercell, states: np.ndarray, occupancies: dict[str, dict[str, float]]
) -> Crystal:
    """The superstructure that a snapshot's strong concentration waves have, with its occupancies.

    `states` has one entry per site of `cell`. `occupancies`, by label and species, are better
    averages than one snapshot gives, so each label's sites are scaled to meet them.
    """
    parent, numbers = cell.parent, NUMBER_OF[states]
    species = np.unique(NUMBER_OF[np.array(parent.species)])
    held = (numbers[:, None] == species).astype(float)
    excess = held - _means(held, np.unique(cell.labels, return_inverse=True)[1])
    small = parent.supercell(shortest_vectors(_period(cell, excess)[None], parent.cell)[0])
    places, count = small.index(cell.basis, cell.offsets), len(small.positions)
    firsts = np.unique(places, return_index=True)[1]
    shares, excess = _means(held, places)[firsts], _means(excess, places)[firsts]

    images = small.images(np.arange(count))
    changes = np.array([np.linalg.norm(excess[image] - excess) for image in images])
    kept = changes <= ALIKE * np.linalg.norm(excess)
    links = np.tile(np.arange(count), kept.sum()), images[kept].ravel()
    orbits = connected_components(coo_array((np.ones(len(links[0])), links)), directed=False)[1]
    shares, labels = _means(shares, orbits), np.array(small.labels)
    names = [species_name(number) for number in species]
    for label, wanted in occupancies.items():
        own, target = labels == label, np.array([wanted.get(name, 0) for name in names])
        for _ in range(50):  # iterative proportional fitting, which keeps shares within 0 and 1
            scaled = shares[own] * (target + 1e-9) / (shares[own].mean(axis=0) + 1e-9)
            shares[own] = scaled / scaled.sum(axis=1, keepdims=True)
    sites = []
    for orbit, first in enumerate(np.unique(orbits, return_index=True)[1]):
        occupants = tuple(
            Occupant(f"{name}{orbit + 1}", name, float(share))
            for number, name, share in zip(species, names, shares[first], strict=True)
            if number != VACANCY and share > 1e-5
        )
        sites += [Site(occupants, small.positions[orbits == orbit])] if occupants else []
    symmetry = small.rotations[kept], small.translations[kept]
    return with_unique_labels(Crystal("average", small.cell, tuple(sites), *symmetry))


def _means(values: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Each row replaced by the mean of its group."""
    sums = np.zeros((groups.max() + 1, values.shape[1]))
    np.add.at(sums, groups, values)
    return (sums / np.bincount(groups)[:, None])[groups]


def _period(cell: Supercell, excess: np.ndarray) -> np.ndarray:
    """The matrix of the smallest cell that the strong waves fit."""
    inverse, size = adjugate(cell.matrix)
    box = abs(size) // np.gcd(np.gcd.reduce(inverse, axis=1), size)
    offsets, power = lattice_points(np.diag(box)), np.zeros(box)
    for site in cell.parent.mixed:
        values = excess[cell.index(site, offsets)].reshape(*box, -1)
        power += (np.abs(fftn(values, axes=(0, 1, 2))) ** 2).sum(axis=3)
    strong = np.argsort(-power, axis=None)[: (power >= STRONG * power.max()).sum()]
    waves: list[np.ndarray] = []
    matrix = np.eye(3, dtype=np.int64)
    for wave in offsets[strong[:MOST_CELLS]] / box:
        if (larger := _fitting(np.array([*waves, wave]))) is not None:
            waves, matrix = [*waves, wave], larger
    return matrix


def _fitting(waves: np.ndarray) -> np.ndarray | None:
    """The Hermite form of the lattice on which all these waves have phase 0, if it is small."""
    rows: list[np.ndarray] = []
    for axis in 2, 1, 0:
        steps = [range(row[2 - index]) for index, row in enumerate(rows)][::-1]
        trials = np.array(list(product(*[[0]] * axis, range(1, MOST_CELLS + 1), *steps)))
        phases = trials @ waves.T
        fits = np.abs(phases - np.rint(phases)).max(axis=1) < 1e-6
        rows.append(trials[fits.argmax()])
        if not fits.any() or np.prod([row[2 - i] for i, row in enumerate(rows)]) > MOST_CELLS:
            return None
    return np.array(rows[::-1])
