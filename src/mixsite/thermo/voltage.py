"""Voltages against a metal, and energies per formula unit.

Between two compositions, V = (E_metal - ΔE / Δn) / z, for n ions of charge z (Aydinol et al.,
Phys. Rev. B 56, 1354, 1997). At a temperature, the ion's chemical potential replaces ΔE / Δn.
"""

from collections import Counter

import numpy as np
import pandas as pd

from mixsite.lattice.parent import ParentLattice

COLUMNS = ("temperature", "x", "value", "low", "high")


def formula_units(parent: ParentLattice) -> int:
    """How many the primitive cell holds: the most that divides every site's multiplicity."""
    return int(np.gcd.reduce(list(Counter(parent.labels).values())))


def voltage_curves(
    charge: int, metal: float, stable: pd.DataFrame, chemical_potentials: pd.DataFrame
) -> pd.DataFrame:
    """Rows of `COLUMNS` in V. At 0 K, each step of the hull has a row for either end.

    `metal` is in eV per atom. `stable` has the `x`, `ions`, `energy` and `energy_std` of each
    ordering on the hull, for one amount of host.
    """
    stable = stable.sort_values("x")
    x, ions, energy, std = stable[["x", "ions", "energy", "energy_std"]].to_numpy(dtype=float).T
    slopes = np.diff(energy) / np.diff(ions)
    widths = 1.645 * np.hypot(std[1:], std[:-1]) / np.diff(ions)
    steps = np.repeat(np.c_[slopes, slopes - widths, slopes + widths], 2, axis=0)
    cold = np.c_[np.zeros(len(steps)), np.repeat(x, 2)[1:-1], steps]
    warm = chemical_potentials.reindex(columns=COLUMNS).to_numpy(dtype=float)
    # At the range's ends the voltage diverges.
    warm = warm[np.minimum(warm[:, 1] - x[0], x[-1] - warm[:, 1]) > 1e-4]
    rows = np.vstack([cold, warm])
    rows[:, 2:] = (metal - rows[:, [2, 4, 3]]) / charge
    return pd.DataFrame(rows, columns=COLUMNS)


def mean_voltage(curve: pd.DataFrame) -> float:
    """Over the range of x of one temperature's rows."""
    return float(np.trapezoid(curve["value"], curve["x"]) / np.ptp(curve["x"]))
