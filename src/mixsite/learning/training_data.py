"""All the values and relaxed structures that a study's models learn from, whatever their source."""

from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any, Self

import numpy as np
from ase import Atoms
from pydantic import BaseModel

from mixsite.lattice.entries import Entry, orderings_from_json, orderings_to_json
from mixsite.lattice.observations import Observations, Source
from mixsite.lattice.parent import ParentLattice
from mixsite.outputs import Record


class Values(BaseModel):
    """`Observations` as plain lists."""

    name: str
    intensive: bool
    ids: list[str]
    orderings: list[Entry]
    values: list[float]
    sources: list[Source]
    errors: list[float]

    @classmethod
    def of(cls, observations: Observations) -> Self:
        return cls(
            name=observations.name,
            intensive=observations.intensive,
            ids=observations.orderings.ids.tolist(),
            orderings=orderings_to_json(observations.orderings),
            values=observations.values.tolist(),
            sources=observations.sources.tolist(),
            errors=observations.errors.tolist(),
        )

    def on(self, parent: ParentLattice) -> Observations:
        orderings = orderings_from_json(parent, self.orderings, self.ids)
        columns = np.array(self.values), np.array(self.sources, dtype=str), np.array(self.errors)
        return Observations(orderings, *columns, self.name, self.intensive)


class TrainingData(Record):
    """It is the same in memory as in its file, so a study gives the same answers from either."""

    PATH, FORMAT = "known.json", ("known", 2)
    lattice: dict[str, Any]
    values: list[Values]
    """The energies, and then each other property."""
    frames: dict[str, dict[str, Any]]
    """The arguments of each of the `structures`."""
    any_cell: bool
    """Whether the study looks beyond the listed cell."""
    potential: str
    """The label of the potential that the energies or the geometries rest on, if any."""

    @classmethod
    def of(
        cls,
        energies: Observations,
        properties: Iterable[Observations] = (),
        structures: Mapping[str, Atoms] = {},
        *,
        any_cell: bool,
        potential: str = "",
    ) -> Self:
        return cls(
            lattice=energies.orderings.parent.to_json(),
            values=[Values.of(one) for one in (energies, *properties)],
            frames={name: _arguments(atoms) for name, atoms in structures.items()},
            any_cell=any_cell,
            potential=potential,
        )

    @cached_property
    def parent(self) -> ParentLattice:
        return ParentLattice.from_json(self.lattice)

    @cached_property
    def energies(self) -> Observations:
        """In eV per cell. An ordering may have one from the potential and one from DFT."""
        return self.values[0].on(self.parent)

    @cached_property
    def properties(self) -> list[Observations]:
        return [one.on(self.parent) for one in self.values[1:]]

    @cached_property
    def structures(self) -> dict[str, Atoms]:
        """Relaxed, by id. `info["geometry"]` says by what, and any moments are the initial ones."""
        return {name: Atoms(**arguments, pbc=True) for name, arguments in self.frames.items()}

    @property
    def best_energies(self) -> Observations:
        """Those from DFT or a file or, if there are none, those of the potential."""
        trusted = self.energies.sources != "potential"
        return self.energies[trusted] if trusted.any() else self.energies


def _arguments(atoms: Atoms) -> dict[str, Any]:
    moments = atoms.arrays.get("initial_magmoms")
    return {
        "numbers": atoms.numbers.tolist(),
        "cell": atoms.cell.array.tolist(),
        "positions": atoms.positions.tolist(),
        "magmoms": None if moments is None else moments.tolist(),
        "info": atoms.info,
    }
