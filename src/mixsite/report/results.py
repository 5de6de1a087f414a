"""One compound's results by their paths in `results/COMPOUND`, in memory or in that folder."""

import io
import re
from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TextIO, TypeVar, cast

import numpy as np
import pandas as pd

from mixsite.files import PathLike
from mixsite.lattice.observations import Source
from mixsite.lattice.parent import ParentLattice
from mixsite.learning.training_data import TrainingData
from mixsite.models.cluster.posterior import Posterior
from mixsite.outputs import Files, Record
from mixsite.report.measured import Measured
from mixsite.report.records import GroundStateNotes, LowestOrderings
from mixsite.tables import write_csv
from mixsite.thermo.bulk.results import SamplingNotes

Kind = TypeVar("Kind", bound=Record)

# Labels such as NA and 1e3 stay text.
TEXT = ("id", "composition", "site", "species", "pair", "cause", "wavevector", "hkl", "property")


def typeset_group(symbol: str) -> str:
    """A space group's symbol with real subscripts: P4_322 becomes P4₃22."""
    return re.sub(r"_(\d)", lambda screw: "₀₁₂₃₄₅₆₇₈₉"[int(screw[1])], symbol)


def read_table(source: PathLike | TextIO) -> pd.DataFrame:
    return pd.read_csv(
        source,
        dtype=dict.fromkeys(TEXT, str),
        keep_default_na=False,
        na_values=[""],
    )


def spread(names: list, most: int) -> list:
    """All of `names`, or `most` of them at even steps."""
    shown = min(most, len(names))
    return [names[(2 * index + 1) * len(names) // (2 * shown)] for index in range(shown)]


@dataclass(frozen=True, eq=False)
class Results:
    folder: Path | None = None
    """Where to read what `files` lacks."""
    measured: Measured = field(default_factory=Measured)
    files: Files = field(default_factory=dict)

    def table(self, name: str) -> pd.DataFrame:
        """A fresh copy of NAME.csv, with the types that it has when read from its file."""
        if f"{name}.csv" not in self.files:
            return read_table(self._path(f"{name}.csv"))
        write_csv(self.files[f"{name}.csv"], text := io.StringIO())
        return read_table(io.StringIO(text.getvalue()))

    def record(self, kind: type[Kind]) -> Kind:
        if kind.PATH not in self.files:
            self.files[kind.PATH] = kind.read(self._path(kind.PATH))
        return cast(Kind, self.files[kind.PATH])

    def expansions(self) -> dict[str, Posterior]:
        """The cluster models by their properties' names. Their lattices are equal."""
        from mixsite.models.registry import load_model

        names = self._listing("expansions/*.npz")
        models = (self.files.get(name) or load_model(self._path(name)) for name in names)
        posteriors = [vars(model)["posterior_"] for model in models]
        return {posterior.name: posterior for posterior in posteriors}

    def pictures(self) -> dict[str, bytes]:
        """The figures' PNG files, by name."""
        found = {name: self.files.get(name) for name in self._listing("figures/*.png")}
        return {
            Path(name).stem: held if isinstance(held, bytes) else self._path(name).read_bytes()
            for name, held in found.items()
        }

    def _path(self, name: str) -> Path:
        assert self.folder, f"{name} has not been made yet"
        return self.folder / name

    def _listing(self, pattern: str) -> list[str]:
        if self.folder is None:
            return sorted(name for name in self.files if Path(name).match(pattern))
        return sorted(str(path.relative_to(self.folder)) for path in self.folder.glob(pattern))

    @property
    def data(self) -> TrainingData:
        return self.record(TrainingData)

    @property
    def parent(self) -> ParentLattice:
        return self.record(LowestOrderings).lattice

    @cached_property
    def source(self) -> Source:
        """What the best energies are from."""
        return self.record(GroundStateNotes).source

    @property
    def x_label(self) -> str:
        return f"x, the share of {self.record(SamplingNotes).x} on its sites"

    @cached_property
    def featured(self) -> str:
        """The composition whose ground state is drawn: over a range, the deepest on the hull."""
        hull, table = self.table("thermodynamics/hull"), self.table("thermodynamics/compositions")
        compounds = hull[hull["on_hull"].astype(bool) & (hull["mixing_energy"] < 0)]
        if len(compounds):
            return str(compounds.loc[compounds["mixing_energy"].idxmin(), "composition"])
        mixed = table[table["configurations"] > 1]
        return spread((mixed if len(mixed) else table)["composition"].tolist(), 1)[0]

    @cached_property
    def states(self) -> pd.DataFrame:
        """The featured composition's lowest orderings."""
        states = self.table("ground_states")
        return states[states["composition"] == self.featured]

    @cached_property
    def agreement(self) -> pd.DataFrame:
        """Orderings with both energies, each in meV/atom from its own trend with composition."""
        columns = ["id", "dft", "potential"]
        if self.source != "DFT":
            return pd.DataFrame(columns=columns)
        table = self.table("potential").dropna(subset="dft_energy")
        counts = pd.DataFrame([Counter(self.data.structures[name].numbers) for name in table["id"]])
        atoms = table[["atoms"]].to_numpy()
        shares = counts.fillna(0).to_numpy() / atoms
        if table.empty or len(table) <= np.linalg.matrix_rank(shares):
            return pd.DataFrame(columns=columns)
        energies = 1000 * table[["dft_energy", "energy"]].to_numpy() / atoms
        table[columns[1:]] = energies - shares @ np.linalg.lstsq(shares, energies, 1e-9)[0]
        return table[columns]
