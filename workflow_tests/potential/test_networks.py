"""Our Nequix and SevenNet, against their makers' code and against what any potential must do."""

import io
import json
import pickle
import zipfile
from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from mixsite.calculators.potential import engines
from mixsite.calculators.potential.built_in import BUILT_IN
from mixsite.calculators.potential.equivariant.checkpoint import read_checkpoint
from mixsite.calculators.potential.equivariant.convolution import PATHS
from mixsite.calculators.potential.equivariant.harmonics import coupling, harmonics
from mixsite.calculators.potential.settings import PotentialSettings
from mixsite.calculators.potential.structure import Structure
from mixsite.calculators.potential.weights import find
from workflow_tests.potential.crystals import alloy, awkward_cells
from workflow_tests.potential.makers import NETWORKS, RECORDED, answers, makers_python


@pytest.fixture(scope="module", params=NETWORKS)
def name(request):
    weights = BUILT_IN[request.param].weights
    if weights.family == "nequix" and not find(weights):
        pytest.skip("needs Nequix's weights, in ../shared or MIXSITE_POTENTIALS")
    return request.param


def assert_agree(ours, theirs):
    for (energy, forces, stress), expected in zip(ours, theirs, strict=True):
        assert energy == pytest.approx(expected[0], abs=1e-5 * len(forces))
        assert forces == pytest.approx(np.array(expected[1]), abs=5e-4)
        assert stress == pytest.approx(np.array(expected[2]), abs=1e-5)


def test_ours_gives_what_the_makers_code_gave(name):
    recorded = dict(json.loads(RECORDED.read_text()))[name]
    assert_agree(answers(name, awkward_cells()[:-1]), recorded)
    with engines.start(PotentialSettings(name=name)) as engine:
        assert set(engine.compute.elements) == BUILT_IN[name].elements


@pytest.mark.slow
def test_ours_agrees_with_the_makers_code(name):
    assert_agree(answers(name, awkward_cells()), answers(name, awkward_cells(), makers_python()))


@settings(max_examples=5)
@given(st.integers(0, 1000), st.integers(1, 3), st.integers(-3, 3))
def test_forces_and_stress_are_the_slope_and_turn_with_any_cell(name, seed, size, shear):
    rng = np.random.default_rng(seed)
    atoms = alloy([[size, 0, 0], [shear, 2, 0], [0, shear, 1]], seed, a=3.9)
    atoms.rattle(0.1, rng=rng)
    start, turn = Structure.of(atoms), Rotation.random(random_state=seed).as_matrix()
    doubled = atoms.repeat((1, 1, 2))
    doubled.set_cell(doubled.cell @ turn, scale_atoms=True)
    step = rng.normal(0, 0.002, 3 * len(start) + 6)
    with engines.start(PotentialSettings(name=name)) as engine:
        (energy, forces, stress), twice = engine(start), engine(Structure.of(doubled))
        rise = engine(start.moved(step)).energy - engine(start.moved(-step)).energy
    assert rise / 2 == pytest.approx(start.gradient(forces, stress) @ step, abs=2e-5)
    assert_agree([twice], [(2 * energy, np.tile(forces @ turn, (2, 1)), turn.T @ stress @ turn)])


def test_the_couplings_are_gaunts_integrals_up_to_a_factor():
    """Gauss's rule in y, and even steps around it, integrate these polynomials exactly."""
    heights, weights = np.polynomial.legendre.leggauss(6)
    y, angle = np.array(list(product(heights, np.arange(12) * np.pi / 6))).T
    ring = np.sqrt(1 - y**2)
    values, _ = harmonics(np.array([ring * np.sin(angle), y, ring * np.cos(angle)]))
    weights = np.repeat(weights, 12) / 24
    assert (values * weights) @ values.T == pytest.approx(np.eye(16), abs=1e-12)
    for path in (path for path in PATHS if sum(path) % 2 == 0):
        parts = [values[degree**2 : (degree + 1) ** 2] for degree in path]
        gaunt = np.einsum("me,ne,ke,e->mnk", *parts, weights)
        expected = gaunt / np.linalg.norm(gaunt[..., 0])
        assert coupling(*path) == pytest.approx(expected, abs=1e-12)


def test_a_checkpoint_runs_nothing(tmp_path):
    class Writes:
        def __reduce__(self):
            return open, (str(tmp_path / "written"), "w")

    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        archive.writestr("model/data.pkl", pickle.dumps({"epoch": 3, "hook": Writes()}))
    assert read_checkpoint(content.getvalue())["epoch"] == 3
    assert not list(tmp_path.iterdir())
