import os
import re
import shlex
import sys
from contextlib import contextmanager
from pathlib import Path

from snakemake.exceptions import IncompleteCheckpointException

from mixsite.config import COMPOUND_NAME, load_config
from mixsite.descriptors.settings import DESCRIPTORS
from mixsite.errors import MixsiteError
from mixsite.process import collect_rarely
from mixsite.workflow.job import BRIEF, RETRY_FAILED, THERMAL_TABLES, asks_for_gpu
from mixsite.workflow.progress import tables_with_lost_cifs
from mixsite.workflow.project import Project
from mixsite.workflow.recorded import PATTERN as SETTINGS_FILE
from mixsite.workflow.slurm import adapt_plugins, ranks
from mixsite.workflow.status import waiting
from mixsite.workflow.terminal import be_brief, closing_words
from mixsite.yaml_file import typed

SCF_RETRIES = 2
# `workflow.dryrun` is still false while the Snakefile is read.
DRY_RUN = workflow.output_settings.dryrun
RETRYING = RETRY_FAILED in os.environ

collect_rarely()
adapt_plugins()
# Snakemake writes this path into its commands unquoted, so a space in it would fail every job.
if Path(sys.executable).exists():
    sys.executable = shlex.quote(sys.executable)


@contextmanager
def without_traceback():
    try:
        yield
    except MixsiteError as error:
        # Snakemake would add a traceback to any exception from a Snakefile.
        sys.exit(f"Error: {error}")


# There is no `configfile:` directive, since Snakemake would merge --configfile into that file.
with without_traceback():
    settings = load_config(workflow.overwrite_configfiles, typed(workflow.config_settings.config))
    project = Project(settings, starting=workflow.is_main_process and not DRY_RUN)
    if workflow.is_main_process:
        project.check()
        if BRIEF in os.environ:
            be_brief(project, DRY_RUN)
        if not DRY_RUN:
            project.prepare(RETRYING)
            # With no job to run, Snakemake would say only that there is nothing to be done.
            if awaited := waiting(project):
                print(awaited, file=sys.stderr)
recorded = project.recorded


wildcard_constraints:
    compound=COMPOUND_NAME,
    diagram=COMPOUND_NAME,
    descriptor="|".join(DESCRIPTORS),
    digests=r"[0-9a-f]+/[0-9a-f]+",
    round=r"\d+",


def redo(path):
    """Make a file again, although Snakemake cannot tell that it is stale."""
    workflow.dag.forcefiles.add(path)


def fetch_gpu_libraries():
    training = [job for job in workflow.dag.needrun_jobs() if job.name.startswith("train_")]
    if settings.install_cuda and any(asks_for_gpu(job.resources) for job in training):
        from mixsite.calculators.cuda import fetch_cuda

        with without_traceback():
            fetch_cuda()


def final_targets(_):
    waits = {name: waits_for(compound) for name, compound in project.compounds.items()}
    # Listing each part makes Snakemake notice that one was deleted.
    targets = [file for name, left in waits.items() for file in left or compound_parts(name)]
    if waits and not any(waits.values()):
        targets += expand(rules.join_lattices.output, diagram=list(settings.diagrams))
        targets.append(rules.write_report.output[0])
    return targets + (CLASSIFICATION_TARGETS if settings.classification else [])


def settings_of(step):
    return SETTINGS_FILE.format(step=step)


def compound_settings(step):
    return settings_of(f"compounds/{{compound}}/{step}")


# Every step builds its study from these. Its other settings files say when it is stale.
STUDY_SETTINGS = ancient(compound_settings("study"))


def compounds_with(energies):
    """A pattern for the compounds that have, or have not, energies from elsewhere."""
    names = [name for name, one in settings.compounds.items() if bool(one.energies) == energies]
    return "|".join(map(re.escape, names)) or "(?!)"


def redo_if_changed(wildcards):
    if recorded.differs(wildcards.step):
        redo(settings_of(wildcards.step))
    return []


def settings_text(wildcards):
    return recorded.text(wildcards.step)


def runs_of(planner, compound, plan):
    """A plan, and the jobs that it asks for.

    Snakemake's dry run stops at a checkpoint, so there the jobs that may follow are stand-ins.
    """
    progress = project.progress[compound.name]
    if progress.has_retries(plan, RETRYING and DRY_RUN):
        redo(plan)
    try:
        planner.get(**re.fullmatch(planner.rule.output[0].regex(), plan).groupdict())
    except IncompleteCheckpointException as pending:
        most = progress.placeholders(plan, RETRYING) if DRY_RUN else []
        return {"plan": pending.targetfile, "runs": most}
    return {"plan": plan, "runs": progress.markers(plan)}


def waits_for(compound):
    """What is left to make of a compound that waits for the user's own DFT code, or None."""
    for plan in compound.plans() if compound.hands_out and not workflow.remote_exec else []:
        due = runs_of(checkpoints.plan_round, compound, plan)
        if due["plan"] is not plan or project.progress[compound.name].awaited(plan):
            return [due["plan"], *due["runs"]]
    return None


def installations(wildcards):
    compound = project.compounds[wildcards.compound]
    needed = {"espresso": compound.uses_espresso, "potential": compound.uses_potential}
    template = "results/{compound}/dft/{program}.installed"
    programs = [program for program, used in needed.items() if used]
    return [ancient(path) for path in expand(template, compound=compound.name, program=programs)]


def round_runs(wildcards, number=None):
    if workflow.remote_exec:  # a cluster job needs nothing from so far upstream
        return {}
    compound = project.compounds[wildcards.compound]
    number = number or len(compound.rounds)
    return runs_of(checkpoints.plan_round, compound, compound.round_plan(number))


def previous_round(wildcards):
    number = int(wildcards.round)
    return round_runs(wildcards, number - 1) if number > 1 else {}


def last_round(wildcards):
    return round_runs(wildcards)


def relaxations(wildcards):
    compound = project.compounds[wildcards.compound]
    return runs_of(checkpoints.plan_relaxation, compound, compound.relax_plan())


def tries_left(wildcards, attempt):
    return SCF_RETRIES + 1 - attempt


def scf_options(wildcards, threads, resources):
    # Only a cluster enforces the time limit.
    minutes = resources.get("runtime", 0) if workflow.remote_exec else 0
    return [
        f"--launcher={resources.get('mpi', '')}",
        f"--ranks={ranks(resources, threads)}",
        f"--minutes={minutes}",
        f"--tries-left={resources.tries_left}",
    ]


def model_descriptor(wildcards):
    family, _, descriptor = wildcards.model.partition("-")
    if family == "cluster":
        return expand(rules.fit_expansion.output.models, compound=wildcards.compound)[0]
    if family == "hdnn":
        return settings_of("descriptors/acsf")
    template = rules.compute_descriptor.output[0]
    return (
        expand(template, compound=wildcards.compound, descriptor=descriptor)[0]
        if descriptor
        else []
    )


def model_tables(wildcards):
    models = project.compounds[wildcards.compound].models
    return {
        table: expand(MODEL_FILES[table], compound=wildcards.compound, model=models)
        for table in ("errors", "held_out", "curve")
    }


def comparison(wildcards):
    files = rules.compare_models.output if project.compounds[wildcards.compound].models else []
    return expand(files, compound=wildcards.compound)


def compound_parts(name):
    compound = project.compounds[name]
    steps = [rules.enumerate_orderings, rules.fit_expansion, rules.analyse_compound]
    steps += [rules.sample_bulk, rules.draw_figures, rules.name_structure_type]
    steps += [rules.derive_voltage, rules.fit_bowing, rules.compute_diffraction]
    steps += [rules.rank_relaxed] if compound.settings.relax else []
    steps += [rules.compare_models] if compound.models else []
    files = [*ENERGY_FILES.values(), *(file for step in steps for file in step.output)]
    for table in tables_with_lost_cifs(Path("results", name)):
        redo(str(table))
    return expand(files, compound=name)


def report_parts(_):
    return [file for name in settings.compounds for file in compound_parts(name)]


def allow_cpu(wildcards, resources):
    # Snakemake does not track params that take resources, so changing this retrains nothing.
    return settings.allow_cpu
