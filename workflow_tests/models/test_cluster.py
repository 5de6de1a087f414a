"""The cluster model, against planted interactions, real energies and textbook formulas."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linprog
from scipy.sparse import csr_array
from sklearn.base import clone

from mixsite.errors import MixsiteError
from mixsite.lattice.configurations import Configurations
from mixsite.lattice.mapping import infer_configurations
from mixsite.lattice.orderings import Orderings
from mixsite.models.cluster.estimator import ClusterModel
from mixsite.models.cluster.regression import SCATTER, Data, Prior, regress
from mixsite.models.registry import load_model
from mixsite.orderings.structures import read_structures
from mixsite.thermo.hull import Compositions
from workflow_tests.models.planted import planted, space


@pytest.fixture(scope="module")
def laves():
    X = space("laves")
    y = planted(X, 0, noise=0.002)
    rows = np.random.default_rng(0).permutation(len(X))
    return X, y, rows[:70], rows[70:], ClusterModel().fit(X[rows[:70]], y[rows[:70]])


@pytest.mark.parametrize("count", [6, 40])
def test_with_fixed_variances_it_is_ordinary_bayesian_regression(count):
    random = np.random.default_rng(count)
    X, y, trend = random.normal(size=(count, 9)), random.normal(size=count), np.ones((count, 1))
    variances, noise = random.uniform(0.1, 2, 9), 0.3
    fixed = Prior(csr_array(np.eye(9)), np.log([*variances, noise, 1]), np.zeros((11, 1)), ("h",))
    fit = regress(Data(trend, X, y, np.zeros(count), np.zeros(count)), fixed)
    design = np.hstack([trend, X])
    covariance = np.linalg.inv(design.T @ design / noise + np.diag([0, *1 / variances]))
    widening = 1 + SCATTER / np.sqrt(count + 5)
    assert fit.covariance / widening == pytest.approx(covariance, abs=1e-8)
    assert fit.mean == pytest.approx(covariance @ design.T @ y / noise, abs=1e-8)


def test_planted_interactions_are_learnt_with_honest_error_bars(laves):
    X, y, _, test, model = laves
    energies, std = model.predict(X[test], return_std=True)
    assert np.sqrt(np.mean((energies - y[test]) ** 2)) < 0.004 < y.std() / 10
    assert 0.8 < np.mean(np.abs(energies - y[test]) < 1.645 * std) < 0.98


def test_equivalent_arrangements_get_one_energy(laves):
    X, _, _, _, model = laves
    images = X.occupations[17][X.geometry.permutations]
    assert len(np.unique(images, axis=0)) > 1
    assert np.ptp(model.predict(Configurations(X.geometry, images, np.ones(len(images))))) < 1e-8


def test_a_saved_model_predicts_the_same_for_shuffled_atoms(laves, tmp_path):
    X, _, _, test, model = laves
    model.save(tmp_path / "model")
    frames = [atoms[np.random.default_rng(0).permutation(len(atoms))] for atoms in X[test[:5]]]
    again = load_model(tmp_path / "model").predict(frames, return_std=True)
    assert np.array(again) == pytest.approx(
        np.array(model.predict(X[test[:5]], return_std=True)), abs=1e-8
    )


def test_repeated_structures_do_not_narrow_the_error_bars(laves):
    X, y, training, test, model = laves
    twice = np.r_[training, training]
    std = clone(model).fit(X[twice], y[twice]).predict(X[test], return_std=True)[1]
    assert std == pytest.approx(model.predict(X[test], return_std=True)[1], rel=1e-3)


def test_an_unseen_composition_is_not_answered_with_confidence():
    X = space("binary range")
    y, groups = planted(X, 1), Compositions.of(Orderings.in_cell(X)).groups
    model = ClusterModel().fit(X[groups == 8][:30], y[groups == 8][:30])
    assert model.predict(X[groups == 4], return_std=True)[1].min() > 10
    with pytest.raises(MixsiteError, match="more compositions"):
        model.predict(X[groups == 4])


@given(st.sampled_from(["binary range", "ternary range"]), st.integers(0, 1000))
def test_the_hull_is_the_cheapest_mixture(name, seed):
    compositions = Compositions.of(Orderings.in_cell(space(name)))
    random = np.random.default_rng(seed)
    energies = random.normal(size=len(compositions)) - 500 * compositions.counts[:, 0]
    hull = compositions.hull(energies)
    for row in random.choice(len(compositions), 3):
        mixture = linprog(energies, A_eq=compositions.counts.T, b_eq=compositions.counts[row])
        assert hull[row] == pytest.approx(mixture.fun, abs=1e-6)


def test_eighty_energies_of_the_nitride_spinel(shared):
    data = read_structures(shared / "energies" / "GeSn2N4.extxyz.gz")
    X, y = infer_configurations(data.structures), data.known_energies()
    errors = []
    for seed in range(3):
        order = np.random.default_rng(seed).permutation(1013)
        model = ClusterModel().fit(X[order[203:283]], y[order[203:283]])
        errors.append(np.abs(model.predict(X[order[:203]]) - y[order[:203]]).mean())
    assert 1000 * np.mean(errors) / 56 <= 0.045
