"""A periodic structure as the relaxer sees it, and the coordinates in which it moves.

A step is a vector of 3N + 6 lengths in Å: each atom's displacement, then a homogeneous strain in
an orthonormal basis, times `strain_length`. A gradient is the energy's derivative by these.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from mixsite.crystal.distances import Bonds, find_bonds

if TYPE_CHECKING:
    from ase import Atoms

STRAINS = np.zeros((6, 3, 3))
"""An orthonormal basis of symmetric tensors, in Voigt's order."""
for _index, (_a, _b) in enumerate([(0, 0), (1, 1), (2, 2), (1, 2), (0, 2), (0, 1)]):
    STRAINS[_index, _a, _b] = STRAINS[_index, _b, _a] = 1 if _a == _b else 0.5**0.5


@dataclass(frozen=True, eq=False)
class Structure:
    numbers: np.ndarray
    cell: np.ndarray
    positions: np.ndarray
    """Fractional."""

    @classmethod
    def of(cls, atoms: "Atoms") -> "Structure":
        return cls(atoms.numbers, atoms.cell.array, atoms.get_scaled_positions(wrap=False))

    def __len__(self) -> int:
        return len(self.numbers)

    @property
    def volume(self) -> float:
        return abs(float(np.linalg.det(self.cell)))

    @property
    def strain_length(self) -> float:
        """Å. It makes a strain about as stiff as a displacement, in a cell of any size."""
        return 1.5 * len(self) ** 0.5

    def split(self, step: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A step's displacements (N, 3) in Å and its strain (3, 3)."""
        return step[:-6].reshape(-1, 3), np.tensordot(step[-6:], STRAINS, 1) / self.strain_length

    def moved(self, step: np.ndarray) -> "Structure":
        displacements, strain = self.split(step)
        half = np.eye(3) + strain / 2 + strain @ strain / 8
        midway = self.cell @ half
        positions = self.positions + displacements @ np.linalg.inv(midway)
        return Structure(self.numbers, midway @ half, positions)

    def gradient(self, forces: np.ndarray, stress: np.ndarray) -> np.ndarray:
        """From forces (N, 3) and a stress (3, 3) in ASE's conventions, less any net force."""
        by_strain = np.tensordot(STRAINS, stress, 2) * self.volume / self.strain_length
        return np.concatenate([(forces.mean(axis=0) - forces).ravel(), by_strain])

    def bonds(self, cutoff: float) -> Bonds:
        """Every pair closer than `cutoff` Å, over all images, once."""
        return find_bonds(self.cell, self.positions, self.positions, cutoff).once()


class Forces(NamedTuple):
    """What one force call gives."""

    energy: float
    forces: np.ndarray
    stress: np.ndarray
    """(3, 3), eV/Å³, positive under tension."""
