"""Structures, and independent answers from ASE and spglib."""

import numpy as np
from ase import Atoms
from ase.build import bulk, make_supercell
from ase.filters import FrechetCellFilter
from ase.optimize import BFGS
from ase.spacegroup import Spacegroup

from mixsite.crystal.symmetry import find_symmetry


def alloy(matrix, seed=0, a=3.61, share=0.5):
    """Gold on a share of the sites of an fcc supercell, by default of copper's size."""
    atoms = make_supercell(bulk("Cu", a=a), np.diag(matrix) if np.ndim(matrix) == 1 else matrix)
    chosen = np.random.default_rng(seed).permutation(len(atoms))[: round(share * len(atoms))]
    atoms.numbers[chosen] = 79
    return atoms


def spinel(seed=None):
    """The 56-atom cell of MgAl2O4: normal, or with its cations shuffled."""
    sites, kinds = Spacegroup(227, 2).equivalent_sites(np.outer([0.125, 0.5, 0.26171], [1, 1, 1]))
    numbers = np.array([12, 13, 8])[kinds]
    if seed is not None:
        numbers[:24] = np.random.default_rng(seed).permutation(numbers[:24])
    return Atoms(numbers, scaled_positions=sites, cell=[8.0836] * 3, pbc=True)


def lowest_energy(atoms, calculator, cell=True):
    atoms = atoms.copy()
    atoms.calc = calculator
    moving = FrechetCellFilter(atoms, exp_cell_factor=len(atoms) ** 0.5 * 2) if cell else atoms
    assert BFGS(moving, alpha=15, logfile=None).run(fmax=1e-3, steps=200)
    return atoms.get_potential_energy()


def group(atoms, tolerance=1e-9):
    found = find_symmetry(atoms.cell, atoms.get_scaled_positions(), atoms.numbers, tolerance)
    return found.international


def awkward_cells():
    """Many elements, one atom, a needle of a cell, atoms with no neighbour, and a large cell."""
    rng = np.random.default_rng(0)
    mixed = bulk("LiO", "rocksalt", a=4.6).repeat((2, 2, 1))
    mixed.symbols = "LiOHFPuSFeN"
    mixed.rattle(0.2, rng=rng)
    mixed.set_cell(mixed.cell @ (np.eye(3) + rng.normal(0, 0.05, (3, 3))), scale_atoms=True)
    skewed = alloy([[1, 0, 0], [7, 1, 0], [-5, 9, 2]], a=3.8)
    skewed.rattle(0.1, rng=rng)
    lonely = Atoms("OHK", [[0, 0, 0], [0, 0, 0.97], [7, 7, 7]], cell=[14] * 3, pbc=True)
    alone = Atoms("Xe", cell=[9] * 3, pbc=True)
    return [mixed, bulk("W"), skewed, lonely, alone, spinel(0)]
