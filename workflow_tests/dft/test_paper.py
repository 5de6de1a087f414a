"""pw.x reads one input of each data set of examples/paper, and sets up the run that was meant."""

import re
import subprocess
from pathlib import Path

import pytest

from mixsite.calculators.espresso.attempt import Attempt
from mixsite.calculators.espresso.kmesh import irreducible_kpoints
from mixsite.calculators.espresso.preparation import prepare
from mixsite.calculators.espresso.pw_input import first_numerics
from mixsite.calculators.espresso.recovery import AttemptPlan
from mixsite.calculators.install import install
from mixsite.config import load_config
from mixsite.orderings.enumeration import enumerate_configurations
from mixsite.workflow.project import Project

# The PBEsol library would need the internet. With nstep = 0, pw.x stops before the first iteration.
OFFLINE = {
    "pseudopotentials": "sssp-pbe",
    "override_functional": True,
    "extra": {"control": {"nstep": 0}},
}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "atoms", "polarised"),
    [
        ("NaCaNi2F7", 88, True),
        ("Ca8.63Sb10Sr2.37", 84, False),
        ("Co2Ni2Nb2O9-FM", 60, True),
        ("Co2Ni2Nb2O9-AF", 60, True),
        ("MnFe2O4", 56, True),
        ("Cr0.2Mn0.6Ni1.2Zr", 24, True),
    ],
)
def test_pw_accepts_the_input(name, atoms, polarised, tmp_path, monkeypatch):
    monkeypatch.chdir(Path(__file__).parents[2] / "examples" / "paper")
    config = load_config(overrides={"dft": OFFLINE})
    compound = Project(config).compounds[name]
    configurations = enumerate_configurations(compound.space)
    (request,) = prepare(configurations, [0], compound.settings.dft, config.pw)
    attempt = Attempt.create(tmp_path, request, AttemptPlan(first_numerics(request)), 1, 1, None)
    command = [install() / "bin" / "pw.x", "-in", "pw.in"]
    output = subprocess.run(command, cwd=attempt.folder, capture_output=True, text=True).stdout

    def printed(label):
        return re.search(rf"{label}\s*=\s*(\S+)", output)[1]

    assert "JOB DONE" in output and "Error in routine" not in output, output[-2000:]
    assert int(printed("number of atoms/cell")) == atoms
    assert printed("Exchange-correlation").upper() == "PBESOL"
    assert float(printed("kinetic-energy cutoff")) == 40
    assert int(printed("number of k points")) >= irreducible_kpoints(request)
    assert ("Starting magnetic structure" in output) == polarised
    assert attempt.outcome().values is None
