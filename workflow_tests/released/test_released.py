"""What a released mixsite stored still opens, and gives the numbers that it gave then.

Each folder holds the files of one format version, mostly of a Si3P2As cell's six orderings.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from ase.calculators.emt import EMT

import mixsite
from mixsite.calculators.espresso.preparation import prepare
from mixsite.calculators.espresso.settings import DftSettings, PwSettings
from mixsite.calculators.outside.handout import take_in
from mixsite.calculators.outside.request import requests
from mixsite.calculators.outside.settings import OutsideSettings
from mixsite.orderings.derivatives import derivative_structures
from mixsite.orderings.mixed_cells import read_orderings
from mixsite.orderings.mixture import build_mixture
from workflow_tests.dft.test_outside import DFT, crooked
from workflow_tests.models.planted import enumerated
from workflow_tests.workflow.projects import CIF

HERE = Path(__file__).parent


@pytest.fixture(
    params=[path.parent for path in sorted(HERE.glob("*/expected.json"))],
    ids=lambda path: path.name,
)
def released(request):
    folder = request.param
    expected = json.loads((folder / "expected.json").read_text())
    return folder, mixsite.read_configurations(folder / "configurations.parquet"), expected


def test_configurations_keep_their_ids(released, tmp_path):
    _, stored, expected = released
    assert stored.occupations.tolist() == expected["occupations"]
    (tmp_path / "tiny.cif").write_text(CIF)
    today = enumerated(tmp_path / "tiny.cif", supercell="1x2x3")
    assert stored.ids.tolist() == expected["ids"]
    assert today.occupations.tolist() == expected["occupations"]
    assert stored.rows(today.ids).tolist() == list(range(len(today)))


def test_files_and_ids_of_version_2(tmp_path):
    expected = json.loads((HERE / "2" / "ids.json").read_text())
    (tmp_path / "tiny.cif").write_text(CIF)
    today = enumerated(tmp_path / "tiny.cif", supercell="1x2x3")
    stored = mixsite.read_configurations(HERE / "2" / "configurations.parquet")
    assert stored.ids.tolist() == expected["configurations"] == today.ids.tolist()
    shapes = read_orderings(HERE / "2" / "orderings.parquet")
    today = derivative_structures(
        build_mixture(tmp_path / "tiny.cif", {"all_compositions": True}), [1, 2]
    )
    assert shapes.ids.tolist() == expected["orderings"] == today.ids.tolist()
    assert [atoms.get_chemical_formula() for atoms in shapes] == expected["formulas"]


def test_models_predict_the_same(released):
    folder, configurations, expected = released
    for name, numbers in expected["models"].items():
        model = mixsite.load_model(folder / f"{name}.npz")
        found = np.array(model.predict(configurations, return_std=True))
        assert found == pytest.approx(np.array(numbers), abs=1e-4), name


def test_the_same_request_finds_its_result_in_the_store(released):
    folder, configurations, expected = released
    rows = configurations.rows([expected["result"]["id"]])
    (request,) = prepare(configurations, rows, DftSettings(**expected["dft"]), PwSettings())
    result = mixsite.Store(folder / "store").get(request.key)
    assert result.atoms().get_potential_energy() == pytest.approx(expected["result"]["energy"])


def test_a_cluster_model_of_version_2_predicts_the_same():
    expected = json.loads((HERE / "2" / "cluster.json").read_text())
    shapes = read_orderings(HERE / "2" / "orderings.parquet")
    found = mixsite.load_model(HERE / "2" / "cluster.npz").predict(shapes, return_std=True)
    assert np.array(found) == pytest.approx(np.array(expected), abs=1e-4)


def test_a_hand_out_is_taken_in_under_the_key_that_is_asked_for_today(tmp_path):
    folder, store = shutil.copytree(HERE / "2" / "handout", tmp_path / "x"), mixsite.Store(tmp_path)
    assert len(take_in(folder, store).taken) == 1
    (request,) = requests(crooked(), [0], OutsideSettings(format="extxyz"), DFT)
    energy = EMT().get_potential_energy(crooked().atoms(0))
    assert store.get(request.key).energy == pytest.approx(energy)
