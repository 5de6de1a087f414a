"""Naming and starting potentials, the store, and `mixsite relax`."""

import dataclasses
import shutil
import sys
from pathlib import Path

import ase.io
import numpy as np
import pytest
from ase.build import bulk
from ase.calculators.lj import LennardJones
from typer.testing import CliRunner

from mixsite.calculators.potential import engines
from mixsite.calculators.potential.environment import check_elements
from mixsite.calculators.potential.record import relaxation_key
from mixsite.calculators.potential.relaxation import relax
from mixsite.calculators.potential.settings import PotentialSettings
from mixsite.calculators.store import Store
from mixsite.cli import application
from mixsite.errors import MixsiteError
from mixsite.orderings.structures import read_structures
from workflow_tests.potential.crystals import alloy, lowest_energy

EMT, SEVENNET = PotentialSettings(name="emt"), PotentialSettings(name="sevennet-0")
OWN = """
import os
from ase.calculators.emt import EMT

class Moody(EMT):
    def calculate(self, atoms, *arguments):
        print('{"chatter": 1}')
        if "Au" in atoms.symbols and os.path.exists("refuse"):
            raise RuntimeError("out of memory")
        if "Au" in atoms.symbols and os.path.exists("die"):
            os._exit(1)
        super().calculate(atoms, *arguments)
"""


@pytest.fixture
def own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("own.py").write_text(OWN)
    return PotentialSettings(name="own.Moody")


def test_names():
    assert PotentialSettings.model_validate("ase.calculators.emt.EMT") == EMT
    assert PotentialSettings.model_validate("SevenNet-0") == SEVENNET
    with pytest.raises(MixsiteError, match="neither one of nequix-omat-1"):
        PotentialSettings(name="sevenet")
    with pytest.raises(MixsiteError, match=r"SevenNet-0 lacks Po, Ra.*geometry: ideal"):
        check_elements(SEVENNET, ["O", "Ra", "Po"])


def test_the_fingerprint_follows_contents_and_not_places(own):
    def fingerprint(**arguments):
        return PotentialSettings(name=own.name, arguments=arguments).fingerprint()

    Path("a.pt").write_text("weights")
    shutil.copy("a.pt", "b.pt")
    first = fingerprint(model="a.pt")
    assert fingerprint(model="b.pt", device="cuda") == first
    Path("b.pt").write_text("tuned weights")
    assert fingerprint(model="b.pt") != first
    Path("own.py").write_text(OWN + "# edited")
    assert fingerprint(model="a.pt") != first


def test_keys_ignore_rounding_and_wrapping_but_nothing_else():
    atoms = alloy([3, 2, 1])
    noisy, other = atoms.copy(), alloy([3, 2, 1], share=0.3)
    noisy.rattle(1e-8)
    noisy.positions[0] += noisy.cell[1]
    assert relaxation_key(noisy, EMT) == relaxation_key(atoms, EMT)
    cases = [(atoms, EMT), (other, EMT), (atoms, EMT, True), (atoms, SEVENNET)]
    assert len({relaxation_key(*case) for case in cases}) == 4


def test_a_stored_sample_is_found_under_the_same_key(monkeypatch):
    monkeypatch.setattr(engines, "start", None)
    store = Path(__file__).parents[1] / "released" / "2" / "store"
    (result,) = relax(bulk("Cu", a=3.7), "emt", store)
    assert result.energy == pytest.approx(-0.00704, abs=1e-4)


def test_the_first_result_stays_and_nothing_is_repeated(tmp_path, monkeypatch):
    store = Store(tmp_path)
    first, twin = relax([alloy([2, 1, 1])] * 2, "emt", store)
    assert store.relaxation(first.key)
    assert store.put_relaxation(dataclasses.replace(first, energy=1.0)) == first == twin
    monkeypatch.setattr(engines, "start", None)
    assert relax(alloy([2, 1, 1]), "emt", tmp_path) == [first]
    assert len([path for path in tmp_path.rglob("*") if path.is_file()]) == 1


def test_any_calculator_with_arguments_in_another_python():
    arguments = {"sigma": 3.4, "epsilon": 0.0104, "rc": 8.0, "smooth": True}
    settings = PotentialSettings(
        name="ase.calculators.lj:LennardJones", arguments=arguments, python=sys.executable
    )
    argon = bulk("Ar", a=5.6)
    expected = lowest_energy(argon, LennardJones(**arguments))
    assert relax(argon, settings)[0].energy == pytest.approx(expected, abs=1e-4)


def test_a_failure_is_listed_and_tried_again(own):
    starts = [bulk("Au"), bulk("Cu")]
    Path("refuse").touch()
    gold, copper = relax(starts, own, "store")
    assert "RuntimeError: out of memory" in gold.problem
    assert Store("store").relaxation(gold.key) == gold
    Path("refuse").unlink()
    gold, same = relax(starts, own, "store")
    assert (gold.problem, same) == ("", copper)
    assert Store("store").relaxation(gold.key) == gold


def test_a_dead_process_loses_nothing(own):
    Path("die").touch()
    with pytest.raises(MixsiteError, match=r"process of the potential own.Moody ended"):
        relax([bulk("Cu"), bulk("Au")], own, "store")
    assert Store("store").relaxation(relaxation_key(bulk("Cu"), own))
    assert Store("store").relaxation(relaxation_key(bulk("Au"), own)) is None


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"name": "absent.Calculator"}, "No module named 'absent'"),
        ({"name": "builtins.dict"}, "not a calculator"),
        ({"name": "emt", "python": "absent/python"}, "cannot be run"),
        ({"name": "ase.calculators.calculator.Calculator"}, "No structure was relaxed.*stress"),
    ],
)
def test_a_potential_that_cannot_work_says_so(settings, message, tmp_path):
    with pytest.raises(MixsiteError, match=message):
        relax(bulk("Cu"), settings, tmp_path)
    assert not list(tmp_path.iterdir())


def test_the_command_keeps_ids_and_leaves_out_the_failed(tmp_path):
    frames = [alloy([2, 2, 1], seed, share=seed / 16) for seed in range(17)]
    for index, frame in enumerate(frames):
        frame.info = {"id": f"{index:03}", "multiplicity": 3, "dft_energy": 1.0}
        frame.rattle(0.01, seed=index)
    frames[5].positions[1] = frames[5].positions[0]
    start, end = tmp_path / "in.extxyz", tmp_path / "out.extxyz"
    ase.io.write(start, frames)
    options = ["-o", str(end), "--potential", "ase.calculators.emt.EMT", "--cores", "2"]
    run = CliRunner().invoke(application(), ["relax", str(start), *options])
    assert "Left out 005: two atoms" in run.output
    written = read_structures(end)
    del frames[5]
    assert list(written.ids) == [frame.info["id"] for frame in frames]
    assert written.structures[0].info == {"id": "000", "potential": "EMT", "multiplicity": 3}
    expected = [result.energy for result in relax(frames[::5], "emt")]
    assert np.abs(written.energies[::5] - expected).max() < 4e-4


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["-o", "in.extxyz"], "also an input"),
        (["-o", "out.cif"], "extended XYZ"),
        (["-o", "out.extxyz", "--arguments", "a=1"], "not JSON"),
        (["-o", "out.extxyz", "--potential", "emt"], "in.extxyz: The potential EMT lacks Fe"),
    ],
)
def test_the_command_refuses_before_any_work(options, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    bulk("Fe").write("in.extxyz")
    with pytest.raises(MixsiteError, match=message):
        CliRunner().invoke(application(), ["relax", "in.extxyz", *options], catch_exceptions=False)
    assert [path.name for path in tmp_path.iterdir()] == ["in.extxyz"]
