"""The smallest cells and coarsest settings on which a real pw.x shows each behaviour."""

import math
import subprocess
import time

import numpy as np
import pytest

from mixsite.calculators.espresso.calculator import EspressoCalculator
from mixsite.calculators.espresso.preparation import prepare
from mixsite.calculators.espresso.settings import DftSettings, PwSettings
from mixsite.calculators.install import install
from mixsite.crystal.elements import NUMBERS
from mixsite.lattice.configurations import Configurations
from mixsite.lattice.geometry import Geometry

COARSE = {"ecutwfc": 8, "ecutrho": 40, "kpoints": [2, 2, 2], "kshift": True, "conv_thr": 1e-7}
MPI_ON_SHARED_CORES = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_mpi_yield_when_idle": "1",
    "PRTE_MCA_hwloc_default_binding_policy": "none",
    "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
}
BCC = [[0, 0, 0], [0.5, 0.5, 0.5]]
FCC = (1 - np.eye(3)) / 2

needs_mounts = pytest.mark.skipif(
    subprocess.run("unshare -rm true", shell=True, capture_output=True).returncode != 0,
    reason="needs a private mount namespace",
)


def run(calculation, store, pw, seconds=math.inf, **options):
    deadline = time.monotonic() + seconds
    return EspressoCalculator(store, pw, deadline=deadline, **options).run(calculation)


def ordered(symbols, a, positions=BCC):
    """One configuration, with sites labelled like Fe1, Fe2. `a` is a cube's edge, or a cell."""
    geometry = Geometry(
        cell=np.dot(np.eye(3), a),
        positions=np.array(positions, dtype=float),
        allowed=tuple((NUMBERS[symbol],) for symbol in symbols),
        labels=tuple(f"{symbol}{index}" for index, symbol in enumerate(symbols, 1)),
        rotations=np.eye(3, dtype=int)[None],
        translations=np.zeros((1, 3)),
    )
    return Configurations(geometry, np.zeros((1, 0), np.uint8), np.ones(1, int))


def calculation(symbols=("Si", "Si"), a=3.1, positions=BCC, **settings):
    dft = DftSettings(**{"geometry": "ideal"} | COARSE | settings)
    return prepare(ordered(symbols, a, positions), [0], dft, PwSettings())[0]


def wrapped(folder, body):
    """Settings whose pw.x is a shell script, in which $PW is the real one. Launches are counted."""
    script = folder / "pw.sh"
    real = install() / "bin" / "pw.x"
    script.write_text(f'#!/bin/bash\nPW="{real}"\necho >>"{folder}/launches"\n{body}\n')
    script.chmod(0o755)
    return PwSettings(executable=str(script))


def launches(folder):
    return len((folder / "launches").read_text())
