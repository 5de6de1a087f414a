"""`sample` against exact results, at a small effort."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import entr, gammaln

from mixsite.errors import MixsiteError
from mixsite.lattice.observations import Observations
from mixsite.models.cluster.posterior import fit_posterior
from mixsite.orderings.derivatives import derivative_structures
from mixsite.sampling.annealing import random_chain
from mixsite.sampling.chain import BOLTZMANN
from mixsite.sampling.system import System
from mixsite.thermo.bulk.alignment import align
from mixsite.thermo.bulk.entropy import hot_entropy
from mixsite.thermo.bulk.order import Waves
from mixsite.thermo.bulk.ranges import find_axis, formula, requested
from mixsite.thermo.bulk.scan import scan
from mixsite.thermo.bulk.study import sample
from mixsite.thermo.phases.region import Region
from workflow_tests.sampling import planted
from workflow_tests.sampling.planted import Hamiltonian, Interaction, lattice, mixture_of
from workflow_tests.sampling.test_chain import BOX, spins, two_sites

J = 100 * BOLTZMANN
"""So that a temperature is 100 kT/J."""


def quick(hamiltonian, mixture, temperatures, effort=0.02, cores=1, **settings):
    settings = {"temperatures": temperatures, "effort": effort, **settings}
    return sample(hamiltonian, mixture, settings, cores=cores)


def values(table, **keys):
    return table.loc[(table[list(keys)] == pd.Series(keys)).all(axis=1), "value"].to_numpy()


def test_an_antiferromagnet_orders_continuously_and_its_entropy_has_both_limits():
    mixture = planted.alloy("bcc")
    bulk = quick(planted.ising(mixture.parent, J), mixture, [25, 300, 1e6], effort=0.05)
    (row,) = bulk.transitions.itertuples()
    assert (row.kind, row.wavevector, row.continuous) == ("chemical", "(1 0 0)", True)
    assert row.temperature == pytest.approx(100 / 0.1573725, rel=0.04)
    entropy = values(bulk.functions, quantity="entropy")
    assert entropy[[0, 2]] == pytest.approx([0, np.log(2)], abs=1e-3)
    assert values(bulk.long_range_order) == pytest.approx([1, 0.99, 0], abs=0.015)
    first = values(bulk.short_range_order, distance=bulk.short_range_order["distance"].min())
    assert first[[0, 2]] == pytest.approx([-1, 0], abs=0.02)


def test_the_fcc_antiferromagnet_jumps_to_layers():
    mixture = planted.alloy("fcc")
    bulk = quick(planted.ising(mixture.parent, J), mixture, [50], effort=0.2)
    (row,) = bulk.transitions.itertuples()
    assert (row.wavevector, row.continuous) == ("(1 0 0)", False)
    assert row.temperature == pytest.approx(172, rel=0.05)
    assert bulk.ground_states["Cu0.5Au0.5"].space_group(0)[0] == "P4/mmm"


def test_the_gap_of_a_ferromagnet_and_its_chemical_potential():
    mixture = planted.alloy("sc", ranged=True)
    bulk = quick(
        planted.ising(mixture.parent, -J), mixture, [338.36, 2000], 0.15, compositions=[0.5]
    )
    gaps = bulk.phase_diagram.query("phase == 'two phases'").set_index("temperature")
    # M = 0.8878 at 0.75 Tc (Talapov and Blöte, 1996).
    assert gaps.loc[338.36, ["x_from", "x_to"]].tolist() == pytest.approx([0.056, 0.944], abs=0.015)
    assert 380 < gaps.index.max() < 460
    assert bulk.x_name == "Au"
    assert list(bulk.transitions["kind"]) == ["phase separation"]
    hot = bulk.chemical_potentials.query("temperature == 2000 and 0.1 < x < 0.9")
    mean_field = 2000 * BOLTZMANN * np.log(hot.x / (1 - hot.x)) - 12 * J * (2 * hot.x - 1)
    assert hot["value"].tolist() == pytest.approx(mean_field.tolist(), abs=0.012)


def test_at_one_composition_the_band_of_a_separation_holds_the_exact_solvus():
    mixture = planted.alloy("sc", (0.75, 0.25))
    bulk = quick(planted.ising(mixture.parent, -J), mixture, [300], 0.15)
    (row,) = bulk.transitions.itertuples()
    # M = 0.5 at 0.973 Tc (Talapov and Blöte, 1996).
    assert row.kind == "phase separation" and row.low < 0.973 * 4.5115 * J / BOLTZMANN < row.high
    assert row.high - row.low < 0.25 * row.temperature
    assert bulk.phase_diagram.empty


def test_a_gap_that_forms_no_domains_is_found_from_the_end_members():
    X = derivative_structures(planted.alloy("fcc", ranged=True), range(1, 6))
    x = X.gather(lambda part: part.sites_holding(79)) / X.sizes
    strained = fit_posterior(Observations.of(X, 0.1 * X.sizes * x * (1 - x), "file"))
    (row,) = quick(strained, planted.alloy("fcc"), [300]).transitions.itertuples()
    assert row.kind == "phase separation"
    assert row.temperature == pytest.approx(0.1 / 2 / BOLTZMANN, rel=0.15)  # a regular solution


def test_an_ideal_solution_has_no_gap_and_its_exact_free_energy():
    mixture = planted.alloy("fcc", (0.5, 0.5), (0, 3), ranged=True)
    point = Interaction(np.zeros((1, 1), int), np.zeros((1, 1, 3), int), np.array([0, -4.0]))
    bulk = quick(
        Hamiltonian(mixture.parent, 1.0, (point,)), mixture, [300], 0.005, compositions=[0.5]
    )
    assert set(bulk.phase_diagram["phase"]) == {"disordered"}
    assert bulk.transitions.empty
    table = bulk.chemical_potentials
    exact = 1 - 4 * table.x - 300 * BOLTZMANN * (entr(table.x) + entr(1 - table.x))
    assert table["free_energy"].tolist() == pytest.approx(exact.tolist(), abs=2e-3)


def test_inversion_follows_the_law_of_mass_action_on_any_number_of_cores():
    parent = two_sites((12, 13), (12, 13))
    mixture, site = mixture_of(parent, (["M1", "M2"], [0.5, 0.5])), parent.labels.index("M1")
    point = Interaction(np.array([[site]]), np.zeros((1, 1, 3), int), np.array([0, 0.2]))
    one, two = (
        quick(Hamiltonian(parent, 0.0, (point,)), mixture, [600, 2000], cores=n) for n in (1, 2)
    )
    exact = 1 / (1 + np.exp(0.1 / BOLTZMANN / np.array([600, 2000])))
    assert values(one.occupancies, site="M1", species="Al") == pytest.approx(exact, abs=0.015)
    assert one.transitions.empty
    pd.testing.assert_frame_equal(one.functions, two.functions)


def test_spins_order_in_a_crystal_with_no_mixed_atoms():
    parent = lattice(planted.CELLS["bcc"], [[0, 0, 0]], [(26,)]).with_spins([26])
    bulk = quick(planted.ising(parent, -J), mixture_of(parent), [25, 1e6], effort=0.05)
    (row,) = bulk.transitions.itertuples()
    assert (row.composition, row.kind, row.wavevector) == ("Fe", "magnetic", "(0 0 0)")
    assert row.temperature == pytest.approx(100 / 0.1573725, rel=0.04)
    assert values(bulk.functions, quantity="entropy") == pytest.approx([0, np.log(2)], abs=1e-3)
    assert any("Ising" in note for note in bulk.notes)


def test_the_integrated_free_energy_is_that_of_the_exact_sum():
    mixture, size, counts, _ = spins()
    cell, hamiltonian = (
        mixture.parent.supercell(np.diag([size, 1, 1])),
        planted.arbitrary(mixture.parent, 2),
    )
    rows, held = planted.every_ordering(cell, mixture)
    energies = planted.energies_of(hamiltonian, cell, rows[held[:, 0] == counts[0][0]])
    chain, betas = (
        random_chain(System(hamiltonian, cell), mixture, counts, 0),
        np.array([5.0, 20.0]),
    )
    entropy = hot_entropy(chain)[0]
    assert entropy == pytest.approx(np.log(len(energies)))
    found = scan(chain, entropy, betas, 4000, 0.05, np.zeros((0, 2 * size), dtype=np.uint8))
    exact = -np.log(np.exp(-np.outer(betas, energies)).sum(axis=1))
    assert [point.free for point in found.at(betas)] == pytest.approx(exact, abs=0.05)


@pytest.mark.parametrize("atoms", [60, 200])
def test_the_hot_entropy_of_split_sites(atoms):
    mixture = mixture_of(two_sites((0, 3), (0, 3), (0.15, 0, 0)), (["M1", "M2"], [0.5, 0.5]))
    system = System(
        Hamiltonian(mixture.parent, 0.0, ()), mixture.parent.supercell(np.diag([5, 5, 8]))
    )
    exact = gammaln(201) - gammaln(atoms + 1) - gammaln(201 - atoms) + atoms * np.log(2)
    chain = random_chain(system, mixture, ((400 - atoms, atoms),), 0)
    assert hot_entropy(chain)[0] == pytest.approx(exact, rel=1e-3)


@pytest.mark.parametrize(
    ("gold", "arms"), [(lambda p: p[:, 2] % 2 == 0, 1), (lambda p: (p % 2 == 0).all(axis=1), 3)]
)
def test_l10_and_l12_are_fully_ordered_with_one_and_three_arms(gold, arms):
    parent = planted.alloy("fcc").parent
    cell = parent.supercell(np.rint(12 * np.linalg.inv(parent.cell)))
    waves = Waves(cell)
    shares, used = waves.shares(gold(np.rint(cell.positions @ cell.cell / 2)).astype("u1")[None])
    column = waves.strongest(shares[0])["chemical"]
    assert (waves.name(column), waves.column("chemical", "(1 0 0)")) == ("(1 0 0)", column)
    assert (shares[0, column], used[column]) == pytest.approx((1, arms), abs=1e-4)


def test_a_crystal_on_other_axes_is_placed_on_the_model():
    model = two_sites((12, 13), (12, 13), (0.25, 0.5, 0.5))
    positions = (np.array([[0.25, 0.5, 0.5], [0, 0, 0], [0.5, 0, 0.5]]) + 0.13)[:, [1, 2, 0]]
    own = lattice(
        np.diag(1.02 * BOX.diagonal()[[1, 2, 0]]), positions, [(12, 13), (13,), (8,)], "ABO"
    )
    aligned, labels = align(mixture_of(own, (["A"], [0.3, 0.7])), model)
    assert dict(zip(model.labels, labels, strict=True)) == {"M1": "B", "M2": "A", "M3": "O"}
    assert formula(aligned, [pool.shares for pool in aligned.pools]) == "Al1.7Mg0.3O"
    strange = replace(own, allowed=((12, 30), (13,), (8,)))
    with pytest.raises(MixsiteError, match="never seen Zn on A"):
        align(mixture_of(strange, (["A"], [0.3, 0.7])), model)


def test_a_neutral_range_has_one_axis_and_others_take_compositions():
    parent = lattice(BOX, [[0, 0, 0], [0.5, 0.5, 0.5]], [(20, 57), (0, 8)])
    charges = np.zeros((2, 128))
    charges[0, [20, 57]], charges[1, 8] = (1, 2), -2
    free = mixture_of(
        parent, (["M1"], [0.5] * 2), (["M2"], [0.25, 0.75]), ranged=True, charges=charges
    )
    assert find_axis(Region(free)) is None
    assert formula(free, requested(Region(free), [{"La": 0.2, "O": 0.9}])[0]) == "Ca0.8La0.2O0.9"
    neutral = replace(free, settings=free.settings.model_copy(update={"charge_balance": "require"}))
    axis = find_axis(region := Region(neutral))
    assert (axis.low, axis.high, *map(len, region.reactions)) == (0.5, 1, 3)
    for asked, cause in ([0.2], "outside the range"), ([{"Fe": 0.1}], "has no range"):
        with pytest.raises(MixsiteError, match=cause):
            requested(region, asked)
    bulk = quick(Hamiltonian(parent, 0.0, ()), neutral, [300], 0.005, compositions=[0.75])
    table = bulk.chemical_potentials
    entropy = entr(table.x) + entr(1 - table.x) + entr(2 * table.x - 1) + entr(2 - 2 * table.x)
    assert table["free_energy"].tolist() == pytest.approx(
        (-300 * BOLTZMANN * entropy).tolist(), abs=4e-3
    )
