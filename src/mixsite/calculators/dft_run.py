"""What a DFT run is for any code: a structure with starting moments, and its key in the store."""

import dataclasses
import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Literal

from mixsite.calculators.store import Result
from mixsite.files import digest, stamp

if TYPE_CHECKING:
    from ase import Atoms

Matrix = list[list[float]]

STEPS = 10**6
"""Keys resolve a millionth of an Å in the cell, and of an axis in positions."""


@dataclass(frozen=True)
class DftRun(ABC):
    name: str
    """The ordering's id, for messages."""
    cell: Matrix
    symbols: list[str]
    positions: Matrix
    """Fractional."""
    moments: list[float]
    """Starting moments in μB. All zero means no spin polarisation."""
    method: ClassVar[Literal["DFT"]] = "DFT"
    FORMAT: ClassVar[tuple[str, int]]

    @property
    @abstractmethod
    def identity(self) -> dict[str, Any]:
        """All that decides the result. Any change to this form orphans every user's store."""

    @cached_property
    def key(self) -> str:
        return digest(self.identity)[:32]

    def atoms(self) -> "Atoms":
        """The structure to compute, with its starting moments."""
        from ase import Atoms

        atoms = Atoms(self.symbols, scaled_positions=self.positions, cell=self.cell, pbc=True)
        atoms.info["id"] = self.name
        atoms.set_initial_magnetic_moments(self.moments if any(self.moments) else None)
        return atoms

    def result(self, **known: Any) -> Result:
        """This run's record with these `known` fields, by default at its starting geometry."""
        known = {"cell": self.cell, "positions": self.positions} | known
        return Result(
            key=self.key,
            identity=self.identity,
            symbols=self.symbols,
            starting_moments=self.moments,
            **known,
        )

    def to_json(self) -> dict[str, Any]:
        return stamp(*self.FORMAT) | dataclasses.asdict(self)

    def _structure_identity(self, moments: Sequence[float]) -> dict[str, Any]:
        """The cell and the atoms, whatever their order, with their `moments` as keys have them."""
        atoms = zip(self.symbols, self.positions, moments, strict=True)
        return {
            "cell": [[quantise(x) for x in vector] for vector in self.cell],
            "atoms": sorted([e, [quantise(x) % STEPS for x in r], m] for e, r, m in atoms),
        }


def quantise(value: float) -> int:
    # Decimals and their halves and thirds often lie exactly on the edge of ordinary rounding,
    # where the last bit would decide. None lies on this edge.
    return math.floor(value * STEPS + 0.5411961001)
