"""The pretrained potentials against others' DFT energies, which decides the default.

Each potential relaxes a seeded sample of every set. A fit linear in composition is taken out of
the differences, since no ordering depends on it. Overlap with the training data is not checked.
"""

import sys
import time
from pathlib import Path

import ase.io
import numpy as np

from mixsite import relax

ENERGIES = Path(__file__).resolve().parents[2] / "shared/data/energies"
SAMPLES = {"AgPd": 100, "CuAgAu": 100, "GeSn2N4": 40, "SrCuOx": 25, "LiMnOF_rocksalt": 30}
MOST_ATOMS = 56
NAMES = ("nequix-omat-1", "nequix-oam-1", "sevennet-0", "sevennet-l3i5")


def sample(name):
    frames = [a for a in ase.io.read(ENERGIES / f"{name}.extxyz.gz", ":") if len(a) <= MOST_ATOMS]
    return [
        frames[row] for row in np.random.default_rng(0).permutation(len(frames))[: SAMPLES[name]]
    ]


def error(frames, potential):
    """Root mean square, in meV/atom."""
    pairs = zip(frames, relax(frames, potential), strict=True)
    usable = [(atoms, result.energy) for atoms, result in pairs if not result.problem]
    shares = [np.bincount(atoms.numbers, minlength=100) / len(atoms) for atoms, _ in usable]
    misses = [(energy - atoms.get_potential_energy()) / len(atoms) for atoms, energy in usable]
    return 1000 * np.std(misses - shares @ np.linalg.lstsq(shares, misses, 1e-9)[0])


def main():
    if not ENERGIES.is_dir():
        print(f"Skipped: needs {ENERGIES}")
        return
    sets = [sample(name) for name in SAMPLES]
    print("| Potential |", " | ".join(SAMPLES), "| Geometric mean | CPU s |")
    for name in sys.argv[1:] or NAMES:
        start = time.process_time()
        errors = [error(frames, name) for frames in sets]
        cells = [f"{one:.1f}" for one in (*errors, np.exp(np.log(errors).mean()))]
        print(
            f"| {name} |", " | ".join(cells), f"| {time.process_time() - start:.0f} |", flush=True
        )


if __name__ == "__main__":
    main()
