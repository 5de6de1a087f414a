"""Thermal averages against sums over every arrangement, and their limits and bands."""

from itertools import permutations
from math import comb, log

import numpy as np
import pytest
from ase.neighborlist import neighbor_list
from ase.units import kB
from scipy.optimize import linprog

from mixsite.errors import MixsiteError
from mixsite.lattice.configurations import Configurations
from mixsite.lattice.orderings import Orderings
from mixsite.thermo.analysis import analyse
from mixsite.thermo.hull import Compositions
from mixsite.thermo.settings import ThermoSettings
from workflow_tests.models.planted import chosen, enumerated, orderings, planted, selenium, space

TWO_SITES = """data_two_sites
_cell_length_a 3.0
_cell_length_b 3.0
_cell_length_c 3.4
_cell_angle_alpha 90
_cell_angle_beta 90
_cell_angle_gamma 90
_space_group_name_H-M_alt 'P 4/m m m'
loop_
_atom_site_label
_atom_site_fract_x
_atom_site_fract_y
_atom_site_fract_z
_atom_site_occupancy
Cu1 0 0 0 0.75
Zn1 0 0 0 0.25
Cu2 0.5 0.5 0.5 0.5
Zn2 0.5 0.5 0.5 0.5
"""


def complete(X, y, *temperatures):
    settings = ThermoSettings(temperatures=list(temperatures))
    return analyse(X, None, np.arange(len(X)), y, settings)


def functions(analysis, column="value"):
    return analysis.functions.pivot(index="temperature", columns="quantity", values=column)


@pytest.fixture(scope="module")
def brass(tmp_path_factory):
    """Cu5Zn3 on two sites: its configurations, and all 56 arrangements one by one."""
    path = tmp_path_factory.mktemp("brass") / "brass.cif"
    path.write_text(TWO_SITES)
    X = enumerated(path, supercell="2x2x1", exchange=True)
    every = np.array(sorted(set(permutations(X.occupations[0]))), dtype=np.uint8)
    return X, Configurations(X.geometry, every, np.ones(len(every)))


@pytest.mark.parametrize("temperature", [200.0, 1500.0])
def test_averages_are_sums_over_every_arrangement(brass, temperature):
    X, every = brass
    analysis = complete(X, planted(X, 3), temperature)
    gaps = planted(every, 3) - planted(every, 3).min()
    factors = np.exp(-gaps / (kB * temperature))
    p = factors / factors.sum()
    found = functions(analysis).loc[temperature]
    assert len(X) < len(every) == 56
    assert found["energy"] == pytest.approx(1000 * p @ gaps / 8)
    assert found["free_energy"] == pytest.approx(-1000 * kB * temperature * log(factors.sum()) / 8)
    assert found["entropy"] == pytest.approx(-p @ np.log(p) / 8)
    variance = p @ gaps**2 - (p @ gaps) ** 2
    assert found["heat_capacity"] == pytest.approx(variance / (kB * temperature) ** 2 / 8)
    corners = np.array(X.geometry.labels) == "Cu1/Zn1"
    zinc = analysis.occupancies.query("site == 'Cu1/Zn1' and species == 'Zn'")["value"].item()
    assert zinc == pytest.approx(p @ (every.occupations[:, corners] == 30).mean(axis=1))


def test_both_limits_of_temperature(brass):
    X, _ = brass
    y = planted(X, 3)
    analysis = complete(X, y, 0.01, 1e9)
    cold, hot = functions(analysis).loc[0.01], functions(analysis).loc[1e9]
    assert cold["energy"] == pytest.approx(0) == cold["heat_capacity"]
    assert cold["entropy"] == pytest.approx(log(X.multiplicities[y.argmin()]) / 8)
    assert cold["entropy_corrected"] == pytest.approx(0)
    assert hot["entropy"] == pytest.approx(log(comb(8, 3)) / 8)
    assert hot["entropy_corrected"] == pytest.approx(-3 / 8 * log(3 / 8) - 5 / 8 * log(5 / 8))
    zinc = analysis.occupancies.query("temperature > 1 and species == 'Zn'")["value"]
    assert zinc.tolist() == pytest.approx([3 / 8] * 2, abs=1e-5)


def test_short_range_order_is_warren_and_cowleys():
    X = orderings("PbSnTe2", supercell="1x2x2")
    y = planted(X, 0)
    unlike = []
    for atoms in X:
        cations = atoms[atoms.numbers != 52]
        i, j = neighbor_list("ij", cations, 5.0)
        unlike.append(np.mean((cations.numbers[i] == 82) & (cations.numbers[j] == 50)))
    weights = X.multiplicities * np.exp(-(y - y.min()) / (kB * 600))
    analysis = complete(X, y, 600.0)
    nearest = analysis.short_range_order.sort_values("distance").iloc[0]
    assert nearest["value"] == pytest.approx(1 - np.average(unlike, weights=weights) / 0.25)
    assert analysis.occupancies.empty and any("not shown" in note for note in analysis.notes)


def test_a_biased_selection_gets_no_averages():
    X = orderings("MnFe2O4", selection="highest_symmetry", keep=5)
    analysis = complete(X, planted(X, 0), 300.0)
    assert analysis.functions.empty and len(analysis.ground_states) == 5
    assert any("biased" in note for note in analysis.notes)


def test_bands_from_a_quarter_of_real_energies_hold_the_full_answer():
    X, y = selenium()
    settings = ThermoSettings(temperatures=[300.0, 1000.0])
    exact = complete(X, y, *settings.temperatures).short_range_order["value"]
    inside = []
    for seed in range(4):
        known = chosen(X, y, budget=0.25, seed=seed)
        table = analyse(X, None, known, y[known], settings).short_range_order
        inside += exact.between(table["low"], table["high"]).tolist()
        assert (table["high"] - table["low"]).median() < 0.02
    assert np.mean(inside) > 0.8


def test_a_ground_state_whose_run_failed_enters_by_its_prediction():
    X = space("vacancies")
    y = planted(X, 0)
    known = np.delete(np.arange(len(X)), y.argmin())
    analysis = analyse(X, None, known, y[known])
    lowest = analysis.ground_states.iloc[0]
    assert (lowest["row"], lowest["computed"]) == (y.argmin(), False)
    assert analysis.compositions["probability_lower"].item() > 0.5


def test_the_learnt_hull_is_that_of_all_energies():
    X = space("binary range")
    y, compositions = planted(X, 4), Compositions.of(Orderings.in_cell(X))
    known = np.random.default_rng(0).permutation(len(X))[:120]
    hull = analyse(X, None, known, y[known], ThermoSettings(temperatures=[300.0])).hull
    lowest = np.array([y[rows].min() for rows in compositions.members])
    counts = compositions.counts
    cheapest = np.array([linprog(lowest, A_eq=counts.T, b_eq=row).fun for row in counts])
    line = np.interp(counts[:, 0], counts[[0, -1], 0], lowest[[0, -1]])
    assert hull["above_hull"].tolist() == pytest.approx(1000 * (lowest - cheapest) / 32, abs=0.02)
    assert hull["mixing_energy"].tolist() == pytest.approx(1000 * (lowest - line) / 32, abs=0.02)


@pytest.mark.parametrize("rows, energies", [([0, 0], [1, 2]), ([0, 1], [1, np.nan]), ([0], [1])])
def test_unusable_energies_are_refused(rows, energies):
    with pytest.raises(MixsiteError):
        analyse(space("quick"), None, rows, energies)
