"""One `run_scf` job: a calculation, and those that its result calls for.

It is a module that the rule's shell command starts, and not a script, since Snakemake would rerun
every job of a script whose file was touched.
"""

import argparse
import math
import time
from pathlib import Path

from mixsite.calculators.espresso.calculation import Calculation
from mixsite.calculators.espresso.calculator import EspressoCalculator
from mixsite.calculators.espresso.settings import PwSettings
from mixsite.calculators.outside.calculator import AseCalculator
from mixsite.calculators.outside.request import OutsideRequest
from mixsite.calculators.store import Store
from mixsite.files import stamp
from mixsite.workflow.job import logged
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
    with logged(job.log):
        marker, pw = Path(job.marker), PwSettings(**load(job.settings))
        content, store = load(marker.with_suffix(".json")), Store(pw.store)
        deadline = time.monotonic() + 60 * (job.minutes or math.inf) - START_UP_SECONDS
        request: OutsideRequest | Calculation
        if content["format"] == stamp(*OutsideRequest.FORMAT)["format"]:
            request = OutsideRequest.from_json(content)
            AseCalculator(store, deadline).compute([request])
        else:
            request, last = Calculation.from_json(content), not job.tries_left
            node = {"launcher": job.launcher, "ranks": job.ranks, "deadline": deadline}
            EspressoCalculator(store, pw, last_attempt=last, **node).compute([request])
        marker.write_text(request.latest(store).key + "\n")


if __name__ == "__main__":
    main()
