"""The potential as a `Calculator`."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self

from mixsite.calculators.potential.record import relaxation_key
from mixsite.calculators.potential.settings import PotentialSettings
from mixsite.calculators.store import Store

if TYPE_CHECKING:
    from ase import Atoms

BATCH = 50
"""The most relaxations in one job. Starting a potential costs about as much as a few of them."""
FEWEST_TO_SPLIT = 8


@dataclass(frozen=True, eq=False)
class RelaxationRequest:
    name: str
    start: "Atoms"
    potential: PotentialSettings
    probe: bool = False
    """Whether to look for a lower state behind the symmetry."""
    method: ClassVar[Literal["potential"]] = "potential"

    @cached_property
    def key(self) -> str:
        return relaxation_key(self.start, self.potential, self.probe)

    def atoms(self) -> "Atoms":
        return self.start.copy()

    def latest(self, store: Store) -> Self:
        return self

    def is_pending(self, store: Store) -> bool:
        return not store.relaxation_path(self.key).exists()

    def to_json(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "numbers": self.start.numbers.tolist(),
            "cell": self.start.cell.array.tolist(),
            "positions": self.start.positions.tolist(),
            "potential": self.potential.model_dump(),
            "probe": self.probe,
        }

    @classmethod
    def from_json(cls, content: dict[str, Any]) -> Self:
        from ase import Atoms

        start = Atoms(content["numbers"], content["positions"], cell=content["cell"], pbc=True)
        potential = PotentialSettings(**content["potential"])
        return cls(content["name"], start, potential, content["probe"])


@dataclass(frozen=True)
class PotentialCalculator:
    potential: PotentialSettings
    store: Store

    def install(self) -> None:
        from mixsite.calculators.potential.environment import install

        install(self.potential)

    def compute(self, job: Sequence[RelaxationRequest]) -> None:
        from mixsite.calculators.potential.relaxation import relax

        for probe in (False, True):
            starts = [request.start for request in job if request.probe == probe]
            for one in relax(starts, self.potential, self.store, probe):
                outcome = one.problem or f"{one.energy} eV after {one.force_calls} force calls"
                logging.getLogger(__name__).info("%s: %s", one.key, outcome)


def count_batches(relaxations: int) -> int:
    return max(-(-relaxations // BATCH), 2 * (relaxations >= FEWEST_TO_SPLIT))


def in_batches(requests: Sequence[RelaxationRequest]) -> list[list[RelaxationRequest]]:
    """Jobs that take about equally long.

    Each relaxation learns from those before it in its job, so the jobs do not depend on the cores.
    """
    by_size = sorted({one.key: one for one in requests}.values(), key=lambda one: len(one.start))
    count = count_batches(len(by_size))
    return [by_size[first::count] for first in range(count)]
