"""Wrong energies are named, and real ones are not."""

import numpy as np
import pytest

from mixsite.lattice.observations import Observations
from mixsite.lattice.orderings import Orderings
from mixsite.models.cluster.outliers import suspects
from workflow_tests.models.planted import planted, selenium, space


def doubted(X, y):
    return suspects(Observations.of(Orderings.in_cell(X), y, "file"))


@pytest.mark.parametrize("count", [2, 3, 6, 12, 30, 135])
def test_real_energies_with_their_ground_state_are_trusted(count):
    X, y = selenium()
    for seed in range(3 if count < 135 else 1):
        rows = np.random.default_rng(seed).permutation(np.argsort(y)[1:])[: count - 1]
        rows = np.r_[y.argmin(), rows]
        assert doubted(X[rows], y[rows]) == {}


@pytest.mark.parametrize("count", [20, 135])
def test_an_energy_five_electronvolts_too_low_is_named(count):
    X, y = selenium()
    rows = np.random.default_rng(0).permutation(135)[:count]
    found = doubted(X[rows], y[rows] - 5 * (np.arange(count) == 7))
    assert list(found) == [7] and "below" in found[7]


@pytest.mark.parametrize("name", ["laves", "binary range"])
def test_wrong_rows_do_not_vouch_for_each_other(name):
    X = space(name)
    rows = np.random.default_rng(1).permutation(len(X))[:50]
    y = planted(X, 0, noise=0.002)[rows]
    y[[3, 11, 12]], y[20], y[30] = 0, y[20] / 10, y[30] - 20
    assert list(doubted(X[rows], y)) == [3, 11, 12, 20, 30]


@pytest.mark.parametrize(("shift", "expected"), [(-0.3, [60]), (0.3, [60]), (-0.001, [])])
def test_of_two_duplicates_the_one_that_fits_is_kept(shift, expected):
    X, y = selenium()
    rows = np.random.default_rng(0).permutation(135)[:60]
    assert list(doubted(X[np.r_[rows, rows[5]]], np.r_[y[rows], y[rows[5]] + shift])) == expected


def test_duplicates_that_nothing_decides_between_are_both_named():
    X, y = selenium()
    assert list(doubted(X[[4, 4]], [y[4], y[4] - 1])) == [0, 1]


def test_a_deep_ground_state_that_no_cluster_foresees_survives():
    X, y = selenium()
    assert doubted(X, y - 2 * y.std() * (y == y.min())) == {}
