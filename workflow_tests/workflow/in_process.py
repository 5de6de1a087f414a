"""A study's rounds, played in the current folder without Snakemake."""

import json
from pathlib import Path
from types import SimpleNamespace

from mixsite.calculators.outside.request import Request
from mixsite.calculators.outside.runner import run
from mixsite.config import load_config
from mixsite.workflow.orderings import enumerate_orderings
from mixsite.workflow.plans import Plan, batch_markers, runs_folder
from mixsite.workflow.project import Project
from mixsite.workflow.relaxation import relax_batch
from mixsite.workflow.rounds import plan_round
from mixsite.workflow.study import Study


def start(compound, **config):
    """The study of one compound, and what the config plans for it."""
    Path("config.yaml").write_text(json.dumps({"compounds": {"x": compound}, **config}))
    project = Project(load_config())
    planned, inputs = project.compounds["x"], SimpleNamespace(configurations="listed.parquet")
    for name in ("orderings", "dft", "pw"):
        setattr(inputs, name, f"{name}.json")
        step = name if name == "pw" else f"compounds/x/{name}"
        Path(f"{name}.json").write_text(project.recorded.text(step))
    enumerate_orderings(planned.orderings_record(), inputs.configurations, "summary.json")
    return Study.read(inputs, any_cell=True), planned


def rounds(study, planned):
    """Yields each plan, once its relaxations are done, with the job files of its DFT runs."""
    previous = None
    for number, path in enumerate(planned.plans(), 1):
        plan_round(study, planned.learning_record(), number, previous, path)
        plan, previous = Plan.read(path), path
        for marker in batch_markers(path, plan.batches):
            relax_batch(marker)
        files = (runs_folder(path) / f"{name}.json" for name in plan.pending)
        yield plan, [json.loads(file.read_text()) for file in files]


def last_plan(study, planned):
    """Plays every round, with the compound's own `code`."""
    for plan, jobs in rounds(study, planned):
        for job in jobs:
            run(Request.from_json(job), study.store)
        last = plan
    return last
