"""Quasirandom structures, judged from their atoms alone with ASE's neighbour list."""

from itertools import combinations
from pathlib import Path

import ase.io
import numpy as np
import pytest
from ase import Atoms
from ase.build import bulk
from ase.neighborlist import neighbor_list
from typer.testing import CliRunner

from mixsite import MixsiteError, build_space, enumerate_configurations, sqs
from mixsite.cli import application

FAULTS = Path(__file__).parents[1] / "crystal" / "faults"

COPPER = bulk("Cu", a=3.8, cubic=True)
FIVE = {f"{element}@Cu": 0.2 for element in ("Ni", "Pd", "Pt", "Au")}


def mismatch(atoms, cutoff=4.8, pools=None):
    """The mean |α| over the unlike pairs of every shell."""
    symbols = np.array(atoms.get_chemical_symbols())
    pools = pools or [sorted(set(symbols))]
    home = {name: np.isin(symbols, pool) for pool in pools for name in pool}
    i, j, d = neighbor_list("ijd", atoms, cutoff)
    sizes = []
    for shell in set(d.round(3)):
        for a, b in combinations(home, 2):
            bonds = (d.round(3) == shell) & home[a][i] & home[b][j]
            if bonds.any():
                share = np.mean((symbols[i[bonds]] == a) & (symbols[j[bonds]] == b))
                chance = np.mean(symbols[home[a]] == a) * np.mean(symbols[home[b]] == b)
                sizes.append(abs(1 - share / chance))
    return np.mean(sizes)


def test_five_species_on_108_sites():
    found = sqs(COPPER, supercell="3x3x3", substitute=FIVE)
    assert len(found.atoms) == 108 and np.allclose(found.atoms.cell, 3 * COPPER.cell)
    assert found.mismatch == pytest.approx(mismatch(found.atoms), abs=1e-9)
    assert found.mismatch == pytest.approx(np.mean([abs(pair.alpha) for pair in found.pairs]))
    assert found.bound == pytest.approx(0.0065, abs=1e-4) and found.mismatch <= 0.012
    assert "Rounded" in found.notes[-1]


@pytest.mark.parametrize(
    ("supercell", "substitute"),
    [("1x1x3", {"Au@Cu": 0.5}), ("1x1x2", {"Au@Cu": 0.25, "Ag@Cu": 0.25})],
)
def test_a_small_cell_gives_the_best_of_all_its_orderings(supercell, substitute):
    settings = {"supercell": supercell, "substitute": substitute}
    best = min(map(mismatch, enumerate_configurations(build_space(COPPER, settings))))
    found = sqs(COPPER, settings, effort=0.01)
    assert (found.mismatch, mismatch(found.atoms)) == pytest.approx((best, best), abs=1e-9)


def test_the_best_shape_of_eight_sites_is_perfect_in_two_shells():
    """As the SQS-8 of Wei, Ferreira, Bernard and Zunger, Phys. Rev. B 42, 9622 (1990)."""
    found = sqs(COPPER, sites=8, substitute={"Au@Cu": 0.5}, cutoff=4.0, effort=0.05)
    assert found.atoms.get_chemical_formula() == "Au4Cu4"
    assert mismatch(found.atoms, 4.0) == pytest.approx(0, abs=1e-9)


def test_two_sublattices_with_vacancies():
    salt = bulk("NaCl", "rocksalt", a=5.6, cubic=True)
    shares = {"K@Na": 0.25, "Br@Cl": 0.25, "vacancy@Cl": 0.125}
    found = sqs(salt, supercell="2x2x2", substitute=shares, cutoff=5.7, effort=0.05)
    assert found.atoms.get_chemical_formula() == "Br8Cl20K8Na24"
    geometry = found.configuration.geometry
    numbers = geometry.numbers(found.configuration.occupations[0])
    sites = Atoms(numbers, scaled_positions=geometry.positions, cell=geometry.cell, pbc=True)
    counted = mismatch(sites, 5.7, [["Na", "K"], ["Cl", "Br", "X"]])
    assert found.mismatch == pytest.approx(counted, abs=1e-9) and counted < 0.03


def test_disorder_groups_stay_whole_and_point_both_ways():
    found = sqs(FAULTS / "molecule.cif", supercell="2x2x4", effort=0.05)
    assert found.atoms.get_chemical_formula() == "H64Cl16N16"
    assert neighbor_list("d", found.atoms[found.atoms.numbers == 1], 1.3).size == 0
    assert found.mismatch < 0.15


def test_the_seed_decides():
    first, again, other = (
        sqs(COPPER, substitute={"Au@Cu": 0.25}, seed=seed, effort=0.02) for seed in (1, 1, 2)
    )
    assert len(first.atoms) == 64
    assert first.atoms == again.atoms != other.atoms


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"substitute": {}}, "no site is mixed"),
        ({"substitute": {"Au@Cu": [0, 1]}}, "not a range"),
        ({"supercell": "2x2x2", "sites": 32}, "one or the other"),
        ({"sites": 0}, "no cell has"),
        ({"sites": 10**6}, "past the limit"),
        ({"supercell": "20x20x20"}, "past the limit"),
        ({"sites": 8, "substitute": {"Au@Cu": 0.01}}, "larger cell"),
        ({"cutoff": 1.0}, "Raise the cutoff"),
        ({"cutoff": 100.0}, "at most"),
        ({"effort": 0}, "effort"),
        ({"supercel": "2x2x2"}, "supercel"),
    ],
)
def test_refusals(options, cause):
    with pytest.raises(MixsiteError, match=cause):
        sqs(COPPER, **{"substitute": {"Au@Cu": 0.5}, **options})


@pytest.mark.parametrize("name", ["sqs.cif", "sqs.extxyz", "POSCAR"])
def test_the_command_writes_what_it_reports(name, tmp_path):
    COPPER.write(tmp_path / "Cu.vasp")
    options = ["--sites", "20", "--substitute", "Au@Cu=0.25", "--effort", "0.02"]
    words = ["sqs", str(tmp_path / "Cu.vasp"), *options, "-o", str(tmp_path / name)]
    printed = CliRunner().invoke(application(), words, catch_exceptions=False).stdout
    atoms = ase.io.read(tmp_path / name)
    assert atoms.get_chemical_formula() == "Au5Cu15"
    assert f"mismatch        {mismatch(atoms):.4f}" in printed
