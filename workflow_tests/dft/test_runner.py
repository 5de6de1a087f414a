"""Every way a run can end, with a real pw.x. Scripts around it only count, delay, kill or cut."""

import dataclasses
import io
import json
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import ase.io
import numpy as np
import pytest

from mixsite.calculators.espresso.settings import DftSettings, PwSettings
from mixsite.calculators.espresso.spin import other_states
from mixsite.calculators.store import Failure, Result, Store
from mixsite.errors import MixsiteError
from workflow_tests.dft.cells import (
    MPI_ON_SHARED_CORES,
    calculation,
    launches,
    needs_mounts,
    run,
    wrapped,
)

pytestmark = pytest.mark.xdist_group("pw-runner")

REAL = 'exec $PW "$@"'
OFF_CENTRE = [[0, 0, 0], [0.5, 0.5, 0.47]]
KILL_MIDWAY = (
    '$PW "$@" & until grep -q "iteration #  2" pw.out; do sleep 0.01; done; kill -9 $!; exit 137'
)
DRIVER = """
import json, sys
from mixsite.calculators.espresso.calculation import Calculation
from mixsite.calculators.espresso.calculator import EspressoCalculator
from mixsite.calculators.espresso.settings import PwSettings
from mixsite.calculators.store import Store
calculation, store, executable = sys.argv[1:]
calculator = EspressoCalculator(Store(store), PwSettings(executable=executable))
calculator.run(Calculation.from_json(json.loads(calculation)))
"""


def silicon(**settings):
    return calculation(positions=OFF_CENTRE, **settings)


def driver(store, pw):
    return [
        sys.executable,
        "-c",
        DRIVER,
        json.dumps(silicon().to_json()),
        store.folder,
        pw.executable,
    ]


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    """A store with one ordinary run, and a copy of that run's folder."""
    folder = tmp_path_factory.mktemp("finished")
    store = Store(folder / "store")
    run(silicon(), store, wrapped(folder, f'$PW "$@"; cp -r . "{folder}/copy"'))
    return store, folder / "copy"


@pytest.fixture
def energy(finished):
    return pytest.approx(finished[0].get(silicon().key).energy, abs=2e-5)


@pytest.fixture
def replay(finished):
    """Shell commands that leave what the real run left, in no time."""
    return f'cp -r "{finished[1]}/out" .; cat "{finished[1]}/pw.out"'


def test_result_agrees_with_ase_reading_the_printed_output(finished):
    store, _ = finished
    ours = store.get(silicon().key).atoms()
    theirs = ase.io.read(io.StringIO(store.output(silicon().key)), format="espresso-out")
    assert ours.get_potential_energy() == pytest.approx(theirs.get_potential_energy(), rel=2e-7)
    assert abs(ours.get_forces()).max() > 0.01
    np.testing.assert_allclose(ours.get_forces(), theirs.get_forces(), atol=1e-5)
    np.testing.assert_allclose(ours.get_stress(), theirs.get_stress(), atol=1e-5)
    np.testing.assert_allclose(ours.positions, theirs.positions, atol=1e-5)


def test_stored_result_starts_nothing_and_leaves_no_scratch(finished):
    store, _ = finished
    assert isinstance(run(silicon(), store, PwSettings(executable="/nowhere/pw.x")), Result)
    assert {path.parts[-3] for path in store.folder.rglob("*") if path.is_file()} == {"results"}


def test_non_convergence_is_a_failure_until_the_user_retries(store, tmp_path, replay, energy):
    hopeless = silicon(extra={"electrons": {"electron_maxstep": 1}})
    pw = wrapped(tmp_path, REAL).model_copy(update={"attempts": 2})
    failure = run(hopeless, store, pw)
    assert isinstance(failure, Failure)
    assert "did not converge" in failure.cause
    assert "mixing_beta = 0.24" in failure.remedies[0]
    assert hopeless.key not in store
    assert "JOB DONE" in (store.failed_folder(hopeless.key) / "attempt-2.out").read_text()
    assert run(hopeless, store, pw) == failure
    assert launches(tmp_path) == 2

    assert store.pending(silicon())  # the same key, with other numerics
    assert store.forget_failures([hopeless.key]) == 1
    assert run(hopeless, store, wrapped(tmp_path, replay)).energy == energy
    assert not store.failed_folder(hopeless.key).exists()


def test_waived_convergence_is_not_believed(store, tmp_path):
    waive = "sed -i 's/electron_maxstep = 100/electron_maxstep=1, scf_must_converge=.false./' pw.in"
    pw = wrapped(tmp_path, f"{waive}; {REAL}")
    assert isinstance(run(silicon(), store, pw), Failure)


def test_time_limit_stops_cleanly_and_the_retry_continues(store, tmp_path, energy):
    # pw.x is frozen in its first iteration until its own clock has passed the limit.
    pause = (
        "sed -i 's/max_seconds = .*/max_seconds = 3/' pw.in; $PW \"$@\" & "
        'until grep -qE "iteration #  1|JOB DONE" pw.out; do sleep 0.01; done; '
        "kill -STOP $!; sleep 3; kill -CONT $!; wait"
    )
    with pytest.raises(MixsiteError, match="time limit"):
        run(silicon(), store, wrapped(tmp_path, pause), seconds=600, last_attempt=False)
    assert store.pending(silicon())
    result = run(silicon(), store, PwSettings(), seconds=600)
    assert result.energy == energy
    assert "restart_mode = 'restart'" in store.output(result.key)


def test_time_limit_on_the_last_attempt_is_a_failure_that_keeps_its_progress(store):
    failure = run(silicon(), store, PwSettings(), seconds=0.1)
    assert "time limit" in failure.cause
    assert list((store.folder / "work").glob("*/*/out/pw.save"))


def test_sigkill_gives_no_energy_and_the_retry_the_right_one(store, tmp_path, replay, energy):
    with pytest.raises(MixsiteError, match="killed"):
        run(silicon(), store, wrapped(tmp_path, KILL_MIDWAY), last_attempt=False)
    assert store.pending(silicon())
    assert run(silicon(), store, wrapped(tmp_path, replay)).energy == energy


@pytest.mark.parametrize("share", [0, 30, 60, 99])
def test_truncated_output_gives_no_energy(store, tmp_path, replay, share):
    xml = "out/pw.save/data-file-schema.xml"
    cut = f"{replay}; truncate -s $(( $(stat -c %s {xml}) * {share} / 100 )) {xml}"
    failure = run(silicon(), store, wrapped(tmp_path, cut))
    assert "incomplete" in failure.cause
    assert launches(tmp_path) == PwSettings().attempts


def test_run_that_ended_just_before_the_kill_is_harvested(store, tmp_path, replay, energy):
    pw = wrapped(tmp_path, f"{replay}; kill -9 $PPID")
    assert subprocess.run(driver(store, pw)).returncode == -9
    assert silicon().key not in store
    assert run(silicon(), store, pw).energy == energy
    assert launches(tmp_path) == 1


def test_orphaned_pw_is_waited_for_and_not_repeated(store, tmp_path, energy):
    pw = wrapped(tmp_path, f"kill -9 $PPID; sleep 0.5; {REAL}")
    assert subprocess.run(driver(store, pw)).returncode == -9
    assert run(silicon(), store, pw.model_copy(update={"executable": "false"})).energy == energy


def test_runs_sharing_a_store_compute_once(store, tmp_path, replay, energy):
    pw = wrapped(tmp_path, f"sleep 0.5; {replay}")
    drivers = [subprocess.Popen(driver(store, pw)) for _ in range(3)]
    assert [process.wait() for process in drivers] == [0, 0, 0]
    assert launches(tmp_path) == 1
    assert store.get(silicon().key).energy == energy


def test_store_stays_right_on_a_file_system_without_locks(
    store, tmp_path, replay, energy, monkeypatch
):
    def unsupported(*_):
        raise OSError(38, "Function not implemented")

    def after(delay):
        time.sleep(delay)
        return run(request, store, pw).energy

    monkeypatch.setattr("fcntl.flock", unsupported)
    request, pw = silicon(), wrapped(tmp_path, f"sleep 0.5; {replay}")
    with ThreadPoolExecutor() as pool:
        assert list(pool.map(after, [0, 0.1, 0.3])) == [energy] * 3


@pytest.mark.parametrize("content", [None, "changed"])
def test_missing_or_changed_pseudopotential_stops_before_pw(store, tmp_path, content):
    shutil.copy(silicon().pseudopotentials["Si"].path, tmp_path / "Si.upf")
    request = silicon(pseudopotentials=str(tmp_path))
    (tmp_path / "Si.upf").write_text(content) if content else (tmp_path / "Si.upf").unlink()
    with pytest.raises(MixsiteError, match=r"Si.upf: the pseudopotential of Si is missing"):
        run(request, store, PwSettings())
    assert store.pending(request)


@pytest.mark.parametrize(
    ("body", "extra", "message"),
    [
        (f"rm pseudo/*; {REAL}", {}, r"refused its input.*Si.upf"),
        (REAL, {"system": {"no_such_variable": 1}}, "refused its input"),
        ("echo libmpi.so: not found >&2; exit 127", {}, r"did not start.*libmpi"),
    ],
)
def test_fault_of_the_setup_is_raised_and_not_recorded(store, tmp_path, body, extra, message):
    with pytest.raises(MixsiteError, match=message):
        run(silicon(extra=extra), store, wrapped(tmp_path, body))
    assert store.pending(silicon(extra=extra))


@pytest.mark.parametrize(
    ("functional", "message"), [("SCAN", "libxc needed"), ("TPSS", "not implemented with USPP")]
)
def test_functional_that_pw_lacks_is_named_and_not_recorded(store, functional, message):
    request = silicon(functional=functional, override_functional=True)
    with pytest.raises(MixsiteError, match=message):
        run(request, store, PwSettings())
    assert store.pending(request)


def test_build_for_another_processor_is_not_recorded(store, tmp_path):
    with pytest.raises(MixsiteError, match="another processor"):
        run(silicon(), store, wrapped(tmp_path, "echo Serial version; exit 132"))
    assert store.pending(silicon())


def test_overlapping_atoms_are_the_configurations_fault(store):
    failure = run(calculation(positions=[[0, 0, 0], [0, 0, 0]]), store, PwSettings())
    assert "overlap" in failure.cause


@pytest.mark.parametrize(
    "settings",
    [
        {"functional": "HSE", "override_functional": True, "kpoints": [1, 1, 3], "kshift": False},
        {"kpoints": [1, 1, 1], "kshift": False},
    ],
    ids=["hybrid", "gamma"],
)
def test_two_ranks_where_pw_allows_no_pools(store, monkeypatch, settings):
    for name, value in MPI_ON_SHARED_CORES.items():
        monkeypatch.setenv(name, value)
    result = run(calculation(**settings), store, PwSettings(pools=2, attempts=1), ranks=2)
    assert (result.ranks, result.remedies) == (2, [])


def test_refusal_of_pools_uses_up_no_attempt(store, tmp_path, replay, energy):
    error = r"Error in routine setup (1):\n stress for hybrid functionals not available with pools"
    body = f'echo "Number of MPI processes: 2"; [ $2 = 2 ] && printf "{error}" && exit 1; {replay}'
    pw = wrapped(tmp_path, body).model_copy(update={"pools": 2, "attempts": 1})
    assert (
        run(silicon(), store, pw, launcher="sh -c 'shift; exec \"$@\"'", ranks=2).energy == energy
    )
    assert launches(tmp_path) == 2


@needs_mounts
@pytest.mark.parametrize("kilobytes", [64, 4000], ids=["before pw.x", "under pw.x"])
def test_full_disk_is_named(store, tmp_path, kilobytes):
    store.folder.mkdir()
    mount = f'mount -t tmpfs -o size={kilobytes}k small "$0" && exec "$@"'
    command = ["unshare", "-rm", "sh", "-c", mount, store.folder]
    ended = subprocess.run(
        [*command, *driver(store, wrapped(tmp_path, f"cat /dev/zero >fill 2>&-; {REAL}"))],
        capture_output=True,
        text=True,
    )
    assert "MixsiteError" in ended.stderr.splitlines()[-1]
    assert "space" in ended.stderr.splitlines()[-1]


def test_too_few_bands_are_topped_up(store, energy):
    result = run(silicon(extra={"system": {"nbnd": 4}}), store, PwSettings())
    assert "highest band is occupied" in result.remedies[0]
    assert result.energy == energy


def test_solvers_are_tried_in_turn(store, tmp_path, energy):
    error = r"printf 'Serial version\n Error in routine cdiaghg (7):\n problems computing cholesky'"
    pw = wrapped(tmp_path, f"grep -q \"'cg'\" pw.in && {REAL}; {error}; exit 1")
    result = run(silicon(), store, pw)
    assert [remedy.split()[-1] for remedy in result.remedies] == ["paro", "cg"]
    assert result.energy == energy


def test_lost_charge_gets_gentler_mixing_and_more_bands(store, tmp_path, replay, energy):
    error = r"printf 'Serial version\n Error in routine electrons (1):\n charge is wrong'"
    pw = wrapped(tmp_path, f"grep -q local-TF pw.in || {{ {error}; exit 1; }}; {replay}")
    result = run(silicon(), store, pw)
    assert "mixing_beta = 0.24" in result.remedies[0]
    assert "nbnd = 12" in result.remedies[0]
    assert result.energy == energy


def test_two_ranks_give_the_same_energy(store, energy, monkeypatch):
    for name, value in MPI_ON_SHARED_CORES.items():
        monkeypatch.setenv(name, value)
    result = run(silicon(), store, PwSettings(), ranks=2)
    assert (result.ranks, result.energy) == (2, energy)


def test_launcher_that_starts_separate_copies_is_caught(store, tmp_path):
    launcher = tmp_path / "copies"
    launcher.write_text('#!/bin/sh\nexec "$3" -in pw.in\n')
    launcher.chmod(0o755)
    with pytest.raises(MixsiteError, match=r"ran on 1 MPI rank.*where 2"):
        run(silicon(), store, PwSettings(), launcher=str(launcher), ranks=2)
    assert store.pending(silicon())


def test_pw_from_a_module(store, tmp_path, replay, energy, monkeypatch):
    site = tmp_path / "qe" / "7.5"
    site.mkdir(parents=True)
    shutil.move(wrapped(site, replay).executable, site / "pw.x")
    monkeypatch.setenv("BASH_FUNC_module%%", f'() {{ PATH="{tmp_path}/$2:$PATH"; }}')
    assert run(silicon(), store, PwSettings(modules=["qe/7.5"])).energy == energy


def test_antiferromagnet_with_u_on_both_species(store):
    settings = {"moments": {"Cr": 3}, "spin_down": ["Cr2"], "hubbard": {"Cr-3d": 2.0}}
    coarse = {"ecutwfc": 22, "ecutrho": 100, "conv_thr": 1e-5}
    result = run(calculation(["Cr", "Cr"], 2.9, **settings, **coarse), store, PwSettings())
    assert result.moments[0] > 2
    assert result.moments[1] == pytest.approx(-result.moments[0], abs=0.05)
    output = store.output(result.key)
    assert "U(Cr0-3d) =  2.0000" in output
    assert "U(Cr1-3d) =  2.0000" in output
    assert other_states([result], DftSettings(**settings)) == [None]
    parallel = dataclasses.replace(result, moments=[3.0, 3.0])
    assert "atom 2" in other_states([parallel], DftSettings(**settings))[0]


def test_pw_too_old_for_the_hubbard_card_is_refused(store, tmp_path):
    pw = wrapped(tmp_path, "printf 'Program PWSCF v.6.8 starts\\nSerial version\\n'; exec sleep 60")
    with pytest.raises(MixsiteError, match=r"needs version 7\.1"):
        run(silicon(hubbard={"Si-3p": 1.0}), store, pw)


def test_moments_that_vanish_are_another_state(store):
    settings = {"moments": {"Si": 1}, "spin_down": ["Si2"]}
    result = run(calculation(**settings), store, PwSettings())
    assert "after starting with" in other_states([result], DftSettings(**settings))[0]


def test_relaxation_continues_past_its_steps_and_returns_the_final_geometry(store, finished):
    result = run(silicon(calculation="relax", extra={"control": {"nstep": 2}}), store, PwSettings())
    assert "used up its steps" in result.remedies[0]
    assert result.energy < finished[0].get(silicon().key).energy - 1e-3
    assert np.abs(result.forces).max() < 0.026
    assert abs(result.positions[1][2] - result.positions[0][2] - 0.47) > 0.01


def test_cell_relaxation_removes_the_stress(store):
    result = run(calculation(calculation="vc-relax", ecutwfc=12, ecutrho=48), store, PwSettings())
    assert abs(result.cell[0][0] - 3.1) > 0.005
    assert np.abs(result.stress).max() < 0.02
