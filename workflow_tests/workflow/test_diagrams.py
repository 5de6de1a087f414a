"""Several compounds in one phase diagram, through the workflow and from Python."""

import pandas as pd
import pytest
from ase.build import bulk

from mixsite import MixsiteError, Study, phase_diagram
from mixsite.config import load_config
from workflow_tests.workflow.alloys import QUICK, alloy

RANGE = {"substitute": {"Ag@Cu": [0, 1]}}
LEARNING = {"budget": 0, "relaxations": 16, "max_atoms": 4}


def test_a_crystal_of_another_lattice_joins_the_diagram(tmp_path, monkeypatch):
    thermo = {"effort": 0.003, "temperatures": [300], "compositions": [0.5]}
    project = alloy(
        tmp_path, RANGE, learning=LEARNING, thermo=thermo, diagrams={"all": ["x", "hcp"]}
    )
    project.config["compounds"]["hcp"] = {"cif": "hcp.vasp"}
    bulk("Ag", "hcp", 2.87).write(tmp_path / "hcp.vasp")
    assert "join_lattices" in project.planned()
    project.run()
    theirs = pd.read_csv(tmp_path / "results/_diagrams/all/phase_diagram.csv")
    assert set(theirs["phase"]) >= {"x", "two phases"}  # Copper and silver do not mix.
    assert "PHASE HCP % 1 2" in (tmp_path / "results/_diagrams/all/phases.tdb").read_text()
    page = (tmp_path / "results/report.html").read_text()
    assert "Phase diagram of all" in page and "There is no liquid" in page
    assert project.planned() == []

    monkeypatch.chdir(tmp_path)
    files = {"x": "POSCAR", "hcp": "hcp.vasp"}
    results = {
        name: Study(
            file,
            project.config | {"thermo": thermo | {"compositions": []} if name == "hcp" else thermo},
            name=name,
        ).run(progress=False)
        for name, file in files.items()
    }
    ours = phase_diagram(results).tables["phase_diagram"]
    pd.testing.assert_frame_equal(ours, theirs, atol=1e-6)
    with pytest.raises(MixsiteError, match="needs a compound with a range"):
        phase_diagram({"hcp": results["hcp"]})


@pytest.mark.parametrize(
    ("members", "own", "cause"),
    [
        (["a", "c"], {}, "c is not under `compounds`"),
        (["a", "b"], {"potential": "emt"}, "a and b differ in `potential`"),
        (["a", "b"], {"learning": {"budget": 0}}, "differ in `learning.budget: 0`"),
        ([], {}, "names no compound"),
    ],
)
def test_compounds_of_different_methods_are_refused(tmp_path, monkeypatch, members, own, cause):
    monkeypatch.chdir(tmp_path)
    bulk("Cu").write("POSCAR")
    (tmp_path / "config.yaml").write_text("compounds: {a: {cif: POSCAR}}")
    compounds = {"b": {"cif": "POSCAR", **own}}
    with pytest.raises(MixsiteError, match=cause):
        load_config(overrides={"compounds": compounds, "diagrams": {"d": members}})


def test_a_composition_outside_the_range_stops_the_dry_run(tmp_path):
    thermo = QUICK["thermo"] | {"compositions": [0.5]}
    project = alloy(
        tmp_path, {"substitute": {"Au@Cu": [0, 0.25]}}, learning=LEARNING, thermo=thermo
    )
    assert "is outside the range" in project.run("-n", ok=False)


def test_a_hydride_follows_the_pressure_of_the_potential_s_own_molecule(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    settings = {
        "substitute": {"vacancy@H": [0, 1]},
        "potential": "sevennet-0",
        "learning": LEARNING | {"max_atoms": 6},
        "thermo": {"effort": 0.003, "temperatures": [600], "compositions": [0.5]},
    }
    result = Study(bulk("PdH", "rocksalt", 4.1), settings).run(progress=False)
    assert "H2 is an ideal gas, at -3." in result.report()  # PBE gives -3.39 eV per atom.
    held = result.tables["gas"]["value"]
    assert len(held) > 3 and held.is_monotonic_increasing and "gas" in result.figures
