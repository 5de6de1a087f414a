"""Random changes to a skeleton, from which the default network learns what does not matter."""

from dataclasses import replace

import numpy as np

from mixsite.classify.geometry.elements import element_data
from mixsite.classify.geometry.skeleton import NEIGHBOURS, Skeleton
from mixsite.crystal.distances import squared_lengths, wrap

MOST_NOISE, MOST_ROUGHNESS, MOST_RELAXATION = 0.05, 0.15, 0.2
"""Å, the standard deviation of a coordinate."""
STRAIN = 0.01
CLEARANCE, SEPARATION = 1.4, 2.0
"""Å from an added atom to the skeleton's atoms, and to other added ones."""


def enlarged(skeleton: Skeleton, atoms: int) -> Skeleton:
    """A supercell of at least this many atoms, in which changes do not repeat from cell to cell."""
    while len(skeleton.positions) < atoms:
        step = np.eye(3)[np.linalg.norm(skeleton.cell, axis=1).argmin()]
        skeleton = replace(
            skeleton,
            cell=skeleton.cell * (1 + step)[:, None],
            positions=np.vstack([skeleton.positions, skeleton.positions + step]) / (1 + step),
            shares=np.vstack([skeleton.shares] * 2),
        )
    return skeleton


def minor_elements(skeleton: Skeleton) -> np.ndarray:
    """The elements that make up at most half of the atoms, as indices into `numbers`."""
    present, counts = np.unique(skeleton.elements, return_counts=True)
    return present[2 * counts <= counts.sum()]


def substituted(skeleton: Skeleton, random: np.random.Generator) -> Skeleton:
    """Another element on part of one element's sites, either ordered or as a mixed site."""
    minor = minor_elements(skeleton)
    if not len(minor):
        return skeleton
    old = random.choice(minor)
    shares = np.column_stack([skeleton.shares, np.zeros(len(skeleton.shares))])
    electronegativity = element_data().electronegativity
    difference = np.abs(electronegativity - electronegativity[skeleton.numbers[old]])
    difference[[0, 1, *skeleton.numbers]] = np.inf
    new = -1 if len(minor) < 2 or random.random() < 0.6 else random.choice(minor[minor != old])
    part = random.choice([random.random(), 1.0], p=[0.7, 0.3])
    ordered = random.random() < 0.7
    moved = shares[:, old] * (random.random(len(shares)) < part if ordered else part)
    shares[:, old] -= moved
    shares[:, new] += moved
    return replace(
        skeleton, numbers=np.append(skeleton.numbers, difference.argmin()), shares=shares
    )


def without(skeleton: Skeleton, atoms: np.ndarray) -> Skeleton:
    """The skeleton with vacancies in place of these atoms."""
    return replace(
        skeleton,
        positions=np.delete(skeleton.positions, atoms, axis=0),
        shares=np.delete(skeleton.shares, atoms, axis=0),
    )


def stuffed(skeleton: Skeleton, count: int, number: int, random: np.random.Generator) -> Skeleton:
    """Up to `count` atoms of atomic number `number`, in roomy holes away from ions of their sign.

    Holes are sought near the midpoints between atoms and their further neighbours.
    """
    near, electronegativity = skeleton.neighbours, element_data().electronegativity
    trials = 30 + 25 * count
    origins = random.integers(len(near.atoms), size=trials)
    steps = near.vectors[origins, random.integers(6, NEIGHBOURS, trials)] / 2
    steps += random.normal(0, 0.12, steps.shape)
    gaps = np.linalg.norm(near.vectors[origins] - steps[:, None], axis=2)
    own = electronegativity[skeleton.numbers[skeleton.elements]]
    alike = (own > own.mean()) == (electronegativity[number] > own.mean())
    room = (gaps * np.where(alike[near.atoms[origins]], random.uniform(0.75, 1), 1)).min(axis=1)
    places = skeleton.positions[origins] + steps @ np.linalg.inv(skeleton.cell)

    free = np.minimum(gaps.min(axis=1), np.linalg.norm(steps, axis=1)) > CLEARANCE
    chosen: list[int] = []
    while free.any() and len(chosen) < count:
        chosen.append(int(np.argmax(room * free)))
        free &= squared_lengths(wrap(places - places[chosen[-1]]), skeleton.cell) > SEPARATION**2
    numbers, shares = skeleton.numbers, skeleton.shares
    if number not in numbers:
        numbers, shares = np.append(numbers, number), np.pad(shares, ((0, 0), (0, 1)))
    return replace(
        skeleton,
        positions=np.vstack([skeleton.positions, places[chosen]]),
        numbers=numbers,
        shares=np.vstack([shares, np.tile(numbers == number, (len(chosen), 1))]),
    )


def strained(skeleton: Skeleton, size: float, random: np.random.Generator) -> Skeleton:
    """Each component of the strain is drawn with the standard deviation `size`."""
    return replace(skeleton, cell=skeleton.cell @ (np.eye(3) + random.normal(0, size, (3, 3))))


def relaxed(skeleton: Skeleton, random: np.random.Generator) -> Skeleton:
    """A few atoms well off their sites, as around defects; or all, as in a rough refinement."""
    share, most = (0.1, MOST_RELAXATION) if random.random() < 0.6 else (1, MOST_ROUGHNESS)
    steps = random.normal(0, random.uniform(0, most), skeleton.positions.shape)
    steps *= random.random((len(steps), 1)) < share
    return replace(skeleton, positions=skeleton.positions + steps @ np.linalg.inv(skeleton.cell))


def shaken(skeleton: Skeleton, random: np.random.Generator) -> Skeleton:
    """Noise on every atom, and a slight strain."""
    noise = random.normal(0, random.uniform(0, MOST_NOISE), skeleton.positions.shape)
    moved = replace(skeleton, positions=skeleton.positions + noise @ np.linalg.inv(skeleton.cell))
    return strained(moved, STRAIN * random.random(), random)
