"""A study in memory: the workflow's answers without Snakemake, and results from any code."""

import shutil
from pathlib import Path

import ase.io
import pandas as pd
import pytest
from ase.build import bulk
from ase.calculators.emt import EMT

from mixsite import MixsiteError, Study, load_model
from mixsite.yaml_file import read_yaml
from workflow_tests.workflow.alloys import QUICK, alloy

pytestmark = pytest.mark.xdist_group("study")
HALF_GOLD = {"substitute": {"Au@Cu": 0.5}, "potential": "emt"}
OWN_CODE = HALF_GOLD | QUICK | {"code": {"format": "extxyz"}}
OWN_CODE |= {"learning": {"budget": 3, "relaxations": 8, "max_atoms": 4}}
TIMES = ["core_seconds", "setup_seconds", "fit_seconds", "predict_seconds"]


@pytest.fixture(autouse=True)
def in_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def files_in(folder):
    """All but the plans, which only the workflow's jobs need."""
    names = {str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file()}
    hidden = {name for name in names if Path(name).name.startswith(".")}
    return {name for name in names - hidden if not name.startswith("dft/") or "structures" in name}


def test_the_workflow_and_a_study_in_memory_give_the_same_files(tmp_path):
    compound = {"substitute": {"Au@Cu": 0.5}, "code": {"calculator": "ase.calculators.emt.EMT"}}
    sections = {
        "learning": {"budget": 5, "relaxations": 24, "max_atoms": 6, "seed": 3},
        "models": {"folds": 1, "learning_curves": False},
    }
    project = alloy(tmp_path / "project", compound, **sections)
    project.run()
    settings = read_yaml(project.folder / "config.yaml")
    shutil.copy(project.folder / "POSCAR", ".")
    result = Study("POSCAR", settings).run(cores=2, progress=False)
    result.write(ours := tmp_path / "written")

    theirs = project.folder / "results/x"
    assert files_in(ours) == files_in(theirs)
    for name in (name for name in files_in(ours) if name.endswith(".csv")):
        first, second = (
            pd.read_csv(folder / name).drop(columns=TIMES, errors="ignore")
            for folder in (ours, theirs)
        )
        pd.testing.assert_frame_equal(first, second, obj=name)
    for name in (name for name in files_in(ours) if name.endswith(".cif")):
        assert (ours / name).read_text() == (theirs / name).read_text(), name

    lowest = result.tables["ground_states"].iloc[0]
    atoms = result.structures[lowest["id"]]
    assert EMT().get_potential_energy(atoms) == pytest.approx(lowest["energy"], abs=1e-3)
    saved = load_model(theirs / "expansions/energy.npz")
    assert result.model.predict([atoms]) == pytest.approx(saved.predict([atoms]))
    assert (result.origin.runs, result.origin.potential) == (5, "EMT")
    assert "From 5 DFT runs" in repr(result) and "From 5 DFT runs" in result._repr_html_()
    assert set(result.figures) == {path.stem for path in theirs.glob("figures/*.png")}


def until_dft(study):
    while cheap := [one for one in study.propose() if one.method == "potential"]:
        study.calculate(cheap, cores=1, progress=False)
    return study.propose()


def test_an_answer_is_a_structure_an_energy_or_a_failure():
    study = Study(bulk("Cu"), OWN_CODE)
    whole, bare, failed = sorted(until_dft(study), key=lambda one: -len(one.atoms()))
    atoms = whole.atoms()[::-1]
    atoms.rotate(30, "x", rotate_cell=True)
    atoms.calc = EMT()
    for wrong in (atoms.copy(), bulk("Al"), float("nan"), "low"):
        with pytest.raises(MixsiteError, match=f"{whole.name}: .*Give its energy"):
            study.tell(whole, wrong)
    study.tell(whole, atoms)
    with pytest.raises(MixsiteError, match="the store has"):
        study.tell(whole, atoms.get_potential_energy() + 1)
    study.tell(bare, energy := EMT().get_potential_energy(bare.atoms()))
    assert study.propose() == [failed]
    study.tell(failed, None)

    tables = study.run(cores=1, progress=False).tables
    told = tables["energies"].set_index("id")["scf_energy"].to_dict()
    assert told == pytest.approx({whole.name: atoms.get_potential_energy(), bare.name: energy})
    assert failed.name in tables["excluded"]["id"].tolist()
    assert not Path("handout").exists()
    assert Study(bulk("Cu"), OWN_CODE).propose() == []


def test_a_hand_out_stops_the_run_until_its_folders_are_computed():
    study = Study(bulk("Cu"), OWN_CODE, name="mine")
    with pytest.raises(MixsiteError, match="mine waits for 3 of your runs in handout/mine/"):
        study.run(cores=1, progress=False)
    for start in Path("handout/mine").glob("o*/structure.extxyz"):
        atoms = ase.io.read(start)
        atoms.calc = EMT()
        atoms.get_forces()
        ase.io.write(start.with_name("result.extxyz"), atoms)
    assert study.run(cores=1, progress=False).origin.runs == 3


@pytest.mark.parametrize("most", [4, 8])
def test_imported_energies_are_searched_as_far_as_max_atoms_says(most):
    frames = [bulk("Cu").repeat((size, 1, 1)) for size in (1, 1, 2, 3, 3, 4)]
    for atoms, gold in zip(frames, (0, 1, 1, 1, 2, 2), strict=True):
        atoms.numbers[:gold] = 79
        atoms.calc = EMT()
        atoms.get_potential_energy()
    ase.io.write("mine.extxyz", frames)
    settings = {"substitute": {"Au@Cu": [0, 1]}, "supercell": "2x1x1", "energies": "mine.extxyz"}
    study = Study(bulk("Cu"), settings | {"learning": {"max_atoms": most}})
    assert study.propose() == []
    assert study.steps.results.table("ground_states")["atoms"].max() == most


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"lerning": {}}, "nearest valid one is 'learning'"),
        ({"substitute": {"Fe@Cu": 0.5}, "potential": "emt"}, "EMT lacks Fe"),
        ({"learning": {"cells": "any"}, "dft": {"geometry": "ideal"}}, "cannot go with"),
    ],
)
def test_a_mistake_is_refused_before_any_work(settings, message, tmp_path):
    with pytest.raises(MixsiteError, match=message):
        Study(bulk("Cu"), settings).run()
    assert not list(tmp_path.iterdir())
