"""How many derivative structures there are, without listing them.

In each shape, Burnside's lemma averages the arrangements that an operation g leaves unchanged. To
leave out those of smaller cells, that number is replaced by the sum, over the groups H of lattice
translations, of mu(H) times the arrangements unchanged by both g and H. mu is the Möbius function
of a finite abelian group: the product over primes p of (-1)^k p^(k(k-1)/2) if H is a product of
groups (Z/p)^k, and otherwise 0 (Hall, Q. J. Math. 7, 134 (1936)).
"""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

import numpy as np
from numba import njit

from mixsite.errors import MixsiteError
from mixsite.lattice.parent import Supercell
from mixsite.lattice.shapes import distinct_shapes
from mixsite.lattice.states import REVERSED, SPIN_OF
from mixsite.lattice.supercell import lattice_points
from mixsite.orderings.compositions import Composition, Limits, exactly, partitions
from mixsite.orderings.counting import FixedPoints
from mixsite.orderings.mixture import Mixture

Compositions = Callable[[int], Sequence[Composition]]
"""Gives the counts to take in a number of primitive cells."""

MAX_CELLS = 40
MAX_MIXED_SITES = 400


class SizeCount(NamedTuple):
    size: int
    """Primitive cells."""
    shapes: int
    structures: int
    exact: bool
    """If not, `structures` is an upper bound."""


def count_derivatives(
    mixture: Mixture, sizes: Iterable[int], compositions: Compositions | None = None
) -> list[SizeCount]:
    """For each size, how many orderings `derivative_structures` lists. With spins, a bound."""
    compositions = compositions or mixture.compositions
    sizes = check_sizes(mixture, sizes)
    return [count_size(mixture, size, count_limits(compositions(size))) for size in sizes]


def check_sizes(mixture: Mixture, sizes: Iterable[int]) -> list[int]:
    """The distinct sizes in order. Refuses those past the limits."""
    most = max(1, min(MAX_CELLS, MAX_MIXED_SITES // max(1, len(mixture.parent.mixed))))
    found = set()
    for size in sizes:
        if not 1 <= size <= most:
            raise MixsiteError(
                f"{mixture.source}: every shape can be gone through for 1 to {most} primitive "
                f"cells, not {size:,}. Choose smaller cells, or one supercell."
            )
        found.add(int(size))
    return sorted(found)


def count_limits(compositions: Sequence[Composition]) -> list[Limits]:
    """The compositions as disjoint bounds on the counts: one set, if they fill their ranges."""
    distinct = sorted({tuple(tuple(map(int, pool)) for pool in one) for one in compositions})
    if not distinct:
        return []
    box = tuple(
        tuple((min(atoms), max(atoms)) for atoms in zip(*pool, strict=True))
        for pool in zip(*distinct, strict=True)
    )
    inside = math.prod(
        len(list(islice(partitions(sum(counts), bounds), len(distinct) + 1)))
        for counts, bounds in zip(distinct[0], box, strict=True)
    )
    if inside == len(distinct):
        return [box]
    return [exactly(one) for one in distinct]


def quick_bound(mixture: Mixture, size: int, limits: Sequence[Limits]) -> int:
    """An upper bound on the structures of one shape: each has `size` distinct translates."""
    sites = [size * len(pool.sites) for pool in mixture.pools]
    homes = np.repeat(np.arange(len(sites)), sites)
    ways = _arrangements(homes, limits, np.empty((0, 2), dtype=int))
    return ways * _spin_patterns(mixture, size, limits) // size


def count_size(mixture: Mixture, size: int, limits: Sequence[Limits]) -> SizeCount:
    """The structures of one size within these bounds on the counts."""
    shapes = distinct_shapes(mixture.parent, size)
    if not limits or not mixture.parent.mixed.size:
        return SizeCount(size, len(shapes), int(bool(limits) and size == 1), True)
    if mixture.parent.has_spins:
        plain = replace(mixture, parent=mixture.parent.without_spins)
        cells = [plain.parent.supercell(matrix) for matrix in shapes]
        ways = sum(
            _arrangements(plain.column_homes(cell), limits, plain.exclusions(cell))
            for cell in cells
        )
        return SizeCount(
            size, len(shapes), ways * _spin_patterns(mixture, size, limits) // size, False
        )
    total, exact = 0, True
    known: dict[bytes, tuple[int, bool]] = {}
    for matrix in shapes:
        cell = Supercell(mixture.parent, matrix)
        # Once one shape is too hard to count, so are the others.
        structures = _count_cell(mixture, cell, limits, known) if exact else None
        exact = structures is not None
        total += quick_bound(mixture, size, limits) if structures is None else structures
    return SizeCount(size, len(shapes), total, exact)


def _arrangements(homes: np.ndarray, limits: Sequence[Limits], exclusions: np.ndarray) -> int:
    return FixedPoints(homes, limits, exclusions).count(list(range(len(homes))))[0]


def _spin_patterns(mixture: Mixture, size: int, limits: Sequence[Limits]) -> int:
    """An upper bound on the ways to point the spins of one arrangement."""
    magnetic = mixture.parent.admitted[:, REVERSED[SPIN_OF > 0]]
    atoms = size * int(magnetic[mixture.homes < 0].any(axis=1).sum())
    for home, pool in enumerate(mixture.pools):
        spins = magnetic[pool.sites[0], list(pool.species)]
        most = max(int(np.array(bounds[home])[spins, 1].sum()) for bounds in limits)
        atoms += min(most, size * len(pool.sites))
    return 2**atoms


def _count_cell(
    mixture: Mixture,
    cell: Supercell,
    limits: Sequence[Limits],
    known: dict[bytes, tuple[int, bool]],
) -> int | None:
    """The structures of one shape; None if an exact count would take too long.

    Without exclusions, `known` keeps the fixed points of each type of cycles for the next shape.
    """
    homes, exclusions = mixture.column_homes(cell), mixture.exclusions(cell)
    images = np.ascontiguousarray(cell.images(cell.mixed))
    shifts = images[(cell.rotations == np.eye(3)).all(axis=(1, 2))]
    weights: Counter[bytes] = Counter()
    examples = {}
    for members, mobius in _translation_groups(cell):
        orbits, kinds = _joint_orbits(images, shifts[members].min(axis=0), homes)
        # Without exclusions, only the orbits' sizes and pools matter.
        for labels, key in zip(orbits, orbits if len(exclusions) else kinds, strict=True):
            weights[key.tobytes()] += mobius
            examples[key.tobytes()] = labels
    known = {} if len(exclusions) else known
    total = 0
    for key, weight in weights.items():
        if weight and key not in known:
            known[key] = FixedPoints(homes, limits, exclusions).count(examples[key].tolist())
        ways, exact = known[key] if weight else (0, True)
        if not exact:
            return None
        total += weight * ways
    return total // len(images)


def _translation_groups(cell: Supercell) -> list[tuple[list[int], int]]:
    """Each group of translations with a Möbius value other than 0, by `cell_index`; that value."""
    points = lattice_points(cell.hermite)
    sums = cell.cell_index(points[:, None] + points).tolist()
    groups, rest = {frozenset([0]): 1}, cell.size
    for prime in range(2, cell.size + 1):
        if rest % prime:
            continue
        while rest % prime == 0:
            rest //= prime
        multiples = cell.cell_index(points[:, None] * np.arange(prime + 1)[:, None]).tolist()
        cyclic = {frozenset(row) for row in multiples[1:] if row[-1] == 0}
        layer = dict(groups)
        for rank in range(3):
            layer = {
                frozenset(sums[a][b] for a in group for b in extra): -mobius * prime**rank
                for group, mobius in layer.items()
                for extra in cyclic
                if not extra <= group
            }
            groups |= layer
    return [(sorted(group), mobius) for group, mobius in groups.items()]


@njit(cache=True)
def _joint_orbits(
    images: np.ndarray, start: np.ndarray, homes: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For each operation, the orbits in `start` joined by it, each named by its first column;
    and the sorted pool and size of every column's orbit."""
    operations, columns = images.shape
    orbits = np.empty((operations, columns), dtype=np.int32)
    kinds = np.empty((operations, columns), dtype=np.int32)
    for operation in range(operations):
        roots = start.copy()
        for column in range(columns):
            a, b = column, images[operation, column]
            while roots[a] != a:
                a = roots[a]
            while roots[b] != b:
                b = roots[b]
            roots[max(a, b)] = min(a, b)
        sizes = np.zeros(columns, dtype=np.int32)
        for column in range(columns):
            orbits[operation, column] = roots[column] = roots[roots[column]]
            sizes[roots[column]] += 1
        for column in range(columns):
            kinds[operation, column] = homes[column] * (columns + 1) + sizes[roots[column]]
        kinds[operation].sort()
    return orbits, kinds
