"""Oxygen or hydrogen as the reservoir: how much a crystal holds at a temperature and a pressure."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from ase import Atoms, units
from ase.thermochemistry import IdealGasThermo

COLUMNS = ("temperature", "pressure", "value", "low", "high")
PRESSURES = 10.0 ** np.arange(-40, 5.5, 0.5)
"""In bar."""


class Molecule(NamedTuple):
    """As measured (Huber and Herzberg, Constants of Diatomic Molecules, 1979)."""

    bond: float
    """Å."""
    wavenumber: float
    """Of its vibration, in 1/cm."""
    spin: int
    correction: float
    """eV, added to the molecule's energy by PBE or by a potential that learnt from PBE."""
    reference: str


MOLECULES = {
    "O": Molecule(
        1.2075, 1580.2, 1, 1.36, "PBE binds O2 too strongly, so 1.36 eV is added to its energy "
        "(Wang, Maxisch and Ceder, Phys. Rev. B 73, 195107, 2006).",
    ),
    "H": Molecule(0.7414, 4401.2, 0, 0.0, "The energy of H2 is not corrected."),
}  # fmt: skip


def molecule(element: str) -> Atoms:
    """Alone in a box."""
    positions = [[0, 0, 0], [0, 0, MOLECULES[element].bond]]
    return Atoms([element] * 2, positions, cell=[14.0] * 3, pbc=True)


def thermal_potential(element: str, temperature: float) -> float:
    """The ideal gas's μ at 1 bar in eV per atom, above its value at 0 K.

    The zero-point energy is left out, as the crystal's is.
    """
    known, atoms = MOLECULES[element], molecule(element)
    atoms.pbc, quantum = False, known.wavenumber * units.invcm
    gas = IdealGasThermo([quantum], "linear", atoms=atoms, symmetrynumber=2, spin=known.spin)
    return (gas.get_gibbs_energy(temperature, 1e5, verbose=False) - quantum / 2) / 2


def uptake(element: str, energy: float, chemical_potentials: pd.DataFrame) -> pd.DataFrame:
    """Rows of `COLUMNS`: x with its band, where it lies within the range.

    `energy` is the molecule's, in eV per atom.
    """
    rows = []
    for temperature, curve in chemical_potentials.groupby("temperature"):
        mus = energy + thermal_potential(element, temperature)
        mus += units.kB * temperature * np.log(PRESSURES) / 2
        x = curve["x"].to_numpy()
        # Near either end of the range, μ is linear in the logarithm of the distance from it.
        first, span = x[0] - 1e-9, np.ptp(x) + 2e-9
        first, span = first - 1e-6 * span, span * (1 + 2e-6)
        odds = np.log((x - first) / (first + span - x))
        found = [
            first + span / (1 + np.exp(-np.interp(mus, np.maximum.accumulate(curve[column]), odds)))
            for column in ("value", "high", "low")
        ]
        inside = (mus >= curve["value"].min()) & (mus <= curve["value"].max())
        # A range of two phases has one μ, which no listed pressure need hit.
        inside |= np.roll(mus < curve["value"].min(), 1) & (mus >= curve["value"].min())
        inside |= np.roll(mus > curve["value"].max(), -1) & (mus <= curve["value"].max())
        rows += np.c_[np.full(len(mus), temperature), PRESSURES, *found][inside].tolist()
    return pd.DataFrame(rows, columns=COLUMNS)
