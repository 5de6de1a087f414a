"""The makers' own code, as the independent answer. Run as a module, it rewrites makers.json."""

import json
import subprocess
import venv
from pathlib import Path

import numpy as np

from mixsite.cache import cache_folder
from mixsite.calculators.potential import engines
from mixsite.calculators.potential.built_in import BUILT_IN
from mixsite.calculators.potential.settings import PotentialSettings
from mixsite.calculators.potential.structure import Structure
from workflow_tests.potential.crystals import awkward_cells

NETWORKS = [name for name, one in BUILT_IN.items() if one.weights]
RECORDED = Path(__file__).with_suffix(".json")


def makers_python():
    home = cache_folder() / "makers"
    python, receipt = home / "bin/python", home / "installed"
    if not receipt.exists():
        venv.create(home, with_pip=True)
        for wanted in ["-r", Path(__file__).with_suffix(".txt")], ["--no-deps", "nequix==0.4.5"]:
            subprocess.run([python, "-m", "pip", "install", "--quiet", *wanted], check=True)
        receipt.touch()
    return str(python)


def answers(name, cells, python=None):
    with engines.start(PotentialSettings(name=name, python=python)) as engine:
        return [engine(Structure.of(atoms)) for atoms in cells]


if __name__ == "__main__":
    rows = [
        json.dumps([name, [[np.round(part, 7).tolist() for part in one] for one in found]])
        for name in NETWORKS
        for found in [answers(name, awkward_cells()[:-1], makers_python())]
    ]
    RECORDED.write_text("[" + ",\n".join(rows) + "]\n")
