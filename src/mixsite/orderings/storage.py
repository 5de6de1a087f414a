"""Configurations on disk: compact Parquet, extxyz, a folder of CIFs, or what ASE writes."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from mixsite.errors import MixsiteError
from mixsite.files import PathLike
from mixsite.lattice.configurations import Configurations
from mixsite.lattice.orderings import Orderings
from mixsite.orderings.enumeration import enumerate_configurations, stream
from mixsite.orderings.space import Progress, Space

MAX_TEXT_ROWS = {"extxyz": 1_000_000, "cifs": 100_000, "ase": 100_000}


def write_configurations(
    source: Space | Configurations | Orderings,
    path: PathLike,
    progress: Progress | None = None,
    select: Callable[[Space, Progress | None], Configurations] = enumerate_configurations,
) -> int:
    """Write to `.parquet`, `.extxyz`, another format of ASE's such as `.vasp` or, without a suffix,
    a folder of CIFs. Returns the rows.

    A space with no selection is streamed, so it need not fit in memory. `select` makes the
    selection of any other.
    """
    if not isinstance(source, Space | Configurations | Orderings):
        raise MixsiteError(
            f"{path}: cannot write a {type(source).__name__} to it. Pass the result of "
            "`build_space`, `enumerate_configurations` or `derivative_structures`."
        )
    path = Path(path)
    most = source.selected if isinstance(source, Space) else len(source)
    kind = output_kind(path, most)
    header: dict[str, Any] = {"complete": True, "weight_exponent": 0}
    if isinstance(source, Space):
        header["space"] = {**source.summary(), "settings": source.settings.model_dump(mode="json")}
        if source.settings.selection != "all":
            source, progress = select(source, progress), None

    def blocks(convert: Callable[[Configurations], Any] = lambda block: block) -> Iterator[Any]:
        if isinstance(source, Space):
            return stream(source, convert, progress)
        sets = _runs(source) if isinstance(source, Orderings) else [source]
        return (convert(block) for one in sets for block in one.blocks())

    if kind != "parquet":
        from mixsite.orderings.export import write_cifs, write_extxyz, write_with_ase

        if kind == "ase":
            return write_with_ase(blocks(), path, most)
        return (write_cifs if kind == "cifs" else write_extxyz)(blocks(), path)
    if isinstance(source, Orderings):
        from mixsite.orderings.mixed_cells import write_orderings

        return write_orderings(source, path)
    from mixsite.orderings.parquet import encode, write_parquet

    if isinstance(source, Configurations):
        header |= {"complete": source.complete, "weight_exponent": source.weight_exponent}
        header |= {"named": source.names is not None, "released_ids": source.released}
    header["geometry"] = source.geometry.to_json()
    return write_parquet(blocks(lambda block: encode(block, most)), header, path)


def read_configurations(path: PathLike) -> Configurations:
    """The configurations of one cell, in a Parquet file that `write_configurations` made."""
    from mixsite.orderings.mixed_cells import read_parquet

    found = read_parquet(path)
    if isinstance(found, Orderings):
        raise MixsiteError(f"{path}: holds cells of several shapes. Use `read_orderings`.")
    return found


def output_kind(path: Path, rows: int) -> str:
    """How `path` is written. Refuses an unknown format, and more rows than it is fit for."""
    suffix = path.suffix.lower()
    kind = {".parquet": "parquet", ".extxyz": "extxyz", ".xyz": "extxyz"}.get(suffix, "ase")
    if path.name != "POSCAR" and (not suffix[1:].isalpha() or (path.is_dir() and kind != "ase")):
        kind = "cifs"
    if kind == "ase":
        from mixsite.orderings.export import ase_format

        try:
            ase_format(path)
        except MixsiteError:
            if not path.is_dir():
                raise
            kind = "cifs"
    if rows > MAX_TEXT_ROWS.get(kind, rows):
        raise MixsiteError(
            f"{path}: {rows:,} configurations are too many for this format, whose limit is "
            f"{MAX_TEXT_ROWS[kind]:,}. Write a .parquet file, or select fewer."
        )
    return kind


def _runs(orderings: Orderings) -> Iterator[Configurations]:
    """The items in order, as sets of one cell each."""
    for items in np.split(np.arange(len(orderings)), np.flatnonzero(np.diff(orderings.part)) + 1):
        if len(items):
            yield orderings.parts[orderings.part[items[0]]][orderings.row[items]]
