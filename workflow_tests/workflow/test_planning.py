"""What the rounds ask of pw.x and of the potential, short of running pw.x."""

import ase.build
import numpy as np
import pytest

from mixsite import Study
from mixsite.calculators.store import Failure, Result
from mixsite.errors import MixsiteError

HALF_GOLD = {"substitute": {"Au@Cu": 0.5}}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def first_runs(element, compound, learning, **dft):
    """The study, the relaxations before its first DFT runs, and those runs."""
    settings = compound | {"potential": "emt", "learning": learning, "dft": dft}
    study, relaxed = Study(ase.build.bulk(element), settings), []
    while True:
        requests = study.propose()
        cheap = [one for one in requests if one.method == "potential"]
        study.calculate(cheap, cores=1, progress=False)
        relaxed += cheap
        if len(cheap) < len(requests):
            return study, relaxed, study.propose()


def converged(run, pull=0.0):
    """A result on the run's geometry, with a force of `pull` on every second atom."""
    forces = np.outer((-1) ** np.arange(len(run.symbols)), [pull, 0, 0])
    return Result(
        key=run.key, energy=-5.0 * len(run.symbols), symbols=run.symbols, cell=run.cell,
        positions=run.positions, forces=forces.tolist(), stress=np.zeros((3, 3)).tolist(),
        starting_moments=run.moments, moments=run.moments, total_moment=0, absolute_moment=0,
        core_seconds=1.0, ranks=1, remedies=[], identity=run.identity, pw_version="",
    )  # fmt: skip


def test_a_compound_without_magnetic_elements_makes_the_runs_that_it_would_without_spins():
    learning, found = {"relaxations": 8, "max_atoms": 4}, []
    for spin in ("auto", "none"):
        study, _, runs = first_runs("Cu", HALF_GOLD, learning, spin=spin)
        assert not any(any(run.moments) for run in runs)
        stored = sorted(study.outline.store.folder.glob("relaxed/*/*.json"))
        found.append((study.outline.rounds, stored, [run.key for run in runs]))
    assert found[0] == found[1]


def test_spin_patterns_are_given_up_early_and_do_not_stop_the_study():
    study, _, runs = first_runs("Ni", {}, {"max_atoms": 4, "budget": 5})
    patterns = [run for run in runs if min(run.moments) < 0]
    assert len(patterns) > 2 and all(run.start is None for run in runs)
    store = study.outline.store
    for run in runs:
        numerics = run.numerics
        limits = run.attempts, numerics.get("electrons", {}).get("electron_maxstep")
        assert limits == ((2, 40) if run in patterns else (None, None))
        store.put_failure(Failure(run.key, run.name, "no convergence", [], 1.0, numerics), {})
    for _ in range(2):  # an error leaves the study where it was
        with pytest.raises(MixsiteError, match="5 of 5 DFT runs failed"):
            study.propose()
    for run in [patterns[0], *(run for run in runs if run not in patterns)]:
        store.put(converged(run), "")
    while requests := study.propose():
        study.calculate(requests, cores=1, progress=False)
    causes = study.steps.results.table("excluded")["cause"]
    assert causes.str.startswith("no convergence").sum() == len(patterns) - 1


@pytest.mark.parametrize(("dft", "expected"), [({}, "vc-relax"), ({"ecutwfc": 20}, "relax")])
def test_the_cell_is_relaxed_only_where_the_stress_is_true(dft, expected):
    study, _, runs = first_runs("Cu", HALF_GOLD, {"relaxations": 8, "max_atoms": 4}, **dft)
    run, store = next(one for one in runs if len(one.atoms()) % 2 == 0), study.outline.store
    assert store.relaxation(run.start)
    assert run.following(converged(run), store) is None
    store.put(converged(run, pull=2.0), "")
    assert run.latest(store).physics["control"]["calculation"] == expected
    assert run in study.propose()


def test_the_potential_relaxes_snapshots_of_the_bulk_and_dft_does_not():
    _, relaxed, runs = first_runs("Cu", HALF_GOLD, {"relaxations": 32, "max_atoms": 24})
    assert sum(len(one.atoms()) == 96 for one in relaxed) == 2
    assert max(len(run.atoms()) for run in runs) <= 24


def test_only_your_own_codes_requests_take_your_answers():
    study, relaxed, runs = first_runs("Cu", HALF_GOLD, {"relaxations": 8, "max_atoms": 4})
    with pytest.raises(MixsiteError, match=r"would pass for pw\.x's"):
        study.tell(runs[0], -1.0)
    with pytest.raises(MixsiteError, match="is for the potential"):
        study.tell(relaxed[0], -1.0)
    assert study.propose() == runs
