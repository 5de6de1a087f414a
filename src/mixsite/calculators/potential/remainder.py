"""How much lower DFT's own minimum lies than its energy at the potential's geometry."""

import numpy as np
from numpy.typing import ArrayLike

from mixsite.calculators.potential.optimiser import corrected
from mixsite.calculators.potential.record import Relaxation
from mixsite.calculators.potential.springs import Pairs
from mixsite.calculators.potential.structure import STRAINS, Structure
from mixsite.crystal.elements import NUMBERS

RELATIVE_ERROR = 0.7
"""Of the gain. Calibrated with one potential in the place of DFT: see benchmarks/remainder.py."""
FLOOR = 5e-5
"""eV per atom: the error where no force is left."""
LARGEST_GAIN = 5e-3
"""eV per atom."""


def remaining(
    relaxation: Relaxation, forces: ArrayLike, stress: ArrayLike | None
) -> tuple[float, float]:
    """The energy that DFT would gain by relaxing on, and its standard error, in eV per cell.

    `forces` and `stress` are an SCF's at `relaxation.atoms()`, in ASE's conventions. Without a
    stress the cell stays fixed. The gain is g·H⁻¹·g / 2, for the gradient g and the relaxer's
    Hessian H. It is never negative: subtract it from the SCF's energy.
    """
    numbers = np.array([NUMBERS[symbol] for symbol in relaxation.symbols])
    structure = Structure(numbers, np.array(relaxation.cell), np.array(relaxation.positions))
    tensor = np.zeros((3, 3)) if stress is None else np.asarray(stress, float)
    if tensor.shape == (6,):
        tensor = np.tensordot(tensor, STRAINS > 0, 1)
    gradient = structure.gradient(np.asarray(forces, float), tensor)

    size = len(gradient)
    hessian = corrected(
        Pairs(structure).hessian(np.array(relaxation.stiffness), np.zeros(size)),
        np.reshape(relaxation.steps, (-1, size)),
        np.reshape(relaxation.surprises, (-1, size)),
    )
    free = slice(-6 if stress is None else None)
    gain = float(gradient[free] @ np.linalg.solve(hessian[free, free], gradient[free])) / 2
    return gain, float(np.hypot(RELATIVE_ERROR * gain, FLOOR * len(structure)))


def too_large(gain: float, atoms: int) -> bool:
    """Whether a gain, in eV per cell of so many atoms, is past estimating: DFT must relax on."""
    return gain > LARGEST_GAIN * atoms
