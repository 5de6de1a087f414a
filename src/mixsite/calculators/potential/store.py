"""Relaxed structures, kept by the content of their start and the potential."""

import dataclasses
import os
import uuid
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from mixsite.calculators.potential.settings import PotentialSettings
from mixsite.errors import MixsiteError
from mixsite.files import PathLike, digest, read_json, write_json

if TYPE_CHECKING:
    from ase import Atoms

VERSION = 1
STEPS = 10**4
"""Keys resolve 0.0001 Å in the cell, and 0.0001 of an axis in positions."""

Matrix = list[list[float]]


@dataclass(frozen=True)
class Relaxation:
    """A structure as a potential has relaxed it. Its energy is not a DFT energy."""

    key: str
    potential: str
    """The potential's label."""
    energy: float | None
    """eV per cell; None only if the potential gave no answer."""
    symbols: list[str]
    cell: Matrix
    positions: Matrix
    """Fractional, and not wrapped into the cell."""
    problem: str
    """Why the result must not be used, or nothing."""
    force_calls: int = 0
    core_seconds: float = 0.0
    stiffness: Matrix = field(default_factory=list, repr=False)
    steps: Matrix = field(default_factory=list, repr=False)
    surprises: Matrix = field(default_factory=list, repr=False)
    """These three give the Hessian: see `optimiser.corrected`."""

    def atoms(self) -> "Atoms":
        """The relaxed structure, in the order and the cell basis of the start."""
        from ase import Atoms

        return Atoms(self.symbols, scaled_positions=self.positions, cell=self.cell, pbc=True)


def relaxation_key(atoms: "Atoms", settings: PotentialSettings, probe: bool = False) -> str:
    """Names the relaxation of these atoms, in this order. Any change here orphans every store."""

    def quantise(values: np.ndarray) -> np.ndarray:
        # No short decimal or simple fraction lies on this edge, where the last bit would decide.
        return np.floor(values * STEPS + 0.5411961001).astype(int)

    cell = atoms.cell.array
    positions = quantise(atoms.positions @ np.linalg.inv(cell)) % STEPS
    structure = [atoms.numbers.tolist(), quantise(cell).tolist(), positions.tolist()]
    return digest([structure, settings.fingerprint(), bool(probe)])[:32]


class RelaxationStore:
    """The folder `relaxed/` within the DFT store's folder."""

    def __init__(self, folder: PathLike) -> None:
        self.folder = Path(folder).expanduser().absolute()

    def __contains__(self, key: str) -> bool:
        return self._path(key).exists()

    def get(self, key: str) -> Relaxation | None:
        if key not in self:
            return None
        content = read_json(self._path(key), "relaxation", VERSION)
        return Relaxation(**{f.name: content[f.name] for f in dataclasses.fields(Relaxation)})

    def answer(self, key: str) -> Relaxation | None:
        """A stored result, unless the potential gave no energy: that is worth another try."""
        found = self.get(key)
        return found if found and found.energy is not None else None

    def potentials(self) -> dict[str, set[frozenset[str]]]:
        """By a potential's label, without its arguments: the sets of elements that it relaxed."""
        found: dict[str, set[frozenset[str]]] = {}
        for path in self.folder.glob("relaxed/*/[!.]*.json"):
            with suppress(MixsiteError):  # whoever needs a damaged record will say so
                content = read_json(path, "relaxation", VERSION)
                label = content["potential"].partition(" (")[0]
                found.setdefault(label, set()).add(frozenset(content["symbols"]))
        return found

    def put(self, relaxation: Relaxation) -> Relaxation:
        """Keep a result unless its key has one, and return the one that is kept.

        SCFs are keyed by the relaxed geometry, so that must never change, even if two jobs race.
        Only a record without an energy, which no SCF rests on, gives way.
        """
        path = self._path(relaxation.key)
        draft = path.with_name(f".{uuid.uuid4().hex}")
        write_json(draft, "relaxation", VERSION, vars(relaxation))
        try:
            os.link(draft, path)  # unlike a rename, this never replaces a file
        except OSError:  # it exists, or the file system has no hard links
            if kept := self.answer(relaxation.key):
                return kept
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
        return relaxation

    def _path(self, key: str) -> Path:
        return self.folder / "relaxed" / key[:2] / f"{key}.json"
