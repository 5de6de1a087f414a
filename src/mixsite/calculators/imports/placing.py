"""Which ordering each entry is: by its id, or by its structure."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from mixsite.calculators.imports.entry import Entry
from mixsite.errors import MixsiteError
from mixsite.lattice.configurations import Configurations
from mixsite.lattice.ids import foreign_id
from mixsite.lattice.orderings import Orderings
from mixsite.lattice.parent import ParentLattice

if TYPE_CHECKING:
    from ase import Atoms

Known = Configurations | Orderings


class Placed(NamedTuple):
    orderings: Orderings
    entries: list[Entry]
    crystals: list[str]
    """Equal for entries that are the same crystal, in whatever cell."""


def place(
    path: Path,
    entries: list[Entry],
    known: Known | None,
    parent: ParentLattice | None,
    only_known: bool,
) -> Placed | None:
    """The entries that are orderings, if any. The others get a fault."""
    from mixsite.orderings.mixed_cells import read_orderings

    if isinstance(known, Orderings):
        parent = known.parent
    elif known is not None:
        parent = parent or ParentLattice.of(known.geometry)
    names = [entry.name for entry in entries]
    by_id = entries[0].final is None
    if path.suffix.lower() == ".parquet":  # its ids are mixsite's, and it may hold disorder groups
        if known is None and parent is None:
            known = read_orderings(path)
            parent = known.parent
        by_id = known is not None and known.rows(names, missing_ok=True).min() >= 0
    if not by_id:
        return _by_structure(entries, known, parent, only_known)
    if known is None or parent is None:
        raise MixsiteError(
            f"{path}: a table has only ids. Give the configurations that they belong to as well."
        )
    rows = _rows(path, names, known)
    for index in np.flatnonzero(rows < 0):
        entries[index].fault = "no configuration has this id"
    rows = rows[rows >= 0]
    found = [entry for entry in entries if not entry.fault]
    return Placed(_taken(known, rows, parent), found, list(map(str, rows))) if found else None


def _taken(known: Known, rows: np.ndarray, parent: ParentLattice) -> Orderings:
    return known[rows] if isinstance(known, Orderings) else Orderings.of(parent, [known[rows]])


def _rows(path: Path, names: list[str], known: Known) -> np.ndarray:
    rows = known.rows(names, missing_ok=True)
    missed = np.flatnonzero(rows < 0)
    if len(missed):  # mixsite's own ids are in lower case, whatever a spreadsheet made of them
        rows[missed] = known.rows([names[index].lower() for index in missed], missing_ok=True)
    geometries = [
        part.geometry for part in (known.parts if isinstance(known, Orderings) else [known])
    ]
    for index in np.flatnonzero(rows < 0):
        if cause := foreign_id(names[index].lower(), *geometries):
            raise MixsiteError(f"{path}: {cause}")
    return rows


def _by_structure(
    entries: list[Entry], known: Known | None, parent: ParentLattice | None, only_known: bool
) -> Placed | None:
    from mixsite.lattice.mapping import map_each
    from mixsite.orderings.canonical import listed_matches
    from mixsite.orderings.derivatives import reduced

    # An atom may have changed its site in a relaxation, so the final structure decides.
    orderings, kept, causes = map_each(_bare([entry.final for entry in entries]), parent)
    parent = orderings.parent
    if again := [index for index in causes if entries[index].start is not None]:
        more, fitting, _ = map_each(_bare([entries[index].start for index in again]), parent)
        orderings, kept = orderings + more, np.r_[kept, np.array(again)[fitting]]
    for index in causes.keys() - set(kept.tolist()):
        entries[index].fault = f"is no ordering of the lattice: {causes[index]}"
    entries = [entries[index] for index in kept]
    if not entries:
        return None
    # The frames' own names would pass for ids.
    orderings = replace(orderings, parts=tuple(replace(p, names=None) for p in orderings.parts))
    smallest, rows = reduced(orderings), np.full(len(entries), -1)
    if isinstance(known, Configurations):
        for form in orderings, smallest:  # A structure's own cell has the first say.
            missed = np.flatnonzero(rows < 0)
            matches, items = listed_matches(known, form[missed])
            rows[missed[items[::-1]]] = matches[::-1]
    elif known is not None:
        listed = {name: row for row, name in enumerate(reduced(known).ids.tolist())}
        rows = np.array([listed.get(name, -1) for name in smallest.ids.tolist()])
    if only_known:
        for index in np.flatnonzero(rows < 0).tolist():
            entries[index].fault = "its cell, composition or ordering is not among the compound's"
    inside, outside = np.flatnonzero(rows >= 0), np.flatnonzero((rows < 0) & (not only_known))
    found = smallest[outside]
    if known is not None and len(inside):
        found = _taken(known, rows[inside], parent) + found
    crystals = [*map(str, rows[inside]), *smallest.ids[outside].tolist()]
    ordered = [entries[index] for index in np.r_[inside, outside]]
    return Placed(found, ordered, crystals) if ordered else None


def _bare(frames: list["Atoms | None"]) -> list["Atoms"]:
    """Without their ids, which need not be unique."""
    copies = [frame.copy() for frame in frames if frame is not None]
    for copy in copies:
        copy.info = {}
    return copies
