"""One pass over a collection, written to Parquet as it goes, so that memory stays level."""

import json
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import Any, TextIO

import pyarrow as pa
import pyarrow.parquet as pq
from joblib import Parallel, delayed

from mixsite.classify.collection import Entry, entries, with_progress
from mixsite.crystal.crystal import Crystal
from mixsite.errors import MixsiteError
from mixsite.files import PathLike, atomic_path, check_stamp, stamp

VERSION = 1
BATCH_FILES, BATCH_BYTES = 200, 20_000_000

Row = dict[str, Any]
Task = tuple[Entry, Callable[[Crystal], Row]]

SITES = {
    "formula": pa.string(),
    "combination": pa.string(),
    **dict.fromkeys(["elements", "atoms", "sites", "space_group"], pa.int32()),
    "wyckoff": pa.string(),
    **dict.fromkeys(["a", "b", "c", "density"], pa.float64()),
    **dict.fromkeys(["radius", "electronegativity", "local"], pa.list_(pa.float64())),
}


def write_sites(
    collection: PathLike, path: PathLike, workers: int = 1, progress: TextIO | None = None
) -> None:
    """Each file's Wyckoff sites, with all that the paper's features are made of."""
    from mixsite.classify.site_features import site_row

    found = with_progress(entries(collection), "Site features", progress)
    write_table(((entry, site_row) for entry in found), path, "sites", SITES, workers)


def write_frameworks(
    collection: PathLike, path: PathLike, workers: int = 1, progress: TextIO | None = None
) -> None:
    """Each file's type by the geometric rules."""
    found = with_progress(entries(collection), "Geometric rules", progress)
    tasks = ((entry, _framework_row) for entry in found)
    write_table(tasks, path, "frameworks", {"framework": pa.string()}, workers)


def _framework_row(crystal: Crystal) -> Row:
    from mixsite.classify.rules.frameworks import find_framework

    return {"framework": find_framework(crystal)[0]}


def write_table(
    tasks: Iterable[Task], path: PathLike, kind: str, columns: dict[str, Any], workers: int
) -> None:
    """A row per task. A file that cannot be read has its reason in the column `error`."""
    schema = pa.schema({"file": pa.string(), "error": pa.string(), **columns}, header(kind))
    jobs = (delayed(_rows)(batch) for batch in _batches(iter(tasks)))
    with (
        atomic_path(path) as scratch,
        pq.ParquetWriter(scratch, schema, compression="zstd") as writer,
    ):
        for rows in Parallel(workers, return_as="generator", batch_size=1)(jobs):
            writer.write_table(pa.Table.from_pylist(rows, schema))


def header(kind: str) -> dict[bytes, str]:
    return {b"mixsite": json.dumps(stamp(kind, VERSION))}


def read_table(path: PathLike, kind: str) -> pa.Table:
    try:
        table = pq.read_table(path)
    except (OSError, pa.ArrowException) as error:
        raise MixsiteError(f"{path}: cannot be read ({error}). Delete it and run again.") from error
    found = (table.schema.metadata or {}).get(b"mixsite", b"null")
    check_stamp(json.loads(found), kind, VERSION, path)
    return table


def _batches(tasks: Iterator[Task]) -> Iterator[list[Task]]:
    for first in tasks:
        batch, size = [first], len(first[0].content)
        for task in islice(tasks, BATCH_FILES - 1):
            batch.append(task)
            size += len(task[0].content)
            if size > BATCH_BYTES:
                break
        yield batch


def _rows(batch: list[Task]) -> list[Row]:
    results = [(entry.name, entry.attempt(work)) for entry, work in batch]
    return [
        {"file": name, **({"error": str(row)} if isinstance(row, MixsiteError) else row)}
        for name, row in results
    ]
