"""Free energies and their equilibria, against exact results, at a small effort."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import brentq, linprog
from scipy.special import entr

from mixsite.errors import MixsiteError
from mixsite.lattice.observations import Observations
from mixsite.models.cluster.posterior import fit_posterior
from mixsite.models.registry import load_model
from mixsite.orderings.derivatives import derivative_structures
from mixsite.orderings.mixture import build_mixture
from mixsite.sampling.chain import BOLTZMANN
from mixsite.thermo.bulk.equilibria import opened
from mixsite.thermo.bulk.ranges import find_axis
from mixsite.thermo.gas import thermal_potential, uptake
from mixsite.thermo.phases.isotherms import Isotherm
from mixsite.thermo.phases.lattices import Ordered, joined
from mixsite.thermo.phases.lever import Tangent
from mixsite.thermo.phases.region import Region
from workflow_tests.sampling import planted
from workflow_tests.sampling.planted import Hamiltonian, Interaction
from workflow_tests.sampling.test_bulk import J, quick, values

THREE = (29, 47, 79)


def potts(parent, bond):
    return Hamiltonian(parent, 0.0, (planted.orbit(parent, 1, -bond * np.eye(3)),))


def ideal(parent, *energies):
    """With no interaction: an energy for each species."""
    points = [
        Interaction(np.array([[site]]), np.zeros((1, 1, 3), int), np.array(energies))
        for site in parent.mixed
    ]
    return Hamiltonian(parent, 0.0, tuple(points))


def fields(diagram, temperature):
    return Isotherm(diagram, find_axis(diagram.region), temperature).fields()


@given(st.integers(0, 10**6), st.sampled_from([2, 3, 4]))
def test_the_common_tangent_is_that_of_a_linear_programme(seed, count):
    rng = np.random.default_rng(seed)
    region = Region(planted.alloy("sc", [1 / count] * count, (*THREE, 82)[:count], ranged=True))
    amounts = np.vstack([region.corners, rng.dirichlet(np.ones(count), 30)])
    energies, wanted = rng.normal(size=len(amounts)), rng.dirichlet(np.ones(count))
    found = Tangent(region, amounts, energies).at(wanted)
    assert found.value == pytest.approx(linprog(energies, A_eq=amounts.T, b_eq=wanted).fun)
    assert found.weights @ amounts[found.rows] == pytest.approx(wanted)


def test_a_gap_stays_below_its_model_s_mean_field_limit(shared):
    folder = shared.parent / "faults/false-gap"
    bulk = quick(load_model(folder / "PdRh.npz"), build_mixture(folder / "PdRh.cif"), [300], 0.1)
    (row,) = bulk.transitions.itertuples()
    assert row.kind == "phase separation" and 1000 < row.low < row.high < 1471


def test_end_members_that_the_model_only_extrapolates_to_are_no_phases():
    whole, half = planted.alloy("fcc", ranged=True), planted.alloy("fcc")
    every = derivative_structures(whole, range(1, 8))
    x = every.gather(lambda part: part.sites_holding(79)) / every.sizes
    noise = np.random.default_rng(0).normal(0, 0.1, len(x)) * np.sqrt(every.sizes)
    for rows, known in ((np.abs(x - 0.5) < 0.08, False), (x >= 0, True)):
        rows = np.flatnonzero(rows)
        energies = (2 * every.sizes * x * (1 - x) + noise)[rows]
        model = fit_posterior(Observations.of(every[rows], energies, "file"))
        assert (opened(half, model, separates=False) is not None) == known


def test_a_dilute_potts_alloy_only_separates_and_at_its_series_solvus():
    mixture = planted.alloy("sc", (0.98, 0.01, 0.01), THREE)
    bulk = quick(potts(mixture.parent, 0.04), mixture, [400], 0.05)
    (row,) = bulk.transitions.itertuples()

    def solute(temperature):
        """Of each kind, to second order in the wrong sites."""
        u = np.exp(-0.04 / BOLTZMANN / temperature)
        return u**6 + 6 * u**10 + 6 * u**11 - 14 * u**12

    assert row.kind == "phase separation"
    assert row.temperature == pytest.approx(brentq(lambda t: solute(t) - 0.01, 300, 800), rel=0.02)
    # Three phases, each nearly pure, in the shares that the lever rule gives.
    fractions = values(bulk.phases, quantity="fraction")
    assert fractions == pytest.approx([0.982, 0.009, 0.009], abs=1e-3)


def test_a_ternary_section_has_the_potts_model_s_triangle():
    mixture = planted.alloy("sc", [1 / 3] * 3, THREE, ranged=True)
    bulk = quick(potts(mixture.parent, 0.04), mixture, [2000], 0.02, sections=[600, 1500])
    sizes = bulk.tie_lines.groupby(["temperature", "tie"])["phase"].nunique()
    assert set(sizes[1500]) == {1} and {2, 3} <= set(sizes[600])
    corners = bulk.tie_lines.query(f"temperature == 600 and tie == {sizes[600].idxmax()}")
    assert sorted(corners["value"]) == pytest.approx([0.0126] * 6 + [0.975] * 3, abs=0.005)
    assert (corners["low"] <= corners["value"]).all() and (corners["high"] <= 1).all()


def test_a_trace_keeps_its_share_and_has_the_dilute_entropy_and_solvus():
    mixture = planted.alloy("sc", (0.9999, 0.0001))
    bulk = quick(planted.ising(mixture.parent, -J), mixture, [110, 300])
    (row,) = bulk.transitions.itertuples()
    assert row.temperature == pytest.approx(1200 / np.log(1e4), rel=0.01)
    assert values(bulk.occupancies, species="Au") == pytest.approx([1e-4, 1e-4], rel=1e-3)
    entropy = values(bulk.functions, quantity="entropy", temperature=300)
    assert entropy == pytest.approx(entr(1e-4) + entr(1 - 1e-4), rel=0.02)
    # Below the solvus, only what is still dissolved has entropy.
    left = np.exp(-1200 / 110)
    cold = values(bulk.functions, quantity="entropy", temperature=110)
    assert cold == pytest.approx(entr(left) + entr(1 - left), rel=0.1)


def test_a_trace_of_vacancies_is_kept_and_hardly_moves_a_transition():
    mixture = planted.alloy("bcc", (0.001, 0.499, 0.5), (0, 13, 28))
    bonds = planted.orbit(mixture.parent, 1, J * np.outer([0, 1, -1], [0, 1, -1]))
    bulk = quick(Hamiltonian(mixture.parent, 0.0, (bonds,)), mixture, [1200], 0.05)
    assert values(bulk.occupancies, species="vacancy") == pytest.approx([0.001])
    ordering = bulk.transitions.query("kind == 'chemical'")["temperature"]
    assert ordering.max() == pytest.approx(100 / 0.1573725, rel=0.04)


@pytest.fixture(scope="module")
def ordering():
    mixture = planted.alloy("fcc", ranged=True)
    model = planted.ising(mixture.parent, 2 * J, -0.4 * J)
    return quick(model, mixture, [25, 300, 900], 0.05, compositions=[0.25, 0.4])


def test_compounds_reach_0_k_and_bands_stay_possible(ordering):
    cold = ordering.phase_diagram.query("temperature == 0 and phase != 'two phases'")
    assert cold["x_from"].tolist() == pytest.approx([0, 0.25, 0.5, 0.75, 1], abs=2e-3)
    assert cold["phase"].tolist()[1:4] == [f"{name} (1 0 0)" for name in ("Cu3Au", "CuAu", "CuAu3")]
    edges = ordering.phase_diagram[["from_low", "x_from", "from_high"]].to_numpy()
    assert (np.diff(edges) >= -1e-12).all() and edges.min() >= 0 and edges.max() <= 1
    order = ordering.short_range_order
    assert (order["low"] >= 1 - 1 / (1 - order["x"]) - 0.01).all()
    # Two fifths gold is two fifths Cu3Au and three fifths CuAu.
    shares = values(ordering.phases, x=0.4, temperature=25, quantity="fraction")
    assert shares == pytest.approx([0.6, 0.4], abs=0.01)


def calphad_phases(text, temperature, x, elements=("AU", "CU")):
    from pycalphad import Database, equilibrium
    from pycalphad import variables as v

    database = Database.from_string(text, fmt="tdb")
    conditions = {v.T: temperature, v.P: 1e5, v.N: 1, v.X(elements[0]): x}
    found = equilibrium(database, list(elements), list(database.phases), conditions)
    names, gold = found.Phase.values.ravel(), found.X.sel(component=elements[0]).values.ravel()
    return sorted(
        zip(gold[names != ""], names[names != ""], strict=True)
    ), found.GM.item() / 96485.33


def test_pycalphad_finds_our_compounds_and_free_energy(ordering):
    phases, free = calphad_phases(ordering.tdb, 100, 0.4)
    assert [name for _, name in phases] == ["CU3AU_1_0_0", "CUAU_1_0_0"]
    ours = ordering.diagram.equilibrium(np.array([0.6, 0.4]), 100).values[0]
    assert free == pytest.approx(ours, abs=1e-4)


def test_pycalphad_finds_our_gap():
    mixture = planted.alloy("sc", ranged=True)
    bulk = quick(planted.ising(mixture.parent, -J), mixture, [400], compositions=[0.5])
    ours = bulk.phase_diagram.query("temperature == 400 and phase == 'two phases'")
    theirs = [x for x, _ in calphad_phases(bulk.tdb, 400, 0.5)[0]]
    assert theirs == pytest.approx([ours["x_from"].item(), ours["x_to"].item()], abs=0.005)


@pytest.mark.slow
def test_pycalphad_finds_the_top_of_the_gap_of_pd_rh(shared):
    folder = shared.parent / "faults/false-gap"
    bulk = quick(load_model(folder / "PdRh.npz"), build_mixture(folder / "PdRh.cif"), [300], 1)
    solvus = bulk.transitions["temperature"].item()
    found = [calphad_phases(bulk.tdb, solvus * one, 0.5, ("PD", "RH"))[0] for one in (0.98, 1.02)]
    assert list(map(len, found)) == [2, 1]


@pytest.fixture(scope="module")
def lattices():
    """Two ideal solutions, one of them with two sites to its cell."""
    one = planted.alloy("fcc", ranged=True)
    parent = planted.lattice(
        np.diag([3.0, 3.3, 5]), [[0, 0, 0], [0.3, 0.4, 0.5]], [(29, 79)] * 2, "AA"
    )
    two = planted.mixture_of(parent, (["A"], [0.5, 0.5]), ranged=True)
    models = {"α": (ideal(one.parent, -3, -4), one), "β": (ideal(parent, -2.95, -4.03), two)}
    return {
        name: quick(*both, [600], 0.005, compositions=[0.5]).diagram
        for name, both in models.items()
    }


def test_two_ideal_solutions_have_the_exact_lens(lattices):
    copper, gold = np.exp(-np.array([0.05, -0.03]) / BOLTZMANN / 600)
    x = (1 - copper) / (gold - copper)
    found = fields(joined(lattices, {}), 600)
    assert [one.phase for one in found] == ["α", "two phases", "β"]
    assert found[1][1:3] == pytest.approx((x, gold * x), abs=0.005)


def test_an_ordered_competitor_gives_the_exact_solvus(lattices):
    compound = Ordered({29: 6, 79: 2}, -26 - 2 * 0.5, 0.0)
    found = fields(joined({"α": lattices["α"]}, {"θ": compound}), 700)
    assert [one.phase for one in found[:3]] == ["α", "two phases", "θ"]
    assert found[0].x_to == pytest.approx(np.exp(-0.5 / BOLTZMANN / 700), rel=0.06)
    with pytest.raises(MixsiteError, match=r"oxide: its composition \(O, Cu\)"):
        joined(lattices, {"oxide": Ordered({29: 2, 8: 1}, -10.0, 0.0)})


def test_the_gases_have_their_tabulated_chemical_potentials():
    """From the NIST-JANAF tables: G(T) - H(0) per atom."""
    assert thermal_potential("O", 1000) == pytest.approx(-1.100, abs=0.003)
    assert thermal_potential("O", 300) == pytest.approx(-0.274, abs=0.002)
    assert thermal_potential("H", 1000) == pytest.approx(-0.710, abs=0.004)


def test_an_ideal_host_takes_up_hydrogen_by_langmuir_s_isotherm():
    parent = planted.lattice(planted.CELLS["sc"], [[0, 0, 0], [0.5] * 3], [(0, 1), (46,)])
    mixture = planted.mixture_of(parent, (["M1"], [0.5, 0.5]), ranged=True)
    bulk = quick(ideal(parent, 0, -3.6), mixture, [800], 0.005, compositions=[0.5])
    table = uptake("H", -3.4, bulk.chemical_potentials)
    activity = (
        np.exp((0.2 + thermal_potential("H", 800)) / BOLTZMANN / 800) * table["pressure"] ** 0.5
    )
    exact = activity / (1 + activity)
    assert exact.min() < 1e-5 and exact.max() > 0.5
    pd.testing.assert_series_equal(table["value"][1:], exact[1:], rtol=0.1, check_names=False)
