"""What `mixsite run` shows in place of Snakemake's account of every job.

Snakemake's log file still gets all of it, and its warnings and errors still reach the terminal.
"""

import logging
import sys
from collections import Counter
from contextlib import suppress
from pathlib import Path

from snakemake_interface_logger_plugins.common import LogEvent

from mixsite.workflow import status
from mixsite.workflow.plans import read_plan
from mixsite.workflow.project import Project

STAGES = {
    "installing programs": ("install_espresso", "install_potential"),
    "listing orderings": ("enumerate_orderings",),
    "choosing orderings": ("plan_round", "plan_relaxation", "plan_metal"),
    "relaxing with the potential": ("relax_batch",),
    "DFT": ("run_scf",),
    "fitting the cluster model": ("collect_energies", "import_energies", "fit_expansion"),
    "finding ground states": ("analyse_compound", "rank_relaxed"),
    "thermal averages": ("sample_bulk", "join_lattices"),
    "diffraction and other properties": ("compute_diffraction", "derive_voltage", "fit_bowing"),
    "comparing models": ("compute_descriptor", "fit_model", "train_network", "compare_models"),
    "drawing figures": ("draw_figures",),
    "writing the report": ("write_report",),
}
_STAGE_OF = {rule: stage for stage, rules in STAGES.items() for rule in rules}
_UNSHOWN = ("all", "total", "record_settings", "name_structure_type")
_SHOWN_MESSAGES = (
    "Nothing to be done",
    "Unlocked",
    "Terminating",
    "Will exit",
    "Trying to restart",
)
PROGRESS_LINES = 20
"""The most lines that count one round's DFT runs."""


def be_brief(project: Project, dry_run: bool) -> None:
    from snakemake.logging import logger

    for handler in logger.handlers:
        if handler.name == "DefaultStreamHandler":
            handler.addFilter(_Brief(project, dry_run))


class _Brief(logging.Filter):
    def __init__(self, project: Project, dry_run: bool) -> None:
        super().__init__()
        self.project, self.dry_run = project, dry_run
        self.stream = sys.stdout if dry_run else sys.stderr
        self.said: set[str] = set()
        self.plans: dict[int, tuple[str, str]] = {}
        """The compound and the plan of each running `run_scf` job."""
        self.finished: Counter[str] = Counter()

    def filter(self, record: logging.LogRecord) -> bool:
        fields, event = vars(record), getattr(record, "event", None)
        if event == LogEvent.RUN_INFO and self.dry_run:
            self._say(self._plan(fields["stats"]))
        elif event == LogEvent.JOB_INFO and not self.dry_run:
            self._started(fields["jobid"], fields["rule_name"], dict(fields["wildcards"]))
        elif event == LogEvent.JOB_FINISHED and fields["job_id"] in self.plans:
            compound, plan = self.plans.pop(fields["job_id"])
            self.finished[plan] += 1
            done, total = self.finished[plan], len(read_plan(plan).pending)
            if done == total or not done % -(-total // PROGRESS_LINES):
                self._say(f"{compound}:   {done} of {total} runs ended", again=True)
        return record.levelno >= logging.WARNING or str(record.msg).startswith(_SHOWN_MESSAGES)

    def _started(self, job: int, rule: str, wildcards: dict[str, str]) -> None:
        compound = wildcards.get("compound")
        number = wildcards.get("round") or wildcards.get("plan", "").partition("round-")[2]
        if rule == "run_scf" and compound:
            plan = Path("results", compound, "dft", wildcards["digests"], wildcards["plan"])
            self.plans[job] = compound, f"{plan}.json"
        if rule not in _UNSHOWN:
            place = f"{compound}: " if compound else ""
            if compound and number:
                place += f"round {number} of {len(self.project.compounds[compound].rounds)}, "
            self._say(place + _stage(rule))

    def _plan(self, jobs: dict[str, int]) -> str:
        stages: Counter[str] = Counter(dict.fromkeys(STAGES, 0))
        for rule, count in jobs.items():
            stages[_stage(rule)] += count if rule not in _UNSHOWN else 0
        lines = [f"  {stage:33} {count:6,}" for stage, count in stages.items() if count]
        ending = "Nothing was computed. Add --detail to see Snakemake's account of every job."
        plan = ["", f"{'The most jobs that may run':35} {'jobs':>6}", *lines, "", ending]
        return "\n".join([*status.overview(self.project), *plan])

    def _say(self, text: str, again: bool = False) -> None:
        if again or text not in self.said:
            self.said.add(text)
            with suppress(BrokenPipeError):  # a reader such as `head` has seen enough
                print(f"{text}\n", end="", file=self.stream, flush=True)


def _stage(rule: str) -> str:
    return _STAGE_OF.get(rule, rule.replace("_", " "))


def closing_words(project: Project) -> str:
    """What a run that ended well leaves the user to do."""
    report = Path("results/report.html")
    return status.waiting(project) or (f"Done. Open {report}." if report.exists() else "Done.")
