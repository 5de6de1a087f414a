"""The configurations of a space: all of them, a sample, or the best by some measure."""

import sys
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import groupby
from operator import itemgetter
from typing import TypeVar

import numpy as np

from mixsite.errors import MixsiteError
from mixsite.lattice.configurations import Configurations, concatenate
from mixsite.orderings.compositions import Composition
from mixsite.orderings.small_spaces import is_small, list_small
from mixsite.orderings.space import Progress, Space

T = TypeVar("T")

MAX_BYTES = 1_500_000_000
"""The most memory that configurations held at once may take."""


def enumerate_configurations(space: Space, progress: Progress | None = None) -> Configurations:
    """The canonical configurations that the space's settings select."""
    if not isinstance(space, Space):
        raise MixsiteError(
            f"Cannot enumerate a {type(space).__name__}. Pass the result of `build_space(crystal)`."
        )
    if space.selected * (len(space.geometry.mixed) + 8) > MAX_BYTES:
        raise MixsiteError(
            f"{space.source}: {space.selected:,} configurations of {len(space.geometry.mixed)} "
            f"sites would take over {MAX_BYTES / 1e9:g} GB of memory. Select fewer, or write all "
            "of them to Parquet with `mixsite enumerate`, which streams."
        )
    if selects_all(space) and not space.settings.selection.endswith(("ewald", "symmetry")):
        blocks = stream(space, lambda block: block, progress)
        found = concatenate(space.geometry, blocks, space.selected)
    elif space.settings.selection == "random":
        from mixsite.orderings.sampling import sample

        return sample(space, progress)
    else:
        found = _best(space, progress)
    whole = selects_all(space) or len(found) == space.configurations
    if space.settings.selection == "random":
        found = replace(found, weights=found.multiplicities.astype(float))
    return replace(found, complete=whole)


def selects_all(space: Space) -> bool:
    return space.settings.keep is None or space.settings.keep >= space.configurations


def stream(
    space: Space, convert: Callable[[Configurations], T], progress: Progress | None = None
) -> Iterator[T]:
    """All configurations, whatever the selection, in blocks converted on the worker threads."""
    return (block for _, block in _stream(space, convert, progress))


def _stream(
    space: Space, convert: Callable[[Configurations], T], progress: Progress | None
) -> Iterator[tuple[Composition, T]]:
    def run(
        composition: Composition, job: Callable[[], Configurations]
    ) -> tuple[Composition, T, int, int]:
        block = job()
        return composition, convert(block), len(block), int(block.multiplicities.sum())

    results: Iterable[tuple[Composition, T, int, int]]
    if "numba" not in sys.modules and is_small(space):
        results = (run(one, partial(list_small, space, one)) for one in space.compositions)
    else:
        from mixsite.orderings.generation import Generator, run_in_order

        jobs = Generator(space).jobs
        work = (partial(run, one, job) for one in space.compositions for job in jobs(one))
        results = run_in_order(work)
    configurations = arrangements = 0
    for composition, converted, rows, total in results:
        configurations, arrangements = configurations + rows, arrangements + total
        if progress:
            progress(rows)
        if rows:
            yield composition, converted
    if not configurations:
        raise MixsiteError(
            f"{space.source}: these counts cannot be placed without filling sites that exclude "
            "each other. Give lower counts, or lower exclusion_distance."
        )
    # The walk and Burnside's lemma share nothing but the group, so each checks the other.
    if space.count.exact and (arrangements, configurations) != space.count[:2]:
        raise RuntimeError(f"{space.source}: listed {configurations}, but counted {space.count}")


def _best(space: Space, progress: Progress | None) -> Configurations:
    """The `keep` best of each composition, the best first. Ties stay in enumeration order."""
    selection, keep = space.settings.selection, space.settings.keep or 0
    energies = None
    if selection.endswith("ewald"):
        from mixsite.orderings.ewald import PointCharges

        energies = PointCharges(space).energies

    def top(block: Configurations) -> Configurations:
        scores = block.multiplicities
        if block.ewald_energies is not None:
            # Rounding keeps the order of equal energies from depending on the machine.
            scores = block.ewald_energies.round(7) * (1 if selection == "lowest_ewald" else -1)
        rows = np.arange(len(block))
        if len(block) > keep:
            rows = np.flatnonzero(scores <= np.partition(scores, keep - 1)[keep - 1])
        return block[rows[np.argsort(scores[rows], kind="stable")[:keep]]]

    def score(block: Configurations) -> Configurations:
        return top(
            replace(block, ewald_energies=energies(block.occupations)) if energies else block
        )

    def merge(blocks: Iterable[Configurations]) -> Configurations:
        held: list[Configurations] = []
        for block in blocks:
            held.append(block)
            if sum(map(len, held)) > 2 * keep:
                held = [top(concatenate(space.geometry, held))]
        return top(concatenate(space.geometry, held))

    groups = groupby(_stream(space, score, progress), key=itemgetter(0))
    return concatenate(space.geometry, [merge(block for _, block in group) for _, group in groups])
