"""pw.x as a `Calculator`: takes each run to a stored result or failure, whatever came before."""

import dataclasses
import errno
import logging
import math
import os
import re
import shutil
import signal
import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from mixsite.calculators.espresso.attempt import Attempt
from mixsite.calculators.espresso.calculation import Calculation
from mixsite.calculators.espresso.launch import choose_pools, run_pw
from mixsite.calculators.espresso.pseudos import fetch
from mixsite.calculators.espresso.pw_input import first_numerics, is_gamma_only
from mixsite.calculators.espresso.pw_output import Ending, Outcome, ranks_printed
from mixsite.calculators.espresso.recovery import AttemptPlan, carry_on, remedy
from mixsite.calculators.espresso.settings import DftSettings, PwSettings
from mixsite.calculators.store import Failure, Result, Store
from mixsite.errors import MixsiteError

log = logging.getLogger(__name__)

TIME_SHARE = 0.9
"""Of the time left, what pw.x may use. It needs the rest to finish a step and save its state."""
KILLS = (signal.SIGKILL, signal.SIGTERM, signal.SIGINT, signal.SIGHUP)


@dataclass(frozen=True)
class EspressoCalculator:
    store: Store
    pw: PwSettings
    dft: DftSettings | None = None
    """Whose pseudopotentials to install. Each calculation has its own settings."""
    launcher: str | None = None
    ranks: int = 1
    deadline: float = math.inf
    """When the job's time ends, on the monotonic clock."""
    last_attempt: bool = True
    """False if a job that runs out of time or memory will be started again with more."""

    def install(self) -> None:
        fetch(DftSettings.of(self.dft), self.pw)

    def compute(self, job: Sequence[Calculation]) -> None:
        """Run each calculation, and then those that its result calls for."""
        for calculation in job:
            outcome = self.run(calculation)
            log.info("%s: %s", calculation.name, outcome)
            if isinstance(outcome, Result) and (more := calculation.following(outcome, self.store)):
                self.compute([more])

    def run(self, calculation: Calculation) -> Result | Failure:
        """Run pw.x, with remedies, unless the store has the answer.

        Raises MixsiteError if the user must act, or, unless this is the job's `last_attempt`, if
        more time or memory might help.
        """
        scratch = Path(self.pw.scratch or self.store.folder / "work").expanduser().absolute()
        work = scratch / calculation.key
        finish = partial(self._finish, calculation, work)
        try:
            record = self.store.compute_once(calculation, self.deadline, finish)
        except OSError as error:
            if not (stored := self.store.get(calculation.key)):
                raise _unwritable(error.filename or work, error.strerror) from error
            record = stored
        if isinstance(record, Result):
            shutil.rmtree(work, ignore_errors=True)
        return record

    def _finish(self, calculation: Calculation, work: Path, lock: int) -> None:
        attempts = min(self.pw.attempts, calculation.attempts or self.pw.attempts)
        plan = AttemptPlan(first_numerics(calculation))
        # What an earlier job left may be finished, or worth continuing.
        for attempt in Attempt.all_in(work)[-1:]:
            outcome = attempt.outcome()
            if attempt.has_wrong_ranks():
                shutil.rmtree(attempt.folder)
            elif outcome.ending is Ending.CONVERGED:
                return self._keep(attempt, outcome)
            elif attempt.calculation.numerics == calculation.numerics:
                calculation = attempt.calculation
                plan = carry_on(calculation, attempt.plan, outcome)
                if outcome.ending not in (Ending.INTERRUPTED, Ending.TIME_LIMIT):
                    plan = remedy(calculation, attempt.plan, outcome) or plan

        while True:
            attempt = self._new_attempt(calculation, plan, work)
            code = run_pw(attempt, self.pw, self.launcher, lock)
            if calculation.key in self.store:  # without locks, a twin may have finished first
                return None
            outcome = attempt.outcome()
            self._blame_setup(attempt, outcome, code)
            if outcome.ending is Ending.CONVERGED:
                return self._keep(attempt, outcome)
            log.warning("%s: %s", calculation.name, outcome.cause)
            if outcome.ending is Ending.POOLS:  # our choice, so it uses up no attempt
                plan = dataclasses.replace(carry_on(calculation, plan, outcome), one_pool=True)
                continue
            if outcome.ending in (Ending.TIME_LIMIT, Ending.INTERRUPTED) and not self.last_attempt:
                raise MixsiteError(
                    f"{attempt.folder / 'pw.out'}: {outcome.cause}. The next try takes it up again."
                )
            following = remedy(calculation, plan, outcome)
            if following is None or len(following.remedies) >= attempts:
                return self._give_up(attempt, outcome)
            plan = following
            if plan.reuse == "nothing":
                attempt.drop_wavefunctions()

    def _new_attempt(self, calculation: Calculation, plan: AttemptPlan, work: Path) -> Attempt:
        pools = math.gcd(self.pw.pools or choose_pools(calculation, self.ranks), self.ranks)
        pools = 1 if plan.one_pool or is_gamma_only(calculation) else pools
        left = max(TIME_SHARE * (self.deadline - time.monotonic()), 0.01)
        seconds = left if math.isfinite(left) else None
        attempt = Attempt.create(work, calculation, plan, self.ranks, pools, seconds)
        log.info("%s: pw.x on %d ranks in %s", calculation.name, self.ranks, attempt.folder)
        return attempt

    def _blame_setup(self, attempt: Attempt, outcome: Outcome, code: int) -> None:
        """Raise for troubles that every configuration would have, and that say nothing of this."""
        text = attempt.text("pw.out", "pw.err")
        seen = ranks_printed(text)
        if attempt.has_wrong_ranks():
            shutil.rmtree(attempt.folder, ignore_errors=True)
            raise MixsiteError(
                f"pw.x ran on {seen} MPI rank(s) where {self.ranks} were asked for: the launcher "
                f"'{self.launcher or 'mpirun'}' does not suit this pw.x. Change the `mpi` resource "
                "in slurm/config.yaml, for example to 'srun --mpi=pmix' or 'srun --mpi=pmi2'."
            )
        if outcome.ending is Ending.CONVERGED:
            return
        if re.search("No space left on device|Disk quota exceeded", text) or _is_full(attempt.work):
            shutil.rmtree(attempt.folder, ignore_errors=True)
            raise _unwritable(attempt.work, "the disk or the quota is full")
        unsplit = outcome.ending is Ending.POOLS and attempt.pools == 1
        if outcome.ending in (Ending.INPUT, Ending.NO_HUBBARD) or unsplit:
            raise MixsiteError(
                f"{attempt.folder / 'pw.in'}: {outcome.cause}. Check the dft settings."
            )
        if signal.SIGILL in (-code, code - 128):
            raise MixsiteError(
                f"pw.x was built for another processor than that of {os.uname().nodename} "
                "(illegal instruction). Name another build in pw.executable or pw.modules."
            )
        if seen is None and -code not in KILLS and code - 128 not in KILLS:
            raise MixsiteError(
                f"pw.x did not start (exit code {code}): {' '.join(text.split())[:500]} "
                "Check pw.executable, pw.modules and the launcher."
            )

    def _keep(self, attempt: Attempt, outcome: Outcome) -> None:
        attempt.drop_wavefunctions()  # first, in case they have filled the disk
        result = attempt.calculation.result(
            core_seconds=_core_seconds(attempt.work),
            ranks=attempt.ranks,
            remedies=attempt.plan.remedies,
            **(outcome.values or {}),
        )
        self.store.put(result, attempt.text("pw.in", "pw.out"))

    def _give_up(self, attempt: Attempt, outcome: Outcome) -> None:
        calculation = attempt.calculation
        failure = Failure(
            key=calculation.key,
            name=calculation.name,
            cause=outcome.cause,
            remedies=attempt.plan.remedies,
            core_seconds=_core_seconds(attempt.work),
            numerics=calculation.numerics,
        )
        outputs = {
            f"attempt-{number}.{suffix}": text
            for number, each in enumerate(Attempt.all_in(attempt.work), 1)
            for suffix in ("in", "out", "err")
            if (text := each.text(f"pw.{suffix}"))
        }
        if outcome.ending is Ending.TIME_LIMIT:
            cause = f"{failure.cause}; a retry continues from where it stopped"
            self.store.put_failure(dataclasses.replace(failure, cause=cause), outputs)
        else:
            self.store.put_failure(failure, outputs)
            shutil.rmtree(attempt.work, ignore_errors=True)


def _core_seconds(work: Path) -> float:
    return round(sum(attempt.core_seconds() for attempt in Attempt.all_in(work)), 2)


def _is_full(folder: Path) -> bool:
    """Tried by writing, since free space says nothing of quotas."""
    probe = folder / f"probe-{os.getpid()}"
    try:
        with probe.open("wb") as file:
            file.write(os.urandom(1 << 20))
            os.fsync(file.fileno())
    except OSError as error:
        return error.errno in (errno.ENOSPC, errno.EDQUOT)
    finally:
        probe.unlink(missing_ok=True)
    return False


def _unwritable(path: object, reason: str | None) -> MixsiteError:
    return MixsiteError(
        f"{path}: cannot be written ({reason}). Free some space, or point pw.scratch or pw.store "
        "at another disk, then run again. Finished runs are safe."
    )
