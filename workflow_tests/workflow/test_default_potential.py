"""A project takes the best potential that it can get, and keeps it."""

import json
import shutil
from pathlib import Path

import pytest
from ase.build import bulk

from mixsite import relax
from mixsite.calculators.potential import weights
from mixsite.calculators.potential.built_in import BEST, SECOND_BEST
from mixsite.config import load_config
from mixsite.workflow.project import Project
from workflow_tests.workflow.alloys import alloy
from workflow_tests.workflow.projects import jobs


def potential(starting=True, **config):
    compounds = {"x": {"cif": "POSCAR", "substitute": {"Au@Cu": 0.5}}}
    Path("config.yaml").write_text(json.dumps({"compounds": compounds, **config}))
    return Project(load_config(), starting=starting).compounds["x"].settings.potential.name


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(weights, "best_available", lambda: BEST)
    bulk("Cu").write("POSCAR")


def test_only_a_real_run_that_needs_the_default_records_it(folder):
    assert potential(starting=False) == BEST
    assert potential(potential="emt") == "emt"
    potential(dft={"geometry": "ideal"})
    assert not Path("potential.json").exists()
    assert potential() == BEST == json.loads(Path("potential.json").read_text())["name"]
    assert potential(potential="emt") == "emt"


def test_a_released_record_is_followed(folder):
    shutil.copy(Path(__file__).parents[1] / "released/3/potential.json", ".")
    assert potential() == "sevennet-0"


def test_a_project_without_a_record_keeps_the_potential_of_its_store(folder):
    relax([bulk("Cu"), bulk("NaCl", "rocksalt", a=5.6)], "sevennet-0", "dft-store")
    assert potential(starting=False) == BEST
    relax(bulk("CuAu", "cesiumchloride", a=3.1), "sevennet-0", "dft-store")
    assert potential(starting=False) == potential() == "sevennet-0"


def test_the_substitute_is_announced_once_named_in_every_result_and_kept(tmp_path, monkeypatch):
    learning = {"budget": 0, "relaxations": 6, "max_atoms": 2}
    project = alloy(tmp_path, {"substitute": {"Au@Cu": 0.5}}, learning=learning, potential="auto")
    results, label = tmp_path / "results/x", weights.BUILT_IN[SECOND_BEST].label
    with monkeypatch.context() as offline:
        cache = tmp_path / "cache/potentials"
        cache.mkdir(parents=True)
        shutil.copy(weights.fetch(weights.BUILT_IN[SECOND_BEST].weights), cache)
        offline.setenv("MIXSITE_CACHE", str(cache.parent))
        offline.delenv("MIXSITE_POTENTIALS", raising=False)
        output = project.run("results/x/voltage.json")
    assert output.count(f"{label} takes the place of") == 1
    tables = ["energies.csv", "potential.csv", "ground_states.csv", "voltage.json"]
    tables += ["energy_origin.json", "thermodynamics/notes.json", "thermodynamics/sampling.json"]
    for path in [*(results / name for name in tables), *results.glob("ground_states/*.cif")]:
        assert label in path.read_text(), path

    shutil.rmtree(tmp_path / "results")
    output = project.run("results/x/energies.csv")
    assert "relax_batch" not in jobs(output) and "takes the place" not in output
    assert set(project.table("x/energies.csv")["potential"]) == {label}
