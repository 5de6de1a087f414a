"""Splits of a data set that keep duplicates and equivalent structures on one side."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from mixsite.crystal.distances import bonds_within
from mixsite.lattice.mapping import NoSharedLattice, infer_configurations
from mixsite.lattice.structures import Structures, element_counts

if TYPE_CHECKING:
    from ase import Atoms

FOLDS = 5
_SAME_FINGERPRINT = 2e-3
_SAME_ENERGY = 1e-7
"""eV/atom. Equal energies at one composition betray a calculation that was entered twice."""


def duplicate_groups(X: Structures, y: np.ndarray) -> np.ndarray:
    """A label per structure, shared by those that are the same crystal, in any cell.

    Off a shared lattice it errs towards joining, which costs a split nothing.
    """
    try:
        shared = infer_configurations(X)
    except NoSharedLattice:
        return _groups_off_lattice(X, y)
    from mixsite.orderings.canonical import canonical

    rows = canonical(shared.geometry, shared.occupations)[0]
    return pd.factorize(np.unique(rows, axis=0, return_inverse=True)[1].ravel())[0]


def folds(X: Structures, y: np.ndarray, seed: int = 0) -> list[tuple[np.ndarray, np.ndarray]]:
    """(training rows, test rows) of each fold; fewer than `FOLDS` if there are too few groups.

    Training rows are shuffled, with some that span their compositions in front, so that their
    first n are a random training set. A row whose composition they do not span is not tested.
    """
    places = _shuffled_groups(X, y, seed)
    order = np.argsort(places, kind="stable")
    counts = element_counts(X)[1].astype(float)
    splits = []
    for fold in range(FOLDS):
        held = places[order] % FOLDS == fold
        train, test = order[~held], np.sort(order[held])
        front, rest = [], counts
        while len(outside := train[np.linalg.norm(rest[train], axis=1) > 1e-6]):
            front.append(outside[0])
            axis = rest[outside[0]] / np.linalg.norm(rest[outside[0]])
            rest = rest - np.outer(rest @ axis, axis)
        test = test[np.linalg.norm(rest[test], axis=1) <= 1e-6]
        if len(test) and len(np.unique(places[train])) >= 2:
            splits.append((np.concatenate([front, train[~np.isin(train, front)]]), test))
    return splits


def validation_split(
    X: Structures, y: np.ndarray, share: float, seed: int = 0
) -> tuple[np.ndarray, np.ndarray]:
    """(training rows, held-out rows). At least one group is held out, unless it is the only one."""
    places = _shuffled_groups(X, y, seed)
    held = places < min(max(1, round(share * (places.max() + 1))), places.max())
    return np.flatnonzero(~held), np.flatnonzero(held)


def _shuffled_groups(X: Structures, y: np.ndarray, seed: int) -> np.ndarray:
    groups = duplicate_groups(X, y)
    return np.random.default_rng(seed).permutation(groups.max() + 1)[groups]


def _groups_off_lattice(X: Structures, y: np.ndarray) -> np.ndarray:
    elements, counts = element_counts(X)
    sizes = counts.sum(axis=1)
    composition = np.unique(counts / sizes[:, None], axis=0, return_inverse=True)[1].ravel()
    fingerprints = np.array([_fingerprint(atoms, elements) for atoms in X])
    links = np.vstack(
        [
            KDTree(np.column_stack([composition, values])).query_pairs(
                tolerance, p=np.inf, output_type="ndarray"
            )
            for values, tolerance in ((fingerprints, _SAME_FINGERPRINT), (y / sizes, _SAME_ENERGY))
        ]
    )
    graph = coo_array((np.ones(len(links)), links.T), shape=(len(X), len(X)))
    return pd.factorize(connected_components(graph, directed=False)[1])[0]


def _fingerprint(atoms: "Atoms", elements: np.ndarray) -> np.ndarray:
    """Smooth moments of each pair of elements' distances, per atom and free of the volume."""
    reach = 3 * np.cbrt(atoms.get_volume() / len(atoms))
    bonds = bonds_within(atoms.cell.array, atoms.get_scaled_positions(), reach)
    kinds = np.searchsorted(elements, atoms.numbers)
    channel = kinds[bonds.i] * len(elements) + kinds[bonds.j]
    phase = np.pi * bonds.distances / reach
    moments = [
        np.bincount(channel, np.cos(k * phase) * (1 + np.cos(phase)) / 2, len(elements) ** 2)
        for k in range(8)
    ]
    return np.concatenate(moments) / len(atoms)
