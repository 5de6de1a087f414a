"""The JSON files among a compound's results. The manual's page on outputs lists them."""

from functools import cached_property
from typing import Any

from pydantic import BaseModel, ConfigDict

from mixsite.calculators.outside.settings import OutsideSettings
from mixsite.lattice.entries import Entry, orderings_from_json
from mixsite.lattice.observations import Source
from mixsite.lattice.orderings import Orderings
from mixsite.lattice.parent import ParentLattice
from mixsite.outputs import Record


class CifSite(BaseModel):
    positions: int
    """In the listed cell."""
    occupancies: dict[str, float]


class ListedCell(Record):
    """Its other fields are those of `Space.summary`."""

    PATH, FORMAT = "composition.json", ("space", 1)
    model_config = ConfigDict(extra="allow")
    compositions: int
    rows: int
    """Of configurations.parquet."""
    cif_sites: dict[str, CifSite]


class StructureType(Record):
    PATH, FORMAT = "structure_type.json", ("structure-type", 1)
    type: str
    probability: float
    unsure: bool


class PwMethod(BaseModel):
    """What a methods section needs. Its other fields are those of `espresso.method.Method`."""

    model_config = ConfigDict(extra="allow")
    coarse: list[str]
    hubbard: dict[str, float]
    hubbard_source: str
    versions: list[str]
    functional: str
    variables: dict[str, Any]
    meshes: list[list[int]]
    relaxed_by_dft: int
    pseudopotentials: dict[str, str]
    """Each element's SHA-256."""


class EnergyOrigin(Record):
    PATH, FORMAT = "energy_origin.json", ("energy-origin", 2)
    runs: int
    """Of DFT, or the energies imported."""
    source: str | None = None
    """The file or folder that they were imported from."""
    replayed: bool = False
    core_hours: float = 0.0
    stopped: str = ""
    """Why DFT stopped short of its budget."""
    spins_searched: list[str] = []
    potential: str | None = None
    relaxations: int = 0
    potential_core_hours: float = 0.0
    code: OutsideSettings | None = None
    method: PwMethod | None = None


class GroundStateNotes(Record):
    PATH, FORMAT = "thermodynamics/notes.json", ("answer", 2)
    error: float
    """The expected mean absolute error of the predicted energies, in meV/atom."""
    source: Source
    """Of the best energies."""
    searched: str
    potential: str
    potential_weight: tuple[float, float] | None
    notes: list[str]


class LowestOrderings(Record):
    """Those of ground_states.csv, by id."""

    PATH, FORMAT = "ground_states.json", ("ground-states", 1)
    parent: dict[str, Any]
    orderings: dict[str, Entry]

    @cached_property
    def lattice(self) -> ParentLattice:
        return ParentLattice.from_json(self.parent)

    def named(self, names: list[str]) -> Orderings:
        return orderings_from_json(self.lattice, [self.orderings[name] for name in names], names)


class Snapshot(BaseModel):
    composition: str
    temperature: float
    matrix: list[list[int]]
    states: list[int]


class Snapshots(Record):
    PATH, FORMAT = "thermodynamics/snapshots.json", ("snapshots", 1)
    snapshots: list[Snapshot] = []


class Gas(Record):
    PATH, FORMAT = "gas.json", ("gas", 1)
    element: str | None
    energy: float | None
    """The molecule's, in eV per atom."""
    basis: str
    """Where that comes from."""


class Voltage(Record):
    PATH, FORMAT = "voltage.json", ("voltage", 1)
    ion: str | None
    metal: float | None
    """Its energy in eV per atom."""
    source: str
    """Of that energy."""
    potential: str | None
    mean: float | None = None
    """In V."""
    x: list[float] | None = None
    """The ends of the range that the mean is over."""
