"""Converts a project's tables from the released ids, which name no cell, to today's."""

import gzip
import io
import re
import shutil
import zipfile
from collections.abc import Callable, Iterator
from itertools import count
from pathlib import Path

from mixsite.calculators.imports.table_cells import is_table
from mixsite.config import Config
from mixsite.crystal.convert import as_crystal
from mixsite.errors import MixsiteError
from mixsite.files import atomic_path
from mixsite.lattice.configurations import Configurations
from mixsite.lattice.ids import RELEASED_ID, Naming
from mixsite.orderings.enumeration import enumerate_configurations, stream
from mixsite.orderings.space import Space, build_space

_IN_TEXT = re.compile(rf"(?<![0-9a-z]){RELEASED_ID.pattern}(?![0-9a-z])".encode(), re.IGNORECASE)


def migrate(config: Config) -> list[str]:
    """Rewrite each compound's `energies` table, keeping a copy. Returns what was done.

    Only the ids change. Nothing is written unless every table belongs to its compound's cell.
    """
    changes: dict[Path, tuple[Path, dict[str, str]]] = {}
    for name, compound in config.compounds.items():
        path = Path(compound.energies or "")
        if not is_table(path):
            continue
        if old := _released_ids(path):
            tolerance = compound.orderings.symmetry_tolerance
            crystal = as_crystal(compound.cif, compound.block, tolerance=tolerance)
            new = _todays_ids(build_space(crystal, compound.orderings), old)
            if missing := [one for one in old if one not in new]:
                raise MixsiteError(
                    f"{path}: {len(missing)} of its {len(old)} ids, such as {missing[0]}, are no "
                    f"orderings of compounds.{name}, so it may be of another cell. Give that "
                    "compound the CIF, supercell and counts that the table was made for, or "
                    "remove those rows. Nothing was changed."
                )
            if changes.setdefault(path.resolve(), (path, new))[1] != new:
                raise MixsiteError(
                    f"{path}: compounds.{name} and another compound take it for different cells. "
                    "Leave it to the one that it was made for. Nothing was changed."
                )
    return [_convert(real, *change) for real, change in changes.items()]


def _released_ids(path: Path) -> list[str]:
    found: list[bytes] = []

    def collect(text: bytes) -> bytes:
        found.extend(_IN_TEXT.findall(text))
        return text

    _edited(path, collect)
    return list(dict.fromkeys(name.decode().lower() for name in found))


def _todays_ids(space: Space, old: list[str]) -> dict[str, str]:
    released = Naming(space.geometry, released=True)
    found: dict[str, str] = {}
    for block in _blocks(space):
        rows = released.rows(block.occupations, old)
        names = [name for name, row in zip(old, rows, strict=True) if row >= 0]
        found |= dict(zip(names, block[rows[rows >= 0]].ids.tolist(), strict=True))
        if len(found) == len(old):
            break
    return found


def _blocks(space: Space) -> Iterator[Configurations]:
    """The selection, and then, if they are within the budget, all the others."""
    if space.settings.keep is not None or space.selected < space.configurations:
        yield enumerate_configurations(space)
    if space.configurations <= space.settings.budget:
        yield from stream(space, lambda block: block)


def _convert(path: Path, shown: Path, new: dict[str, str]) -> str:
    def rename(match: re.Match[bytes]) -> bytes:
        return new[match[0].decode().lower()].encode()

    content = _edited(path, lambda text: _IN_TEXT.sub(rename, text))
    copies = (path.with_name(f"{path.name}.released{number or ''}") for number in count())
    copy = next(copy for copy in copies if not copy.exists())
    with atomic_path(copy) as scratch:
        shutil.copy2(path, scratch)
    with atomic_path(path) as scratch:
        scratch.write_bytes(content)
        shutil.copymode(path, scratch)
    return f"{shown}: converted {len(new):,} ids. The old table is {copy.name}."


def _edited(path: Path, edit: Callable[[bytes], bytes]) -> bytes:
    """A table's file with its text edited, inside the compression or the workbook if it has one."""
    try:
        if path.suffix.lower() == ".gz":
            return gzip.compress(edit(gzip.decompress(path.read_bytes())))
        if path.suffix.lower() != ".xlsx":
            return edit(path.read_bytes())
        with zipfile.ZipFile(path) as old, zipfile.ZipFile(buffer := io.BytesIO(), "w") as new:
            for member in old.infolist():
                text = old.read(member)
                new.writestr(member, edit(text) if member.filename.endswith(".xml") else text)
        return buffer.getvalue()
    except (OSError, EOFError, zipfile.BadZipFile) as error:
        raise MixsiteError(f"{path}: cannot be read ({error}). Check the file.") from error
