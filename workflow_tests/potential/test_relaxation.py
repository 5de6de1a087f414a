"""The relaxer, with EMT, against ASE's optimiser and spglib."""

import numpy as np
import pytest
from ase import Atoms
from ase.build import bulk
from ase.calculators.emt import EMT
from hypothesis import given, settings
from hypothesis import strategies as st

from mixsite.calculators.potential import optimiser
from mixsite.calculators.potential.relaxation import relax
from mixsite.calculators.potential.remainder import remaining, too_large
from mixsite.calculators.potential.springs import Pairs, Springs
from mixsite.calculators.potential.structure import Forces, Structure
from mixsite.calculators.potential.symmetry import Symmetry
from mixsite.errors import MixsiteError
from workflow_tests.potential.crystals import alloy, group, lowest_energy


def check(start, result):
    atoms = result.atoms()
    atoms.calc = EMT()
    assert not result.problem
    assert result.energy == pytest.approx(atoms.get_potential_energy(), abs=1e-9)
    assert result.energy - lowest_energy(atoms, EMT()) < 1e-4 * len(atoms)
    assert list(atoms.numbers) == list(start.numbers)
    strain = np.linalg.solve(start.cell, atoms.cell)
    assert strain == pytest.approx(strain.T, abs=1e-10)
    moves = atoms.get_scaled_positions(wrap=False) - start.get_scaled_positions(wrap=False)
    assert moves.mean(axis=0) == pytest.approx(0, abs=1e-9)
    assert group(atoms) == group(start, 1e-3)


@settings(max_examples=8)
@given(
    st.tuples(st.integers(1, 3), st.integers(1, 2), st.integers(1, 2)),
    st.tuples(st.integers(-2, 2), st.integers(-2, 2)),
    st.integers(0, 100),
)
def test_any_cell_reaches_a_minimum_and_keeps_its_frame_and_symmetry(sizes, shears, seed):
    matrix = np.diag(sizes)
    matrix[1:, 0] = shears
    start = alloy(matrix, seed)
    start.rotate(seed, (1, 2, 3), rotate_cell=True)
    start.translate([0.1 * seed, -3, 0.2])
    check(start, relax(start, "emt")[0])


def test_vacancies_left_handed_cells_and_rounded_coordinates():
    vacancy, mirrored, rounded = bulk("Al").repeat(2)[1:], alloy([3, 1, 1]), bulk("Ni", "hcp", 2.5)
    mirrored.set_cell(mirrored.cell[[1, 0, 2]])
    rounded.set_scaled_positions(rounded.get_scaled_positions().round(4))
    rounded.set_cell(rounded.cell.array.round(4), scale_atoms=True)
    starts = [vacancy, mirrored, rounded]
    for start, result in zip(starts, relax(starts, "emt"), strict=True):
        check(start, result)


def test_cuau_from_the_lattice_of_copper():
    cuau = bulk("Cu", cubic=True)
    cuau.symbols[[0, 3]] = "Au"
    ordered, copper, gold = relax([cuau, bulk("Cu"), bulk("Au", a=3.61)], "emt")
    assert group(ordered.atoms()) == "P4/mmm"
    mixing = ordered.energy / 4 - (copper.energy + gold.energy) / 2
    assert mixing == pytest.approx(-7.8e-3, abs=1e-4)


def test_later_orderings_take_fewer_force_calls():
    starts = [alloy([3, 3, 2], seed, a=3.85) for seed in range(10)]
    results = relax(starts, "emt")
    assert sum(result.force_calls for result in results[-4:]) <= 3 * 4 < 3 * results[0].force_calls
    check(starts[-1], results[-1])


def test_a_relaxed_structure_stays_even_after_others_have_moved():
    starts = [alloy([3, 3, 2], seed, a=3.85) for seed in range(6)]
    relaxed = relax(starts[0], "emt")[0].atoms()
    again = relax([*starts, relaxed], "emt")[-1].atoms()
    assert np.abs(again.positions - relaxed.positions).max() < 0.03


def test_a_probe_leaves_a_saddle_point_and_keeps_a_minimum(tmp_path):
    starts = [Atoms("Cu", cell=[2.4] * 3, pbc=True), bulk("Cu").repeat((2, 1, 1))]
    cubic, fcc = relax(starts, "emt", tmp_path)
    lower, same = relax(starts, "emt", tmp_path, probe=True)
    assert (group(cubic.atoms()), group(lower.atoms())) == ("Pm-3m", "Fm-3m")
    assert lower.energy == pytest.approx(fcc.energy / 2, abs=1e-4)
    assert same.key != fcc.key
    assert (same.energy, same.cell, same.positions) == (fcc.energy, fcc.cell, fcc.positions)


def test_overlapping_atoms_are_a_problem_of_that_structure_alone():
    twice = bulk("Cu", cubic=True)
    twice.append(twice[0])
    bad, good = relax([twice, bulk("Cu")], "emt")
    assert "start within" in bad.problem
    assert not good.problem


@pytest.mark.parametrize(("pressure", "problem"), [(1, "collapsed"), (-1, "swelled")])
def test_a_cell_that_runs_away_is_reported(pressure, problem):
    def potential(structure):
        return Forces(pressure * structure.volume, np.zeros((1, 3)), pressure * np.eye(3))

    start = Structure.of(bulk("Cu"))
    assert problem in optimiser.minimise(start, Symmetry.none(1), potential, Springs([29])).problem


def test_curvature_that_stays_negative_leaves_the_hessian_invertible():
    rng = np.random.default_rng(0)
    steps = rng.normal([0.1, 0, 0], 1e-4, (optimiser.MEMORY, 3))
    changes = steps @ [[-0.4, 3, 0], [3, 10, 0], [0, 0, 10]]
    hessian = optimiser.corrected(10 * np.eye(3), steps, changes - 10 * steps)
    assert np.linalg.cond(hessian) < 1e14 and np.linalg.eigvalsh(hessian).min() > 0


def test_running_out_of_force_calls_is_reported(monkeypatch):
    monkeypatch.setattr(optimiser, "MAX_CALLS", 2)
    assert "not converged" in relax(alloy([2, 1, 1]), "emt")[0].problem


@pytest.mark.parametrize(
    ("atoms", "message"),
    [
        (bulk("Fe"), "EMT lacks Fe.*nequix-omat-1"),
        (bulk("Cu").repeat(13), "2197 atoms"),
        (bulk("Cu", a=0.361).repeat(5), "lengths in Å"),
        (Atoms("Cu"), "not periodic"),
    ],
)
def test_refusals(atoms, message):
    with pytest.raises(MixsiteError, match=message):
        relax(atoms, "emt")


def test_the_springs_response_is_their_hessian_times_the_step():
    rng = np.random.default_rng(0)
    pairs = Pairs(Structure.of(alloy([3, 1, 1])))
    table, step = rng.random(Springs([29, 79]).stiffness.values.shape), rng.normal(0, 0.05, 15)
    step[:9] -= np.tile(step[:9].reshape(3, 3).mean(axis=0), 3)
    expected = pairs.hessian(table, step) @ step
    assert pairs.response(step, len(table)) @ table.ravel() == pytest.approx(expected)


@pytest.mark.parametrize("cell", [True, False])
def test_the_remaining_gain_under_other_forces(cell):
    """The reference is EMT at a slightly different geometry, whose minimum is known."""
    result = relax([alloy([2, 2, 3], seed) for seed in range(3)], "emt")[-1]
    displaced = result.atoms()
    displaced.rattle(0.02)
    displaced.set_cell(displaced.cell * 1.005, scale_atoms=True)
    displaced.calc = EMT()
    true = displaced.get_potential_energy() - lowest_energy(displaced, EMT(), cell)
    stress = displaced.get_stress() if cell else None
    gain, error = remaining(result, displaced.get_forces(), stress)
    assert gain == pytest.approx(true, rel=0.2)
    assert abs(gain - true) < error < gain
    if cell:
        tensor = displaced.get_stress(voigt=False).tolist()
        assert remaining(result, displaced.get_forces(), tensor) == pytest.approx((gain, error))
    assert too_large(10 * gain, len(displaced))
    assert not too_large(gain / 2, len(displaced))


def test_the_remaining_gain_grows_with_the_cell():
    small = alloy([3, 1, 1])
    one, four = relax(small, "emt")[0], relax(small.repeat((2, 2, 1)), "emt")[0]
    forces, stress = np.outer([1, -1, 0], [0.05, 0.05, 0.05]), np.eye(3) * 0.01
    gain, _ = remaining(one, forces, stress)
    assert remaining(four, np.tile(forces, (4, 1)), stress)[0] == pytest.approx(4 * gain, rel=1e-3)
