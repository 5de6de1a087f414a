"""The configurations of one cell as Parquet: a bit mask over the mixed sites for each species."""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from mixsite.errors import MixsiteError
from mixsite.files import PathLike, atomic_path, check_stamp, stamp
from mixsite.lattice.configurations import Configurations
from mixsite.lattice.geometry import Geometry
from mixsite.lattice.ids import BLOCK
from mixsite.lattice.states import SiteState, species_name

KIND, VERSION = "configurations", 2
"""Version 2 differs from 1 in its ids alone."""
MAX_ROWS_WITH_IDS = 1_000_000
"""Past this, the id column would be most of the file, and readers derive it instead."""

_ROW_GROUP_BYTES = 2**23


@contextmanager
def opened(path: PathLike) -> Iterator[tuple[pq.ParquetFile, Any]]:
    """A Parquet file, and what mixsite noted in it: None if it is not ours."""
    try:
        with pq.ParquetFile(path, page_checksum_verification=True) as file:
            yield file, json.loads((file.metadata.metadata or {}).get(b"mixsite", "null"))
    except (OSError, pa.ArrowException, KeyError, json.JSONDecodeError) as error:
        cause = "no such file" if isinstance(error, FileNotFoundError) else error
        raise MixsiteError(
            f"{path}: cannot be read as configurations ({cause}). Check the path, or write the "
            "file again with `mixsite enumerate`."
        ) from error


def _mask_columns(geometry: Geometry) -> dict[int, list[str]]:
    """Per species, the names of its 64-site words. The heaviest has none: it fills the rest."""
    words = range(-(-len(geometry.mixed) // 64))
    names = {
        z: species_name(z) + "_down" * (SiteState.of(z).spin < 0) for z in geometry.species[:-1]
    }
    return {z: [f"{name}_{word}" for word in words] for z, name in names.items()}


def _array(values: np.ndarray) -> pa.Array:
    # pa.array would import pandas, which takes longer than most enumerations.
    data = pa.py_buffer(np.ascontiguousarray(values))
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [None, data])


def encode(block: Configurations, total_rows: int) -> pa.RecordBatch:
    """A block's columns, for a file of `total_rows` in all."""
    columns = {}
    if block.names is not None:
        columns["id"] = pa.array([str(name) for name in block.names], pa.string())
    elif total_rows <= MAX_ROWS_WITH_IDS:
        text = block.naming.text(block.occupations)
        offsets = np.arange(len(block) + 1, dtype=np.int32) * np.int32(text.shape[1])
        columns["id"] = pa.StringArray.from_buffers(len(block), *map(pa.py_buffer, (offsets, text)))
    columns["multiplicity"] = _array(block.multiplicities.astype(np.int32))
    columns |= {name: _array(values.astype(float)) for name, values in block.extras.items()}
    sites = block.occupations.shape[1]
    bits = np.zeros((len(block), sites + -sites % 64), dtype=bool)
    for number, names in _mask_columns(block.geometry).items():
        np.equal(block.occupations, number, out=bits[:, -sites:])
        words = np.packbits(bits).view(">u8").astype(np.uint64).reshape(-1, len(names))
        columns |= {name: _array(word) for name, word in zip(names, words.T, strict=True)}
    fields = [pa.field(name, column.type, nullable=False) for name, column in columns.items()]
    return pa.RecordBatch.from_arrays(list(columns.values()), schema=pa.schema(fields))


def decode(file: pq.ParquetFile, header: Any, path: PathLike) -> Configurations:
    check_stamp(header, KIND, VERSION, path)
    geometry = Geometry.from_json(header["geometry"])
    sites, rows, names = len(geometry.mixed), file.metadata.num_rows, file.schema_arrow.names
    occupations = np.full((rows, sites), max(geometry.species, default=0), dtype=np.uint8)
    values = {"multiplicity": np.empty(rows, dtype=np.int64)}
    values |= {name: np.empty(rows) for name in ("weight", "ewald_energy") if name in names}
    masks = _mask_columns(geometry)
    start = 0
    for batch in file.iter_batches(BLOCK, columns=[*values, *chain(*masks.values())]):
        block = slice(start, start := start + len(batch))
        for name, column in values.items():
            column[block] = np.from_dlpack(batch[name])
        for number, words in masks.items():
            packed = np.stack([np.from_dlpack(batch[word]) for word in words], axis=1).astype(">u8")
            bits = np.unpackbits(packed.view(np.uint8)).reshape(len(batch), -1)
            occupations[block] -= bits[:, -sites:] * np.uint8(geometry.species[-1] - number)
    return Configurations(
        geometry,
        occupations,
        values["multiplicity"],
        weights=values.get("weight"),
        complete=header["complete"],
        names=np.array(file.read(["id"])["id"].to_pylist()) if header.get("named") else None,
        ewald_energies=values.get("ewald_energy"),
        weight_exponent=header["weight_exponent"],
        released=header.get("released_ids", header["version"] == 1),
    )


def write_parquet(batches: Iterable[pa.RecordBatch], header: dict[str, Any], path: Path) -> int:
    batches = iter(batches)
    held = [next(batches)]
    schema = held[0].schema
    masks = [field.name for field in schema if field.type == pa.uint64()]
    rows, size = len(held[0]), held[0].nbytes
    with (
        atomic_path(path) as scratch,
        pq.ParquetWriter(
            scratch,
            schema,
            compression="zstd",
            compression_level=1,
            use_dictionary=["multiplicity"],
            # Successive rows differ in their last sites, so their masks differ by little.
            column_encoding=dict.fromkeys(masks, "DELTA_BINARY_PACKED"),
            write_statistics=False,
            write_page_checksum=True,
            store_schema=False,
        ) as writer,
    ):
        for batch in batches:
            if size > _ROW_GROUP_BYTES:
                writer.write_table(pa.Table.from_batches(held))
                held, size = [], 0
            held.append(batch)
            rows, size = rows + len(batch), size + batch.nbytes
        writer.write_table(pa.Table.from_batches(held))
        writer.add_key_value_metadata({"mixsite": json.dumps(header | stamp(KIND, VERSION))})
    return rows
