"""The rounds' search for atoms and spins together, against planted interactions."""

import pytest

from mixsite.lattice.states import SPIN_OF
from mixsite.orderings.derivatives import derivative_structures
from mixsite.report.records import EnergyOrigin
from workflow_tests.workflow.magnets import play
from workflow_tests.workflow.planted_magnet import Planted

SMALL = {"budget": 20, "relaxations": 16, "max_atoms": 6}


def finds_the_ground_state(seed):
    study = play(seed, SMALL)
    every, levels = derivative_structures(study.outline.mixture.with_spins([26]), [2, 4, 6]), []
    for item, atoms in enumerate(every):
        atoms.set_initial_magnetic_moments(SPIN_OF[every.one(item).occupations[0]])
        atoms.calc = Planted(seed, magnetic=True)
        levels.append(atoms.get_potential_energy() / len(atoms))
    computed = study.steps.results.data.best_energies
    assert len(computed) < len(every) / 4
    return (computed.values / computed.orderings.atom_counts).min() < min(levels) + 1e-9


def test_the_joint_ground_state_is_computed(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert finds_the_ground_state(0)


@pytest.mark.slow
def test_so_it_is_in_nine_of_ten_trials(tmp_path_factory, monkeypatch):
    found = []
    for seed in range(1, 11):
        monkeypatch.chdir(tmp_path_factory.mktemp("trial"))
        found.append(finds_the_ground_state(seed))
    print(found)
    assert sum(found) >= 9


def test_a_run_counts_as_the_pattern_that_it_ends_in(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    results = play(0, SMALL | {"budget": 5, "max_atoms": 4}, parallel=True).steps.results
    assert results.table("excluded")["cause"].str.contains("spins turned").any()
    for _, part in results.data.best_energies.orderings.by_cell():
        assert (SPIN_OF[part.occupations] == 1).all()


def test_an_element_without_a_moment_stops_costing_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    study = play(0, SMALL | {"budget": 10, "max_atoms": 4}, moment=0.0)
    origin, store = study.steps.results.record(EnergyOrigin), study.outline.store
    assert origin.spins_searched == [] and origin.runs > 5
    reversed_ = [key for key in store.keys() if min(store.get(key).starting_moments) < 0]  # noqa: SIM118
    assert len(reversed_) <= 5 < len(store.keys())
