"""A round's plan as a file, and the files of its jobs beside it."""

import shutil
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

from mixsite.files import PathLike, from_fields, read_json, write_json
from mixsite.study.plan import RoundPlan

if TYPE_CHECKING:
    from mixsite.study.rounds import Planned

FORMAT = ("plan", 2)
BATCH_FORMAT = ("batch", 2)


def read_plan(path: PathLike) -> RoundPlan:
    """With each run's key that of the last calculation that its job made."""
    plan = from_fields(RoundPlan, read_json(path, *FORMAT))
    for name in plan.pending:
        if marker(path, name).exists():
            plan.runs[name] = marker(path, name).read_text().strip() or plan.runs[name]
    return plan


def write_plan(path: PathLike, planned: "Planned", store: str) -> None:
    shutil.rmtree(runs_folder(path), ignore_errors=True)
    for batch, done in zip(planned.batches, batch_markers(path, len(planned.batches)), strict=True):
        content = {"store": store, "requests": [request.to_json() for request in batch]}
        write_json(done.with_suffix(".json"), *BATCH_FORMAT, content)
    for request in planned.runs:
        file = marker(path, request.name).with_suffix(".json")
        write_json(file, *request.FORMAT, request.to_json())
    write_json(path, *FORMAT, asdict(planned.plan))


def runs_folder(plan: PathLike) -> Path:
    """Holds NAME.json, what a job computes, and the marker that the job leaves."""
    return Path(plan).with_suffix("")


def marker(plan: PathLike, name: str) -> Path:
    return runs_folder(plan) / f"{name}.done"


def batch_markers(plan: PathLike, batches: int) -> list[Path]:
    return [runs_folder(plan) / f"batch-{number + 1}.relaxed" for number in range(batches)]
