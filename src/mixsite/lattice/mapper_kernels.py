"""The compiled inner loops of `mapper`."""

import numpy as np
from numba import njit

from mixsite.lattice.assignment import MAX_MEAN_SHIFT

_LOOSEST = 1.25 * MAX_MEAN_SHIFT
"""The search leaves room for mobile atoms. `assign` has the last word."""


@njit(cache=True)
def matching_triples(
    first: np.ndarray,
    second: np.ndarray,
    third: np.ndarray,
    metric: np.ndarray,
    target: np.ndarray,
    size: int,
    strain: float,
) -> tuple[np.ndarray, np.ndarray]:
    """The triples of vectors that span `size` cells at about the target's angles; their misfits."""

    def misfit(u: np.ndarray, v: np.ndarray, i: int, j: int) -> float:
        product = -target[i, j]
        for x in range(3):
            for y in range(3):
                product += u[x] * metric[x, y] * v[y]
        return abs(product) / (target[i, i] * target[j, j]) ** 0.5

    found, misfits, limit = [], [], 2.4 * strain
    for i in range(len(first)):
        a = first[i]
        fitting = [k for k in range(len(third)) if misfit(a, third[k], 0, 2) <= limit]
        for j in range(len(second)):
            b = second[j]
            if misfit(a, b, 0, 1) > limit:
                continue
            x, y, z = (
                a[1] * b[2] - a[2] * b[1],
                a[2] * b[0] - a[0] * b[2],
                a[0] * b[1] - a[1] * b[0],
            )
            for k in fitting:
                c = third[k]
                if abs(x * c[0] + y * c[1] + z * c[2]) == size and misfit(b, c, 1, 2) <= limit:
                    found.append((i, j, k))
                    angles = misfit(a, b, 0, 1) ** 2 + misfit(a, c, 0, 2) ** 2
                    sides = misfit(a, a, 0, 0) ** 2 + misfit(b, b, 1, 1) ** 2
                    misfits.append(
                        2 * (angles + misfit(b, c, 1, 2) ** 2) + sides + misfit(c, c, 2, 2) ** 2
                    )
    matrices = np.empty((len(found), 3, 3))
    for row, (i, j, k) in enumerate(found):
        for x in range(3):
            matrices[row, 0, x], matrices[row, 1, x] = first[i, x], second[j, x]
            matrices[row, 2, x] = third[k, x]
    return matrices, np.array(misfits)


@njit(cache=True)
def best_setting(
    cell: np.ndarray,
    sites: np.ndarray,
    admitted: np.ndarray,
    numbers: np.ndarray,
    points: np.ndarray,
    anchor: int,
    matrices: np.ndarray,
    costs: np.ndarray,
    unit: float,
    best: float,
) -> tuple[float, int, np.ndarray, np.ndarray, np.ndarray, float]:
    """Try each matrix with the anchor atom on each site, for a cost below `best`.

    Returns the cost, the matrix's index, the origin's shift, each atom's basis site and offset,
    and the furthest distance in Å. The shift is refined, since the anchor is displaced too.
    """
    atoms = len(points)
    basis, offsets = np.zeros(atoms, dtype=np.int64), np.zeros((atoms, 3), dtype=np.int64)
    shift, gap, nearest, drift = np.zeros(3), np.zeros(3), np.zeros(3), np.zeros(3)
    winner, moved = (np.inf, 0, shift.copy(), basis.copy(), offsets.copy(), 0.0), points.copy()

    def square(v: np.ndarray) -> float:
        total = 0.0
        for x in range(3):
            total += (v[0] * cell[0, x] + v[1] * cell[1, x] + v[2] * cell[2, x]) ** 2
        return total

    for index in range(len(matrices)):
        if costs[index] >= best:
            break
        for atom in range(atoms):
            for x in range(3):
                moved[atom, x] = 0.0
                for y in range(3):
                    moved[atom, x] += points[atom, y] * matrices[index, y, x]
        for start in range(len(sites)):
            if not admitted[start, numbers[anchor]]:
                continue
            for x in range(3):
                shift[x] = sites[start, x] - moved[anchor, x]
            for _ in range(5):
                squares, furthest, drift[:] = 0.0, 0.0, 0.0
                for atom in range(atoms):
                    least = np.inf
                    for site in range(len(sites)):
                        if admitted[site, numbers[atom]]:
                            for x in range(3):
                                gap[x] = moved[atom, x] + shift[x] - sites[site, x]
                                gap[x] -= np.rint(gap[x])
                            if square(gap) < least:
                                least, basis[atom] = square(gap), site
                                for x in range(3):
                                    nearest[x] = gap[x]
                    for x in range(3):
                        drift[x] += nearest[x] / atoms
                        whole = moved[atom, x] + shift[x] - sites[basis[atom], x] - nearest[x]
                        offsets[atom, x] = round(whole)
                    squares, furthest = squares + least / atoms, max(furthest, least)
                scatter = (squares - square(drift)) / unit**2
                if square(drift) < 1e-6 or scatter > (1.15 * _LOOSEST) ** 2:
                    break
                for x in range(3):
                    shift[x] -= drift[x]
            if scatter <= _LOOSEST**2 and costs[index] + scatter < best - 1e-9:
                best = costs[index] + scatter
                winner = (best, index, shift.copy(), basis.copy(), offsets.copy(), furthest**0.5)
    return winner
