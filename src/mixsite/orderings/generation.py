"""Every configuration of a composition, in blocks, in one order whatever the number of cores."""

import math
import os
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import TypeVar

import numpy as np

from mixsite.errors import MixsiteError
from mixsite.lattice.configurations import Configurations
from mixsite.lattice.states import VACANCY
from mixsite.orderings.compositions import Composition
from mixsite.orderings.orderly import Conflicts, Plan, Work, walk
from mixsite.orderings.space import Space

T = TypeVar("T")

BLOCK_BYTES = 2**23
MAX_THREADS = 8


class Generator:
    """Divides the walk over a space into jobs that each return one block of configurations."""

    def __init__(self, space: Space) -> None:
        if space.annealed:
            raise MixsiteError(
                f"{space.source}: has too many configurations to go through. "
                "`mixsite.enumerate_configurations` anneals its selection."
            )
        self.space = space
        self.homes = space.homes[space.geometry.mixed].astype(np.int64)
        self.targets = np.ascontiguousarray(space.geometry.permutations.T, dtype=np.int16)
        self.pairs = np.ascontiguousarray(space.exclusions, dtype=np.int64)
        self.cliques = _clique_cover(len(self.homes), self.pairs)
        self.capacity = max(4, BLOCK_BYTES // (len(self.homes) + 8))

    def jobs(self, composition: Composition) -> Iterator[Callable[[], Configurations]]:
        plan, conflicts = self._plan(composition)
        if not len(plan.species):
            yield partial(self._uniform, plan.fillers)
            return
        whole = np.full(len(plan.layers), -1, dtype=np.int64)
        start, most = whole, arrangements(composition)
        while most > self.capacity:
            cuts = np.empty((16, len(whole)), dtype=np.int64)
            work, grain = Work.for_plan(plan), self.capacity / 4
            found = walk(plan, conflicts, work, start, whole, grain, cuts, *self._buffers(0))
            for cut in cuts[:found]:
                yield partial(self._walk, plan, conflicts, start, cut, self.capacity)
                start = cut
            if found < len(cuts):
                break
        yield partial(self._walk, plan, conflicts, start, whole, min(most, self.capacity))

    def _buffers(self, rows: int) -> tuple[np.ndarray, np.ndarray]:
        return np.empty((rows, len(self.homes)), dtype=np.uint8), np.empty(rows, dtype=np.int64)

    def _walk(
        self, plan: Plan, conflicts: Conflicts, start: np.ndarray, stop: np.ndarray, most: int
    ) -> Configurations:
        # One row to spare, since the bound on a job's size is a floating-point product.
        rows, multiplicities = self._buffers(most + 1)
        work, cuts = Work.for_plan(plan), np.empty((0, 0), dtype=np.int64)
        found = walk(plan, conflicts, work, start, stop, 0.0, cuts, rows, multiplicities)
        if found < most // 8:
            rows, multiplicities = rows[:found].copy(), multiplicities[:found].copy()
        return Configurations(self.space.geometry, rows[:found], multiplicities[:found])

    def _uniform(self, row: np.ndarray) -> Configurations:
        """The one arrangement with a single species on each sublattice, if it is allowed."""
        found = int(not (row[self.pairs] != VACANCY).all(axis=1).any())
        return Configurations(
            self.space.geometry, row[None][:found], np.ones(found, dtype=np.int64)
        )

    def _plan(self, composition: Composition) -> tuple[Plan, Conflicts]:
        species, quotas, fillers = self.space.layers(composition)
        sizes = np.array([sum(counts) for counts in composition], dtype=np.int64)

        def last(present: np.ndarray) -> np.ndarray:
            """Per sublattice, the last row that is true, or -1."""
            return np.where(present, np.arange(len(present))[:, None], -1).max(axis=0)

        free = sizes - quotas.cumsum(axis=0) + quotas
        ways = [
            math.prod(map(math.comb, sites, atoms))
            for sites, atoms in zip(free.tolist(), quotas.tolist(), strict=True)
        ]
        plan = Plan(
            targets=self.targets,
            homes=self.homes,
            fillers=fillers[self.homes],
            species=species,
            quotas=quotas,
            layers=np.append(np.repeat(np.arange(len(quotas)), quotas.sum(axis=1)), -1),
            later=np.array([min(math.prod(ways[i + 1 :]), 1e100) for i in range(len(ways))], float),
        )
        # The filler acts as one more layer.
        atoms = np.vstack([quotas, sizes - quotas.sum(axis=0)])
        vacant = np.vstack([np.tile(species[:, None], len(sizes)), fillers]) == VACANCY
        conflicts = Conflicts(
            pairs=self.pairs,
            cliques=self.cliques,
            last_filling=last((atoms > 0) & ~vacant),
            last_emptying=last((atoms > 0) & vacant),
            atoms=(atoms * ~vacant).sum(axis=0),
        )
        return plan, conflicts


def arrangements(composition: Composition) -> int:
    """The ways to place one composition, exclusions aside."""
    return math.prod(
        math.factorial(sum(counts)) // math.prod(map(math.factorial, counts))
        for counts in composition
    )


def run_in_order(jobs: Iterable[Callable[[], T]]) -> Iterator[T]:
    """The results of the jobs, run on the cores allowed but never far ahead of the consumer."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    # Snakemake and cluster jobs state their share of the machine in this variable.
    share = os.environ.get("OMP_NUM_THREADS", "")
    allowed = int(share) if share.isdecimal() else 0
    pool = ThreadPoolExecutor(min(cores or 1, allowed or MAX_THREADS, MAX_THREADS))
    running: deque[Future[T]] = deque()
    try:
        for job in jobs:
            running.append(pool.submit(job))
            if len(running) > 2 * MAX_THREADS:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def _clique_cover(columns: int, pairs: np.ndarray) -> np.ndarray:
    """Per column, the first member of a greedily grown set that all exclude each other."""
    neighbours = defaultdict(set)
    for first, second in pairs.tolist():
        neighbours[min(first, second)].add(max(first, second))
    cliques = np.arange(columns, dtype=np.int64)
    for first in sorted(neighbours):
        others = {other for other in neighbours[first] if cliques[other] == other}
        while others and cliques[first] == first:
            member = min(others)
            cliques[member] = first
            others &= neighbours[member]
    return cliques
