"""Configurations as files that other programs read."""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

import numpy as np

from mixsite.crystal.elements import SYMBOLS
from mixsite.errors import MixsiteError
from mixsite.files import atomic_path
from mixsite.lattice.configurations import Configurations
from mixsite.lattice.geometry import Geometry
from mixsite.lattice.states import NUMBER_OF, VACANCY
from mixsite.tables import write_csv

if TYPE_CHECKING:
    from ase import Atoms

Info = dict[str, str | float]


def write_extxyz(blocks: Iterable[Configurations], path: Path) -> int:
    frames = 0
    with atomic_path(path) as scratch, scratch.open("w", encoding="utf-8") as file:
        for block in blocks:
            geometry = block.geometry
            lattice = " ".join(f"{value:.10f}" for value in geometry.cell.ravel())
            choices, sites = _atom_lines(geometry), np.arange(len(geometry.allowed))
            rows = zip(geometry.numbers(block.occupations), _infos(block), strict=True)
            for atoms, (states, info) in zip(block.atom_counts.tolist(), rows, strict=True):
                keys = " ".join(f"{key}={json.dumps(value)}" for key, value in info.items())
                file.write(
                    f'{atoms}\nLattice="{lattice}" Properties=species:S:1:pos:R:3 {keys} '
                    f'pbc="T T T"\n{"".join(choices[sites, states].tolist())}'
                )
            frames += len(block)
    return frames


def write_cifs(blocks: Iterable[Configurations], folder: Path) -> int:
    """One CIF per configuration."""
    from mixsite.crystal.writer import format_cif

    files = 0
    with _new_folder(folder) as scratch:
        for block, row, name, info in _each(blocks):
            numbers, positions = block.geometry.atoms(block.occupations[row])
            text = format_cif(block.geometry.cell, positions, numbers, name, info)
            (scratch / f"{name}.cif").write_text(text, encoding="utf-8")
            files += 1
    return files


def ase_format(path: Path) -> str:
    """ASE's name for the format that a file's name asks for."""
    from ase.io.formats import UnknownFileTypeError, filetype, ioformats

    try:
        kind = filetype(str(path), read=False)
    except UnknownFileTypeError:
        kind = ""
    if kind not in ioformats or not ioformats[kind].can_write:
        raise MixsiteError(
            f"{path}: unknown output format. Name a .parquet, .extxyz, .vasp or other file that "
            "ASE writes, or a folder for CIFs."
        )
    return kind


def write_with_ase(blocks: Iterable[Configurations], path: Path, most: int) -> int:
    """Where the format holds one structure and there are more, `path` becomes a folder, with a
    file for each and their multiplicities in index.csv."""
    from ase.io.formats import ioformats

    kind = ase_format(path)
    if most == 1 or not ioformats[kind].single:
        frames = [block.atoms(row) for block in blocks for row in range(len(block))]
        with atomic_path(path) as scratch:
            _ase_write(frames, scratch, kind, path)
        return len(frames)
    index: dict[str, list[str | float]] = {}
    with _new_folder(path) as scratch:
        for block, row, name, info in _each(blocks):
            _ase_write([block.atoms(row)], scratch / f"{name}{path.suffix}", kind, path)
            for key, value in {"file": f"{name}{path.suffix}", **info}.items():
                index.setdefault(key, []).append(value)
        write_csv(index, scratch / "index.csv")
    return len(index.get("file", ()))


def _ase_write(frames: list["Atoms"], file: Path, kind: str, shown: Path) -> None:
    import ase.io

    # VASP needs each element's atoms together.
    frames = [atoms[np.argsort(atoms.numbers, kind="stable")] for atoms in frames]
    try:
        ase.io.write(file, frames, kind)
    except OSError:
        raise
    except Exception as error:  # ASE's many writers raise whatever they meet.
        raise MixsiteError(
            f"{shown}: ASE cannot write these structures as {kind} ({type(error).__name__}: "
            f"{error}). Choose another format, such as .extxyz or .vasp."
        ) from error


@contextmanager
def _new_folder(folder: Path) -> Iterator[Path]:
    """A scratch folder, whose files go to `folder` only when all are written."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise MixsiteError(f"{folder}: exists and is not an empty folder. Name a new one.")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(prefix=".", dir=folder) as scratch:
            yield Path(scratch)
            for file in list(Path(scratch).iterdir()):
                file.rename(folder / file.name)
    except OSError as error:
        raise MixsiteError(
            f"{folder}: cannot be written ({error.strerror}). Check free space and permissions."
        ) from error


def _atom_lines(geometry: Geometry) -> np.ndarray:
    """(sites, 256): the lines of an xyz file for each state of each site."""
    lines = np.full((len(geometry.allowed), 256), "", dtype=object)
    for site, place in enumerate(geometry.positions @ geometry.cell):
        group = geometry.molecules[site] if geometry.molecules else None
        for state in set(geometry.allowed[site]) - {VACANCY}:
            numbers = group.numbers if group else [NUMBER_OF[state]]
            places = place + group.offsets if group else [place]
            lines[site, state] = "".join(
                f"{SYMBOLS[number]} {x:.8f} {y:.8f} {z:.8f}\n"
                for number, (x, y, z) in zip(numbers, places, strict=True)
            )
    return lines


def _each(blocks: Iterable[Configurations]) -> Iterator[tuple[Configurations, int, str, Info]]:
    """Each configuration's block, row, file name and columns. Users' ids may be unsafe names."""
    files = 0
    for block in blocks:
        for row, info in enumerate(_infos(block)):
            files, name = files + 1, str(info["id"])
            if block.names is not None:
                name = f"{files}-{re.sub(r'[^A-Za-z0-9_.-]', '_', name)[:100]}"
            yield block, row, name, info


def _infos(block: Configurations) -> Iterator[Info]:
    columns = {"id": block.ids, "multiplicity": block.multiplicities, **block.extras}
    for values in zip(*(column.tolist() for column in columns.values()), strict=True):
        yield dict(zip(columns, values, strict=True))
