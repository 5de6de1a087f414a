"""The parent lattice that bare structures of any shapes carry implicitly.

A guess says which elements share sites. Making those alike in one structure, and asking for its
symmetry, gives a lattice. Of the lattices that take the most structures, the one that leaves the
least choice wins, so that rock salt is not taken for one simple cubic lattice of everything.
Partly empty sites are found from where their atoms lie in the framework of the full ones.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice, product
from typing import TYPE_CHECKING

import numpy as np

from mixsite.crystal.distances import close_pairs, find_bonds
from mixsite.crystal.symmetry import TOLERANCE, find_symmetry
from mixsite.errors import MixsiteError
from mixsite.lattice.geometry import Geometry
from mixsite.lattice.mapper import Mapper
from mixsite.lattice.parent import ParentLattice
from mixsite.lattice.states import VACANCY, species_name
from mixsite.lattice.structures import element_counts
from mixsite.lattice.union import NoSharedLattice, on_union

if TYPE_CHECKING:
    from ase import Atoms

_TOLERANCES = (TOLERANCE, 0.2, 0.5)
"""Å. The larger ones see through relaxation."""
_SAME_SITE = 0.8
"""Å within which relaxed atoms are taken to be on one site."""
_SAMPLE, _SEEDS, _GUESSES, _LATTICES = 24, 4, 24, 60


def infer_parent(frames: list["Atoms"]) -> ParentLattice:
    """The simplest lattice of which most of the frames are orderings."""
    with suppress(NoSharedLattice):
        geometry = on_union(frames, TOLERANCE)[0]
        parent = ParentLattice.of(geometry)
        # Noise in the positions hides symmetry from the parent, which is held to be ideal.
        if len(parent.locate(geometry).rotations) >= len(geometry.rotations):
            return parent
    elements, counts = element_counts(frames)
    sample = np.unique(np.linspace(0, len(frames) - 1, _SAMPLE).astype(int))
    best, misses = None, len(sample) // 2 + 1
    for parent in sorted(_lattices(frames, elements, counts), key=_complexity)[:_LATTICES]:
        mapper = Mapper(parent)
        failures = (index for index in sample if isinstance(mapper.place(frames[index]), str))
        # A looser lattice must do clearly better, or one stray frame would decide.
        allowed = misses if best is None else misses - len(sample) // 8
        if allowed > 0 and (missed := len(list(islice(failures, allowed)))) < allowed:
            best, misses = parent, missed
    if best is None:
        raise NoSharedLattice(
            "The structures are not orderings of one lattice that could be found. Give the "
            "disordered crystal with --parent CIF, or use a model that takes any structures, such "
            "as krr-mbtr."
        )
    return _as_seen(best, frames)


def _complexity(parent: ParentLattice) -> tuple[float, int, int]:
    choice = np.log([len(states) for states in parent.allowed]).mean()
    return round(float(choice), 6), len(parent.allowed), -len(parent.rotations)


def _groupings(elements: int) -> Iterator[list[int]]:
    """Each way to divide elements into up to five groups, as the group of each."""
    if not elements:
        yield []
        return
    for groups in _groupings(elements - 1):
        for group in range(min(max(groups, default=-1) + 2, 5)):
            yield [*groups, group]


def _guesses(counts: np.ndarray) -> list[tuple[np.ndarray, int]]:
    """Groups of elements whose totals keep their ratios, but for one with vacancies, or -1."""
    counts, found = np.unique(counts, axis=0)[:: 1 + len(counts) // 2000], []
    for groups in map(np.array, islice(_groupings(counts.shape[1]), 20_000)):
        totals = counts @ np.eye(groups.max() + 1, dtype=int)[groups]
        for holey in range(-1, totals.shape[1]):
            full = np.delete(totals, holey, axis=1) if holey >= 0 else totals
            if full.all() and (full * full[0, :1] == full[:, :1] * full[0]).all():
                choices = np.bincount(groups) + (np.arange(totals.shape[1]) == holey)
                found.append((totals.sum(axis=0) @ np.log(choices), groups, holey))
    found.sort(key=lambda guess: guess[0])
    plain = [guess for guess in found if guess[2] < 0][:_GUESSES]
    return [guess[1:] for guess in plain + [guess for guess in found if guess[2] >= 0][:_GUESSES]]


def _lattices(
    frames: list["Atoms"], elements: np.ndarray, counts: np.ndarray
) -> Iterator[ParentLattice]:
    atoms = counts.sum(axis=1)
    density = atoms / [frame.get_volume() for frame in frames]
    for groups, holey in _guesses(counts):
        states = [tuple(elements[groups == group].tolist()) for group in range(groups.max() + 1)]
        # Small structures show the lattice best, and large random ones are strained least.
        order = np.argsort(atoms, kind="stable")
        seeds = {*order[:_SEEDS], *order[:: -max(1, len(order) // _SEEDS)]}
        if holey < 0:
            if max(map(len, states)) > 1:
                yield from _from_seeds([frames[seed] for seed in seeds], states)
        elif len(states) == 1:
            densest = np.argsort(-density.round(6), kind="stable")[:_SEEDS]
            yield from _from_seeds([frames[seed] for seed in densest], [(VACANCY, *states[0])])
        else:
            guests = states.pop(holey)
            bare = [frames[seed][~np.isin(frames[seed].numbers, guests)] for seed in seeds]
            for framework in sorted(_from_seeds(bare, states), key=_complexity)[:2]:
                yield from _with_guests(framework, guests, frames)


def _from_seeds(seeds: list["Atoms"], states: list[tuple[int, ...]]) -> list[ParentLattice]:
    """The distinct lattices of these frames, if the elements of each group are taken as alike."""
    found, group = {}, np.zeros(256, dtype=np.int64)
    for index, members in enumerate(states):
        group[list(members)] = index
    for frame, tolerance in product(seeds, _TOLERANCES):
        with suppress(MixsiteError):
            positions = frame.get_scaled_positions()
            ideal = find_symmetry(frame.cell.array, positions, group[frame.numbers], tolerance)
            if (key := (ideal.number, *np.bincount(ideal.std_types))) not in found:
                allowed = tuple(states[kind] for kind in ideal.std_types)
                found[key] = _parent(ideal.std_lattice, ideal.std_positions, allowed)
    return list(found.values())


def _with_guests(
    framework: ParentLattice, guests: tuple[int, ...], frames: list["Atoms"]
) -> Iterator[ParentLattice]:
    """The framework with partly empty sites wherever the frames have atoms of `guests`, if the
    frames have that framework. Each is completed by the framework's symmetry."""
    mapper, cell, seen, misses = Mapper(framework), framework.cell, [], 0
    for frame in frames[:: 1 + len(frames) // (4 * _SAMPLE)]:
        mobile = np.isin(frame.numbers, guests)
        if not isinstance(setting := mapper.setting(frame[~mobile]), str):
            seen.append(setting.points(frame)[mobile])
        elif (misses := misses + 1) > 3 + len(seen):
            return
    points, sites = np.concatenate([np.empty((0, 3)), *seen]), framework.positions
    total = len(points := points[:: 1 + len(points) // 1000])
    while len(points) > 0.01 * total and len(sites) < 8 * len(framework.positions):
        near = find_bonds(cell, points, points, _SAME_SITE / 2)
        crowded = np.bincount(near.i).argmax()
        site = points[crowded] + near.vectors[near.i == crowded].mean(axis=0) @ np.linalg.inv(cell)
        # Images that are very close are one site, on the symmetry element between them.
        for _ in range(3):
            images = framework.rotations @ site + framework.translations
            close = find_bonds(cell, site[None], images, _SAME_SITE).vectors
            site = site + close.mean(axis=0) @ np.linalg.inv(cell)
        images = (framework.rotations @ site + framework.translations) % 1
        sites = np.vstack([sites, np.delete(images, close_pairs(cell, images, 0.01)[1], axis=0)])
        points = np.delete(points, find_bonds(cell, points, sites, _SAME_SITE).i, axis=0)
        if len(close_pairs(cell, sites, _SAME_SITE)[0]):
            return
        if len(points) <= 0.1 * total:
            added = ((VACANCY, *guests),) * (len(sites) - len(framework.positions))
            yield _parent(cell, sites, framework.allowed + added)


def _parent(
    cell: np.ndarray, positions: np.ndarray, allowed: tuple[tuple[int, ...], ...]
) -> ParentLattice:
    symmetry = find_symmetry(cell, positions, [allowed.index(states) for states in allowed], 1e-4)
    orbits = np.unique(symmetry.equivalent_atoms, return_inverse=True)[1]
    labels = _labels(allowed, orbits)
    operations = symmetry.rotations, symmetry.translations
    return ParentLattice.of(Geometry(cell, positions, allowed, labels, *operations))


def _labels(allowed: tuple[tuple[int, ...], ...], orbits: np.ndarray) -> tuple[str, ...]:
    return tuple(
        "/".join(f"{species_name(z)}{orbit + 1}" for z in states if z)
        for states, orbit in zip(allowed, orbits, strict=True)
    )


def _as_seen(parent: ParentLattice, frames: list["Atoms"]) -> ParentLattice:
    """The lattice with only those states on each kind of site that some frame has there."""
    orbits = np.unique(parent.site_images[0].min(axis=0), return_inverse=True)[1]
    seen, mapper = np.zeros_like(parent.admitted), Mapper(parent)
    for frame in frames:
        if not isinstance(placed := mapper.place(frame), str):
            seen[orbits[placed[0].basis], placed[1]] = True
        if (seen[orbits] == parent.admitted).all():
            return parent
    allowed = tuple(tuple(np.flatnonzero(seen[orbit]).tolist()) for orbit in orbits)
    if (VACANCY,) in allowed or max(map(len, allowed)) == 1:
        return parent
    return replace(parent, allowed=allowed, labels=_labels(allowed, orbits))
