"""One `run_scf` job: a calculation, and those that its result calls for.

It is a module that the rule's shell command starts, and not a script, since Snakemake would rerun
every job of a script whose file was touched.
"""

import argparse
import time
from pathlib import Path
from typing import Any

from mixsite.calculators.espresso.calculation import Calculation
from mixsite.calculators.espresso.runner import run
from mixsite.calculators.espresso.settings import PwSettings
from mixsite.calculators.outside.request import FORMAT, Request
from mixsite.calculators.store import Failure, Result, Store
from mixsite.files import stamp
from mixsite.workflow.chain import next_calculation
from mixsite.workflow.job import logged_to
from mixsite.workflow.recorded import load

START_UP_SECONDS = 30
"""Snakemake starts twice on the node before this does, within the job's time limit."""


def main() -> None:
    parser = argparse.ArgumentParser()
    for name in ("marker", "settings", "log"):
        parser.add_argument(name)
    parser.add_argument("--launcher")
    for name in ("--ranks", "--minutes", "--tries-left"):
        parser.add_argument(name, type=int)
    job = parser.parse_args()
    with logged_to(job.log):
        marker, pw = Path(job.marker), PwSettings(**load(job.settings))
        request, store = load(marker.with_suffix(".json")), Store(pw.store)
        seconds = 60 * job.minutes - START_UP_SECONDS if job.minutes else None
        if request["format"] == stamp(*FORMAT)["format"]:
            from mixsite.calculators.outside import runner

            outcome = runner.run(Request.from_json(request), store, seconds)
        else:
            outcome = _run_chain(request, store, pw, job, seconds)
        print(f"{outcome.energy} eV" if isinstance(outcome, Result) else f"Failed: {outcome.cause}")
        marker.write_text(outcome.key + "\n")


def _run_chain(
    request: dict[str, Any],
    store: Store,
    pw: PwSettings,
    job: argparse.Namespace,
    seconds: float | None,
) -> Result | Failure:
    """The last link's outcome. After a stop, the store answers the links that had finished."""
    began, calculation = time.monotonic(), Calculation.from_json(request)
    pw = pw.model_copy(update={"attempts": min(pw.attempts, request.get("attempts", pw.attempts))})
    while True:
        outcome = run(
            calculation,
            store,
            pw,
            launcher=job.launcher,
            ranks=job.ranks,
            seconds=seconds and max(seconds - (time.monotonic() - began), 1.0),
            last_attempt=not job.tries_left,
        )
        if isinstance(outcome, Failure):
            return outcome
        if not (following := next_calculation(calculation, outcome, request, store)):
            return outcome
        print(f"{outcome.energy} eV, which calls for another run")
        calculation = following


if __name__ == "__main__":
    main()
