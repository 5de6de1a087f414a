"""A study of a planted alloy or magnet."""

import shutil

import ase.build

from mixsite import Study
from workflow_tests.workflow import planted_magnet


def play(seed, learning, solute="Fe", **truth):
    """Runs every round in the current folder. Returns the study, short of its thermal averages."""
    shutil.copy(planted_magnet.__file__, "planted_magnet.py")
    path = "planted_magnet:Planted"
    settings = {
        "substitute": {f"{solute}@Pt": 0.5},
        "potential": {"name": path, "arguments": {"seed": seed}},
        "code": {"format": "extxyz"},
        "learning": learning,
    }
    study = Study(ase.build.bulk("Pt", a=planted_magnet.A), settings)
    while requests := study.propose():
        study.calculate(
            [one for one in requests if one.method == "potential"], cores=1, progress=False
        )
        for request in (one for one in requests if one.method == "DFT"):
            atoms = request.atoms()
            atoms.calc = planted_magnet.Planted(seed, magnetic=True, **truth)
            study.tell(request, atoms)
    return study
