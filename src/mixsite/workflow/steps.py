"""Takes one step of a compound's `Study` for a rule, and writes what it gives."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from mixsite.errors import MixsiteError
from mixsite.files import PathLike
from mixsite.study.settings import StudySettings
from mixsite.study.study import Study
from mixsite.workflow.job import Job, check_gpu
from mixsite.workflow.plans import read_plan, write_plan
from mixsite.workflow.recorded import load

if TYPE_CHECKING:
    from mixsite.outputs import Files
    from mixsite.study.rounds import Planned


def load_study(path: PathLike) -> Study:
    """From a compound's `study` settings."""
    content = load(path)
    settings = StudySettings.model_validate_json(json.dumps(content["settings"]))
    return Study.in_folder(content["cif"], settings, Path("results", Path(path).parent.name))


def take_step(job: Job) -> None:
    study = load_study(job.input["study"])
    if job.rule.startswith("install_"):
        study.calculator("potential" if job.rule == "install_potential" else "DFT").install()
    elif job.rule.startswith("plan_"):
        planned = _plan(study, job)
        if study.outline.hands_out:
            study.calculator("DFT").compute(planned.runs)
        write_plan(job.output[0], planned, study.outline.settings.pw.store)
    else:
        from mixsite.outputs import write_files

        write_files(Path("results", study.outline.name), _files(study, job))
        for output in map(Path, job.output):
            if not output.suffix:  # a folder, which may be left empty
                output.mkdir(exist_ok=True)


def write_report(
    studies: Sequence[str], diagrams: Sequence[str], config: PathLike, path: PathLike
) -> None:
    from mixsite.outputs import write_files
    from mixsite.report.page import report_page

    compounds = {
        study.outline.name: (study.outline.settings, study.steps.results)
        for study in map(load_study, studies)
    }
    write_files(".", {str(path): report_page(compounds, load(config), list(map(Path, diagrams)))})


def write_diagram(studies: Sequence[str], folder: PathLike, cores: int) -> None:
    from mixsite.study.diagrams import joint_diagram

    members = {study.outline.name: study.steps for study in map(load_study, studies)}
    joint_diagram(members, None, cores).write(folder)


def _plan(study: Study, job: Job) -> "Planned":
    if job.rule == "plan_round":
        previous = job.input.get("plan")
        number = int(job.wildcards["round"])
        return study.steps.plan_round(number, read_plan(previous) if previous else None)
    return study.steps.plan_metal() if job.rule == "plan_metal" else study.steps.plan_relaxation()


def _files(study: Study, job: Job) -> "Files":
    if job.rule == "enumerate_orderings":
        from mixsite.sampling.lowest_ewald import write_configurations
        from mixsite.study.listing import describe_cell

        # Streamed, so that a login node need not hold them all.
        return describe_cell(
            study.outline, write_configurations(study.outline.space, job.output[0])
        )
    steps = study.steps
    match job.rule:
        case "collect_energies":
            return steps.collect_energies(read_plan(job.input["plan"]))
        case "rank_relaxed":
            return steps.rank_relaxed(read_plan(job.input["plan"]))
        case "sample_bulk":
            for name in ("snapshots.extxyz", "phases.tdb"):
                Path(job.output[0]).with_name(name).unlink(missing_ok=True)
            return steps.sample_bulk(job.threads)
        case "compute_descriptor":
            return steps.compute_descriptor(job.wildcards["descriptor"])
        case "fit_model" | "train_network":
            if job.rule == "train_network":
                check_gpu(job)
            return steps.fit_model(job.wildcards["model"])
        case "derive_voltage":
            try:
                return steps.derive_voltage()
            except MixsiteError:
                if finished := job.input.get("run"):  # so that the metal's run is made again
                    Path(finished).unlink()
                raise
    return {
        "name_structure_type": steps.name_structure_type,
        "import_energies": steps.import_energies,
        "fit_expansion": steps.fit_expansions,
        "analyse_compound": steps.find_ground_states,
        "fit_bowing": steps.fit_bowing,
        "compute_diffraction": steps.compute_diffraction,
        "compare_models": steps.compare_models,
        "draw_figures": steps.draw_figures,
    }[job.rule]()
