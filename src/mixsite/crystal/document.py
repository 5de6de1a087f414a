"""CIF syntax: from bytes to the columns of the one block that describes a structure."""

import gzip
import io
import math
import re
import zlib
from dataclasses import dataclass
from functools import lru_cache
from typing import cast

import gemmi

from mixsite.crystal.limits import MAX_ATOMS, MAX_BLOCKS, MAX_BYTES, MAX_ITEMS, MAX_OPERATIONS
from mixsite.errors import MixsiteError

CELL_TAGS = (
    *(f"_cell_length_{axis}" for axis in "abc"),
    *(f"_cell_angle_{angle}" for angle in ("alpha", "beta", "gamma")),
)
_WANTED = re.compile(
    r"_(cell_(length|angle|volume|formula)|atom_site_(?!aniso)|atom_type_|space_group_|symmetry_"
    r"|chemical_formula_sum|exptl_crystal_density_diffrn)"
)
_NUMBER = re.compile(r"([-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?)(?:\([\d.]*\)|/([1-9]\d?))?")
_FIRST_BLOCK = re.compile(r"^[ \t]*data_", re.IGNORECASE | re.MULTILINE)
_CIF2 = b"#\\#CIF_2.0"
_CELL_TAG = re.compile(rb"_cell[._]length_a", re.IGNORECASE)
_BARE_WORDS = re.compile(
    r"^([ \t]*_\S+[ \t]+)([^\s'\"#_]\S*+(?:[ \t]++[^\s#_]\S*+)++)[ \t]*$", re.M
)
_BLOCK_NAME = re.compile(r"^[ \t]*data_[^\n#]*", re.IGNORECASE | re.MULTILINE)


@dataclass(frozen=True)
class Block:
    source: str
    columns: dict[str, list[str]]
    """Raw values by tag; tags are in lower case, with underscores for the newer dots."""

    def column(self, *tags: str) -> list[str]:
        """The first of the tags that has values, unquoted; unknown values are empty."""
        for tag in tags:
            if tag not in self.columns:
                continue
            values = [gemmi.cif.as_string(raw).strip() for raw in self.columns[tag]]
            values = ["" if value in ("?", ".") else value for value in values]
            if any(values):
                return values
        return []

    def text(self, *tags: str) -> str:
        return next(iter(self.column(*tags)), "")

    def number(self, text: str, what: str) -> float:
        """A value such as 0.25, 0.2500(3) or 1/4."""
        number = parse_number(text)
        if number is None:
            found = f"is {text[:40]!r}, not a number" if text else "is missing"
            raise MixsiteError(f"{self.source}: {what} {found}. Write it like 0.25 or 8.515(2).")
        return number


@lru_cache(maxsize=4096)
def parse_number(text: str) -> float | None:
    match = _NUMBER.fullmatch(text)
    if not match:
        return None
    number = float(match[1]) / int(match[2] or 1)
    return number if math.isfinite(number) else None


def is_cif(data: bytes, source: str) -> bool:
    """Whether a file is named as a CIF is, or holds the tags of one."""
    if re.search(r"\.m?cif(\.gz)?$", source, re.IGNORECASE):
        return True
    return bool(_CELL_TAG.search(_unpacked(data, source)))


def read_block(data: bytes, source: str, name: str | None) -> Block:
    """The block called `name`, or else the only one with atoms."""
    document = _parse(_text(data, source), source, data.lstrip(b"\xef\xbb\xbf").startswith(_CIF2))
    if len(document) > MAX_BLOCKS:
        raise MixsiteError(
            f"{source}: has more than {MAX_BLOCKS:,} data blocks, the limit. "
            "Save the structure in a file of its own."
        )
    blocks = [block for block in document if _has_atoms(block)]
    if not blocks:
        raise MixsiteError(
            f"{source}: lists no atoms with fractional coordinates (_atom_site_fract_x). "
            "Check that the file is complete, or export it again as a crystal structure."
        )
    names = ", ".join(block.name[:40] for block in blocks[:10]) + ", ..." * (len(blocks) > 10)
    if name is not None:
        wanted = str(name).lower()
        blocks = [b for b in blocks if wanted in (b.name.lower(), f"data_{b.name.lower()}")]
        if not blocks:
            raise MixsiteError(f"{source}: has no structure in a block {name!r}. Choose: {names}.")
    if len(blocks) > 1:
        raise MixsiteError(
            f"{source}: holds {len(blocks)} structures, in the data blocks {names}. "
            "Name the block to read, or save it in a file of its own."
        )
    return Block(source, _columns(blocks[0], source))


def _has_atoms(block: gemmi.cif.Block) -> bool:
    tags = ("_atom_site_fract_x", "_atom_site.fract_x")
    return any(value != "?" for tag in tags for value in block.find_values(tag))


def _unpacked(data: bytes, source: str) -> bytes:
    if data.startswith(b"\x1f\x8b") and len(data) <= MAX_BYTES:
        try:
            data = gzip.GzipFile(fileobj=io.BytesIO(data)).read(MAX_BYTES + 1)
        except (OSError, EOFError, zlib.error) as error:
            raise MixsiteError(
                f"{source}: the gzip data is damaged ({error}). Copy the file again."
            ) from error
    if len(data) > MAX_BYTES:
        raise MixsiteError(
            f"{source}: is larger than {MAX_BYTES // 10**6} MB uncompressed, the limit. "
            "Remove its reflection data or other structures."
        )
    return data


def _text(data: bytes, source: str) -> str:
    data = _unpacked(data, source)
    if b"\0" in data:
        raise MixsiteError(f"{source}: is binary or UTF-16, not plain text. Save it as UTF-8.")
    text = io.TextIOWrapper(io.BytesIO(data), "utf-8-sig", "replace").read()
    first = _FIRST_BLOCK.search(text)
    if not first:
        raise MixsiteError(f"{source}: is not a CIF: no line starts with data_. Check the path.")
    # Download headers and titles go, but their lines still count in messages.
    skipped = "\n" * text.count("\n", 0, first.start())
    return skipped + text[first.start() :].removesuffix("\x1a") + "\n"


def _parse(text: str, source: str, cif2: bool) -> gemmi.cif.Document:
    # CIF allows only ASCII outside quotes, yet authors' names are often left bare.
    text = text.replace("\u2212", "-").replace("\xa0", " ")
    text = text.encode("ascii", "backslashreplace").decode()
    try:
        return gemmi.cif.read_string(text, check_level=0)
    except (ValueError, RuntimeError):
        # Hand-edited files leave spaces in block names, and in symbols and formulas unquoted.
        text = _BLOCK_NAME.sub(lambda name: "_".join(name[0].split()), text)
        text = _BARE_WORDS.sub(r'\1"\2"', _wanted_lines(text))
    try:
        return gemmi.cif.read_string(text, check_level=0)
    except (ValueError, RuntimeError) as error:
        where = re.match(r"\w+:(\d+)\S* ?(.*)", str(error))
        cause = f"line {where[1]}: {where[2]}" if where else str(error)
        if cif2:
            raise MixsiteError(
                f"{source}: is CIF 2.0, and cannot be read at {cause[:150]}. Lists, tables and "
                "triple quotes are not read in the cell, symmetry or atoms. Save it as CIF 1.1."
            ) from error
        raise MixsiteError(
            f"{source}: broken CIF syntax at {cause[:150]}. "
            "Look there for a missing value or quote, stray text, or a file cut short."
        ) from error


def _wanted_lines(text: str) -> str:
    """With the items that are not read blanked, so that their syntax does not matter.

    Such are a ragged table of peaks, or the lists of CIF 2.0.
    """
    items: list[list[str]] = [[]]
    quoted = header = False
    for line in text.split("\n"):
        word = line.lstrip().lower()
        if not quoted and word and word[0] != "#":
            if word.startswith(("loop_", "data_")) or (word[0] == "_" and not header):
                items.append([])
            header = word.startswith("loop_") or (header and word[0] == "_")
        quoted ^= line.startswith(";")
        items[-1].append(line)
    if quoted:
        return text
    lines = []
    for item in items:
        words = " ".join(item).lower().replace(".", "_").split()
        wanted = not words or words[0].startswith("data_") or any(map(_WANTED.match, words))
        lines += item if wanted else [""] * len(item)
    return "\n".join(lines)


def _columns(block: gemmi.cif.Block, source: str) -> dict[str, list[str]]:
    columns: dict[str, list[str]] = {}
    count = 0
    for item in block:
        pair, loop = cast("tuple[str, str] | None", item.pair), item.loop
        tags = [pair[0]] if pair else loop.tags if loop else []
        count += len(tags) or 1
        if count > MAX_ITEMS:
            raise MixsiteError(
                f"{source}: has more than {MAX_ITEMS:,} tags in a block, the limit. "
                "Keep only the cell, the symmetry and the atoms."
            )
        tags = [tag.lower().replace(".", "_") for tag in tags]
        wanted = [index for index, tag in enumerate(tags) if _WANTED.match(tag)]
        if not wanted:
            continue
        if loop and loop.length() > MAX_ATOMS:
            raise MixsiteError(
                f"{source}: the loop of {tags[0][:40]} has {loop.length():,} rows, past the limits "
                f"of {MAX_ATOMS:,} atoms and {MAX_OPERATIONS:,} operators. Use a smaller cell."
            )
        values = [pair[1]] if pair else loop.values
        for index in wanted:
            column = values[index :: len(tags)]
            if _blank(columns.get(tags[index], [])):
                columns[tags[index]] = column
            elif columns[tags[index]] != column and not _blank(column):
                raise MixsiteError(
                    f"{source}: {tags[index][:60]} is given twice, with different values. Keep one."
                )
    return columns


def _blank(column: list[str]) -> bool:
    return not any(gemmi.cif.as_string(raw).strip(" \n?.") for raw in column)
