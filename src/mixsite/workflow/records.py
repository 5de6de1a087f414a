"""What each step of a compound depends on, as it is written to that step's settings file."""

from pathlib import Path
from typing import Literal, Self

from mixsite.calculators.espresso.settings import DftSettings
from mixsite.calculators.outside.settings import OutsideSettings
from mixsite.calculators.potential.settings import PotentialSettings
from mixsite.files import PathLike
from mixsite.learning.schedule import Round, schedule
from mixsite.learning.settings import LearningSettings
from mixsite.models.cluster.settings import ClusterSettings
from mixsite.orderings.settings import OrderingSettings
from mixsite.settings import Settings

KNOWN_VERSION = 2


class Record(Settings):
    @classmethod
    def read(cls, path: PathLike) -> Self:
        return cls.model_validate_json(Path(path).read_bytes())


class StructureRecord(Record):
    cif: str
    block: str | None
    symmetry_tolerance: float | Literal["auto"]
    sha256: str
    """So that touching the file reruns nothing, and editing it does."""


class OrderingsRecord(Record):
    structure: StructureRecord
    given: OrderingSettings
    """As the config has them. They define the bulk crystal."""
    listed: OrderingSettings
    """The same, with the cell whose orderings are listed, which mixsite may have chosen."""
    spin: DftSettings
    """Only the keys that can lower the symmetry."""


class MethodRecord(Record):
    dft: DftSettings
    potential: PotentialSettings | None
    """None where the geometries are ideal."""
    code: OutsideSettings | None
    digest: str
    """Covers the contents of the user's own pseudopotentials and checkpoints."""
    store: str


class LearningRecord(Record):
    learning: LearningSettings
    """With `cells` decided."""
    cluster: ClusterSettings
    configurations: int
    """The most that the listed cell has, from which the rounds follow."""
    wide: bool
    """Whether there is a range of compositions, or more than two species mix."""
    spins: bool
    """Whether the magnetic order is searched."""
    ordered: bool

    def rounds(self, *, potential: bool) -> list[Round]:
        kind = self.model_dump(include={"wide", "spins", "ordered"})
        return schedule(self.learning, self.configurations, potential=potential, **kind)


class ImportRecord(Record):
    energies: str | None
    digest: str
    accept: list[str]
    replay: LearningRecord | None
    version: int = KNOWN_VERSION
    """Of known.json. Raising it makes the results again from the store."""
