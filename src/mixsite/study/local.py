"""Runs a calculator's jobs on this machine, with a progress bar."""

from collections.abc import Sequence
from contextlib import chdir
from pathlib import Path
from typing import Any

from joblib import Parallel, cpu_count, delayed
from tqdm import tqdm

from mixsite.calculators.interface import Calculator
from mixsite.calculators.outside.handout import HandOut

Job = Sequence[Any]
"""Requests of the calculator's own kind."""


def run_jobs(
    calculator: Calculator[Any], jobs: Sequence[Job], cores: int | None, title: str | None
) -> None:
    """Each job takes one core. Without a `title` there is no bar."""
    if isinstance(calculator, HandOut):
        calculator.compute([request for job in jobs for request in job])
        return
    calculator.install()
    # DFT runs in processes of its own, which threads can wait for.
    in_python = jobs[0][0].method == "potential"
    parallel = Parallel(
        min(cores or cpu_count(), len(jobs)),
        prefer="processes" if in_python else "threads",
        return_as="generator_unordered",
    )
    with tqdm(total=sum(map(len, jobs)), desc=title, unit="", disable=not title) as bar:
        for count in parallel(delayed(_compute)(calculator, job, Path.cwd()) for job in jobs):
            bar.update(count)


def _compute(calculator: Calculator[Any], job: Job, folder: Path) -> int:
    # joblib keeps its processes between calls, while the user may have changed folder.
    with chdir(folder):
        calculator.compute(job)
    return len(job)
