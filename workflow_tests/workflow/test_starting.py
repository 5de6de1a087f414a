"""What a user meets before any job: `mixsite init`, dry runs and refusals."""

import json
import shutil

import ase.build
import numpy as np
import pytest

from mixsite.calculators.espresso.preparation import prepare
from mixsite.config import load_config
from mixsite.errors import MixsiteError
from mixsite.orderings.enumeration import enumerate_configurations
from mixsite.workflow.project import Project as Plans
from mixsite.workflow.scaffold import start_project
from workflow_tests.workflow.projects import CIF, ROOT, Project, jobs, mixsite

FCC = CIF.replace("P m -3 m", "F m -3 m").replace("2.6", "4.1").split("Si1")[0]


def calculation_of(name):
    plans = Plans(load_config())
    compound = plans.compounds[name]
    configurations = enumerate_configurations(compound.space)
    return prepare(configurations, [0], compound.settings.dft, plans.config.pw)[0]


def test_a_users_cif_gets_converged_settings_and_active_learning(tmp_path, monkeypatch, cifs):
    source = shutil.copy(cifs["MnFe2O4"], tmp_path / "my spinel (1).CIF")
    assert "4,222 configurations" in mixsite("init", "my project", source, cwd=tmp_path).stdout
    monkeypatch.chdir(tmp_path / "my project")
    calculation = calculation_of("my_spinel_1")
    system = calculation.physics["system"]
    assert (system["ecutwfc"], system["ecutrho"]) == (90, 1080)  # SSSP's for Fe
    assert calculation.kpoints == [3, 3, 3] and any(calculation.moments)
    assert load_config().compounds["my_spinel_1"].exchange is True
    plan = " ".join(mixsite("run", "-n").stdout.split())
    for words in ("DFT 40", "cutoffs 90 and 1080 Ry", "Fe-3d 5.3", "order of Mn, Fe is searched"):
        assert words in plan
    assert "localrule" not in plan
    assert sorted(path.name for path in tmp_path.glob("my project/[a-z]*")) == [
        "cifs", "config.yaml", "slurm",
    ]  # fmt: skip


def test_the_quick_start_has_converged_settings(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    mixsite("init", ".")
    config = tmp_path / "config.yaml"
    assert calculation_of("MgAl2O4").physics["system"]["ecutwfc"] == 50
    assert "coarse" not in mixsite("status").stdout

    before = config.read_text()
    assert "exists already" in mixsite("init", ".").stderr
    assert config.read_text() == before


def listed(tmp_path, monkeypatch, rows, **options):
    (tmp_path / "alloy.cif").write_text(FCC + rows)
    monkeypatch.chdir(tmp_path)
    start_project(tmp_path / "p", [tmp_path / "alloy.cif"], **options)
    monkeypatch.chdir(tmp_path / "p")
    return Plans(load_config()).compounds["alloy"].space


def test_a_cell_is_chosen_that_the_occupancies_fit(tmp_path, monkeypatch):
    space = listed(tmp_path, monkeypatch, "Au1 Au 0 0 0 0.8\nHg1 Hg 0 0 0 0.2\n")
    atoms = {name: one["realised"] for name, one in space.summary()["elements"].items()}
    assert atoms["Au"] == 4 * atoms["Hg"] and space.configurations >= 10


def test_five_components_get_a_compact_cell(tmp_path, monkeypatch):
    rows = "".join(f"{name}1 {name} 0 0 0 0.2\n" for name in ("Ni", "Cu", "Pd", "Pt", "Au"))
    sides = np.linalg.norm(listed(tmp_path, monkeypatch, rows).geometry.cell, axis=1)
    assert sides.max() < 2 * sides.min()


def test_an_ordered_crystal_is_mixed_by_substitution(tmp_path, monkeypatch):
    ase.build.bulk("Cu").write(tmp_path / "POSCAR")
    assert "--substitute" in mixsite("init", "pure", "POSCAR", cwd=tmp_path).stdout
    assert not mixsite("init", "p", "POSCAR", "--substitute", "Au@Cu=0:1", cwd=tmp_path).returncode
    monkeypatch.chdir(tmp_path / "p")
    space = Plans(load_config()).compounds["POSCAR"].space
    assert len(space.compositions) == len(space.geometry.mixed) + 1 > 8


def test_an_element_that_the_potential_lacks_is_named_before_any_job(tmp_path):
    project = Project(tmp_path, {"compounds": {"x": {"cif": "tiny.cif"}}, "potential": "emt"})
    output = project.run(ok=False)
    assert "Si" in output and "potential" in output and "Traceback" not in output
    assert not (tmp_path / "results").exists()


@pytest.mark.parametrize(
    ("compound", "pw"),
    [
        ({"energies": "results/se/energies.csv"}, {}),
        ({"energies": "link.csv"}, {}),
        ({"energies": "."}, {}),
        ({"cif": "logs/tiny.cif"}, {}),
        ({}, {"store": "results/store"}),
        ({}, {"scratch": "./.snakemake/../logs"}),
    ],
)
def test_nothing_of_the_users_may_lie_where_jobs_write(tmp_path, monkeypatch, compound, pw):
    monkeypatch.chdir(tmp_path)
    for name in ("tiny.cif", "logs/tiny.cif", "results/se/energies.csv"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(CIF)
    (tmp_path / "link.csv").symlink_to("results/se/energies.csv")
    config = {"compounds": {"se": {"cif": "tiny.cif"} | compound}, "pw": pw}
    (tmp_path / "config.yaml").write_text(json.dumps(config))
    with pytest.raises(MixsiteError, match=r"(results|logs)/, wh"):
        Plans(load_config()).check()


def test_the_papers_dry_run_lists_every_job(tmp_path):
    shutil.copytree(ROOT / "examples/paper/cifs", tmp_path / "cifs")
    shutil.copy(ROOT / "examples/paper/config.yaml", tmp_path)
    dry = mixsite("run", "-n", "--detail", cwd=tmp_path)
    planned = jobs(dry.stdout + dry.stderr)
    assert planned.count("run_scf") == 97 + 317 + 2 * 644 + 1337 + 280
    per_data_set = ["name_structure_type", "train_network:hdnn", "train_network:cgcnn"]
    for descriptor in ("sine", "ewald", "mbtr", "soap", "acsf"):
        per_data_set += [f"compute_descriptor:{descriptor}", f"fit_model:krr-{descriptor}"]
    assert {planned.count(job) for job in per_data_set} == {6}
    assert not (tmp_path / "results").exists()


@pytest.mark.parametrize(
    ("compound", "message"),
    [
        ({"supercel": "1x2x3"}, "The nearest valid one is 'supercell'"),
        ({"supercell": "1x1x1"}, "compounds.tiny: "),
        ({"supercell": "1x2x3", "budget": 40}, "write `learning: {budget: 40}`"),
    ],
)
def test_a_mistake_stops_the_run_before_any_job(tmp_path, compound, message):
    project = Project(tmp_path, {"compounds": {"tiny": {"cif": "tiny.cif", **compound}}})
    output = project.run(ok=False)
    assert message in output and "Traceback" not in output and ".smk" not in output
    assert not (tmp_path / "results").exists()


def test_another_config_file_replaces_config_yaml(tmp_path):
    project = Project(tmp_path, {"compounds": {"first": {"cif": "tiny.cif", "supercell": "1x2x3"}}})
    (tmp_path / "other.yaml").write_text("compounds: {second: {cif: tiny.cif, supercell: 1x2x3}}")
    output = project.run("-n", "--configfile=other.yaml")
    assert "compound=second" in output and "compound=first" not in output
