"""Where a compound's plans go, and the settings on which each of its steps depends."""

from collections.abc import Callable
from dataclasses import asdict
from functools import cached_property
from pathlib import Path
from typing import Any

from mixsite.calculators.espresso.settings import NUMERICS, DftSettings
from mixsite.config import Config
from mixsite.errors import MixsiteError
from mixsite.files import digest, file_digest
from mixsite.learning.schedule import Round
from mixsite.study.outline import Outline

RESULTS_VERSION = 2
"""Of the files that steps hand to each other. Raising it makes them again from the store."""


class CompoundPlan(Outline):
    def __init__(self, name: str, config: Config) -> None:
        super().__init__(name, config.compounds[name].cif, config.of_study(name))

    def step_settings(self) -> dict[str, Callable[[], object]]:
        """By step, a function that gives them. A step is stale once they change.

        `study` is what every job builds its `Study` from, and makes nothing stale.
        """
        settings = self.settings
        return {
            "study": lambda: {
                "cif": self.source,
                "settings": settings.model_dump(mode="json", include=settings.model_fields_set),
            },
            "structure": self._structure,
            "orderings": lambda: {
                "structure": self._structure(),
                "given": settings.orderings,
                "listed": self.space.settings,
                "spin": settings.dft.model_dump(include={"spin", "moments", "spin_down"}),
            },
            "dft": lambda: {
                "dft": settings.dft,
                "potential": settings.potential if self.uses_potential else None,
                "code": settings.code,
                "contents": [settings.dft.fingerprint(), self._potential_fingerprint()],
                "store": settings.pw.store,
            },
            "learning": self._learning,
            "import": lambda: {
                "energies": settings.energies,
                "contents": settings.energies and _contents(Path(settings.energies)),
                "accept": settings.accept,
                "replay": settings.replay and self._learning(),
                "version": RESULTS_VERSION,
            },
            "ground_states": lambda: (
                {"lowest": settings.thermo.lowest}
                | settings.learning.model_dump(include={"max_atoms", "seed"})
            ),
            "relax": lambda: settings.relax,
            "metal": lambda: [*self.metal, settings.metal_energy, settings.gas_energy],
            "measured": lambda: settings.measured and file_digest(settings.measured),
        }

    def check(self) -> None:
        if not Path(self.source).is_file():
            raise MixsiteError(f"compounds.{self.name}.cif: {self.source} is not a file.")
        try:
            super().check()
        except MixsiteError as error:
            raise MixsiteError(f"compounds.{self.name}: {error}") from None

    @cached_property
    def folder(self) -> str:
        """Of its plans, named by all that decides the runs' results."""
        space, settings = self.space, self.settings
        content = [
            space.geometry.to_json(),
            space.compositions,
            space.exclusions.tolist(),
            space.settings.model_dump(include={"selection", "keep", "seed", "charges"}),
            _without_numerics(settings.dft).fingerprint(),
            self._potential_fingerprint(),
            settings.code and settings.code.fingerprint(),
        ]
        return f"results/{self.name}/dft/{digest(content)[:10]}"

    def round_plan(self, number: int) -> str:
        """The plan of a round, counted from 1."""
        return f"{self._rounds_folder}/round-{number}.json"

    def relax_plan(self) -> str:
        relax = self.settings.relax and self.settings.relax.model_dump()
        return f"{self.folder}/{digest([relax, self.settings.dft.fingerprint()])[:6]}/relax.json"

    def metal_plan(self) -> str:
        name = digest(self.settings.dft.fingerprint())[:6]
        return f"{self.folder}/{name}/metal-{self.metal.ion}.json"

    def plans(self) -> dict[str, Round]:
        """The path of each round's plan and of `relax`'s, with the most that it may hold."""
        plans = {self.round_plan(number): one for number, one in enumerate(self.rounds, 1)}
        if relax := self.settings.relax:
            most = min(relax.lowest * len(self.space.compositions), self.space.selected)
            plans[self.relax_plan()] = Round(runs=most)
        return plans

    @cached_property
    def _rounds_folder(self) -> str:
        """Its name leaves out the limits on DFT, so raising one keeps the earlier rounds' plans."""
        dft = self.settings.dft
        choice = self.learning.model_dump(exclude={"budget", "core_hours"})
        cluster = self.settings.models.cluster.model_dump()
        content = [choice, cluster, bool(self.magnetic), dft.fingerprint(), dft.keep_other_states]
        return f"{self.folder}/{digest(content)[:6]}"

    def _structure(self) -> dict[str, Any]:
        """With the file's checksum, so that touching it reruns nothing, and editing it does."""
        given = self.settings.model_dump(include={"block", "symmetry_tolerance"})
        return given | {"cif": self.source, "sha256": file_digest(self.source)}

    def _learning(self) -> dict[str, Any]:
        rounds = list(map(asdict, self.rounds))
        return {
            "learning": self.learning,
            "cluster": self.settings.models.cluster,
            "rounds": rounds,
        }

    def _potential_fingerprint(self) -> str | bool:
        return self.uses_potential and self.settings.potential.fingerprint()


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
