"""What the config asks for one compound: its cell, its rounds, and the paths of their plans."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from mixsite.calculators.espresso.settings import NUMERICS, DftSettings
from mixsite.config import Config
from mixsite.errors import MixsiteError
from mixsite.files import digest, file_digest
from mixsite.learning.schedule import Round
from mixsite.learning.settings import LearningSettings
from mixsite.workflow.records import (
    ImportRecord,
    LearningRecord,
    MethodRecord,
    OrderingsRecord,
    StructureRecord,
)

if TYPE_CHECKING:
    from mixsite.orderings.space import Space

FEWEST_TO_COMPARE = 4
"""Energies needed to measure a model's error."""


class CompoundPlan:
    def __init__(self, name: str, config: Config) -> None:
        self.name, self.config = name, config
        self.settings = config.compounds[name]

    def steps(self) -> dict[str, Callable[[], object]]:
        """For each step, a function that gives its settings."""
        return {
            "structure": self.structure_record,
            "orderings": self.orderings_record,
            "dft": self.method_record,
            "learning": self.learning_record,
            "import": self.import_record,
            "relax": lambda: self.settings.relax,
            "measured": self._measured,
        }

    def structure_record(self) -> StructureRecord:
        given = self.settings.model_dump(include={"cif", "block", "symmetry_tolerance"})
        return StructureRecord(**given, sha256=file_digest(self.settings.cif))

    def orderings_record(self) -> OrderingsRecord:
        return OrderingsRecord(
            structure=self.structure_record(),
            given=self.settings.orderings,
            listed=self.space.settings,
            spin=DftSettings(
                **self.settings.dft.model_dump(include={"spin", "moments", "spin_down"})
            ),
        )

    def method_record(self) -> MethodRecord:
        settings = self.settings
        potential = settings.potential if self.uses_potential else None
        return MethodRecord(
            dft=settings.dft,
            potential=potential,
            code=settings.code,
            digest=digest([settings.dft.fingerprint(), potential and potential.fingerprint()]),
            store=self.config.pw.store,
        )

    def learning_record(self) -> LearningRecord:
        species = max((len(one.shares) for one in self.space.mixed), default=0)
        return LearningRecord(
            learning=self.learning,
            cluster=self.config.models.cluster,
            configurations=self.space.selected,
            wide=len(self.space.compositions) > 1 or species > 2,
            spins=self.learning.cells == "any" and self._is_magnetic,
            ordered=not self.space.mixed,
        )

    def import_record(self) -> ImportRecord:
        energies = self.settings.energies
        return ImportRecord(
            energies=energies,
            digest=_contents(Path(energies)) if energies else "",
            accept=self.settings.accept,
            replay=self.learning_record() if self.settings.replay else None,
        )

    @property
    def uses_potential(self) -> bool:
        return self.settings.dft.geometry == "potential" and not self.settings.energies

    @property
    def uses_espresso(self) -> bool:
        runs = any(one.runs for one in self.rounds)
        return bool(self.settings.relax) or (runs and not self.settings.code)

    @property
    def hands_out(self) -> bool:
        return bool(self.settings.code and self.settings.code.hands_out)

    @cached_property
    def space(self) -> "Space":
        """That of the listed cell."""
        from mixsite.orderings.space import build_space
        from mixsite.workflow.listed_cell import listed_space
        from mixsite.workflow.orderings import crystal_of, with_pattern

        with self._named():
            crystal, settings = crystal_of(self.structure_record()), self.settings.orderings
            if self.settings.names_cell:
                space = build_space(crystal, settings)
            else:
                space = listed_space(crystal, settings, keep_own=self._asks_for_one_cell)
            return with_pattern(space, self.settings.dft)

    @cached_property
    def learning(self) -> LearningSettings:
        """With `cells` decided."""
        one_cell = self._asks_for_one_cell or not (self.space.mixed or self._is_magnetic)
        return self.settings.learning.model_copy(
            update={"cells": "supercell" if one_cell else "any"}
        )

    @cached_property
    def rounds(self) -> list[Round]:
        if self.settings.energies:
            return []
        return self.learning_record().rounds(potential=self.uses_potential)

    @property
    def models(self) -> list[str]:
        """The models to compare: none, if there will be too few energies."""
        most = self.space.selected
        if self.settings.replay or (self.rounds and self.learning.budget != 0):
            most = self.learning.runs(most)
        return self.config.models.use if self.space.mixed and most >= FEWEST_TO_COMPARE else []

    def check(self) -> None:
        from mixsite.calculators.espresso.check import check_executable, check_settings
        from mixsite.calculators.espresso.chemistry import elements_of
        from mixsite.calculators.potential.environment import check_elements
        from mixsite.calculators.potential.hubbard import check_one_scale, has_two_scales
        from mixsite.workflow.orderings import mixture_of

        if not Path(self.settings.cif).is_file():
            raise MixsiteError(f"compounds.{self.name}.cif: {self.settings.cif} is not a file.")
        space, settings = self.space, self.settings
        with self._named():
            _ = space.selected
            if self.settings.measured:
                from mixsite.report.measured import read_measured

                read_measured(self.settings.measured)
            if self.uses_potential:
                check_elements(self.settings.potential, elements_of(space.geometry))
                if self.learning.budget == 0 and has_two_scales(settings.potential, space.geometry):
                    check_one_scale(settings.potential, mixture_of(self.orderings_record()))
            if self.uses_espresso:
                check_settings(space.geometry, self.settings.dft)
                check_executable(self.config.pw)

    @cached_property
    def folder(self) -> str:
        """Named by all that decides the runs' results."""
        space, settings = self.space, self.settings
        content = [
            space.geometry.to_json(),
            space.compositions,
            space.exclusions.tolist(),
            space.settings.model_dump(include={"selection", "keep", "seed", "charges"}),
            _without_numerics(settings.dft).fingerprint(),
            self.uses_potential and settings.potential.fingerprint(),
            settings.code and settings.code.fingerprint(),
        ]
        return f"results/{self.name}/dft/{digest(content)[:10]}"

    def round_plan(self, number: int) -> str:
        """The plan of a round, counted from 1."""
        return f"{self._rounds_folder}/round-{number}.json"

    def relax_plan(self) -> str:
        relax = self.settings.relax and self.settings.relax.model_dump()
        return f"{self.folder}/{digest([relax, self.settings.dft.fingerprint()])[:6]}/relax.json"

    def plans(self) -> dict[str, Round]:
        """Every plan's path, in order, with the most that it may hold."""
        plans = {self.round_plan(number): one for number, one in enumerate(self.rounds, 1)}
        if relax := self.settings.relax:
            most = min(relax.lowest * len(self.space.compositions), self.space.selected)
            plans[self.relax_plan()] = Round(runs=most)
        return plans

    @cached_property
    def _rounds_folder(self) -> str:
        """A raised budget keeps it."""
        dft = self.settings.dft
        choice = self.learning.model_dump(exclude={"budget", "core_hours"})
        cluster = self.config.models.cluster.model_dump()
        name = digest(
            [choice, cluster, self._is_magnetic, dft.fingerprint(), dft.keep_other_states]
        )[:6]
        return f"{self.folder}/{name}"

    @property
    def _asks_for_one_cell(self) -> bool:
        tie = self.config.tie_to_one_cell(self.settings)
        return bool(tie) or self.settings.learning.cells == "supercell"

    @cached_property
    def _is_magnetic(self) -> bool:
        """Whether there is a magnetic order for DFT to find."""
        from mixsite.calculators.espresso.spin import magnetic_elements

        elements = magnetic_elements(self.space.geometry, self.settings.dft)
        return bool(elements) and self.settings.learning.budget != 0

    def _measured(self) -> dict[str, str] | None:
        path = self.settings.measured
        return {"path": path, "sha256": file_digest(path)} if path else None

    @contextmanager
    def _named(self) -> Iterator[None]:
        try:
            yield
        except MixsiteError as error:
            raise MixsiteError(f"compounds.{self.name}: {error}") from None


def _without_numerics(dft: DftSettings) -> DftSettings:
    extra = {
        namelist: kept
        for namelist, variables in dft.extra.items()
        if (kept := {name: value for name, value in variables.items() if name not in NUMERICS})
    }
    return dft.model_copy(update={"extra": extra})


def _contents(path: Path) -> str:
    """A folder of outputs can be gigabytes, so its files count by size and date."""
    if path.is_file():
        return file_digest(path)
    files = {str(file): file.stat() for file in path.rglob("*") if file.is_file()}
    return digest({name: [status.st_size, status.st_mtime_ns] for name, status in files.items()})
