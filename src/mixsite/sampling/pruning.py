"""Drop the clusters that matter too little to be worth their time, and keep their mean effect."""

from dataclasses import replace
from functools import lru_cache
from itertools import combinations

import numpy as np

from mixsite.clusters.hamiltonian import Hamiltonian, Interaction


def _average(table: np.ndarray, kept: tuple[int, ...]) -> np.ndarray:
    """The mean over the other axes, which stay with length 1."""
    for axis, states in enumerate(table.shape):
        if axis not in kept:
            table = (table * (1 / states)).sum(axis=axis, keepdims=True)
    return table


def _split(one: Interaction, order: int) -> tuple[list[Interaction], np.ndarray]:
    """The clusters of `order` sites that come nearest to it among random orderings, and the rest.

    These are the first terms of the ANOVA decomposition (Barroso-Luque and Ceder, npj Comput.
    Mater. 10, 158, 2024).
    """
    rest, smaller = one.energies, []
    for kept in combinations(range(rest.ndim), order):
        part = _average(rest, kept)
        rest = rest - part
        energies = part.reshape([rest.shape[axis] for axis in kept])
        if np.abs(energies).max() > 1e-14:
            smaller.append(Interaction(one.basis[:, kept], one.offsets[:, kept], energies))
    return smaller, rest


def prune(
    hamiltonian: Hamiltonian, tolerance: float, most: float = np.inf
) -> tuple[Hamiltonian, float]:
    """A Hamiltonian with fewer clusters, and the relative size of the loss.

    Sizes are standard deviations of the energy among random orderings with equal shares of each
    site's states. The weakest orbits go until the loss reaches `tolerance`, and further until a
    site is in at most `most` clusters of three or more. What smaller clusters can express of each
    orbit stays.
    """
    parent = hamiltonian.parent
    orbits: dict[int, list[Interaction]] = {1: [], 2: [], 3: []}
    for one in hamiltonian.interactions:
        if one.energies.any():
            orbits[min(3, one.energies.ndim)].append(one)
    variances = {}
    for order in 3, 2:
        for index, one in enumerate(orbits[order]):
            smaller, rest = _split(one, order - 1)
            orbits[order - 1] += smaller
            orbits[order][index] = one = replace(one, energies=rest)
            variances[one] = len(one.basis) * _average(rest**2, ()).item()
    total, kept, loss = sum(variances.values()) or 1.0, orbits[1], 0.0
    # Far pairs are cheap and add up in step, so they are held to a tighter tolerance.
    for group, allowed, limit in (orbits[2], tolerance / 10, np.inf), (orbits[3], tolerance, most):
        sizes = np.array([variances[one] for one in group]) / total
        costs = np.array([one.basis.size / len(parent.mixed) for one in group])
        weakest = np.argsort(sizes / costs)
        dropped = np.cumsum(sizes[weakest]) <= allowed**2
        dropped |= np.cumsum(costs[weakest][::-1])[::-1] > limit
        kept += [group[index] for index in np.sort(weakest[~dropped])]
        loss += sizes[weakest[dropped]].sum()
    return replace(hamiltonian, interactions=tuple(kept)), float(np.sqrt(loss))


@lru_cache(maxsize=4)
def for_searching(hamiltonian: Hamiltonian) -> Hamiltonian:
    """A quick stand-in, for searches whose finds are then judged by the whole Hamiltonian."""
    return prune(hamiltonian, tolerance=0.02, most=600)[0]
