"""Exact counts in Python integers, without generating anything.

By Burnside's lemma the number of configurations is the mean, over the group, of the number of
arrangements that an operation leaves unchanged: those with one species on each of its cycles.
"""

import math
from collections import Counter, defaultdict, deque
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from mixsite.orderings.compositions import Limits
from mixsite.orderings.shares import Bounds

Cycles = tuple[tuple[int, int], ...]
"""Pairs of a cycle length and how many cycles have it."""
Filling = tuple[int, int]
"""A partial filling of exclusive sites: a bit mask of those ahead that it blocks, and the numbers
filled of each kind, packed `KIND_BITS` apart."""

KIND_BITS = 12


class Count(NamedTuple):
    arrangements: int
    configurations: int
    exact: bool
    """If not, both numbers are upper bounds."""


class TooHard(Exception):
    """Counting would take more than a few seconds."""


class Effort:
    """A number of steps to spend. Steps, not seconds, so that every machine gives one answer."""

    def __init__(self, steps: int = 1_500_000) -> None:
        self.steps = steps

    def spend(self, steps: int) -> None:
        self.steps -= steps
        if self.steps < 0:
            raise TooHard


def count(
    permutations: np.ndarray,
    homes: np.ndarray,
    alternatives: Sequence[Limits],
    exclusions: np.ndarray,
) -> Count:
    """Count the fillings that meet one of the disjoint `alternatives`.

    `homes` gives each column's sublattice. The pairs of columns in `exclusions` are never filled
    together; the first species of their sublattices is the vacancy.
    """
    counter = FixedPoints(homes, alternatives, exclusions)
    terms = [
        (size, *counter.count(_cycles(permutations[operation].tolist())))
        for operation, size in conjugacy_classes(permutations)
    ]
    arrangements = terms[0][1]
    total = sum(size * min(number, arrangements) for size, number, _ in terms)
    return Count(arrangements, total // len(permutations), all(exact for *_, exact in terms))


def _cycles(permutation: list[int]) -> list[int]:
    """Per column, the first column of its cycle."""
    firsts = [-1] * len(permutation)
    for first in range(len(permutation)):
        column = first
        while firsts[column] < 0:
            firsts[column], column = first, permutation[column]
    return firsts


def conjugacy_classes(permutations: np.ndarray) -> Iterator[tuple[int, int]]:
    """One row of each class, the identity first, and the size of the class."""
    order, sites = permutations.shape
    # The images of a few columns, a base, tell the operations apart.
    base, fixing = [], np.arange(order)
    while len(fixing) > 1:
        base.append(int(np.argmax(permutations[fixing[1]] != np.arange(sites))))
        fixing = fixing[permutations[fixing, base[-1]] == base[-1]]
    if not base:
        yield 0, 1
        return
    digits = (sites | 1) ** np.arange(len(base))
    keys = permutations[:, base] @ digits
    by_key = np.argsort(keys)
    keys = keys[by_key]
    origins = np.stack([(permutations == column).argmax(axis=1) for column in base], axis=1)
    seen = np.zeros(order, dtype=bool)
    for operation in range(order):
        if not seen[operation]:
            images = np.take_along_axis(permutations, permutations[operation][origins], axis=1)
            conjugates = np.sort(images @ digits)
            conjugates = conjugates[np.diff(conjugates, prepend=conjugates[0] - 1) != 0]
            seen[by_key[np.searchsorted(keys, conjugates)]] = True
            yield operation, len(conjugates)


def colourings(cycles: Cycles, bounds: tuple[Bounds, ...], effort: Effort) -> int:
    """The ways to give each cycle one species, with every species' atoms within its bounds."""
    lengths = [length for length, _ in cycles]
    size = sum(length * number for length, number in cycles)
    limited = sorted((ends for ends in bounds if ends[0] > 0 or ends[1] < size), key=lambda e: e[1])
    free = len(bounds) - len(limited)
    states = {tuple(number for _, number in cycles): 1}
    for low, high in limited if free else limited[:-1]:
        grown: dict[tuple[int, ...], int] = defaultdict(int)
        for left, ways in states.items():
            for rest, choices in _choices(lengths, left, low, high, effort):
                grown[rest] += ways * choices
        states = grown
    if free:
        return sum(ways * free ** sum(left) for left, ways in states.items())
    low, high = limited[-1]
    return sum(
        ways
        for left, ways in states.items()
        if low <= sum(length * number for length, number in zip(lengths, left, strict=True)) <= high
    )


def _choices(
    lengths: list[int], left: tuple[int, ...], low: int, high: int, effort: Effort
) -> Iterator[tuple[tuple[int, ...], int]]:
    """What is left after taking cycles with `low` to `high` sites in all, and in how many ways."""
    if not lengths:
        if low <= 0:
            yield (), 1
        return
    others = sum(length * number for length, number in zip(lengths[1:], left[1:], strict=True))
    takes = range(max(0, -((others - low) // lengths[0])), min(left[0], high // lengths[0]) + 1)
    # Binomial coefficients of hundreds of digits cost more than a step.
    effort.spend(1 + len(takes) * (1 + left[0] // 50))
    for take in takes:
        sites, ways = take * lengths[0], math.comb(left[0], take)
        for rest, more in _choices(lengths[1:], left[1:], low - sites, high - sites, effort):
            yield (left[0] - take, *rest), ways * more


class Packing:
    """Counts the ways to fill nodes of a graph, no two of them neighbours, one node at a time."""

    def __init__(self, neighbours: dict[int, set[int]], kinds: dict[int, int], most: list[int]):
        """`kinds` numbers the nodes that are counted together, and `most` limits each number."""
        # Breadth first, so that few undecided nodes touch decided ones.
        places: dict[int, int] = {}
        for root in kinds:
            queue = [root]
            for node in queue:
                if node not in places:
                    places[node] = len(places)
                    queue += sorted(neighbours[node])
        self.nodes = list(places)
        self._steps = [
            (
                sum(
                    1 << places[other] - place
                    for other in neighbours[node]
                    if places[other] > place
                ),
                KIND_BITS * kinds[node],
                0 if node in neighbours[node] else most[kinds[node]],
            )
            for node, place in places.items()
        ]

    def moves(self, place: int, filling: Filling) -> tuple[Filling, ...]:
        """The filling with this node left empty and then, if it is free, with it filled."""
        blocks, shift, most = self._steps[place]
        blocked, filled = filling
        empty = (blocked >> 1, filled)
        if blocked & 1 or (filled >> shift) % 2**KIND_BITS >= most:
            return (empty,)
        return empty, ((blocked | blocks) >> 1, filled + (1 << shift))

    def stages(self, effort: Effort) -> Iterator[dict[Filling, int]]:
        """The ways to reach each filling, before the first node and after each."""
        ways = {(0, 0): 1}
        yield ways
        for place in range(len(self.nodes)):
            effort.spend(len(ways) + 1)
            grown: dict[Filling, int] = defaultdict(int)
            for filling, number in ways.items():
                for move in self.moves(place, filling):
                    grown[move] += number
            yield (ways := grown)


class FixedPoints:
    """Counts the arrangements that an operation leaves unchanged. It takes what `count` does."""

    def __init__(self, homes: np.ndarray, alternatives: Sequence[Limits], exclusions: np.ndarray):
        self.homes, self.pairs = homes.tolist(), exclusions.tolist()
        self.alternatives = alternatives
        self.exclusive = sorted({self.homes[column] for pair in self.pairs for column in pair})
        self.colouring_effort, self.packing_effort = Effort(4_000_000), Effort()
        self.known: dict[tuple[Cycles, tuple[Bounds, ...]], int] = {}

    def count(self, cycle_of: list[int]) -> tuple[int, bool]:
        """The arrangements with one species on each cycle, and whether that is exact or a bound.

        `cycle_of` gives each column the first column of its cycle.
        """
        kinds = {first: (self.homes[first], length) for first, length in Counter(cycle_of).items()}
        cycles: dict[int, Cycles] = defaultdict(tuple)
        for (home, length), number in sorted(Counter(kinds.values()).items()):
            cycles[home] += ((length, number),)

        try:
            loose = sum(
                math.prod(self.colourings(cycles[home], limits[home]) for home in cycles)
                for limits in self.alternatives
            )
        except TooHard:
            return math.prod(len(self.alternatives[0][home]) for home, _ in kinds.values()), False
        try:
            return self.packed(cycle_of, kinds, cycles) if self.pairs and loose else loose, True
        except TooHard:
            return loose, False

    def colourings(self, cycles: Cycles, bounds: tuple[Bounds, ...]) -> int:
        if (cycles, bounds) not in self.known:
            self.known[cycles, bounds] = colourings(cycles, bounds, self.colouring_effort)
        return self.known[cycles, bounds]

    def packed(
        self, cycle_of: list[int], kinds: dict[int, tuple[int, int]], cycles: dict[int, Cycles]
    ) -> int:
        """Choose the filled cycles of the exclusive sublattices, and then their elements."""
        neighbours = defaultdict(set)
        for first, second in self.pairs:
            neighbours[cycle_of[first]].add(cycle_of[second])
            neighbours[cycle_of[second]].add(cycle_of[first])
        listed = [(home, length) for home in self.exclusive for length, _ in cycles[home]]
        sizes = Counter(self.homes)
        packing = Packing(
            neighbours,
            {cycle: listed.index(kind) for cycle, kind in kinds.items() if kind in listed},
            [
                (sizes[home] - min(limits[home][0][0] for limits in self.alternatives)) // length
                for home, length in listed
            ],
        )
        (last,) = deque(packing.stages(self.packing_effort), maxlen=1)
        self.packing_effort.spend(len(last) * len(self.alternatives))
        total = 0
        for (_, packed), ways in last.items():
            filled = {home: () if home in self.exclusive else cycles[home] for home in cycles}
            vacant = sizes.copy()
            for kind, (home, length) in enumerate(listed):
                number = (packed >> KIND_BITS * kind) % 2**KIND_BITS
                filled[home] += ((length, number),)
                vacant[home] -= length * number
            total += ways * sum(
                math.prod(
                    self.colourings(filled[home], limits[home][home in self.exclusive :])
                    for home in filled
                )
                for limits in self.alternatives
                if all(limits[h][0][0] <= vacant[h] <= limits[h][0][1] for h in self.exclusive)
            )
        return total
