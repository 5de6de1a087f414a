"""What the rounds ask of pw.x and of the potential, short of running pw.x."""

from dataclasses import replace

import ase.build
import numpy as np
import pytest

from mixsite.calculators.espresso.calculation import Calculation
from mixsite.calculators.potential.store import RelaxationStore
from mixsite.calculators.store import Failure, Result
from mixsite.errors import MixsiteError
from mixsite.workflow.chain import next_calculation
from mixsite.workflow.evidence import gather
from workflow_tests.workflow.in_process import rounds, start


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def first_runs(element, compound, learning, **dft):
    ase.build.bulk(element).write("POSCAR")
    study, planned = start(
        {"cif": "POSCAR", **compound}, potential="emt", learning=learning, dft=dft
    )
    return study, planned, *next(one for one in rounds(study, planned) if one[1])


def converged(job, pull=0.0):
    """A result on the job's geometry, with a force of `pull` on every second atom."""
    run = Calculation.from_json(job)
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
        _, planned, plan, jobs = first_runs(
            "Cu", {"substitute": {"Au@Cu": 0.5}}, learning, spin=spin
        )
        assert not any(any(job["moments"]) for job in jobs)
        found.append((planned.rounds, plan.relaxations, plan.runs))
    assert found[0] == found[1]


def test_spin_patterns_are_given_up_early_and_do_not_stop_the_study():
    study, _, plan, jobs = first_runs("Ni", {}, {"max_atoms": 4})
    patterns = [job for job in jobs if min(job["moments"]) < 0]
    assert len(patterns) > 2 and all(job["start"] is None for job in jobs)
    for job in jobs:
        limits = job.get("attempts"), job["numerics"].get("electrons", {}).get("electron_maxstep")
        assert limits == ((2, 40) if job in patterns else (None, None))

    def fail(job):
        run = Calculation.from_json(job)
        failure = Failure(run.key, run.name, "no convergence", [], 1.0, run.numerics)
        study.store.put_failure(failure, {})

    for job in jobs:
        fail(job)
    with pytest.raises(MixsiteError, match="5 of 5 DFT runs failed"):
        gather(study, plan)
    for job in [patterns[0], *(job for job in jobs if job not in patterns)]:
        study.store.put(converged(job), "")
    assert len(gather(study, plan)[1].failed) == len(patterns) - 1


@pytest.mark.parametrize(("dft", "expected"), [({}, "vc-relax"), ({"ecutwfc": 20}, "relax")])
def test_the_cell_is_relaxed_only_where_the_stress_is_true(dft, expected):
    learning = {"relaxations": 8, "max_atoms": 4}
    study, _, _, jobs = first_runs("Cu", {"substitute": {"Au@Cu": 0.5}}, learning, **dft)
    job = next(job for job in jobs if len(job["symbols"]) % 2 == 0)
    assert job["start"] in RelaxationStore(study.store.folder)
    run = Calculation.from_json(job)
    assert next_calculation(run, converged(job), job, study.store) is None
    following = next_calculation(run, converged(job, pull=2.0), job, study.store)
    assert following.physics["control"]["calculation"] == expected


def test_the_potential_relaxes_snapshots_of_the_bulk_and_dft_does_not():
    learning = {"relaxations": 32, "max_atoms": 24}
    study, _, plan, jobs = first_runs("Cu", {"substitute": {"Au@Cu": 0.5}}, learning)
    sizes = gather(study, replace(plan, runs={}))[1].potential.orderings.atom_counts
    assert (sizes == 96).sum() == 2 and max(len(job["symbols"]) for job in jobs) <= 24
