"""Bulk thermodynamics against known answers, through `mixsite fit` and `mixsite sample`.

python -m benchmarks.thermodynamics sc bcc fcc ferromagnet gap potts cu-au
"""

import resource
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from ase import Atoms
from ase.calculators.singlepoint import SinglePointCalculator
from ase.io import write
from ase.neighborlist import neighbor_list

from mixsite.calculators.potential.relaxation import relax
from mixsite.orderings.derivatives import derivative_structures
from mixsite.orderings.mixture import build_mixture
from mixsite.sampling.chain import BOLTZMANN
from mixsite.thermo.bulk.study import sample
from workflow_tests.sampling import planted

J = 0.01
"""eV."""
LATTICES = {"sc": ("P m -3 m", 2.8), "bcc": ("I m -3 m", 3.2), "fcc": ("F m -3 m", 3.85)}
EXACT = {"sc": 1 / 0.2216546, "bcc": 1 / 0.1573725, "fcc": 1.7217}
"""kT/J. That of fcc is from Beath and Ryan, Phys. Rev. B 73, 174416 (2006)."""
RANGE = {"substitute": {"Au@Cu": [0.0, 1.0]}}


def write_cif(folder: Path, lattice: str, gold: float) -> Path:
    group, edge = LATTICES[lattice]
    lines = ["data_alloy", f"_symmetry_space_group_name_H-M '{group}'"]
    lines += [f"_cell_length_{axis} {edge}" for axis in "abc"]
    lines += [f"_cell_angle_{angle} 90" for angle in ("alpha", "beta", "gamma")]
    names = "label", "type_symbol", "fract_x", "fract_y", "fract_z", "occupancy"
    lines += ["loop_", *(f"_atom_site_{name}" for name in names), f"Cu1 Cu 0 0 0 {1 - gold}"]
    path = folder / f"{lattice}-{gold}.cif"
    path.write_text("\n".join([*lines, f"Au1 Au 0 0 0 {gold}" if gold else ""]) + "\n")
    return path


def orderings(cif: Path, number: int) -> list[Atoms]:
    """Every ordering of up to 4 atoms, and random ones of up to 8."""
    every = derivative_structures(build_mixture(cif, RANGE), range(1, 9))
    order = np.argsort((every.sizes > 4) + np.random.default_rng(0).random(len(every)))
    return list(every[order[:number]])


def mixsite(*words: object) -> float:
    """Run a command, and give its CPU seconds."""
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    subprocess.run([sys.executable, "-m", "mixsite", *map(str, words)], check=True)
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def fit_and_sample(folder: Path, lattice: str, frames: list[Atoms], energies, *options) -> None:
    for frame, energy in zip(frames, energies, strict=True):
        frame.calc = SinglePointCalculator(frame, energy=energy)
    write(folder / "data.extxyz", frames)
    mixed = write_cif(folder, lattice, 0.5)
    fit = mixsite("fit", folder / "data.extxyz", "--parent", mixed, "-o", folder / "model.npz")
    cif = write_cif(folder, lattice, 0) if options else mixed
    sampling = mixsite("sample", folder / "model.npz", cif, "-o", folder, *options)
    print(f"CPU seconds: fit {fit:.0f}, sample {sampling:.0f}")


def ising(folder: Path, lattice: str, coupling: float, *options: str) -> None:
    frames, energies = orderings(write_cif(folder, lattice, 0), 80), []
    for frame in frames:
        i, j = neighbor_list("ij", frame, 2.9)
        energies.append(coupling * np.where(frame.numbers[i] == frame.numbers[j], 1, -1).sum() / 2)
    fit_and_sample(folder, lattice, frames, energies, *options)
    table = pd.read_csv(folder / "transitions.csv")
    table["off_percent"] = 100 * (table["temperature"] * BOLTZMANN / J / EXACT[lattice] - 1)
    print(table.round(2).to_string())


def gap(folder: Path) -> None:
    """The gap's edges are (1 ± M) / 2, with M of Talapov and Blöte, J. Phys. A 29, 5727 (1996)."""
    ising(folder, "sc", -J, "--substitute", "Au@Cu=0:1")
    table = pd.read_csv(folder / "phase_diagram.csv").query("phase == 'two phases'")
    t = (1 - table["temperature"] * BOLTZMANN / J / EXACT["sc"]).clip(0)
    magnetisation = t**0.32694109 * (1.6919045 - 0.34357731 * t**0.50842026 - 0.42572366 * t)
    print(table.assign(t=t, exact=(1 - magnetisation) / 2)[t < 0.27].round(4).to_string())


def potts(_: Path) -> None:
    """Three states on sc. J/kT is 0.550565 (Janke and Villanova, Nucl. Phys. B 489, 679, 1997)."""
    mixture = planted.alloy("sc", [1 / 3] * 3, (29, 47, 79))
    bonds = planted.orbit(mixture.parent, 1, -4 * J * np.eye(3))
    table = sample(planted.Hamiltonian(mixture.parent, 0.0, (bonds,)), mixture).transitions
    table["off_percent"] = 100 * (table["temperature"] * BOLTZMANN * 0.550565 / (4 * J) - 1)
    print(table.round(2).to_string())


def cu_au(folder: Path) -> None:
    frames = orderings(write_cif(folder, "fcc", 0), 150)
    energies = [one.energy for one in relax(frames, "emt")]
    fit_and_sample(folder, "fcc", frames, energies, "--substitute", "Au@Cu=0:1")
    print(pd.read_csv(folder / "phase_diagram.csv").round(3).to_string())


def main(names: list[str], root: Path) -> None:
    for name in names:
        print(f"== {name}", flush=True)
        (folder := root / name).mkdir(parents=True, exist_ok=True)
        if name in LATTICES:
            ising(folder, name, J)
        elif name == "ferromagnet":
            ising(folder, "sc", -J)
        else:
            {"gap": gap, "potts": potts, "cu-au": cu_au}[name](folder)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(sys.argv[1:], Path(scratch))
