"""Studies in which a potential's energies with and without a Hubbard U would meet."""

import json

import pytest
from ase import Atoms
from ase.build import bulk

from mixsite import OrderingSettings, Study, build_mixture, relax
from mixsite.calculators.potential.hubbard import crossing_metals
from mixsite.config import load_config
from mixsite.errors import MixsiteError
from mixsite.workflow.project import Project

NIO = bulk("NiO", "rocksalt", a=4.2)
PLACES = [[0, 0, 0], [0.5, 0.5, 0.5], [0, 0.5, 0.5], [0.5, 0, 0.5], [0.5, 0.5, 0]]
FERRITE = Atoms("SrFeO3", scaled_positions=PLACES, cell=[3.9] * 3, pbc=True)


@pytest.mark.parametrize(
    ("crystal", "substitute", "metals"),
    [
        (NIO, {"vacancy@O": [0, 1]}, ["Ni"]),
        (NIO, {"vacancy@O": 0.9}, ["Ni"]),
        (NIO, {"S@O": [0, 1], "Co@Ni": 0.5}, ["Co", "Ni"]),
        (NIO, {"F@O": [0, 1]}, []),
        (NIO, {"Mg@Ni": [0, 1]}, []),
        (FERRITE, {"vacancy@O": [0, 0.17]}, []),
        (bulk("CeO2", "fluorite", a=5.4), {"vacancy@O": [0, 1]}, []),
    ],
)
def test_which_ranges_cross(crystal, substitute, metals):
    assert (
        crossing_metals(build_mixture(crystal, OrderingSettings(substitute=substitute))) == metals
    )


def test_the_potential_does_have_two_scales():
    molecule = Atoms("O2", [[0, 0, 0], [0, 0, 1.23]], cell=[9] * 3, pbc=True)
    oxide, metal, gas = (one.energy for one in relax([NIO, bulk("Ni"), molecule]))
    assert oxide - metal - gas / 2 > -2.5 + 1.5


def test_a_crossing_range_needs_dft_or_another_potential(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    NIO.write("POSCAR")

    def check(**config):
        compounds = {"x": {"cif": "POSCAR", "substitute": {"vacancy@O": [0, 1]}}}
        (tmp_path / "config.yaml").write_text(json.dumps({"compounds": compounds, **config}))
        Project(load_config()).check()

    with pytest.raises(MixsiteError, match=r"compounds.x: .* learnt Ni with a Hubbard U.*budget"):
        check(learning={"budget": 0})
    check()
    check(learning={"budget": 0}, potential="emt")


def test_an_oxide_does_not_learn_from_cells_without_oxygen(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    learning = {"budget": 0, "relaxations": 13, "max_atoms": 4}
    study = Study(NIO, {"substitute": {"S@O": 0.25}, "learning": learning})
    while requests := study.propose():
        study.calculate(requests, cores=1, progress=False)
    results = study.steps.results
    assert results.table("excluded")["cause"].str.contains("scale without U").any()
    assert all("O" in atoms.symbols for atoms in results.data.structures.values())
