"""All that is known of a compound, in the one file from which the later steps work."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from mixsite.files import PathLike, read_json, write_json
from mixsite.lattice.configurations import Configurations
from mixsite.lattice.observations import Observations
from mixsite.lattice.orderings import Orderings
from mixsite.lattice.parent import ParentLattice
from mixsite.lattice.states import DOWN
from mixsite.lattice.unfolding import on_cell, unfold
from mixsite.learning.settings import LearningSettings
from mixsite.orderings.canonical import canonical
from mixsite.workflow.records import KNOWN_VERSION

if TYPE_CHECKING:
    from ase import Atoms

FORMAT = ("known", KNOWN_VERSION)


@dataclass(frozen=True, eq=False)
class Known:
    energies: Observations
    properties: dict[str, Observations] = field(default_factory=dict)
    structures: "dict[str, Atoms]" = field(default_factory=dict)
    """Relaxed, by id. `info["geometry"]` says by what, and any moments are the initial ones."""
    any_cell: bool = False
    """Whether the study looks beyond the listed cell."""
    max_atoms: int = LearningSettings().max_atoms
    seed: int = 0
    """Those of the study's search for ground states."""
    potential: str = ""
    """The label of the potential that the energies or the geometries rest on, if any."""

    @property
    def parent(self) -> ParentLattice:
        return self.energies.orderings.parent

    @property
    def has_spins(self) -> bool:
        return max(self.parent.species, default=0) >= DOWN

    @property
    def primary(self) -> Observations:
        """The energies from DFT or a file or, if there are none, those of the potential."""
        trusted = self.energies.sources != "potential"
        return self.energies[trusted] if trusted.any() else self.energies

    def write(self, path: PathLike) -> None:
        content = {
            "parent": self.parent.to_json(),
            "observations": [_to_json(one) for one in (self.energies, *self.properties.values())],
            "structures": {name: _atoms_to_json(one) for name, one in self.structures.items()},
            "any_cell": self.any_cell,
            "max_atoms": self.max_atoms,
            "seed": self.seed,
            "potential": self.potential,
        }
        write_json(path, *FORMAT, content)

    @classmethod
    def read(cls, path: PathLike) -> "Known":
        from ase import Atoms

        content = read_json(path, *FORMAT)
        parent = ParentLattice.from_json(content["parent"])
        energies, *others = (_from_json(parent, one) for one in content["observations"])
        return cls(
            energies,
            {one.name: one for one in others},
            {name: Atoms(**one, pbc=True) for name, one in content["structures"].items()},
            content["any_cell"],
            content["max_atoms"],
            content["seed"],
            content["potential"],
        )


def orderings_to_json(orderings: Orderings) -> list[dict[str, Any]]:
    """Each one's supercell matrix, and its states on all the sites of `parent.supercell`."""
    entries: list[dict[str, Any]] = [{}] * len(orderings)
    for items, part in orderings.by_cell():
        cell = orderings.parent.locate(part.geometry)
        order = orderings.parent.supercell(cell.matrix).index(cell.basis, cell.offsets)
        states = part.geometry.numbers(part.occupations)[:, np.argsort(order)]
        for item, row in zip(items, states.tolist(), strict=True):
            entries[item] = {"matrix": cell.matrix.tolist(), "states": row}
    return entries


def orderings_from_json(
    parent: ParentLattice, entries: list[dict[str, Any]], names: list[str] | None = None
) -> Orderings:
    by_cell: dict[Any, list[int]] = {}
    for item, entry in enumerate(entries):
        by_cell.setdefault(parent.supercell(entry["matrix"]), []).append(item)
    parts = []
    for cell, items in by_cell.items():
        states = np.array([entries[item]["states"] for item in items], dtype=np.uint8)
        given = None if names is None else np.array([names[item] for item in items])
        parts.append(on_cell(cell, states, given))
    order = np.argsort([item for items in by_cell.values() for item in items])
    return Orderings.of(parent, parts)[order]


def _to_json(observations: Observations) -> dict[str, Any]:
    return {
        "name": observations.name,
        "intensive": observations.intensive,
        "ids": observations.orderings.ids.tolist(),
        "orderings": orderings_to_json(observations.orderings),
        "values": observations.values.tolist(),
        "sources": observations.sources.tolist(),
        "errors": observations.errors.tolist(),
    }


def _from_json(parent: ParentLattice, content: dict[str, Any]) -> Observations:
    return Observations(
        orderings_from_json(parent, content["orderings"], content["ids"]),
        np.array(content["values"], dtype=float),
        np.array(content["sources"], dtype=str),
        np.array(content["errors"], dtype=float),
        content["name"],
        content["intensive"],
    )


def _atoms_to_json(atoms: "Atoms") -> dict[str, Any]:
    moments = atoms.arrays.get("initial_magmoms")
    return {
        "numbers": atoms.numbers.tolist(),
        "cell": atoms.cell.array.tolist(),
        "positions": atoms.positions.tolist(),
        "magmoms": None if moments is None else moments.tolist(),
        "info": atoms.info,
    }


def listed_rows(listed: Configurations, orderings: Orderings) -> tuple[np.ndarray, np.ndarray]:
    """The distinct rows of `listed` that are among `orderings`, and for each the item that it is.

    A smaller cell counts wherever its repeats make a listed configuration.
    """
    direct = listed.rows(orderings.ids, missing_ok=True)
    others = np.flatnonzero(direct < 0)
    items, occupations = unfold(orderings[others], listed.geometry)
    repeats = Configurations(listed.geometry, *canonical(listed.geometry, occupations))
    rows = np.r_[direct, listed.rows(repeats.ids, missing_ok=True)]
    items = np.r_[np.arange(len(direct)), others[items]][rows >= 0]
    rows, first = np.unique(rows[rows >= 0], return_index=True)
    return rows, items[first]
