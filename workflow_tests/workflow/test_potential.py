"""The default study: a potential relaxes orderings of any cell, and DFT checks a few."""

import json
import shutil

import ase.io
import numpy as np
import pytest
from ase.calculators.emt import EMT

from mixsite.calculators.store import Store
from workflow_tests.workflow.alloys import REAL, alloy, write_al_mg
from workflow_tests.workflow.projects import Project, jobs, mixsite

RANKING = "results/x/ranking.csv"


def test_copper_gold_from_the_potential_alone(tmp_path):
    learning = {"budget": 0, "relaxations": 40, "max_atoms": 6}
    project = alloy(tmp_path, {"substitute": {"Au@Cu": [0, 1]}}, learning=learning)
    foreseen, ran = project.planned(RANKING), jobs(project.run(RANKING))
    assert not {"run_scf", "install_espresso"} & {*foreseen, *ran}
    assert foreseen.count("relax_batch") >= ran.count("relax_batch") > 0

    hull = project.table("x/thermodynamics/hull.csv").set_index("composition")
    assert hull.loc["CuAu", "mixing_energy"] == pytest.approx(-7.8, abs=1)
    assert hull.loc["Cu3Au", ["x", "x_of"]].tolist() == [0.25, "Au"]
    assert hull["on_hull"].sum() < len(hull) / 2
    lowest = project.table("x/ground_states.csv").query("composition == 'CuAu'").iloc[0]
    assert lowest[["space_group", "source", "computed"]].tolist() == ["P4/mmm", "potential", False]
    assert not project.table("x/thermodynamics/compositions.csv")["confirmed"].any()

    written = ase.io.read(tmp_path / "results/x/ground_states" / lowest["cif"])
    written.calc = EMT()
    assert written.get_potential_energy() == pytest.approx(lowest["energy"], abs=1e-4)
    assert np.abs(written.get_stress()).max() < 1e-3


def test_the_real_potential_and_pw_together_repeat_nothing(tmp_path):
    project = Project(tmp_path, REAL)
    write_al_mg(tmp_path)
    assert jobs(project.run(RANKING)).count("run_scf") == 3

    energies, relaxed = project.table("x/energies.csv"), project.table("x/potential.csv")
    assert set(energies["source"]) == {"DFT"} and set(relaxed["source"]) == {"potential"}
    assert (energies["energy"] <= energies["scf_energy"]).all() and (energies["error"] > 0).all()
    assert relaxed["dft_energy"].count() == 3
    known = json.loads((tmp_path / "results/x/known.json").read_text())["frames"]
    for run in energies.itertuples():
        atoms = Store(tmp_path / "dft-store").get(run.key).atoms()
        assert known[run.id]["info"]["geometry"] == "potential"
        assert atoms.get_volume() / len(atoms) != pytest.approx(4.2**3 / 4, rel=1e-3)

    for name in ("results", ".snakemake"):
        shutil.rmtree(tmp_path / name)
    assert not {"run_scf", "relax_batch"} & set(jobs(project.run("results/x/energies.csv")))
    assert project.table("x/energies.csv").equals(energies)


def test_an_outside_code_takes_three_rounds_with_one_run_failed_and_one_late(tmp_path):
    compound = {"substitute": {"Au@Cu": 0.5}, "code": {"format": "extxyz"}}
    learning = {"budget": 9, "batch": 3, "relaxations": 12, "max_atoms": 4}
    project = alloy(tmp_path, compound, learning=learning)

    def open_folders():
        return [f for f in sorted(tmp_path.glob("handout/x/o*")) if not any(f.glob("result.*"))]

    def compute(folder, energy=None):
        (start,) = folder.glob("*.extxyz")
        atoms = ase.io.read(start)
        atoms.calc = EMT(asap_cutoff=True)
        atoms.get_forces()
        atoms.calc.results["energy"] = energy or atoms.get_potential_energy()
        ase.io.write(folder / "result.extxyz", atoms)

    assert "waits for 3 of your runs" in project.run()
    first, failed, late = open_folders()
    compute(first)
    compute(failed, np.nan)
    assert "waits for 1 of your runs" in project.run()
    assert open_folders() == [late]
    assert late.name.split("-")[0] in mixsite("status", cwd=tmp_path).stdout
    for _ in range(2):
        for folder in open_folders():
            compute(folder)
        assert "waits for 3 of your runs" in project.run()
        assert not (tmp_path / "results/report.html").exists()
    for folder in open_folders():
        compute(folder)
    assert "Open results/report.html" in project.run()
    assert len(project.table("x/energies.csv")) == 8
    assert failed.name.split("-")[0] in project.table("x/excluded.csv")["id"].tolist()
