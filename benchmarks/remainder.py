"""How well one calculation at SevenNet-0's geometry, less `remaining`, gives a relaxed energy.

Without arguments, other potentials stand in for DFT. With a folder for the store as its argument,
pw.x's SCFs are compared with its own vc-relax, which takes half a core-hour.
"""

import re
import sys
from pathlib import Path

import numpy as np
import spglib
from ase import Atoms
from ase.build import bulk
from threadpoolctl import threadpool_limits

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT))

from mixsite import build_space, enumerate_configurations  # noqa: E402
from mixsite.calculators.espresso.calculator import EspressoCalculator  # noqa: E402
from mixsite.calculators.espresso.preparation import prepare  # noqa: E402
from mixsite.calculators.espresso.settings import DftSettings, PwSettings  # noqa: E402
from mixsite.calculators.potential import engines  # noqa: E402
from mixsite.calculators.potential.optimiser import minimise  # noqa: E402
from mixsite.calculators.potential.relaxation import relax  # noqa: E402
from mixsite.calculators.potential.remainder import remaining, too_large  # noqa: E402
from mixsite.calculators.potential.settings import PotentialSettings  # noqa: E402
from mixsite.calculators.potential.springs import Springs  # noqa: E402
from mixsite.calculators.potential.structure import Structure  # noqa: E402
from mixsite.calculators.potential.symmetry import reduce  # noqa: E402
from mixsite.calculators.store import Store  # noqa: E402
from workflow_tests.dft.cells import ordered  # noqa: E402
from workflow_tests.potential.crystals import alloy, spinel  # noqa: E402

SHAPES = [(2, 1, 1), (3, 1, 1), (4, 1, 1), (3, 2, 1), (2, 2, 2), (3, 3, 1)]


def starts():
    for seed, shape in enumerate(SHAPES):
        yield alloy(shape, seed)
        yield alloy(shape, seed, share=0.3)
        oxide = bulk("LiO", "rocksalt", a=4.15).repeat(shape)
        cations = np.random.default_rng(seed).permutation(np.flatnonzero(oxide.numbers == 3))
        oxide.numbers[cations[::2]] = 27
        yield oxide
    yield from map(spinel, range(2))
    for name in ("Cr0.2Mn0.6Ni1.2Zr", "Ca2Al2SiO7", "PbSnTe2"):
        space = build_space(next(ROOT.glob(f"examples/**/{name}.cif")))
        yield from enumerate_configurations(space)[:3]


def stand_ins():
    results, rows = relax(list(starts()), "sevennet-0"), []
    for name in ("sevennet-l3i5", "chgnet"):
        with engines.start(PotentialSettings(name=name)) as engine:
            for result in results:
                structure = Structure.of(result.atoms())
                energy, forces, stress = engine(structure)
                cell, springs = reduce(structure), Springs(structure.numbers)
                lowest = minimise(cell.primitive, cell.symmetry, engine, springs, 5e-6, False)
                gain, error = remaining(result, forces, stress)
                if not too_large(gain, len(structure)):
                    true = energy - lowest.energy * cell.copies
                    rows.append(1e3 * np.array([true, gain, error]) / len(structure))
    true, gain, error = np.transpose(rows)
    misses = np.abs(true - gain)
    print(f"{len(rows)} of {2 * len(results)} are small enough to estimate")
    print(f"mean error, meV/atom: {true.mean():.2f} uncorrected, {misses.mean():.2f} corrected")
    print(
        f"within 1 and 2 errors: {np.mean(misses < error):.0%}, {np.mean(misses < 2 * error):.0%}"
    )


def dft_cases():
    """Two orderings of each compound, with their meshes."""
    cube = Structure.of(spinel())
    cell, positions, numbers = spglib.standardize_cell(
        (cube.cell, cube.positions, cube.numbers), to_primitive=True, no_idealize=True
    )
    normal = Atoms(numbers, cell=cell, scaled_positions=positions)
    inverse = normal.copy()
    inverse.numbers[:4] = 13, 13, 12, 12
    yield "MgAl2O4, inverse - normal", [(normal, [2, 2, 2]), (inverse, [2, 2, 2])]
    cells = [[1, 1, 0], [-1, 1, 0], [0, 0, 2]], 1 + np.eye(3)
    for formula, a, meshes in [
        ("CuAu", 3.9, [[8, 8, 6], [8, 8, 8]]),
        ("AlMg", 4.28, [[11, 11, 8], [11, 11, 11]]),
    ]:
        orderings = [
            Atoms(formula, cell=a / 2 * np.array(cell), scaled_positions=[[0, 0, 0], [0.5] * 3])
            for cell in cells
        ]
        yield f"{formula}, L11 - L10", zip(orderings, meshes, strict=True)


def against_dft(store):
    def compute(ideal, mesh, kind, start=None):
        geometry = "potential" if start else "ideal"
        settings = DftSettings(
            geometry=geometry, calculation=kind, kpoints=mesh, conv_thr=1e-9, spin="none"
        )
        (calculation,) = prepare(ideal, [0], settings, PwSettings(), start)
        result = EspressoCalculator(store, PwSettings()).run(calculation)
        used = re.findall(r"PWSCF +: *(?:(\d+)m)? *([\d.]+)s CPU", store.output(result.key))[-1]
        return result, 60 * float(used[0] or 0) + float(used[1])

    for title, orderings in dft_cases():
        rows = []
        for atoms, mesh in orderings:
            ideal = ordered(atoms.get_chemical_symbols(), atoms.cell, atoms.get_scaled_positions())
            (relaxed,) = relax(ideal, "sevennet-0", store=store.folder)
            scf, ours = compute(ideal, mesh, "scf", [relaxed.atoms()])
            full, theirs = compute(ideal, mesh, "vc-relax")
            gain, _ = remaining(relaxed, scf.forces, scf.stress)
            energies = 1e3 * np.array([full.energy, scf.energy, scf.energy - gain]) / len(atoms)
            rows.append([*energies, ours + relaxed.core_seconds, theirs])
        full, scf, corrected = np.subtract(rows[1], rows[0])[:3]
        ours, theirs = np.sum(rows, axis=0)[3:]
        print(f"{title}, meV/atom: vc-relax {full:.2f}, SCF {scf:.2f}, corrected {corrected:.2f}")
        print(f"  CPU s: {ours:.0f} against {theirs:.0f}, or {ours / theirs:.2f}")


if __name__ == "__main__":
    with threadpool_limits(1):
        if len(sys.argv) > 1:
            against_dft(Store(sys.argv[1]))
        else:
            stand_ins()
