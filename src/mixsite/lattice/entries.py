"""Orderings of any cells as plain lists, for JSON."""

from typing import Any

import numpy as np

from mixsite.lattice.orderings import Orderings
from mixsite.lattice.parent import ParentLattice
from mixsite.lattice.unfolding import on_cell

Entry = dict[str, Any]
"""An ordering's supercell `matrix`, and its `states` on all the sites of `parent.supercell`."""


def orderings_to_json(orderings: Orderings) -> list[Entry]:
    entries: list[Entry] = [{}] * len(orderings)
    for items, part in orderings.by_cell():
        cell = orderings.parent.locate(part.geometry)
        order = orderings.parent.supercell(cell.matrix).index(cell.basis, cell.offsets)
        states = part.geometry.numbers(part.occupations)[:, np.argsort(order)]
        for item, row in zip(items, states.tolist(), strict=True):
            entries[item] = {"matrix": cell.matrix.tolist(), "states": row}
    return entries


def orderings_from_json(
    parent: ParentLattice, entries: list[Entry], names: list[str] | None = None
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
