"""A study of a planted alloy or magnet."""

import shutil

import ase.build

from mixsite.workflow.evidence import gather
from workflow_tests.workflow import planted_magnet
from workflow_tests.workflow.in_process import last_plan, start


def play(seed, learning, solute="Fe", **truth):
    """Runs every round in the current folder. Returns the study, its last plan and the evidence."""
    ase.build.bulk("Pt", a=planted_magnet.A).write("POSCAR")
    shutil.copy(planted_magnet.__file__, "planted_magnet.py")
    path = "planted_magnet:Planted"
    compound = {
        "cif": "POSCAR",
        "substitute": {f"{solute}@Pt": 0.5},
        "potential": {"name": path, "arguments": {"seed": seed}},
        "code": {"calculator": path, "arguments": {"seed": seed, "magnetic": True, **truth}},
    }
    study, planned = start(compound, learning=learning)
    last = last_plan(study, planned)
    study, evidence = gather(study, last)
    return study, last, evidence
