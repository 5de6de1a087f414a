"""One crystal's study: it proposes calculations, is told their results, and gives the answers."""

import os
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from mixsite.calculators.interface import Calculator, Request
from mixsite.calculators.outside.request import OutsideRequest
from mixsite.errors import MixsiteError
from mixsite.files import PathLike, safe_name
from mixsite.models.threads import one_thread
from mixsite.study.default_potential import default_potential, needs_default
from mixsite.study.outline import Outline
from mixsite.study.settings import StudySettings

if TYPE_CHECKING:
    from ase import Atoms

    from mixsite.study.plan import RoundPlan
    from mixsite.study.result import StudyResult
    from mixsite.study.rounds import Planned
    from mixsite.study.steps import Steps


class Study:
    """How a crystal with mixed sites orders, from a potential and as little DFT as will do.

    `crystal` is a file's path, a `Crystal`, or an ASE or pymatgen structure. `settings` is a dict
    of the config's sections (`learning`, `dft`, `potential`, `thermo`, ...) and of a compound's own
    keys (`substitute`, `exchange`, `code`, ...). `name` is the compound's, by default the file's.

    Every relaxation and DFT run is kept in the store, `pw.store`. So a study that is started again,
    here or by the workflow, repeats none.
    """

    def __init__(
        self,
        crystal: Any,
        settings: StudySettings | Mapping[str, Any] | None = None,
        *,
        name: str | None = None,
    ) -> None:
        if name is None:
            name = Path(crystal).stem if isinstance(crystal, str | os.PathLike) else "compound"
        settings = StudySettings.for_compound(settings, name)
        self.outline = outline = Outline(safe_name(name), crystal, settings)
        if needs_default(outline):
            potential = outline.settings.potential.named(default_potential([outline]))
            outline.settings = outline.settings.model_copy(update={"potential": potential})
        self._folder: Path | None = None
        self._stages: list[list[Planned]] = []
        """What each round has asked for, and then what the answers have."""

    @classmethod
    def in_folder(cls, crystal: Any, settings: StudySettings, folder: PathLike) -> Self:
        """A study whose `steps` read what earlier ones wrote to `folder`, as the workflow's do."""
        study = cls(crystal, settings)
        study._folder = Path(folder)
        study.outline.name = study._folder.name
        return study

    @cached_property
    def steps(self) -> "Steps":
        from mixsite.report.measured import read_measured
        from mixsite.report.results import Results
        from mixsite.study.steps import Steps

        measured = read_measured(self.outline.settings.measured)
        return Steps(self.outline, Results(self._folder, measured))

    def propose(self) -> list[Request]:
        """The requests that the study waits for; none once it has all that it needs.

        They do not depend on each other. Each has a `name`, a `method` (`potential` or `DFT`) and
        `atoms()`. Until all are answered, by `calculate` or `tell`, the rest are proposed again.
        """
        while not (jobs := self._jobs()) and len(self._stages) <= len(self.outline.rounds):
            with one_thread():
                self._stages.append(self._next_stage())
        return [request for job in jobs for request in job]

    def tell(self, request: Request, answer: "Atoms | float | None") -> None:
        """Store your own code's answer to a DFT request.

        That is the structure with its results attached, as ASE's calculators and readers leave
        them; or just the energy in eV per cell; or None if the run failed.
        """
        from mixsite.calculators.outside.handout import take_answer

        if request.method == "potential":
            raise MixsiteError(
                f"{request.name}: is for the potential. Pass it to `calculate`; to use a potential "
                "of your own, name it in the settings."
            )
        if not isinstance(request, OutsideRequest):
            raise MixsiteError(
                f"{request.name}: is for pw.x, and another code's energy would pass for pw.x's. "
                'Add "code": {"format": "extxyz", "label": "my method"} to the settings.'
            )
        take_answer(request, answer, self.outline.store)

    def calculate(
        self, requests: Sequence[Request], *, cores: int | None = None, progress: bool = True
    ) -> None:
        """Answer proposed requests on this machine, by default with all its cores."""
        from mixsite.study.local import run_jobs

        wanted = {request.key for request in requests}
        jobs = [[one for one in job if one.key in wanted] for job in self._jobs()]
        number, rounds = len(self._stages), len(self.outline.rounds)
        stage = f"round {number} of {rounds}" if number <= rounds else "last runs"
        for method in ("potential", "DFT"):
            if own := [job for job in jobs if job and job[0].method == method]:
                title = f"{self.outline.name}, {stage}, {method}" if progress else None
                run_jobs(self.calculator(method), own, cores, title)

    def run(self, *, cores: int | None = None, progress: bool = True) -> "StudyResult":
        """Compute whatever is left, on this machine, and give the answers.

        With a hand-out, this stops with a `MixsiteError` at each round. Compute its folders, and
        run again.
        """
        from mixsite.study.result import StudyResult

        if self.outline.hands_out:
            self.calculator("DFT").compute([])
        while requests := self.propose():
            self.calculate(requests, cores=cores, progress=progress)
            if (code := self.outline.settings.code) and (left := self._jobs()):
                raise MixsiteError(
                    f"{self.outline.name} waits for {len(left)} of your runs in "
                    f"{Path(code.folder, self.outline.name)}/. Compute them, then run again."
                )
        relaxation = self._ended(self._stages[-1][0]) if self.outline.settings.relax else None
        return StudyResult.of(self.steps, relaxation, cores, progress)

    def calculator(self, method: str) -> Calculator[Any]:
        """What answers the requests of the `potential`, or those of `DFT`."""
        from mixsite.calculators.espresso.calculator import EspressoCalculator
        from mixsite.calculators.outside.calculator import AseCalculator
        from mixsite.calculators.outside.handout import HandOut
        from mixsite.calculators.potential.calculator import PotentialCalculator

        settings, store = self.outline.settings, self.outline.store
        if method == "potential":
            return PotentialCalculator(settings.potential, store)
        if settings.code is None:
            return EspressoCalculator(store, settings.pw, settings.dft)
        if settings.code.hands_out:
            return HandOut(Path(settings.code.folder, self.outline.name), store)
        return AseCalculator(store)

    def _jobs(self) -> list[list[Request]]:
        """What is left of the current stage."""
        store = self.outline.store
        jobs: list[Sequence[Request]] = []
        for planned in self._stages[-1] if self._stages else ():
            jobs += [*planned.batches, *([run] for run in planned.runs)]
        return [left for job in jobs if (left := [one for one in job if one.is_pending(store)])]

    def _ended(self, planned: "Planned") -> "RoundPlan":
        """Its plan, in which each run has the key of the last calculation that it called for."""
        planned.plan.runs |= {run.name: run.latest(self.outline.store).key for run in planned.runs}
        return planned.plan

    def _next_stage(self) -> "list[Planned]":
        outline, steps, done = self.outline, self.steps, len(self._stages)
        if not done:
            outline.check()
        last = self._ended(self._stages[-1][0]) if done else None
        if done < len(outline.rounds):
            return [steps.plan_round(done + 1, last)]
        files = steps.results.files
        files |= steps.collect_energies(last) if last else steps.import_energies()
        files |= steps.fit_expansions()
        files |= steps.find_ground_states()
        stage = [steps.plan_relaxation()] if outline.settings.relax else []
        return stage + ([steps.plan_metal()] if outline.metal.source == "DFT" else [])
