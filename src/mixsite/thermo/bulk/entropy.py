"""The entropy at infinite temperature, from which every free energy is integrated."""

import numpy as np
from scipy.special import entr, gammaln

from mixsite.lattice.states import NUMBER_OF, REVERSED
from mixsite.sampling.chain import Chain

FILLINGS = 40
"""How many fillings of a pool with exclusions are sampled."""


def hot_entropy(chain: Chain) -> tuple[float, float]:
    """ln W for the chain's composition in its cell, and what the same atoms have in the bulk.

    The two differ by the terms that Stirling's formula leaves out.
    """
    tables, moves, states = chain.system.tables, chain.moves, chain.states
    species, pools = NUMBER_OF[tables.codes[tables.basis, states]], moves.pool[tables.basis]
    exact = bulk = np.log(2) * np.sum(
        tables.state_of[tables.basis, REVERSED[species]] < tables.codes.shape[1]
    )
    blocked = (moves.excluded < len(states)).sum(axis=1)
    for pool in np.unique(pools[pools >= 0]):
        sites = np.flatnonzero(pools == pool)
        if blocked[sites].any():
            filled = sites[states[sites] > 0]
            packing = _log_packings(chain, states, sites)
            exact, bulk, sites = exact + packing, bulk + packing, filled
        counts = np.unique(species[sites], return_counts=True)[1]
        exact += gammaln(len(sites) + 1) - gammaln(counts + 1).sum()
        bulk += len(sites) * entr(counts / max(1, len(sites))).sum()
    return float(exact), float(bulk)


def _log_packings(chain: Chain, states: np.ndarray, sites: np.ndarray) -> float:
    """ln of the ways to choose these sites' filled ones, among the exclusions. Empties `states`.

    W(n + 1) / W(n) is the mean number of free sites over n + 1 (Widom, J. Chem. Phys. 39, 2808,
    1963). The mean is sampled at some n, closer together near the full count.
    """
    rng, atoms = np.random.default_rng(0), int(np.count_nonzero(states[sites]))
    if not atoms:
        return 0.0
    hot = Chain(chain.system, chain.moves, states, rng)
    fillings = atoms - np.unique(np.rint(np.linspace(1, atoms**0.5, FILLINGS) ** 2).astype(int))
    free, snapshots = [], max(24, 8000 // len(states))
    for filling in fillings:
        filled = sites[states[sites] > 0]
        states[rng.choice(filled, len(filled) - filling, replace=False)] = 0
        hot.load(states)
        hot.run(np.zeros(10))
        rows = np.pad(hot.run(np.zeros(snapshots), snapshots).snapshots, ((0, 0), (0, 2))) > 0
        taken = rows[:, sites] | rows[:, chain.moves.excluded[sites]].any(axis=2)
        # One place at least is free now and then, since an atom has just left it.
        free.append(max((~taken).sum(axis=1).mean(), 1 / snapshots))
        states[:] = hot.states
    steps = np.interp(np.arange(atoms), fillings[::-1], free[::-1])
    return float(np.log(steps).sum() - gammaln(atoms + 1))
