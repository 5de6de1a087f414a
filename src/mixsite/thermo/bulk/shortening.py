"""A shorter expansion that stands in for a fitted one.

A fit has thousands of weak clusters around each site. They add up in step in an ordered or an
unequal crystal, so they cannot just be dropped: the terms that stay are refitted in their place.
"""

import numpy as np

from mixsite.clusters.space import ClusterSpace
from mixsite.errors import MixsiteError
from mixsite.lattice.configurations import Configurations
from mixsite.lattice.shapes import distinct_shapes
from mixsite.orderings.mixture import Mixture

MOST_SITES, MOST_CELLS, SHAPES = 32, 12, 6
"""The small cells whose orderings the stand-in must match."""
ROWS = 600
RIDGE = 0.1
"""The price of changing a cluster's coefficient, against what that does among random orderings."""


def small_orderings(mixture: Mixture, seed: int) -> list[Configurations]:
    """Random orderings of small cells of many shapes, which are as many ordered crystals."""
    rng, parent, found = np.random.default_rng(seed), mixture.parent, []
    sizes = range(1, 1 + int(np.clip(MOST_SITES // len(parent.mixed), 1, MOST_CELLS)))
    shapes = [(n, matrix) for n in sizes for matrix in distinct_shapes(parent, n)[:SHAPES]]
    for size, matrix in shapes:
        for _ in range(3 if mixture.ranged else 1):
            counts = mixture.counts(size, any_shares(mixture, rng))
            number = max(1, ROWS // len(shapes) // (3 if mixture.ranged else 1))
            try:
                cell = parent.supercell(matrix)
                found.append(
                    mixture.random_orderings(cell, counts, number, int(rng.integers(2**31)))
                )
            except MixsiteError:
                continue  # The exclusions need a larger cell.
    return found


def any_shares(mixture: Mixture, rng: np.random.Generator) -> list[np.ndarray]:
    """A random composition, from anywhere in the range."""
    drawn = []
    for pool in mixture.pools:
        room, left = pool.high - pool.low, 1 - pool.low.sum()
        added = left * rng.dirichlet(np.ones(len(room)))
        # What a share has past its upper end goes to those with room for it.
        added = np.minimum(added, room)
        if (spare := room - added).sum() > 0:
            added += (left - added.sum()) * spare / spare.sum()
        drawn.append(pool.low + added + 1e-12)
    return drawn


def shortening(
    space: ClusterSpace, mean: np.ndarray, design: np.ndarray, tolerance: float, most: float
) -> tuple[np.ndarray, float]:
    """The matrix from any coefficients to the stand-in's, and the mean's relative error with it.

    Orbits of three or more sites go, the weakest first, until `tolerance` of the energy's spread
    has gone and a site is in at most `most`. `design` has the orderings to be matched.
    """
    columns = len(space.species) + np.arange(len(space.terms))
    numbers = {orbit: n for n, orbit in enumerate(dict.fromkeys(t.orbit for t in space.terms))}
    owner = np.array([numbers[term.orbit] for term in space.terms])
    counts = np.array([term.count for term in space.terms])
    orders = np.array([orbit.order for orbit in numbers])
    sizes = np.bincount(owner, counts * mean[columns] ** 2) * (orders > 1)
    costs = np.array([len(orbit.sites) for orbit in numbers]) * orders / len(space.parent.mixed)
    weakest = np.flatnonzero(orders > 2)[np.argsort((sizes / costs)[orders > 2])]
    gone = np.cumsum(sizes[weakest]) <= tolerance**2 * sizes.sum()
    gone |= np.cumsum(costs[weakest][::-1])[::-1] > most
    dropped = np.isin(range(len(mean)), columns[np.isin(owner, weakest[gone])])
    cells = space.sizes(design)[:, None]
    rows = design / cells * np.sqrt(np.minimum(cells, 2 * MOST_CELLS))
    prices = 1e-8 * (rows**2).sum(axis=0) + 1e-12
    prices[columns] += RIDGE * counts
    # The Ewald terms stay as they are, since small cells say little of what they do in large ones.
    free = ~dropped & ~np.isin(range(len(mean)), space.ewald_columns)
    kept = rows[:, free]
    matrix = np.diag(1.0 * ~dropped)
    normal = kept.T @ kept + np.diag(prices[free])
    matrix[np.ix_(free, dropped)] = np.linalg.solve(normal, kept.T @ rows[:, dropped])
    species = rows[:, : len(space.species)]
    spread = rows @ mean - species @ np.linalg.lstsq(species, rows @ mean)[0]
    return matrix, float(
        np.linalg.norm(rows @ (matrix @ mean - mean)) / (np.linalg.norm(spread) + 1e-12)
    )
