"""Sites that are never filled together: split sites, close neighbours and disorder groups.

Atoms within their `contact_limit` cannot coexist. Those a little further apart, such as Li at 1.6 Å
from Li, would cost electronvolts, and are kept apart too wherever the counts leave room for that.
"""

from collections.abc import Callable, Mapping
from functools import cache
from typing import NamedTuple

import gemmi
import numpy as np

from mixsite.crystal.bonds import is_metal
from mixsite.crystal.distances import contact_limit, find_bonds
from mixsite.crystal.elements import SYMBOLS
from mixsite.errors import MixsiteError
from mixsite.lattice.geometry import Geometry
from mixsite.lattice.parent import Supercell
from mixsite.lattice.states import VACANCY, without_spins

MAX_PAIRS = 100_000

_MARGIN = 1.4e-6
"""Å. It keeps pairs that symmetry relates on the same side of a limit."""


class Contacts(NamedTuple):
    """Site `first[k]` is too close to `second[k]`, `offsets[k]` cells away; both ways round."""

    first: np.ndarray
    second: np.ndarray
    offsets: np.ndarray
    gaps: np.ndarray
    """In Å, between the closest atoms; 0 for alternative disorder groups."""
    optional: np.ndarray
    """Whether the two can be filled together, if there is no other way."""

    def take(self, rows: np.ndarray) -> "Contacts":
        return Contacts(*(column[rows] for column in self))

    def columns(self, geometry: Geometry) -> np.ndarray:
        """The distinct (pairs, 2) columns of the occupations."""
        pairs = np.column_stack([self.first, self.second])[self.first <= self.second]
        return np.searchsorted(geometry.mixed, np.unique(pairs, axis=0))

    def repeated(self, cell: Supercell) -> "Contacts":
        """These contacts of a parent lattice, from every site of one of its supercells."""
        sites, rows = np.nonzero(cell.basis[:, None] == self.first)
        own = self.take(rows)
        others = cell.index(own.second, cell.offsets[sites] + own.offsets)
        return own._replace(first=sites, second=others)

    def kinds(self, geometry: Geometry) -> list[str]:
        """A description of each kind of pair, the closest first."""
        labels, order = geometry.labels, np.argsort(self.gaps, kind="stable")
        pairs = zip(self.first[order], self.second[order], self.gaps[order].round(6), strict=True)
        kinds = dict.fromkeys((labels[min(a, b)], labels[max(a, b)], gap) for a, b, gap in pairs)
        texts = (
            f"{a} and {b} ({f'{gap:.2f} Å apart' if gap else 'alternatives'})"
            for a, b, gap in kinds
        )
        return list(dict.fromkeys(texts))


@cache
def comfortable_distance(first: str, second: str) -> float:
    """The distance in Å below which two partly occupied sites are taken for alternatives.

    It is 75% of the covalent bond, and longer among O, F and Cl, or H, which seldom bond.
    """
    if {first, second} <= {"O", "F", "Cl"}:
        return 1.9
    if first == second == "H":
        return 1.3
    if not is_metal(first) and not is_metal(second):
        return contact_limit(first, second)
    bond = gemmi.Element(first).covalent_r + gemmi.Element(second).covalent_r
    return max(min(round(0.75 * bond, 2), 2.5), contact_limit(first, second))


def find_contacts(source: str, geometry: Geometry, distance: float | None) -> Contacts:
    """The partly empty sites that are too close, or closer than `distance` Å if that is given."""
    if not any(VACANCY in states for states in set(geometry.allowed)):
        none = np.empty(0, dtype=np.int64)
        return Contacts(none, none, none.reshape(0, 3), none, none > 0)
    owners, points, kinds, kind_of = _atoms(geometry)
    partial = np.array([VACANCY in states for states in geometry.allowed])[owners]
    hard, soft = (
        np.array([[_limit(a, b, measure) for b in kinds] for a in kinds])
        for measure in (contact_limit, comfortable_distance)
    )
    centres = np.flatnonzero(partial)
    reach = max(soft.max(), distance or 0)
    bonds = find_bonds(geometry.cell, points[centres], points, reach)
    i, j, offsets, gaps = centres[bonds.i], bonds.j, bonds.offsets, bonds.distances
    hard, soft = hard[kind_of[i], kind_of[j]], soft[kind_of[i], kind_of[j]]
    # A distance that is given is for single atoms, and cannot part a group from its alternatives.
    single = ~np.isin(owners, [site for site, one in enumerate(geometry.molecules) if one])
    single = single[i] & single[j]
    if distance is not None:
        hard = np.where(single, np.where(partial[j], distance, np.minimum(hard, distance)), hard)
    limits = np.where(single & partial[j] & (distance is None), soft, hard)
    close = (gaps < limits - _MARGIN) & ((owners[i] != owners[j]) | offsets.any(axis=1))
    found = Contacts(owners[i], owners[j], offsets, gaps, gaps >= hard - _MARGIN)
    if (full := close & ~partial[j]).any():
        clash = found.take(np.flatnonzero(full)[:1])
        raise MixsiteError(
            f"{source}: {clash.kinds(geometry)[0]} cannot both be filled, yet "
            f"{geometry.labels[clash.second[0]]} is always full. Correct their occupancies, or "
            "lower exclusion_distance."
        )
    found = found.take(np.flatnonzero(close)[np.argsort(gaps[close], kind="stable")])
    pairs = np.column_stack([found.first, found.second, found.offsets])
    found = found.take(np.unique(pairs, axis=0, return_index=True)[1])
    if len(found.gaps) > 2 * MAX_PAIRS:
        raise MixsiteError(
            f"{source}: more than {MAX_PAIRS:,} pairs of sites exclude each other, which is "
            "the limit. Lower exclusion_distance, or choose a smaller supercell."
        )
    return found


def has_room(homes: np.ndarray, atoms: Mapping[int, int], pairs: np.ndarray) -> bool:
    """Whether a search finds a way to put these atoms on each home without filling a pair."""
    from mixsite.orderings.packing import Annealer

    exclusive = {home: atoms[home] for home in np.unique(homes[pairs]).tolist()}
    return Annealer(homes, exclusive, pairs).calibrate(np.random.default_rng(0), tries=2)


def with_room(contacts: Contacts, fits: Callable[[Contacts], bool]) -> np.ndarray:
    """Per contact, whether to honour it. Optional ones are dropped, the widest first, until `fits`
    says that the atoms can be placed under the rest."""
    gaps = contacts.gaps.round(4)
    steps = np.unique(gaps[contacts.optional])
    kept, low, high = ~contacts.optional, 0, len(steps)
    # Bisection, after one trial of them all.
    trial = high
    while low < high:
        some = ~contacts.optional | (gaps <= steps[trial - 1] + 1e-4)
        if fits(contacts.take(some)):
            kept, low = some, trial
        else:
            high = trial - 1
        trial = (low + high + 1) // 2
    return kept


def _atoms(geometry: Geometry) -> tuple[np.ndarray, np.ndarray, list[tuple[int, ...]], np.ndarray]:
    """Each place for an atom: its site and position; the distinct sets of elements, and its own.

    A disorder group's hub is one too, with a negative number for its assembly as its element.
    """
    owners, points, elements = list[int](), list[np.ndarray](), list[tuple[int, ...]]()
    inverse = np.linalg.inv(geometry.cell)
    for site, (states, position) in enumerate(
        zip(geometry.allowed, geometry.positions, strict=True)
    ):
        if geometry.molecules and (one := geometry.molecules[site]):
            points += list(position + np.vstack([one.offsets, one.hub]) @ inverse)
            elements += [*((number,) for number in one.numbers.tolist()), (-1 - one.assembly,)]
        else:
            points.append(position)
            elements.append(tuple(z for z in without_spins(states) if z != VACANCY))
        owners += [site] * (len(points) - len(owners))
    kinds = {kind: index for index, kind in enumerate(dict.fromkeys(elements))}
    return np.array(owners), np.array(points), list(kinds), np.array([kinds[e] for e in elements])


def _limit(
    first: tuple[int, ...], second: tuple[int, ...], measure: Callable[[str, str], float]
) -> float:
    """The least distance that any elements of the two allow."""
    if min((*first, *second), default=0) < 0:
        return 0.01 * (first == second)
    return min((measure(SYMBOLS[a], SYMBOLS[b]) for a in first for b in second), default=0)
