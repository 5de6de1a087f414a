"""Ewald selections past the budget, against the enumeration of the same cells."""

import logging
from pathlib import Path

import numpy as np
import pytest
from ase.build import bulk
from typer.testing import CliRunner

import mixsite
from mixsite.cli import application
from mixsite.orderings import enumeration

FAULTS = Path(__file__).parents[1] / "crystal" / "faults"

SALT = bulk("LiO", "rocksalt", a=4.2, cubic=True)
CHARGES = {"Li": 1, "Fe": 3, "O": -2, "F": -1}
CROWDED = {
    "supercell": "1x1x3",
    "substitute": {"vacancy@Li": [0.25, 0.875]},
    "exclusion_distance": 3.0,
}
CASES = {
    "binary": {"supercell": "1x2x2", "substitute": {"Fe@Li": 0.5}},
    "two sublattices": {"supercell": "1x1x2", "substitute": {"Fe@Li": 0.25, "F@O": 0.5}},
    "vacancies": {"supercell": "1x1x3", "substitute": {"Fe@Li": 0.5, "vacancy@Li": 0.25}},
    "range": {"supercell": "1x1x3", "substitute": {"Fe@Li": [0.25, 0.5]}},
    "exclusions": {**CROWDED, "supercell": "2x2x2", "substitute": {"vacancy@Li": 0.875}},
}


def space(**settings):
    present = {"Li", "O", *(name.split("@")[0] for name in settings["substitute"])}
    charges = {name: charge for name, charge in CHARGES.items() if name in present}
    return mixsite.build_space(SALT, {"charges": charges, "charge_balance": "ignore", **settings})


@pytest.mark.parametrize("selection", ["lowest_ewald", "highest_ewald"])
@pytest.mark.parametrize("case", CASES)
def test_annealing_finds_what_enumeration_does(case, selection):
    settings = {**CASES[case], "selection": selection, "keep": 3}
    whole = space(**settings)
    short = space(**settings, budget=whole.configurations - 1)
    assert short.annealed and not whole.annealed
    listed, annealed = map(mixsite.enumerate_configurations, (whole, short))
    assert annealed.ewald_energies == pytest.approx(listed.ewald_energies, abs=1e-6)
    assert len(set(annealed.ids)) == len(annealed) <= short.selected and not annealed.complete
    everything = mixsite.enumerate_configurations(space(**CASES[case]))
    rows = everything.rows(annealed.ids)
    assert (everything.multiplicities[rows] == annealed.multiplicities).all()


def test_the_command_says_that_it_annealed(tmp_path):
    SALT.write(tmp_path / "LiO.vasp")
    options = "-s 1x2x2 --substitute Fe@Li=0.5 --charges Li=1,Fe=3,O=-2 --budget 1 -n 20"
    words = ["enumerate", str(tmp_path / "LiO.vasp"), *options.split()]
    words += ["--selection", "lowest_ewald", "-o", str(tmp_path / "low.parquet")]
    assert "annealed, not exhaustive" in CliRunner().invoke(application(), words).stderr
    energies = mixsite.read_configurations(tmp_path / "low.parquet").ewald_energies
    assert len(energies) == 20 and (np.diff(energies) > -1e-6).all()


def test_what_cannot_be_annealed_is_refused_at_once():
    large = {"supercell": "3x3x3", "substitute": {"Fe@Li": 0.5}, "selection": "lowest_ewald"}
    with pytest.raises(mixsite.MixsiteError, match="Keep fewer"):
        mixsite.enumerate_configurations(space(**large, keep=10**6))
    with pytest.raises(mixsite.MixsiteError, match="too many"):
        enumeration.enumerate_configurations(space(**large, keep=1))


@pytest.mark.parametrize("selection", [{"selection": "random"}, {"selection": "lowest_ewald"}])
def test_compositions_without_room_are_named(selection, caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("mixsite"), "propagate", True)
    monkeypatch.setattr("mixsite.orderings.packing._MOST_MOVES", 10**5)
    settings = {**CROWDED, "supercell": "2x2x2", "substitute": {"vacancy@Li": [0.7, 0.8]}}
    budget = {"budget": 3} if selection["selection"] == "random" else {"budget": 1}
    found = mixsite.enumerate_configurations(space(**settings, **selection, **budget, keep=1))
    assert sorted(found.sites_holding(3)) == [7, 8]
    assert "1 of 3 compositions are left out" in caplog.text and "=9" in caplog.text


def test_random_starts_find_room_in_a_full_packing():
    from mixsite.orderings.mixture import build_mixture

    mixture = build_mixture(FAULTS / "molecule.cif")
    cell = mixture.parent.supercell(6 * np.eye(3))
    rows = mixture.random_orderings(cell, mixture.counts(cell.size), 3).occupations
    assert (np.count_nonzero(rows[:, mixture.exclusions(cell)], axis=2) == 1).all()


def test_only_a_space_is_enumerated():
    with pytest.raises(mixsite.MixsiteError, match="Pass the result of `build_space"):
        mixsite.enumerate_configurations(SALT)
