"""Which site each displaced atom belongs to, and how far a structure may stray from its lattice."""

import numpy as np

from mixsite.crystal.distances import find_bonds
from mixsite.crystal.elements import SYMBOLS
from mixsite.lattice.geometry import Geometry
from mixsite.lattice.states import VACANCY

MAX_STRAIN = 0.15
"""The largest logarithmic stretch of the cell at constant volume. fcc to bcc takes 0.23."""
VOLUMES = (0.4, 2.5)
"""The least and the greatest volume, relative to the lattice's."""
MAX_MEAN_SHIFT = 0.26
"""The atoms' root mean square distance from their sites, in units of `spacing`. Within a
framework of full sites, the squares of the atoms on partly empty ones count half."""
MAX_SHIFT = 0.5
"""One atom's distance from its site, in the same units."""
MAX_MOBILE_SHIFT = 0.65
"""The same on a partly empty site, whose position is an average over several."""


def spacing(cell: np.ndarray, atoms: int) -> float:
    """The side in Å of a cube with the volume per atom: 0.89 of a bond in fcc."""
    return float(abs(np.linalg.det(cell)) / atoms) ** (1 / 3)


def stretches(ideal: np.ndarray, cell: np.ndarray) -> np.ndarray:
    """(..., 3) principal logarithmic strains from `ideal` cells to `cell`, the volume's aside."""
    logs = np.log(np.linalg.svd(np.linalg.solve(ideal, cell), compute_uv=False))
    return logs - logs.mean(axis=-1, keepdims=True)


def cell_fault(ideal: np.ndarray, cell: np.ndarray) -> str | None:
    """Why `cell` is too far from `ideal` to be the same lattice, if it is."""
    volume = abs(np.linalg.det(cell) / np.linalg.det(ideal))
    if not VOLUMES[0] <= volume <= VOLUMES[1]:
        return f"its cell {'collapsed' if volume < 1 else 'grew'} to {volume:.0%} of its volume"
    strain = np.abs(stretches(ideal, cell)).max()
    if strain > MAX_STRAIN:
        return f"its cell changed shape by {strain:.0%}, and {MAX_STRAIN:.0%} is the limit"
    return None


def assign(
    geometry: Geometry,
    points: np.ndarray,
    numbers: np.ndarray,
    exclusions: np.ndarray | None = None,
) -> np.ndarray | str:
    """A site for the atom at each fractional point, or the cause if there is none near enough.

    The sites are distinct, take their atoms' elements, leave only partly empty sites empty, and
    break no exclusion (pairs of columns). Among such choices they are the nearest.
    """
    unit, table = spacing(geometry.cell, len(points)), geometry.admitted
    bonds = find_bonds(geometry.cell, points, geometry.positions, MAX_MOBILE_SHIFT * unit)
    close = table[bonds.j, VACANCY] | (bonds.distances < MAX_SHIFT * unit)
    bonds = bonds.take(close & table[bonds.j, numbers[bonds.i]])
    bonds = bonds.take(np.lexsort((bonds.distances, bonds.i)))
    atoms, chosen = np.unique(bonds.i, return_index=True)
    if len(atoms) < len(points):
        lost = np.setdiff1d(np.arange(len(points)), atoms)[0]
        return f"atom {lost + 1} ({SYMBOLS[numbers[lost]]}) is near no site that takes it"
    pairs = np.empty((0, 2), dtype=int) if exclusions is None else geometry.mixed[exclusions]
    filling = np.bincount(bonds.j[chosen], minlength=len(table))
    if filling.max() > 1 or not table[filling == 0, VACANCY].all() or filling[pairs].all(1).any():
        chosen = _cheapest(bonds.i, bonds.j, bonds.distances**2, ~table[:, VACANCY], pairs)
        if not len(chosen):
            return "its atoms crowd onto some sites, or leave one empty that is always full"
    squares, mobile = bonds.distances[chosen] ** 2, table[bonds.j[chosen], VACANCY]
    weights = np.where(mobile & ~mobile.all(), 0.5, 1)
    if np.mean(weights * squares) > (MAX_MEAN_SHIFT * unit) ** 2:
        return f"its atoms lie {np.sqrt(squares.mean()):.2f} Å from their sites on average"
    return bonds.j[chosen]


def _cheapest(
    atoms: np.ndarray, sites: np.ndarray, costs: np.ndarray, full: np.ndarray, pairs: np.ndarray
) -> np.ndarray:
    """One candidate (atom, site) per atom, by integer programming; none if no choice is valid."""
    from scipy.optimize import LinearConstraint, milp
    from scipy.sparse import csr_array

    ones, columns = np.ones(len(costs)), np.arange(len(costs))
    filling = csr_array((ones, (sites, columns)), shape=(len(full), len(costs)))
    constraints = [
        LinearConstraint(csr_array((ones, (atoms, columns))), 1, 1),
        LinearConstraint(filling, full.astype(float), 1),
    ]
    if len(pairs):
        constraints.append(LinearConstraint(filling[pairs[:, 0]] + filling[pairs[:, 1]], 0, 1))
    solution = milp(costs, constraints=constraints, integrality=ones).x
    return columns[:0] if solution is None else columns[solution > 0.5]
