"""The one arrangement that stands for all those equivalent to it.

Order the species of a row from the rarest to the commonest, the heavier first among equals. The
canonical row puts the first species on the earliest columns that symmetry allows, then the second,
and so on. This depends on the row and the group alone, so a configuration is the same structure
however it was found. DFT results are stored by structure: the definition must never change.
"""

from dataclasses import replace
from typing import Any

import numpy as np
from numba import njit

from mixsite.lattice.configurations import Configurations
from mixsite.lattice.geometry import Geometry
from mixsite.lattice.ids import fingerprints
from mixsite.lattice.orderings import Orderings
from mixsite.lattice.states import species_order
from mixsite.lattice.unfolding import unfold


def canonical(geometry: Geometry, occupations: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The canonical form of each row of a matrix, and how many arrangements are equivalent."""
    rows = np.array(occupations, dtype=np.uint8, order="C", ndmin=2)
    if rows.shape[1] != len(geometry.mixed):
        raise ValueError(f"rows of {rows.shape[1]} sites on {len(geometry.mixed)} mixed sites")
    multiplicities = np.ones(len(rows), dtype=np.int64)
    if rows.size:
        species = np.flatnonzero(np.bincount(rows.ravel())).astype(np.uint8)
        totals = np.stack([(rows == number).sum(axis=1) for number in species], axis=1)
        order = np.ascontiguousarray(species[species_order(species, totals)])
        _canonicalise(rows.copy(), order, geometry.permutations, rows, multiplicities)
    return rows, multiplicities


@njit(cache=True, nogil=True)
def _canonicalise(
    rows: np.ndarray,
    order: np.ndarray,
    permutations: np.ndarray,
    best: np.ndarray,
    multiplicities: np.ndarray,
) -> None:
    operations, sites = permutations.shape
    for row in range(len(rows)):
        fixing = 0
        for operation in range(operations):
            lead = 0
            # The last species takes what is left, so it cannot decide.
            for layer in range(order.shape[1] - 1):
                number = order[row, layer]
                for site in range(sites):
                    here = rows[row, permutations[operation, site]] == number
                    if here != (best[row, site] == number):
                        lead = 1 if here else -1
                        break
                if lead:
                    break
            if lead > 0:
                fixing = 0
                for site in range(sites):
                    best[row, site] = rows[row, permutations[operation, site]]
            if lead >= 0:
                fixing += 1
        multiplicities[row] = operations // fixing


def on_geometry(geometry: Geometry, X: Any) -> Configurations:
    from mixsite.lattice.mapping import occupations_on

    return Configurations(geometry, *canonical(geometry, occupations_on(geometry, X)))


def distinct(
    geometry: Geometry, occupations: np.ndarray
) -> tuple[Configurations, np.ndarray, np.ndarray]:
    """The distinct configurations, the first row equivalent to each, and the one of each row."""
    occupations, multiplicities = canonical(geometry, occupations)
    _, first, rows = np.unique(fingerprints(occupations), return_index=True, return_inverse=True)
    return Configurations(geometry, occupations[first], multiplicities[first]), first, rows


def listed_matches(listed: Configurations, orderings: Orderings) -> tuple[np.ndarray, np.ndarray]:
    """Rows of `listed`, each with an item of `orderings` that is the same crystal.

    A smaller cell counts wherever its repeats make a listed configuration.
    """
    direct = listed.rows(orderings.ids, missing_ok=True)
    others = np.flatnonzero(direct < 0)
    items, occupations = unfold(orderings[others], listed.geometry)
    repeats = Configurations(listed.geometry, *canonical(listed.geometry, occupations))
    rows = np.r_[direct, replace(listed, names=None).rows(repeats.ids, missing_ok=True)]
    return rows[rows >= 0], np.r_[np.arange(len(direct)), others[items]][rows >= 0]


def listed_rows(listed: Configurations, orderings: Orderings) -> tuple[np.ndarray, np.ndarray]:
    """The same, with each row once."""
    rows, items = listed_matches(listed, orderings)
    rows, first = np.unique(rows, return_index=True)
    return rows, items[first]
