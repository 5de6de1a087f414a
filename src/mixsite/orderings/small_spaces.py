"""Orderly generation in NumPy, for spaces that take less time to list than Numba does to load.

The rows and their order are those of `orderly`. Here all partial fillings grow at once, by one atom
at a time, each with its image under every operation as a bit mask whose top bit is column 0.
"""

import numpy as np

from mixsite.lattice.configurations import Configurations
from mixsite.orderings.compositions import Composition
from mixsite.orderings.space import Space

_MOST_WORK = 20_000_000
"""Configurations times operations times mixed sites."""


def is_small(space: Space) -> bool:
    columns, operations = len(space.geometry.mixed), len(space.geometry.permutations)
    return (
        0 < columns <= 64
        and not len(space.exclusions)
        and len(space.compositions) <= 40
        and space.configurations * operations * columns <= _MOST_WORK
    )


def list_small(space: Space, composition: Composition) -> Configurations:
    """Every configuration of one composition of a space that `is_small`."""
    geometry = space.geometry
    homes, columns = space.homes[geometry.mixed], np.arange(len(geometry.mixed))
    species, counts, commonest = space.layers(composition)
    fillers = commonest[homes]
    bits = np.uint64(1) << (63 - geometry.permutations.T).astype(np.uint64)
    from_here = ((homes[:, None] == homes) & (columns[:, None] >= columns)).astype(np.float32)

    rows, fixing = fillers[None], np.ones((1, bits.shape[1]), dtype=bool)
    for state, quota in zip(species, counts, strict=True):
        images, last = np.zeros(fixing.shape, dtype=np.uint64), np.full(len(rows), -1)
        need = np.tile(quota, (len(rows), 1))
        for _ in range(quota.sum()):
            free = (rows == fillers) & (columns > last[:, None])
            wanted = need[:, homes]
            parents, last = np.nonzero(free & (wanted > 0) & (free @ from_here >= wanted))
            images, fixing = images[parents] | bits[last], fixing[parents]
            kept = np.flatnonzero(~((images > images[:, :1]) & fixing).any(axis=1))
            images, fixing, last = images[kept], fixing[kept], last[kept]
            rows, need = rows[parents[kept]], need[parents[kept]]
            rows[np.arange(len(kept)), last] = state
            need[np.arange(len(kept)), homes[last]] -= 1
        fixing &= images == images[:, :1]
    return Configurations(geometry, rows, bits.shape[1] // fixing.sum(axis=1))
