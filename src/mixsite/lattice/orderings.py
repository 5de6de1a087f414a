"""Orderings of one parent lattice, in cells of any size and shape."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from mixsite.errors import MixsiteError
from mixsite.lattice.configurations import Configurations
from mixsite.lattice.ids import unknown_id
from mixsite.lattice.parent import ParentLattice

if TYPE_CHECKING:
    from ase import Atoms


@dataclass(frozen=True, eq=False)
class Orderings:
    """Item i is row `row[i]` of `parts[part[i]]`. `parent.locate` takes each part's geometry."""

    parent: ParentLattice
    parts: tuple[Configurations, ...]
    part: np.ndarray
    row: np.ndarray

    @classmethod
    def of(cls, parent: ParentLattice, parts: Iterable[Configurations]) -> "Orderings":
        """Every row of each part, in turn."""
        parts = tuple(parts)
        sizes = np.array([len(part) for part in parts], dtype=np.int64)
        part = np.repeat(np.arange(len(parts)), sizes)
        return cls(parent, parts, part, np.arange(len(part)) - (np.cumsum(sizes) - sizes)[part])

    @classmethod
    def in_cell(cls, configurations: Configurations) -> "Orderings":
        """Those of one cell, on the lattice that it is a supercell of."""
        return cls.of(ParentLattice.of(configurations.geometry), [configurations])

    def __len__(self) -> int:
        return len(self.row)

    def __getitem__(self, items: int | np.ndarray | slice | list[int]) -> "Orderings":
        items = [int(items)] if isinstance(items, int | np.integer) else items
        return Orderings(self.parent, self.parts, self.part[items], self.row[items])

    def __add__(self, other: "Orderings") -> "Orderings":
        part = np.r_[self.part, other.part + len(self.parts)]
        return Orderings(self.parent, self.parts + other.parts, part, np.r_[self.row, other.row])

    def __iter__(self) -> Iterator["Atoms"]:
        return (self.atoms(item) for item in range(len(self)))

    def one(self, item: int) -> Configurations:
        """An item in its own cell, as a set of one."""
        return self.parts[self.part[item]][[self.row[item]]]

    def atoms(self, item: int) -> "Atoms":
        return self.one(item).atoms(0)

    def by_cell(self) -> Iterator[tuple[np.ndarray, Configurations]]:
        """For each part in use: which items are its rows, and those rows."""
        order = np.argsort(self.part, kind="stable")
        for items in np.split(order, np.flatnonzero(np.diff(self.part[order])) + 1):
            if len(items):
                yield items, self.parts[self.part[items[0]]][self.row[items]]

    def gather(self, function: Callable[[Configurations], np.ndarray]) -> np.ndarray:
        """The rows that `function` gives for each cell's configurations, in the items' order."""
        cells = list(self.by_cell())
        if not cells:
            empty = np.empty((0, len(self.parent.mixed)), dtype=np.uint8)
            unit = self.parent.supercell(np.eye(3))
            return function(Configurations(unit, empty, np.empty(0, dtype=np.int64)))
        values = np.concatenate([function(configurations) for _, configurations in cells])
        return values[np.argsort(np.concatenate([items for items, _ in cells]))]

    @cached_property
    def ids(self) -> np.ndarray:
        return self.gather(lambda configurations: configurations.ids)

    def rows(self, ids: Iterable[str], *, missing_ok: bool = False) -> np.ndarray:
        """The item that has each id. An unknown id is an error, or -1 with `missing_ok`."""
        ids, known = [str(name) for name in ids], {n: i for i, n in enumerate(self.ids.tolist())}
        items = np.array([known.get(name, -1) for name in ids], dtype=np.int64)
        if not missing_ok and (items < 0).any():
            geometries = (part.geometry for part in self.parts)
            raise MixsiteError(unknown_id(ids[items.argmin()], *geometries))
        return items

    @cached_property
    def atom_counts(self) -> np.ndarray:
        """Atoms per cell, vacancies left out."""
        return self.gather(lambda configurations: configurations.atom_counts)

    @cached_property
    def sizes(self) -> np.ndarray:
        """Primitive cells per cell."""
        sites = np.array([len(part.geometry.positions) for part in self.parts], dtype=np.int64)
        return sites[self.part] // len(self.parent.positions)
