"""What `sample` gives."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple

import pandas as pd

from mixsite.files import PathLike
from mixsite.lattice.configurations import Configurations
from mixsite.outputs import Files, Record, write_files

if TYPE_CHECKING:
    from mixsite.thermo.phases.diagram import PhaseDiagram

_WHERE = ("composition", "x", "temperature")
_ESTIMATES = ("value", "low", "high", "sampling_error")
COLUMNS = {
    "occupancies": (*_WHERE, "site", "species", *_ESTIMATES),
    "short_range_order": (*_WHERE, "pair", "distance", *_ESTIMATES),
    "long_range_order": (*_WHERE, "order", "wavevector", *_ESTIMATES),
    "functions": (*_WHERE, "quantity", "unit", *_ESTIMATES),
    "properties": (*_WHERE, "property", "unit", *_ESTIMATES),
    "transitions": (*_WHERE, "low", "high", "kind", "continuous", "wavevector"),
    "phase_diagram": (
        "temperature",
        "phase",
        "x_from",
        "x_to",
        "from_error",
        "to_error",
        "from_low",
        "from_high",
        "to_low",
        "to_high",
    ),
    "phases": (*_WHERE, "phase", "quantity", "value", "low", "high"),
    "tie_lines": ("temperature", "tie", "phase", "species", "value", "low", "high"),
    "chemical_potentials": ("temperature", "x", "value", "low", "high", "free_energy"),
}


class SamplingNotes(Record):
    PATH, FORMAT = "thermodynamics/sampling.json", ("sampling", 1)
    ensemble: Literal["bulk", "supercell"] = "bulk"
    x: str = ""
    """Over a binary range, the species whose share of its sites is x."""
    notes: list[str]


class Snapshot(NamedTuple):
    composition: str
    temperature: float
    configuration: Configurations
    """One ordering of the large cell, typical of that temperature."""


@dataclass(frozen=True, eq=False)
class Bulk:
    """The manual's page on thermodynamics describes the columns."""

    occupancies: pd.DataFrame
    short_range_order: pd.DataFrame
    long_range_order: pd.DataFrame
    functions: pd.DataFrame
    properties: pd.DataFrame
    transitions: pd.DataFrame
    phase_diagram: pd.DataFrame
    phases: pd.DataFrame
    tie_lines: pd.DataFrame
    chemical_potentials: pd.DataFrame
    x_name: str = ""
    """Over a binary range, the species whose share of its sites is x."""
    snapshots: list[Snapshot] = field(default_factory=list)
    ground_states: dict[str, Configurations] = field(default_factory=dict)
    """By composition, the lowest ordering met in the large cell. Energies start from it."""
    notes: list[str] = field(default_factory=list)
    """What the answers rest on, and where they did not converge."""
    diagram: "PhaseDiagram | None" = None
    """The phases' free energies, over a range or where the crystal may separate."""
    tdb: str = ""
    """Those as a CALPHAD database, where two or three species share one sublattice."""

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        return {name: vars(self)[name] for name in COLUMNS}

    def files(self) -> Files:
        frames = []
        for composition, temperature, configuration in self.snapshots:
            frames.append(configuration.atoms(0))
            frames[-1].info = {"composition": composition, "temperature": temperature}
        notes = SamplingNotes(x=self.x_name, notes=self.notes)
        tables: Files = {f"{name}.csv": table for name, table in self.tables.items()}
        tables |= {"phases.tdb": self.tdb} if self.tdb else {}
        return tables | {"snapshots.extxyz": frames, "sampling.json": notes}

    def write(self, folder: PathLike) -> None:
        """Each table as NAME.csv, even if empty, snapshots.extxyz, sampling.json and phases.tdb."""
        Path(folder, "phases.tdb").unlink(missing_ok=True)
        write_files(folder, self.files())
