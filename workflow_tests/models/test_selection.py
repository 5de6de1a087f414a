"""Active learning, replayed on known energies."""

import ase.io
import numpy as np
import pytest
from ase.calculators.singlepoint import SinglePointCalculator
from hypothesis import given
from hypothesis import strategies as st
from typer.testing import CliRunner

from benchmarks.confirmed import in_one_cell
from mixsite.cli import application
from mixsite.learning.design import Design
from mixsite.learning.settings import LearningSettings
from mixsite.models.cluster.posterior import Belief
from workflow_tests.models.planted import chosen, planted, selenium, space, survey

NOISE = 0.002


@given(st.integers(1, 5000), st.integers(2, 900), st.none() | st.integers(1, 50))
def test_rounds_add_up_to_the_budget(size, budget, batch):
    rounds = LearningSettings(budget=budget, batch=batch).rounds(size)
    assert sum(rounds) == min(budget, size) and min(rounds) > 0


def test_each_choice_lowers_the_total_variance_most():
    random = np.random.default_rng(0)
    loadings, noise = random.normal(size=(30, 6)), np.full(30, 1e-3)

    def variance(rows):
        precision = np.eye(6) + loadings[rows].T @ loadings[rows] / 1e-3
        return np.trace(loadings @ np.linalg.solve(precision, loadings.T))

    design, batch = Design(Belief(0 * noise, loadings, noise), loadings, np.ones(30)), []
    for _ in range(4):
        expected = min(set(range(30)) - set(batch), key=lambda row: variance([*batch, row]))
        batch.append(design.add(design.best()))
        assert batch[-1] == expected


@pytest.mark.parametrize("name", ["laves", "vacancies"])
def test_a_quarter_finds_the_ground_state_and_reaches_twice_the_noise(name):
    X = space(name)
    y = planted(X, 0, NOISE)
    known = chosen(X, y, budget=0.25)
    landscape = survey(X, known, y[known])
    assert len(set(known)) == len(known) == round(len(X) / 4)
    assert landscape.lowest[0] == y.argmin() and y.argmin() in known
    assert np.sqrt(np.mean((landscape.energies - y)[~landscape.computed] ** 2)) < 2 * NOISE


def test_a_quarter_of_real_energies_finds_the_ground_state_and_knows_its_error():
    X, y = selenium()
    known = chosen(X, y, budget=0.25)
    landscape = survey(X, known, y[known])
    error = 1000 * np.abs(landscape.energies - y)[~landscape.computed].mean() / 12
    assert y.argmin() in known
    assert error < 1000 * y.std() / 12 / 5
    assert 0.5 < landscape.error / error < 2


@pytest.mark.slow
@pytest.mark.parametrize("strategy", ["active", "random"])
def test_a_confirmed_ground_state_is_seldom_wrong(strategy):
    wrong = [
        wrong for confirmed, wrong in map(in_one_cell, range(20), [strategy] * 20) if confirmed
    ]
    assert sum(wrong) <= 1 and (strategy == "random" or len(wrong) >= 10)


def test_a_raised_budget_keeps_every_earlier_choice():
    X, y = selenium()
    assert chosen(X, y, budget=24)[:13].tolist() == chosen(X, y, budget=13).tolist()


def test_a_target_stops_early_and_is_met():
    X = space("vacancies")
    y = planted(X, 2, NOISE)
    known = chosen(X, y, target_error=0.2)
    landscape = survey(X, known, y[known])
    assert len(known) < len(X) / 2
    assert 1000 * (np.abs(landscape.energies - y) / X.atom_counts)[~landscape.computed].mean() < 0.2
    assert landscape.computed[landscape.lowest].all()


@pytest.mark.parametrize("strategy", ["active", "random", "all"])
def test_failed_runs_are_not_chosen_again(strategy):
    X = space("quick")
    y = planted(X, 0)
    failed = chosen(X, y, strategy=strategy)[:3]
    y[failed] = np.nan
    second = chosen(X, y, strategy=strategy)
    assert len(second) and not set(failed) & set(second)


def test_select_prints_new_ids_with_or_without_known_energies(tmp_path):
    X, y = selenium()
    frames = list(X)
    ase.io.write(tmp_path / "all.extxyz", frames + frames[:20])

    def select(*options):
        result = CliRunner().invoke(
            application(), ["select", str(tmp_path / "all.extxyz"), *options]
        )
        assert result.exit_code == 0, result.output
        return result.stdout.split()

    first = select("-n", "12")
    for row in X.rows(first):
        frames[row].calc = SinglePointCalculator(frames[row], energy=y[row])
    ase.io.write(tmp_path / "known.extxyz", [frames[row] for row in X.rows(first)])
    second = select("-n", "8", "--known", str(tmp_path / "known.extxyz"))
    assert (len(first), len(second), len({*first, *second})) == (12, 8, 20)
    assert set(second) <= set(X.ids)
