"""Every ensemble and move against the exact Boltzmann distribution of a small cell."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mixsite.sampling.annealing import anneal, typical
from mixsite.sampling.chain import BOLTZMANN, Chain
from mixsite.sampling.moves import build_moves
from mixsite.sampling.pruning import prune
from mixsite.sampling.system import System
from workflow_tests.sampling import planted
from workflow_tests.sampling.planted import energies_of, every_ordering, lattice, mixture_of

BOX = np.diag([3.0, 3.3, 3.7])


def two_sites(first, second, position=(0.5, 0.5, 0.5)):
    return lattice(BOX, [[0, 0, 0], position, [0.5, 0, 0.5]], [first, second, (8,)])


def exchange():
    parent = two_sites((0, 12, 13), (0, 12, 13))
    return mixture_of(parent, (["M1", "M2"], [0.3, 0.3, 0.4])), 3, ((1, 2, 3),), ()


def two_pools():
    parent = two_sites((3, 12, 13), (17, 35))
    return (
        mixture_of(parent, (["M1"], [0.5, 0.25, 0.25]), (["M2"], [0.5] * 2)),
        4,
        ((2, 1, 1), (2, 2)),
        (),
    )


def spins():
    parent = two_sites((12, 26), (12, 26)).with_spins([26])
    return mixture_of(parent, (["M1", "M2"], [0.5, 0.5])), 3, ((2, 4),), ()


def split_sites():
    parent = two_sites((0, 3), (0, 3), (0.15, 0, 0))
    return mixture_of(parent, (["M1", "M2"], [0.5, 0.5])), 6, ((6, 6),), ()


def split_between_pools():
    parent = two_sites((0, 56), (0, 82), (0.15, 0, 0))
    return mixture_of(parent, (["M1"], [0.5] * 2), (["M2"], [0.5] * 2)), 6, ((3, 3), (3, 3)), ()


def semi_grand():
    mixture, size, counts, _ = spins()
    return mixture, size, counts, [[(0, 12, 26)]]


def semi_grand_split():
    mixture, _, _, _ = split_sites()
    return mixture, 4, ((6, 2),), [[(0, 0, 3)]]


def charge_keeping():
    """Two of one pool's atoms change for each vacancy in the other."""
    parent = two_sites((38, 57), (0, 8))
    mixture = mixture_of(parent, (["M1"], [0.5] * 2), (["M2"], [0.25, 0.75]))
    return mixture, 4, ((2, 2), (1, 3)), [[(0, 57, 38), (0, 57, 38), (1, 8, 0)]]


CASES = [exchange, two_pools, spins, split_sites, split_between_pools, semi_grand, semi_grand_split]


@pytest.mark.parametrize("case", [*CASES, charge_keeping])
def test_each_ordering_is_visited_with_its_boltzmann_weight(case):
    mixture, size, counts, reactions = case()
    cell = mixture.parent.supercell([[size, 0, 0], [1, 1, 0], [0, 0, 1]])
    hamiltonian = planted.arbitrary(mixture.parent, 1)
    rows, held = every_ordering(cell, mixture)
    change = held - np.concatenate(counts)
    reached = ~change.any(axis=1)
    if reactions:
        reached = change[:, 0] == 2 * change[:, 2] if case is charge_keeping else reached | True
    rows, amounts = rows[reached], held[reached, 0]
    energies, beta, mu = energies_of(hamiltonian, cell, rows), 12.0, 0.03
    exact = np.exp(-beta * (energies - energies.min() - mu * amounts + 0.01 * amounts**2))
    exact /= exact.sum()

    system = System(hamiltonian, cell)
    weights = 1.0 * (system.tables.codes % 128 == mixture.pools[0].species[0])
    weights[mixture.homes[mixture.parent.mixed] != 0] = 0
    weights[:, 1:] *= system.tables.codes[:, 1:] > 0
    start = system.states(mixture.random_orderings(cell, counts, 1).occupations[0])
    moves = build_moves(system, mixture, reactions)
    chain = Chain(system, moves, start, np.random.default_rng(0), weights.astype(int))
    chain.reservoir.mu[1], chain.reservoir.stiffness[1] = mu, 0.02
    series = chain.run(np.full(240_000, beta), snapshots=60_000)
    seen = system.configurations(series.snapshots).occupations
    number = {row.tobytes(): index for index, row in enumerate(rows)}
    visited = np.array([number[row.tobytes()] for row in seen])
    assert series.energies[3::4] == pytest.approx(energies[visited], abs=1e-7)
    assert np.allclose(series.amounts[3::4, 1], amounts[visited])
    assert exact.max() < 0.8
    distance = np.abs(np.bincount(visited, minlength=len(rows)) / len(seen) - exact).sum() / 2
    assert distance < 0.01 + np.sqrt(exact / len(seen)).sum()


@given(st.integers(0, 10**6), st.tuples(*[st.integers(1, 3)] * 3), st.integers(-2, 2))
def test_energies_are_right_where_clusters_wrap_onto_themselves(seed, repeats, shear):
    mixture = spins()[0]
    cell = mixture.parent.supercell(np.diag(repeats) + shear * np.eye(3, k=-1, dtype=int))
    hamiltonian = planted.arbitrary(mixture.parent, seed)
    rows = np.random.default_rng(seed).choice([12, 26, 154], (5, len(cell.mixed))).astype("u1")
    for same in hamiltonian, prune(hamiltonian, tolerance=0)[0]:
        system = System(same, cell)
        states = system.states(rows)
        chain = Chain(system, build_moves(system, mixture), states[0], np.random.default_rng(0))
        assert chain.load(states).energies == pytest.approx(energies_of(hamiltonian, cell, rows))


def test_pruning_keeps_the_mean_and_says_what_is_lost():
    parent = planted.alloy("fcc").parent
    table = np.zeros((2, 2, 2))
    table[1, 1, 1] = 0.01
    whole = planted.Hamiltonian(parent, 0.0, (planted.orbit(parent, 1, table),))
    pruned, loss = prune(whole, tolerance=0, most=0)
    cell = parent.supercell(4 * np.eye(3))
    rows = np.random.default_rng(0).choice([29, 79], (2000, 64)).astype("u1")
    lost = energies_of(whole, cell, rows) - energies_of(pruned, cell, rows)
    assert max(one.energies.ndim for one in pruned.interactions) == 2
    assert abs(lost.mean()) < 0.1 * lost.std()
    assert lost.std() == pytest.approx(0.01 / 8 * np.sqrt(8 * 64), rel=0.1)
    assert 0 < loss < 1


def test_annealing_finds_the_lowest_ordering_and_is_seeded():
    mixture = planted.alloy("fcc")
    cell = mixture.parent.supercell([[2, 0, 0], [0, 2, 0], [0, 0, 4]])
    hamiltonian = planted.ising(mixture.parent, 0.02, 0.007, -0.003)
    rows, held = every_ordering(cell, mixture)
    lowest = energies_of(hamiltonian, cell, rows[held[:, 0] == 7]).min()
    found = anneal(hamiltonian, mixture, cell, ((7, 9),), seed=3)
    energies = energies_of(hamiltonian, cell, found.occupations)
    assert energies[0] == pytest.approx(lowest)
    assert (np.diff(energies) > -1e-9).all()
    assert len(set(found.ids)) == len(found) > 1
    assert list(found.ids) == list(anneal(hamiltonian, mixture, cell, ((7, 9),), seed=3).ids)


def test_typical_orderings_are_ordered_only_when_cold():
    mixture = planted.alloy("sc")
    cell, hamiltonian = mixture.parent.supercell(6 * np.eye(3)), planted.ising(mixture.parent, 0.01)
    temperatures = np.array([1.0, 100.0]) * 0.01 / BOLTZMANN
    found = typical(hamiltonian, mixture, cell, ((108, 108),), temperatures)
    per_bond = energies_of(hamiltonian, cell, found.occupations) / (3 * 216 * 0.01)
    assert per_bond == pytest.approx([-1, 0], abs=0.12)
