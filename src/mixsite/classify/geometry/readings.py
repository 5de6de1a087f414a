"""From a crystal's sites, which may be split, partly filled or interstitial, to its skeleton."""

from collections.abc import Iterator
from itertools import product

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from mixsite.classify.geometry.skeleton import Skeleton
from mixsite.crystal.crystal import Crystal
from mixsite.crystal.distances import close_pairs, wrap
from mixsite.crystal.elements import NUMBERS

HYDROGEN_BOND = 1.35
"""Å. Longer than O-H, N-H and C-H, and shorter than any bond of a metal hydride."""
SPLIT_SITE = 1.1
"""Å within which partly occupied positions are one atom's alternatives."""
ORGANIC_BOND, ORGANIC_CLEARANCE = 1.7, 2.5
"""Å between the C and N of a molecular cation, and from them to the framework."""
SPLIT_STAGES = ((0.6, SPLIT_SITE), (1.6,))
"""Å within which one element's positions are joined, for a narrow and for a wide reading."""
MIN_OCCUPANCY, INTERSTITIAL, PARTIAL, ONE_ATOM = 0.15, 0.55, 0.9, 1.3
"""Occupancies: the least that counts, the most of an interstitial, the most of a split site's
part, and the most that those parts may add up to in a loose refinement."""
MOST_INTERSTITIAL = 1 / 3
"""The share of the atoms that a reading may leave out; Li7La3Zr2O12 is 29% lithium."""
MOST_CHOICES = 4
LITHIUM = 3


def atom_table(crystal: Crystal) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Fractional positions, atomic numbers, and the (atoms, elements) occupancies."""
    numbers = sorted({NUMBERS[one.element] for site in crystal.sites for one in site.occupants})
    occupancies = np.zeros((len(crystal.sites), len(numbers)))
    for row, site in zip(occupancies, crystal.sites, strict=True):
        for occupant in site.occupants:
            row[numbers.index(NUMBERS[occupant.element])] += occupant.occupancy
    return crystal.positions, np.array(numbers), occupancies[crystal.site_indices]


def skeleton_of(crystal: Crystal) -> Skeleton:
    """Drop bound hydrogen, join split sites and molecular cations, drop nearly empty sites."""
    return next(readings(crystal))


def readings(crystal: Crystal) -> Iterator[Skeleton]:
    """The skeletons that a crystal may have, starting with the plainest. Ordered ones have one.

    A file does not say whether a partly filled site is a framework site with vacancies, part of a
    split site, or an interstitial. So the further readings join split sites more widely, and leave
    out the sites that may be interstitial.
    """
    cell = crystal.cell
    positions, numbers, occupancies = _without_molecules(crystal)
    partial = occupancies.sum(axis=1) < PARTIAL

    def skeleton(places: np.ndarray, contents: np.ndarray) -> Skeleton:
        filled = contents.sum(axis=1)
        keep = filled >= MIN_OCCUPANCY * min(filled.max(), 1)
        shares = contents[keep] / filled[keep, None]
        return Skeleton(crystal.source, cell, places[keep], numbers, shares)

    plain = skeleton(*_join(cell, positions, occupancies, partial, SPLIT_SITE, ONE_ATOM))
    yield plain
    if not partial.any():
        return
    seen = [plain]
    for places, contents in _joined_by_element(cell, positions, occupancies):
        for dropped in _interstitials(numbers, contents):
            kept = contents[~dropped]
            # What is left may still be one atom's alternatives, of different elements.
            rest = kept.sum(axis=1) < PARTIAL
            found = skeleton(*_join(cell, places[~dropped], kept, rest, SPLIT_SITE, ONE_ATOM))
            if not any(_same(found, earlier) for earlier in seen):
                seen.append(found)
                yield found


def ranked_readings(crystal: Crystal) -> list[Skeleton]:
    """The `readings`, led by the one whose number of sites is nearest to the number of atoms."""
    found = list(readings(crystal))
    if len(found) > 1:
        atoms = np.minimum(_without_molecules(crystal)[2].sum(axis=1), 1).sum()
        found.sort(key=lambda skeleton: abs(len(skeleton.positions) - atoms))
    return found


def _without_molecules(crystal: Crystal) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """`atom_table` without bound hydrogen, and with each molecular cation as one atom."""
    cell = crystal.cell
    positions, numbers, occupancies = atom_table(crystal)

    hydrogen = numbers[occupancies.argmax(axis=1)] == 1
    if hydrogen.any():
        keep = ~(hydrogen & _touches(cell, positions, hydrogen, HYDROGEN_BOND))
        positions, occupancies = positions[keep], occupancies[keep]

    main = numbers[occupancies.argmax(axis=1)]
    organic = (main == 6) | (main == 7)
    if 6 in numbers and 7 in numbers:
        organic &= ~_touches(cell, positions, organic, ORGANIC_CLEARANCE)
        positions, occupancies = _join(cell, positions, occupancies, organic, ORGANIC_BOND, 5.5)
    return positions, numbers, occupancies


def _joined_by_element(
    cell: np.ndarray, positions: np.ndarray, occupancies: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Positions and occupancies after each element's split sites are joined, ever more widely.

    Close parts go first, so that they are one atom before a wider search links them to the next.
    """
    for cutoffs in SPLIT_STAGES:
        for cutoff, element in product(cutoffs, range(occupancies.shape[1])):
            chosen = (occupancies.argmax(axis=1) == element) & (occupancies.sum(axis=1) < PARTIAL)
            positions, occupancies = _join(cell, positions, occupancies, chosen, cutoff, ONE_ATOM)
        yield positions, occupancies


def _interstitials(numbers: np.ndarray, occupancies: np.ndarray) -> Iterator[np.ndarray]:
    """Masks of the positions that may be no part of the framework, starting with none."""
    filled = occupancies.sum(axis=1)
    main = numbers[occupancies.argmax(axis=1)]
    # Lithium conductors spread their lithium over more sites than the framework type has.
    doubtful = (filled <= INTERSTITIAL) | ((main == LITHIUM) & (filled < PARTIAL))
    levels = np.unique(filled[doubtful].round(2))
    levels = levels[np.diff(levels, append=np.inf) > 0.05][:MOST_CHOICES]
    masks = [
        doubtful,
        *(doubtful & (filled.round(2) <= level) for level in levels),
        *(doubtful & (main == number) for number in np.unique(main[doubtful])[:MOST_CHOICES]),
    ]
    yield np.zeros(len(filled), dtype=bool)
    for index, mask in enumerate(masks):
        new = mask.any() and not any((mask == earlier).all() for earlier in masks[:index])
        if new and filled[mask].sum() <= MOST_INTERSTITIAL * filled.sum():
            yield mask


def _same(one: Skeleton, other: Skeleton) -> bool:
    return one.positions.shape == other.positions.shape and np.allclose(
        wrap(one.positions - other.positions), 0, atol=1e-3
    )


def _touches(
    cell: np.ndarray, positions: np.ndarray, group: np.ndarray, cutoff: float
) -> np.ndarray:
    """Which atoms are within `cutoff` of one on the other side of the mask `group`."""
    first, second, _ = close_pairs(cell, positions, cutoff)
    across = group[first] != group[second]
    touching = np.zeros(len(positions), dtype=bool)
    touching[first[across]] = touching[second[across]] = True
    return touching


def _join(
    cell: np.ndarray,
    positions: np.ndarray,
    occupancies: np.ndarray,
    chosen: np.ndarray,
    cutoff: float,
    most_atoms: float,
) -> tuple[np.ndarray, np.ndarray]:
    """Replace each cluster of chosen positions by its centre, if it holds up to `most_atoms`."""
    candidates = np.flatnonzero(chosen)
    if len(candidates) < 2:
        return positions, occupancies
    first, second, _ = close_pairs(cell, positions[candidates], cutoff)
    if not len(first):
        return positions, occupancies
    size = len(positions)
    bonds = coo_array((np.ones(len(first)), (candidates[first], candidates[second])), (size, size))
    cluster = connected_components(bonds, directed=False)[1]
    filled = occupancies.sum(axis=1)
    # A larger cluster is a conduction path or a polymer, which has no centre.
    large = np.bincount(cluster, filled)[cluster] > most_atoms
    cluster[large] = size + np.flatnonzero(large)
    _, heads, cluster = np.unique(cluster, return_index=True, return_inverse=True)
    offsets = positions - positions[heads][cluster]
    moments = np.zeros((len(heads), 3))
    joined = np.zeros((len(heads), occupancies.shape[1]))
    np.add.at(moments, cluster, (offsets - offsets.round()) * filled[:, None])
    np.add.at(joined, cluster, occupancies)
    return positions[heads] + moments / np.maximum(joined.sum(axis=1, keepdims=True), 1e-9), joined
