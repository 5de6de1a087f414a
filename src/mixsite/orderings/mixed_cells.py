"""Orderings in cells of several shapes, as Parquet: the parent once, and a row for each."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from mixsite.files import PathLike, atomic_path, check_stamp, stamp
from mixsite.lattice.configurations import Configurations
from mixsite.lattice.orderings import Orderings
from mixsite.lattice.parent import ParentLattice, Supercell
from mixsite.orderings.parquet import decode, opened

KIND, VERSION = "orderings", 1


def write_orderings(orderings: Orderings, path: Path) -> int:
    """The columns are id, multiplicity, size (primitive cells), cell and occupations (bytes)."""
    cells: list[dict[str, object]] = []
    cell_of = np.empty(len(orderings), dtype=np.int32)
    rows = np.empty(len(orderings), dtype=object)
    for items, block in orderings.by_cell():
        cell, cell_of[items] = orderings.parent.locate(block.geometry), len(cells)
        states = block.geometry.numbers(block.occupations)[:, cell.mixed]
        rows[items] = [row.tobytes() for row in states]
        described = {"matrix": cell.matrix.tolist(), "named": block.names is not None}
        if cell is not orderings.parent.supercell(cell.matrix):
            described |= {"basis": cell.basis.tolist(), "offsets": cell.offsets.tolist()}
        cells.append(described)
    header = {**stamp(KIND, VERSION), "parent": orderings.parent.to_json(), "cells": cells}
    columns = {
        "id": pa.array(orderings.ids.tolist(), pa.string()),
        "multiplicity": orderings.gather(lambda block: block.multiplicities),
        "size": orderings.sizes,
        "cell": cell_of,
        "occupations": pa.array(rows.tolist(), pa.binary()),
    }
    with atomic_path(path) as scratch:
        table = pa.table(columns, metadata={"mixsite": json.dumps(header)})
        pq.write_table(table, scratch, compression="zstd", write_page_checksum=True)
    return len(orderings)


def read_parquet(path: PathLike) -> Configurations | Orderings:
    """What `write_configurations` wrote to a Parquet file: of one cell, or of several."""
    with opened(path) as (file, header):
        several = (
            isinstance(header, dict) and header.get("format") == stamp(KIND, VERSION)["format"]
        )
        return (_decode_cells if several else decode)(file, header, path)


def read_orderings(path: PathLike) -> Orderings:
    """The orderings in any Parquet file that `write_configurations` made, of one cell or many."""
    found = read_parquet(path)
    if isinstance(found, Orderings):
        return found
    return Orderings.of(ParentLattice.of(found.geometry), [found])


def _decode_cells(file: pq.ParquetFile, header: Any, path: PathLike) -> Orderings:
    check_stamp(header, KIND, VERSION, path)
    table = file.read()
    part, multiplicities = table["cell"].to_numpy(), table["multiplicity"].to_numpy()
    rows, ids = (table[name].to_numpy() for name in ("occupations", "id"))
    parent, parts = ParentLattice.from_json(header["parent"]), []
    order = np.argsort(part, kind="stable")
    edges = np.searchsorted(part[order], np.arange(1, len(header["cells"])))
    for described, items in zip(header["cells"], np.split(order, edges), strict=False):
        cell = parent.supercell(described["matrix"])
        if "basis" in described:
            sites = np.array(described["basis"]), np.array(described["offsets"])
            cell = Supercell(parent, cell.matrix, *sites)
        occupations = np.frombuffer(bytearray().join(rows[items]), dtype=np.uint8)
        occupations = occupations.reshape(len(items), len(cell.mixed))
        names = ids[items].astype(str) if described["named"] else None
        parts.append(Configurations(cell, occupations, multiplicities[items], names=names))
    return Orderings.of(parent, parts)[np.argsort(order)]
