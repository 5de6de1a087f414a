"""How far the k-spacing leaves energy differences from converged, with real pw.x.

    python benchmarks/kpoints.py oxide 0.45 0.35 0.3 0.22

The last spacing is the reference; all other settings are the defaults. Each system has four
orderings in three cell shapes, which share no k-points, so nothing cancels by construction. The
error is the largest in any difference between two of them, in meV/atom.
"""

import argparse
import os
import tempfile

import numpy as np
from ase import Atoms
from ase.build import bulk, make_supercell

from mixsite.calculators.espresso.calculator import EspressoCalculator
from mixsite.calculators.espresso.preparation import prepare
from mixsite.calculators.espresso.settings import DftSettings, PwSettings
from mixsite.calculators.store import Result, Store
from mixsite.crystal.elements import NUMBERS
from mixsite.lattice.configurations import Configurations
from mixsite.lattice.geometry import Geometry

# A compound, its structure, both end members' cube edges in Å, and what replaces its first element.
SYSTEMS = {
    "oxide": ("MgO", "rocksalt", (4.25, 4.83), "Ca"),
    "semiconductor": ("PAl", "zincblende", (5.51, 5.73), "As"),
    "metal": ("Al", "fcc", (4.04, 4.52), "Mg"),
}
SHAPES = {
    "first": (np.eye(3, dtype=int), [0]),
    "second": (np.eye(3, dtype=int), [1]),
    "L1_0": ([[1, 0, 0], [0, 1, -1], [-1, 1, 1]], [0, 1]),
    "L1_1": ([[1, -1, 0], [0, 1, -1], [0, 1, 1]], [0, 1]),
}


def ordering(system: str, shape: str) -> Configurations:
    formula, structure, edges, guest = SYSTEMS[system]
    matrix, held = SHAPES[shape]
    primitive = bulk(formula, structure, a=np.mean([edges[kind] for kind in held]))
    atoms: Atoms = make_supercell(primitive, matrix)
    pair = (int(primitive.numbers[0]), NUMBERS[guest])
    geometry = Geometry(
        atoms.cell.array,
        atoms.get_scaled_positions(),
        tuple(tuple(sorted(pair)) if z == pair[0] else (int(z),) for z in atoms.numbers),
        tuple(atoms.get_chemical_symbols()),
        np.eye(3, dtype=int)[None],
        np.zeros((1, 3)),
    )
    return Configurations(geometry, np.array([[pair[k] for k in held]], np.uint8), np.ones(1, int))


def energy(system: str, shape: str, spacing: float, store: Store) -> float:
    """In meV/atom."""
    settings = DftSettings(kspacing=spacing)
    calculation = prepare(ordering(system, shape), [0], settings, PwSettings())[0]
    before = os.times().children_user
    result = EspressoCalculator(store, PwSettings()).run(calculation)
    assert isinstance(result, Result), result
    seconds = os.times().children_user - before
    print(f"  {spacing} {shape} {calculation.kpoints} {result.energy:.6f} eV {seconds:.1f} CPU s")
    return 1000 * result.energy / len(result.symbols)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("system", choices=SYSTEMS)
    parser.add_argument("spacings", nargs="+", type=float)
    parser.add_argument("--store", help="keeps the runs; by default a temporary folder")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        store = Store(options.store or scratch)
        energies = np.array(
            [[energy(options.system, s, k, store) for s in SHAPES] for k in options.spacings]
        )
    for spacing, errors in zip(options.spacings, energies[:-1] - energies[-1], strict=False):
        print(f"{options.system} at {spacing} 1/Å: {np.ptp(errors):.3f} meV/atom", errors.round(3))


if __name__ == "__main__":
    main()
