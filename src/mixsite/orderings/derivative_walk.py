"""The orderings of one small cell over many compositions at once, without those of smaller cells.

The walk fills the sites in turn and drops a partial filling as soon as some operation makes a
lexicographically smaller one of it. Unlike `orderly`, it needs no set-up per composition, which
would take far longer than the walk in the hundreds of small cells that derivative structures have.
"""

from collections.abc import Sequence

import numpy as np
from numba import njit

from mixsite.lattice.parent import Supercell
from mixsite.lattice.states import NUMBER_OF
from mixsite.orderings.compositions import Limits
from mixsite.orderings.mixture import Mixture


class Walk:
    """What the cells of one size have in common: the states of each column, and their limits."""

    def __init__(self, mixture: Mixture, cell: Supercell, limits: Sequence[Limits]) -> None:
        width = max(map(len, cell.allowed))
        # Sites in no pool, which are mixed only in spin, count towards one more that is free.
        self.homes = mixture.column_homes(cell) % (len(mixture.pools) + 1)
        self.states = np.zeros((len(cell.mixed), width), dtype=np.uint8)
        self.species = np.full((len(cell.mixed), width + 1), -1, dtype=np.int64)
        for column, (site, home) in enumerate(zip(cell.mixed, self.homes, strict=True)):
            states = np.array(cell.allowed[site])
            species = mixture.pools[home].species if home < len(mixture.pools) else ()
            self.states[column, : len(states)] = states
            self.species[column, : len(states)] = np.searchsorted(species, NUMBER_OF[states])
        self.bounds = np.zeros((len(limits), len(mixture.pools) + 1, width, 2), dtype=np.int64)
        self.bounds[:, -1, 0, 1] = len(cell.mixed)
        for bounds, pools in zip(self.bounds, limits, strict=True):
            for home, ends in enumerate(pools):
                bounds[home, : len(ends)] = ends

    def rows(self, cell: Supercell, exclusions: np.ndarray) -> np.ndarray:
        """One row of occupations for each class of arrangements that fit in no smaller cell."""
        columns = len(cell.mixed)
        if not columns:
            return np.empty((int(cell.size == 1), 0), dtype=np.uint8)
        clashes = np.zeros((columns, columns), dtype=bool)
        clashes[exclusions.max(axis=1), exclusions.min(axis=1)] = True
        shifts = (cell.rotations == np.eye(3)).all(axis=(1, 2))
        images = np.ascontiguousarray(cell.images(cell.mixed))
        tables = (self.states, self.species, self.homes, images, shifts, clashes)
        return np.concatenate([_walk(*tables, bounds) for bounds in self.bounds])


@njit(cache=True, nogil=True)
def _walk(
    states: np.ndarray,
    species: np.ndarray,
    homes: np.ndarray,
    images: np.ndarray,
    shifts: np.ndarray,
    clashes: np.ndarray,
    bounds: np.ndarray,
) -> np.ndarray:
    operations, columns = images.shape
    found, written = np.empty((64, columns), dtype=np.uint8), 0
    row, choice = np.zeros(columns, dtype=np.uint8), np.full(columns, -1)
    counts = np.zeros(bounds.shape[:2], dtype=np.int64)
    # Per pool, the sites that are not needed to bring every species up to its lower bound.
    spare = np.bincount(homes, minlength=len(bounds)) - bounds[:, :, 0].sum(axis=1)
    # Per depth, the operations whose image ties with the row, and up to which column it does.
    tied = np.empty((columns + 1, operations), dtype=np.int32)
    reached = np.zeros((columns + 1, operations), dtype=np.int32)
    ties = np.full(columns + 1, operations)
    tied[0] = np.arange(operations)
    exclusive, depth = clashes.any(), 0
    while depth >= 0:
        home = homes[depth]
        if choice[depth] >= 0:
            kind = species[depth, choice[depth]]
            spare[home] += counts[home, kind] > bounds[home, kind, 0]
            counts[home, kind] -= 1
        choice[depth] += 1
        kind = species[depth, choice[depth]]
        if kind < 0:
            choice[depth] = -1
            depth -= 1
            continue
        counts[home, kind] += 1
        spare[home] -= counts[home, kind] > bounds[home, kind, 0]
        row[depth] = states[depth, choice[depth]]
        alive = spare[home] >= 0 and counts[home, kind] <= bounds[home, kind, 1]
        if alive and exclusive and row[depth]:
            for other in range(depth + 1):
                alive = alive and not (clashes[depth, other] and row[other])
        kept = 0
        for member in range(ties[depth] if alive else 0):
            operation, column, lead = tied[depth, member], reached[depth, member], np.int64(0)
            while not lead and column <= depth and images[operation, column] <= depth:
                lead = np.int64(row[images[operation, column]]) - np.int64(row[column])
                column += 1
            if lead < 0:
                alive = False
                break
            if lead == 0:
                tied[depth + 1, kept], reached[depth + 1, kept] = operation, column
                kept += 1
        if alive and depth + 1 < columns:
            depth += 1
            ties[depth] = kept
        elif alive:
            periods = 0
            for member in range(kept):
                periods += shifts[tied[columns, member]]
            if periods == 1:
                if written == len(found):
                    found = np.concatenate((found, found))
                found[written] = row
                written += 1
    return found[:written]
