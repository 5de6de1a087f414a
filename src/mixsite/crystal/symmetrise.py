"""Find all of a crystal's symmetry, and make its cell and positions obey it exactly."""

from collections import defaultdict
from dataclasses import replace
from typing import Literal

import numpy as np

from mixsite.crystal.crystal import Crystal, Site
from mixsite.crystal.distances import neighbours, squared_lengths, wrap
from mixsite.crystal.groups import Group
from mixsite.crystal.orbits import LAST_DIGIT, exact_thirds, into_cell, orbits, position_keys, snap
from mixsite.crystal.symmetry import NOISE, TOLERANCE, find_symmetry

_MANY_ATOMS = 500
_SHELL = 4.5
"""Å within which neighbours are counted."""


def symmetrise(crystal: Crystal, tolerance: float | Literal["auto"]) -> Crystal:
    """The crystal with all of its symmetry, found within `tolerance` Å.

    "auto" tells noise from a real distortion in a file in P1. Noise breaks every rotation, whereas
    a distortion keeps some of them exactly. Only noise is smoothed beyond `TOLERANCE`.
    """
    if tolerance != "auto":
        return _symmetrise(crystal, tolerance)
    close = _symmetrise(crystal, TOLERANCE)
    if len(crystal.rotations) > 1:
        return close
    # Most files are exact as they stand, and need no second search.
    if len(close.rotations) > _lattice_points(close) and _unmoved(crystal, close):
        return close
    loose = _symmetrise(crystal, NOISE)
    if len(loose.rotations) <= len(close.rotations):
        return close
    exact = _symmetrise(crystal, TOLERANCE / 10)
    return loose if len(exact.rotations) == _lattice_points(exact) else close


def _unmoved(before: Crystal, after: Crystal) -> bool:
    """Whether making the symmetry exact changed no more than the last digits."""
    old, new = before.positions, after.positions
    moved = len(neighbours(after.cell, old, new, TOLERANCE / 20)[0]) < len(old)
    return not moved and np.abs(after.cell - before.cell).max() < TOLERANCE / 20


def _lattice_points(crystal: Crystal) -> int:
    return int((crystal.rotations == np.eye(3)).all(axis=(1, 2)).sum())


def _symmetrise(crystal: Crystal, tolerance: float) -> Crystal:
    """The crystal with every operation that its cell admits.

    A crystal in P1 gets new sites, of the atoms that prove equivalent. Any other keeps its sites,
    and gains only operations that hold ten times more closely and keep each mixed site to itself:
    the distortions and distinctions that its authors refined are meant.
    """
    in_p1 = len(crystal.rotations) == 1
    positions, owners = crystal.positions, crystal.site_indices
    kinds: dict[object, int] = {}
    site_types = []
    for site in crystal.sites:
        ordered = len(site.occupants) == 1 and site.occupancy == 1
        kind = frozenset(o.kind for o in site.occupants) if in_p1 or ordered else site
        site_types.append(kinds.setdefault(kind, len(kinds)))
    types = np.array(site_types)[owners]

    # Atoms about a tolerance apart can give operations that do not map them one to one.
    limits = [(tolerance if in_p1 else tolerance / 10) / step for step in (1, 4, 16)]
    starts = [positions]
    if in_p1:
        thirds = exact_thirds(positions)
        if squared_lengths(thirds - positions, crystal.cell).max() > (tolerance / 5) ** 2:
            starts.append(thirds)
        # In a large cell, three decimals are coarser than the tolerance.
        coarse = LAST_DIGIT * np.linalg.norm(crystal.cell, axis=1).max()
        if coarse > tolerance and np.abs(wrap(positions * 1000)).max() < 1e-6:
            limits.insert(0, min(coarse, 5 * tolerance))
    if len(positions) > _MANY_ATOMS and len(starts) == 1:
        types = _by_coordination(crystal.cell, positions, types, limits[0])

    for limit in limits:
        found, start = max(
            ((find_symmetry(crystal.cell, s, types, limit, crystal.source), s) for s in starts),
            key=lambda trial: len(trial[0].rotations),
        )
        if len(found.rotations) <= len(crystal.rotations):
            break
        group = _tidy_group(found.rotations, found.translations, crystal.cell, limit)
        cell, strain = group.fit(crystal.cell)
        exact = _average(start, types, np.unique(found.equivalent_atoms), cell, group, limit)
        if exact is None:
            continue
        if limit > tolerance and (
            np.abs(wrap(exact - start)).max() > LAST_DIGIT
            or np.abs(cell - crystal.cell).max() > tolerance / 2
        ):
            continue  # More than rounding was smoothed away.
        sites = _regroup(crystal, exact, owners, found.crystallographic_orbits if in_p1 else owners)
        note = f"Found space group {found.international} ({found.number})"
        if in_p1:
            note += f", with {len(sites)} distinct site(s), each named after its first row"
        else:
            note += ", higher than the file's; its sites are kept"
        shift = np.sqrt(squared_lengths(wrap(exact - positions), cell).max())
        if shift >= 5e-4 or strain > 5e-5:
            note += f"; atoms moved by at most {shift:.3f} Å and the cell by {strain:.2%}"
        notes = (*crystal.notes, note + ".")
        return replace(
            crystal,
            cell=cell,
            sites=sites,
            rotations=group.rotations,
            translations=group.translations,
            notes=notes,
        )
    return crystal


def _by_coordination(
    cell: np.ndarray, positions: np.ndarray, types: np.ndarray, tolerance: float
) -> np.ndarray:
    """Tell atoms apart by their number of neighbours, which symmetry keeps.

    Otherwise spglib tries every near-translation of a supercell with a vacancy, in cubic time.
    """
    i, _, distances = neighbours(cell, positions, positions, _SHELL)
    radii = np.append(np.sort(distances), _SHELL)
    # Counts are safe only up to a gap between shells that no atom's error can bridge.
    radius = radii[:-1][np.diff(radii) > 10 * tolerance].max(initial=0)
    counts = np.bincount(i[distances <= radius], minlength=len(positions))
    return np.unique(types * (len(positions) + 1) + counts, return_inverse=True)[1]


def _tidy_group(
    rotations: np.ndarray, translations: np.ndarray, cell: np.ndarray, tolerance: float
) -> Group:
    """With the origin back on its usual place, if only the atoms' rounding moved it away."""
    usual = np.rint(translations * 24) / 24
    if squared_lengths(usual - translations, cell).max() < min(tolerance, 0.01) ** 2:
        translations = usual
    return Group(rotations.astype(np.int64), translations - np.floor(translations + 1e-10))


def _average(
    positions: np.ndarray,
    types: np.ndarray,
    firsts: np.ndarray,
    cell: np.ndarray,
    group: Group,
    tolerance: float,
) -> np.ndarray | None:
    """The nearest symmetric positions, or None if the group does not permute the atoms."""
    radii = np.full(len(firsts), 3 * tolerance)
    seeds = snap(positions[firsts], cell, group, radii)
    images, owners, operations = orbits(seeds, group)
    if len(images) != len(positions):
        return None
    atoms, near, distances = neighbours(cell, positions, images, 4 * tolerance)
    order = np.argsort(distances, kind="stable")
    order = order[types[atoms[order]] == types[firsts[owners[near[order]]]]]
    match = near[order[np.unique(atoms[order], return_index=True)[1]]]
    if len(np.unique(match)) != len(positions):
        return None
    owners, operations = owners[match], operations[match]
    errors = wrap(positions - images[match])
    if np.abs(errors).max() < 1e-12:
        return images[match]
    # Every atom of an orbit has an equal say, so the order of the rows does not matter.
    rotations = group.rotations[operations].astype(float)
    pulled_back = np.linalg.solve(rotations, errors[..., None])[..., 0]
    np.add.at(seeds, owners, pulled_back / np.bincount(owners)[owners, None])
    seeds = snap(seeds, cell, group, radii)
    return into_cell(
        np.einsum("ijk,ik->ij", rotations, seeds[owners]) + group.translations[operations]
    )


def _regroup(
    crystal: Crystal, positions: np.ndarray, owners: np.ndarray, classes: np.ndarray
) -> tuple[Site, ...]:
    """One site for each class of atoms, with the occupants of its first atom's old site."""
    members = defaultdict(list)
    for atom, name in enumerate(classes.tolist()):
        members[name].append(atom)
    keys = position_keys(positions)
    return tuple(
        Site(crystal.sites[owners[atoms[0]]].occupants, positions[atoms][keys[atoms].argsort()])
        for atoms in members.values()
    )
