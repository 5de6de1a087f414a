import csv
import io
import subprocess
import sys

import numpy as np
import pytest
from ase.build import bulk
from typer.testing import CliRunner

from mixsite.classify.classifier import SHIPPED, Classifier, classify
from mixsite.classify.prototypes import prototype_cif
from mixsite.classify.settings import OTHER, TYPES
from mixsite.cli import application
from mixsite.errors import MixsiteError
from workflow_tests.classify.crystals import KNOWN_TYPES, crystal_of, rewritten


def test_the_shipped_network_is_small_and_has_the_ten_types():
    assert SHIPPED.stat().st_size < 5_000_000
    assert set(Classifier.load().types) == {*TYPES, OTHER}


@pytest.mark.parametrize(("name", "expected"), KNOWN_TYPES.items())
def test_known_crystals_as_given_and_shaken_in_p1(name, expected):
    crystal = crystal_of(name)
    answers = classify([crystal, rewritten(crystal, seed=2, noise=0.02)])
    assert [answer.type for answer in answers] == [expected] * 2


def test_the_first_papers_compounds(cifs):
    names = ["MnFe2O4", "NaCaNi2F7", "Ca8.63Sb10Sr2.37", "Cr0.2Mn0.6Ni1.2Zr"]
    answers = classify([cifs[name] for name in names])
    assert [answer.type for answer in answers] == ["spinel"] + ["other"] * 3
    assert not any(answer.unsure for answer in answers[:2])


def test_the_corundum_like_niobate_is_unsure(cifs):
    assert classify(cifs["Co2Ni2Nb2O9"])[0].unsure


@pytest.mark.xfail(reason="The network takes its ordered corundum framework for ilmenite's.")
def test_the_corundum_like_niobate_is_other(cifs):
    assert classify(cifs["Co2Ni2Nb2O9"])[0].type == "other"


def test_ordered_supercells_keep_their_type():
    rock_salt = bulk("MgO", "rocksalt", a=4.2, cubic=True).repeat(2)
    cations = np.flatnonzero(rock_salt.numbers == 12)
    rock_salt.numbers[cations] = np.random.default_rng(0).choice([12, 27, 28, 29, 30], 32)
    assert classify(rock_salt)[0].type == "halite"
    del rock_salt[int(cations[0])]
    assert classify(rock_salt)[0].type == "halite"


def test_doubt_is_marked():
    shipped = Classifier.load()
    flat = [*shipped.weights[:-2], *(array / 50 for array in shipped.weights[-2:])]
    answer = Classifier(shipped.types, shipped.electronegativity, flat).name(crystal_of("halite"))
    assert (answer.type, answer.unsure) == ("halite", True)


def test_command_searches_folders_and_goes_on_past_bad_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "in" / "deep").mkdir(parents=True)
    (tmp_path / "in" / "deep" / "a, b.CIF").write_text(prototype_cif("garnet"))
    (tmp_path / "in" / "bad.cif").write_text("data_x\n")
    (tmp_path / "salt.txt").write_text(prototype_cif("halite"))
    result = CliRunner().invoke(application(), ["classify", "in", "absent.cif", "./salt.txt"])
    rows = list(csv.DictReader(io.StringIO(result.stdout)))
    assert result.exit_code == 0
    assert list(rows[0]) == ["file", "type", "probability", "unsure"]
    assert [(row["file"], row["type"], row["unsure"]) for row in rows] == [
        ("in/deep/a, b.CIF", "garnet", "false"),
        ("./salt.txt", "halite", "false"),
    ]
    assert "in/bad.cif" in result.stderr and "absent.cif" in result.stderr
    assert CliRunner().invoke(application(), ["classify", "absent.cif"]).exit_code == 1


def test_errors_are_raised_unless_handled(tmp_path, cifs):
    with pytest.raises(MixsiteError, match="absent"):
        classify(tmp_path / "absent.cif")
    with pytest.raises(MixsiteError, match="not a readable classifier"):
        classify(cifs["MnFe2O4"], model=cifs["MnFe2O4"])


def test_classifying_imports_nothing_heavy(cifs):
    code = (
        "import sys; from mixsite.classify.classifier import classify; classify(sys.argv[1]);"
        "print({'tensorflow', 'keras', 'sklearn', 'numba', 'pandas', 'pymatgen'}"
        " & {*sys.modules})"
    )
    run = subprocess.run([sys.executable, "-c", code, cifs["MnFe2O4"]], capture_output=True)
    assert run.stdout.strip() == b"set()", run.stderr
