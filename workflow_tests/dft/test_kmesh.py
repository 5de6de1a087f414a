import dataclasses

import numpy as np
import pytest
import spglib
from hypothesis import given
from hypothesis import strategies as st

from mixsite.calculators.espresso.kmesh import (
    has_lattice_symmetry,
    irreducible_kpoints,
    mesh_for,
    symmetric_mesh,
)
from mixsite.calculators.espresso.launch import choose_pools
from mixsite.calculators.espresso.preparation import prepare
from mixsite.calculators.espresso.pw_input import first_numerics
from mixsite.calculators.espresso.pw_output import Ending, Outcome
from mixsite.calculators.espresso.recovery import AttemptPlan, remedy
from mixsite.calculators.espresso.settings import DftSettings, PwSettings
from workflow_tests.dft.cells import FCC, calculation, ordered, run

HEXAGONAL = np.array([[4.4, 0, 0], [-2.2, 2.2 * 3**0.5, 0], [0, 0, 2.5]])


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("mesh", [[4, 4, 4], [3, 3, 3], [5, 5, 5]])
@pytest.mark.parametrize("shift", [False, True])
def test_irreducible_kpoints_agree_with_spglib(mesh, shift):
    positions = [[0, 0, 0], [0.5, 0.5, 0.4]]
    request = calculation(positions=positions, kpoints=mesh, kshift=shift)
    cell = (request.cell, positions, [1, 1])
    mapping, _ = spglib.get_ir_reciprocal_mesh(mesh, cell, is_shift=[int(shift)] * 3)
    assert irreducible_kpoints(request) == len(set(mapping))


def test_pools_divide_the_ranks_and_stay_busy():
    ten_points = calculation(kpoints=[4, 4, 4], kshift=False)
    expected = {1: 1, 2: 2, 7: 1, 8: 4, 20: 10, 64: 4}
    assert {ranks: choose_pools(ten_points, ranks) for ranks in expected} == expected
    assert choose_pools(calculation(), 8) == 1


@pytest.mark.parametrize("scale", [0.7, 1, 1.3, 2])
def test_default_mesh_has_hexagonal_symmetry(scale):
    (request,) = prepare(ordered(["Si", "P"], scale * HEXAGONAL), [0], DftSettings(), PwSettings())
    assert has_lattice_symmetry(request)
    assert not has_lattice_symmetry(dataclasses.replace(request, kshift=True))


def test_equivalent_orderings_agree_even_on_a_mesh_without_their_symmetry(store):
    """pw.x adds the mesh's images under the lattice's rotations."""
    kagome = [[0.5, 0, 0], [0, 0.5, 0], [0.5, 0.5, 0]]
    energies = [
        run(calculation(symbols, HEXAGONAL, kagome, kpoints=[2, 2, 1]), store, PwSettings()).energy
        for symbols in (["P", "Si", "Si"], ["Si", "Si", "P"])
    ]
    assert energies[0] == pytest.approx(energies[1], abs=1e-4)


@pytest.mark.parametrize(
    ("mesh", "shift", "allowed"),
    [([3, 3, 4], False, True), ([3, 3, 4], True, False), ([3, 4, 4], False, False)],
)
def test_symmetry_is_switched_off_only_where_that_keeps_the_kpoints(mesh, shift, allowed):
    request = calculation(a=HEXAGONAL, kpoints=mesh, kshift=shift)
    plan = remedy(request, AttemptPlan(first_numerics(request)), Outcome(Ending.SYMMETRY))
    assert bool(plan and plan.numerics["system"]["nosym"]) == allowed


@given(st.lists(st.integers(-1, 1), min_size=3, max_size=3), st.sampled_from([0.2, 0.3, 0.45]))
def test_symmetric_mesh_is_as_fine_in_any_axes(shear, spacing):
    axes = np.eye(3) + np.array([[0, shear[0], shear[1]], [0, 0, shear[2]], [0, 0, 0]])
    cell = axes @ (4.0 * FCC)
    mesh = symmetric_mesh(cell, spacing)
    assert has_lattice_symmetry(calculation(["Al"], cell, [[0, 0, 0]], kpoints=mesh, kshift=False))
    multiples = np.indices((9, 9, 9)).reshape(3, -1).T - 4
    lengths = np.sort(np.linalg.norm(multiples * mesh @ cell, axis=1))
    assert lengths[1] >= 2 * np.pi / spacing


def test_fcc_gets_its_usual_mesh_in_reduced_axes():
    cell = np.array([[2.0, -2, 0], [-2, 0, -2], [2, 2, 0]])
    assert len(set(mesh_for(cell, 0.1))) > 1
    assert symmetric_mesh(cell, 0.1) == mesh_for(4 * FCC, 0.1)
