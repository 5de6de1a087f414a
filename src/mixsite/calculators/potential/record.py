"""A relaxed structure, and the key under which the store keeps it."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from mixsite.calculators.potential.settings import PotentialSettings
from mixsite.files import digest

if TYPE_CHECKING:
    from ase import Atoms

STEPS = 10**4
"""Keys resolve 0.0001 Å in the cell, and 0.0001 of an axis in positions."""

Matrix = list[list[float]]


@dataclass(frozen=True)
class Relaxation:
    """A structure as a potential has relaxed it. Its energy is not a DFT energy."""

    key: str
    potential: str
    """The potential's label."""
    energy: float | None
    """eV per cell; None only if the potential gave no answer."""
    symbols: list[str]
    cell: Matrix
    positions: Matrix
    """Fractional, and not wrapped into the cell."""
    problem: str
    """Why the result must not be used, or nothing."""
    force_calls: int = 0
    core_seconds: float = 0.0
    stiffness: Matrix = field(default_factory=list, repr=False)
    steps: Matrix = field(default_factory=list, repr=False)
    surprises: Matrix = field(default_factory=list, repr=False)
    """These three give the Hessian: see `optimiser.corrected`."""

    def atoms(self) -> "Atoms":
        """The relaxed structure, in the order and the cell basis of the start."""
        from ase import Atoms

        return Atoms(self.symbols, scaled_positions=self.positions, cell=self.cell, pbc=True)


def relaxation_key(atoms: "Atoms", settings: PotentialSettings, probe: bool = False) -> str:
    """Names the relaxation of these atoms, in this order. Any change here orphans every store."""

    def quantise(values: np.ndarray) -> np.ndarray:
        # No short decimal or simple fraction lies on this edge, where the last bit would decide.
        return np.floor(values * STEPS + 0.5411961001).astype(int)

    cell = atoms.cell.array
    positions = quantise(atoms.positions @ np.linalg.inv(cell)) % STEPS
    structure = [atoms.numbers.tolist(), quantise(cell).tolist(), positions.tolist()]
    return digest([structure, settings.fingerprint(), bool(probe)])[:32]
