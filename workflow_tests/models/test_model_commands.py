import io
import json
import subprocess
import sys

import ase.io
import numpy as np
import pandas as pd
import pytest
from ase.build import bulk
from ase.calculators.emt import EMT
from typer.testing import CliRunner

from mixsite.cli import application
from mixsite.crystal.cif import read_cif
from mixsite.descriptors.describe import describe
from mixsite.errors import MixsiteError
from mixsite.lattice.parent import ParentLattice
from mixsite.models.registry import load_model
from mixsite.orderings.enumeration import enumerate_configurations
from mixsite.orderings.settings import OrderingSettings
from mixsite.orderings.space import build_space
from mixsite.orderings.storage import write_configurations
from workflow_tests.descriptors.cases import QUICK, pair_energies, shuffled


def mixsite(line):
    return CliRunner().invoke(application(), line.split(), catch_exceptions=False)


def write(path, frames, energies):
    for index, (atoms, energy) in enumerate(zip(frames, energies, strict=True)):
        atoms.info.update(id=f"run{index}", energy=energy)
    ase.io.write(path, frames)


@pytest.fixture
def project(cifs, tmp_path, monkeypatch):
    """The quick start's 25 configurations, with model energies."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "parent.cif").write_bytes(cifs["Al3Mg3Si2"].read_bytes())
    space = build_space(read_cif("parent.cif"), OrderingSettings(supercell="1x1x2"))
    X = enumerate_configurations(space)
    y = pair_energies(X)
    write("data.extxyz", shuffled(X[:20]), y[:20])
    write_configurations(X, "all.parquet")
    (tmp_path / "quick.yaml").write_text(json.dumps({"descriptors": QUICK}))
    return X, y


def test_describe_writes_the_matrix_and_states_its_settings(project, tmp_path):
    result = mixsite("describe all.parquet --descriptor soap -o x.npy")
    np.testing.assert_allclose(np.load("x.npy"), describe(project[0], "soap"), atol=1e-9)
    (tmp_path / "used.yaml").write_text(result.stderr.split("Settings used: ")[1])
    mixsite("describe data.extxyz --descriptor soap -o y.npy --settings used.yaml")
    np.testing.assert_allclose(np.load("y.npy"), np.load("x.npy")[:20], atol=1e-6)


def test_fit_defaults_to_the_cluster_model_and_prints_the_symmetry(project):
    X, y = project
    assert (
        f"{len(ParentLattice.of(X.geometry).rotations)} operations"
        in mixsite("fit data.extxyz -o m").stderr
    )
    assert load_model("m").name == "cluster"
    table = pd.read_csv(io.StringIO(mixsite("predict m all.parquet").stdout))
    assert table["id"].tolist() == X.ids.tolist()
    assert np.abs(table["energy"] - y).mean() < 0.2 * y.std()


def test_a_model_reloads_in_another_process(project):
    mixsite("fit data.extxyz --model krr-soap -o m.npz --settings quick.yaml")
    assert load_model("m.npz").describer_.definition.settings.n_max == QUICK["soap"]["n_max"]
    command = [sys.executable, "-c", "from mixsite.cli import main; main()"]
    run = subprocess.run(
        [*command, "predict", "m.npz", "data.extxyz"], capture_output=True, text=True, check=True
    )
    table = pd.read_csv(io.StringIO(run.stdout))
    assert (list(table), run.stderr) == (["id", "energy", "std"], "")
    assert table["id"].tolist() == [f"run{index}" for index in range(20)]
    np.testing.assert_allclose(table["energy"], project[1][:20], rtol=0, atol=1e-3)


def test_with_a_parent_relaxed_energies_are_learnt_from_the_ordering(project):
    X, y = project
    frames = shuffled(X[:20])
    for seed, atoms in enumerate(frames):
        atoms.rattle(0.05, seed)
    write("relaxed.extxyz", frames, y[:20])
    mixsite("fit relaxed.extxyz --parent parent.cif -o m")
    assert np.abs(load_model("m").predict(X[20:]) - y[20:]).mean() < 0.2 * y.std()
    mixsite("fit relaxed.extxyz --model krr-soap --parent parent.cif -o m")
    model = load_model("m")
    np.testing.assert_allclose(model.predict(frames), model.predict(X[:20]), rtol=0, atol=1e-6)
    assert np.abs(model.predict(X[20:]) - y[20:]).mean() < 0.2 * y.std()
    mixsite("describe relaxed.extxyz --descriptor ewald --parent parent.cif -o x.npy")
    np.testing.assert_allclose(np.load("x.npy"), describe(X[:20], "ewald"), atol=1e-6)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("fit all.parquet -o m", "all.parquet: .*has no energy"),
        ("fit nowhere.xyz -o m", "nowhere.xyz: no such file"),
        ("fit data.extxyz -o data.extxyz", "also an input"),
        ("fit data.extxyz --model svm -o m", "Choose from cluster"),
        ("fit data.extxyz -o m --settings parent.cif", "parent.cif"),
        ("describe data.extxyz --descriptor coulomb -o x.npy", "Choose from sine"),
        ("predict data.extxyz all.parquet", "not a mixsite model"),
    ],
)
def test_mistakes_are_explained(project, line, cause):
    with pytest.raises(MixsiteError, match=cause):
        mixsite(line)


def test_a_table_teaches_the_energy_and_any_other_column(project):
    X, y = project
    gaps = 1.5 + (y - y.mean()) * 20
    table = pd.DataFrame({"id": X.ids, "energy": y, "band_gap": gaps})[:20]
    table.loc[4, "energy"] -= 9
    table.to_csv("known.csv", index=False)
    fit = "fit known.csv --orderings all.parquet -o m"
    assert f"Left out {X.ids[4]}" in mixsite(f"{fit} --interactions eci.csv").stderr
    assert np.abs(load_model("m").predict(X) - y).mean() < 0.2 * y.std()
    assert {"pair", "triplet"} < set(pd.read_csv("eci.csv")["kind"])
    assert "on 20 energies" in mixsite(f"{fit} --accept {X.ids[4]}").stdout
    assert "intensive" in mixsite(f"{fit} --property band_gap").stdout
    found = pd.read_csv(io.StringIO(mixsite("predict m all.parquet").stdout))
    assert list(found) == ["id", "band_gap", "std"]
    assert np.abs(found["band_gap"] - gaps).mean() < 0.2 * gaps.std()
    assert set(mixsite("select all.parquet -n 9 --known known.csv").stdout.split()) == {
        *X.ids[20:],
        X.ids[4],
    }


def test_an_ordered_parent_serves_relaxed_cells_of_any_shape(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ase.io.write("Cu.vasp", bulk("Cu"))
    frames, random = [], np.random.default_rng(0)
    for repeats in [
        (1, 1, 2),
        (1, 1, 3),
        (1, 2, 2),
        (1, 1, 4),
        (1, 2, 3),
        (2, 2, 2),
        (3, 2, 2),
    ] * 5:
        gold = random.permutation(np.prod(repeats)) < random.integers(1, np.prod(repeats))
        atoms = bulk("Cu", a=3.59 + 0.47 * gold.mean()).repeat(repeats)
        atoms.numbers[gold] = 79
        atoms.rotate(random.uniform(0, 360), "z", rotate_cell=True)
        frames.append(atoms)
    energies = np.array([EMT().get_potential_energy(atoms) for atoms in frames])
    large = np.array([len(atoms) == 12 for atoms in frames])
    write("small.extxyz", [atoms for atoms in frames if len(atoms) < 12], energies[~large])
    write("large.extxyz", [atoms for atoms in frames if len(atoms) == 12], energies[large])
    mixsite("fit small.extxyz --parent Cu.vasp --substitute Au@Cu=0:1 -o m")
    found = pd.read_csv(io.StringIO(mixsite("predict m large.extxyz").stdout))
    misses = np.abs(found["energy"] - energies[large])
    assert misses.mean() / 12 < 0.01 and (misses < 3 * found["std"]).all()
