"""Space-group operations: from a CIF's list or its symbol, and their action on cell and atoms."""

import re
from collections import defaultdict
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache

import gemmi
import numpy as np

from mixsite.crystal.document import Block
from mixsite.crystal.limits import MAX_OPERATIONS
from mixsite.crystal.symmetry import setting_symbols
from mixsite.errors import MixsiteError

MAX_STRAIN = 0.005
"""How far a cell may be from the shape that its symmetry demands."""

_DENOMINATOR = 2**5 * 3**2 * 5**5 * 7 * 11 * 13
"""Translations are whole multiples of its inverse, so that products are exact."""
_MAGNETIC_NOTE = (
    "This is a magnetic CIF. Its atoms are read, in the magnetic cell, but not its moments."
)
_TERM = re.compile(r"([-+]?)(?:(\d+(?:\.\d*)?|\.\d+)(?:/([1-9]\d*))?)?\*?([xyz]?)")
_SETTING = re.compile(r"(?::\s*([12])|:?\s*([szhr])|[({]?origin\s*(?:choice)?\s*([12])\s*[)}]?)$")


@dataclass(frozen=True, eq=False)
class Group:
    rotations: np.ndarray
    translations: np.ndarray
    name: str = ""

    def __len__(self) -> int:
        return len(self.rotations)

    def images(self, positions: np.ndarray) -> np.ndarray:
        """(positions, operations, 3): each fractional position under each operation."""
        turned = positions @ self.rotations.reshape(-1, 3).T.astype(float)
        return turned.reshape(len(positions), -1, 3) + self.translations

    def fit(self, cell: np.ndarray) -> tuple[np.ndarray, float]:
        """The nearest cell that has this symmetry, and the strain that leads to it."""
        metric = cell @ cell.T
        mean = (self.rotations.transpose(0, 2, 1) @ metric @ self.rotations).mean(axis=0)
        if np.abs(mean - metric).max() < 1e-11:
            return cell, 0.0
        turn = np.linalg.solve(np.linalg.cholesky(metric), cell)
        fitted = (np.linalg.cholesky(mean) @ turn).round(13) + 0.0
        return fitted, float(np.abs(np.linalg.solve(cell, fitted) - np.eye(3)).max())

    @cached_property
    def members(self) -> frozenset[bytes]:
        shifts = np.rint(self.translations * _DENOMINATOR).astype(np.int64) % _DENOMINATOR
        return frozenset(map(bytes, np.hstack([self.rotations.reshape(-1, 9), shifts])))


IDENTITY = Group(np.eye(3, dtype=np.int64)[None], np.zeros((1, 3)), "P 1")


def stated_group(block: Block) -> tuple[Group | None, list[str]]:
    """The group of the listed operators, or else of the Hall symbol, with notes."""
    if any("_ssg_" in tag for tag in block.columns if block.column(tag)):
        raise MixsiteError(
            f"{block.source}: describes a modulated structure, in a superspace group. Export its "
            "average structure or a commensurate approximant as an ordinary CIF."
        )
    if magnetic := block.column("_space_group_symop_magn_operation_xyz"):
        magnetic += block.column("_space_group_symop_magn_centering_xyz")
        # The fourth part of each is its time reversal.
        listed = [",".join(text.split(",")[:3]) for text in magnetic]
    else:
        listed = block.column("_space_group_symop_operation_xyz", "_symmetry_equiv_pos_as_xyz")
    if not listed:
        hall = block.text("_space_group_name_hall", "_symmetry_space_group_name_hall")
        try:
            return (_from_hall(hall.replace("_", " "), hall) if 0 < len(hall) < 80 else None), []
        except (RuntimeError, ValueError):
            return None, [f"The Hall symbol {hall!r} is not valid and was passed over."]
    try:
        group, added = _generate(tuple(listed))
    except ValueError as error:
        raise MixsiteError(f"{block.source}: {error}") from error
    if magnetic:
        return group, [_MAGNETIC_NOTE]
    note = f"The listed operators are not a whole group; {added} of their products were added."
    return group, [note] if added else []


def stated_symbol(block: Block) -> str:
    tags = ("_space_group_name_h-m_alt", "_symmetry_space_group_name_h-m", "_space_group_name_h-m")
    return block.text(*tags, "_space_group_name_h-m_full", "_space_group_name_h-m_ref")[:80]


def named_groups(block: Block, cell: np.ndarray) -> list[Group]:
    """The settings that the Hermann-Mauguin symbol, or else the number, can mean in this cell."""
    symbol = stated_symbol(block)
    number = block.text("_space_group_it_number", "_symmetry_int_tables_number")[:10]
    if not symbol and not number and any("_magn_" in tag for tag in block.columns):
        raise MixsiteError(
            f"{block.source}: is a magnetic CIF that does not list its operators "
            "(_space_group_symop_magn_operation.xyz). Add them, or use the nuclear structure."
        )
    if not symbol and not number:
        raise MixsiteError(
            f"{block.source}: gives neither symmetry operators nor a space group. Add them; if "
            "every atom of the cell is listed, add _symmetry_space_group_name_H-M 'P 1'."
        )
    name, choice = _split_symbol(symbol or number)
    code = block.text("_space_group_it_coordinate_system_code")[:1].upper()
    settings = _settings().get(name, [])
    settings = [s for s in settings if s.ext == (choice or code)] or settings
    if not settings:
        raise MixsiteError(
            f"{block.source}: lists no symmetry operators, and {symbol or number!r} is not a "
            "known space group. Correct the symbol or list the operators."
        )
    if number.isdigit() and int(number) != settings[0].number:
        raise MixsiteError(
            f"{block.source}: {symbol!r} is space group {settings[0].number}, but the file says "
            f"{number}. Correct one, or list the operators."
        )
    groups = {s.xhm(): _from_hall(s.hall, s.xhm()) for s in settings}
    settings = [s for s in settings if groups[s.xhm()].fit(cell)[1] <= MAX_STRAIN] or settings[:1]
    if symbol:
        # P21/c and Cmme mean their standard setting, the first, wherever the cell allows it.
        settings = [setting for setting in settings if setting.hm == settings[0].hm]
    distinct = {groups[s.xhm()].members: groups[s.xhm()] for s in settings}
    return list(distinct.values())


def larger_named_groups(block: Block, cell: np.ndarray, group: Group) -> list[Group]:
    """Settings of the file's symbol that hold all of `group`, and more."""
    quick = gemmi.find_spacegroup_by_name(stated_symbol(block) or "P 1")
    if quick is not None and len(quick.operations()) <= len(group):
        return []
    try:
        named = named_groups(block, cell)
    except MixsiteError:
        return []  # The operators stand, whatever is wrong with the symbol.
    return [g for g in named if g.members > group.members and g.fit(cell)[1] <= MAX_STRAIN]


def _split_symbol(symbol: str) -> tuple[str, str]:
    """The bare name, and the origin (1, 2) or axes (H, R) where a suffix gives them."""
    symbol = symbol.lower()
    suffix = _SETTING.search(symbol)
    if not suffix:
        return _squeeze(symbol), ""
    choice = "".join(suffix.groups("")).upper()
    # ICSD marks the origin on an inversion centre with Z, and the other with S.
    return _squeeze(symbol[: suffix.start()]), {"S": "1", "Z": "2"}.get(choice, choice)


def _squeeze(symbol: str) -> str:
    return re.sub(r"[\s_()~]", "", symbol.lower())


@cache
def _settings() -> dict[str, list[gemmi.SpaceGroup]]:
    """Tabulated settings by each name that files give them."""
    settings = defaultdict(list)
    for index, setting in enumerate(gemmi.spacegroup_table()):
        names = {setting.hm}
        if index < 530:  # These come in the order of the Hall numbers.
            names |= {str(setting.number), *setting_symbols(index + 1)}
        if 3 <= setting.number <= 15:
            names.add(" ".join(part for part in setting.hm.split() if part != "1"))
        if setting.number >= 200:
            names |= {name.replace("-3", "3") for name in names}  # Fd3m, before 1983.
        for name in set(map(_squeeze, names)):
            settings[name].append(setting)
    return dict(settings)


@lru_cache(maxsize=1024)
def _from_hall(hall: str, name: str) -> Group:
    seitz = np.array([op.float_seitz() for op in gemmi.symops_from_hall(hall)])
    rotations = np.rint(seitz[:, :3, :3]).astype(np.int64)
    if not np.allclose(rotations, seitz[:, :3, :3]):
        raise ValueError(hall)
    return Group(rotations, seitz[:, :3, 3] % 1, name)


@lru_cache(maxsize=1024)
def _generate(operators: tuple[str, ...]) -> tuple[Group, int]:
    """The group that the operators generate, and how many of its members were not listed."""
    if len(operators) > MAX_OPERATIONS:
        raise ValueError(
            f"lists {len(operators):,} symmetry operators; the limit is {MAX_OPERATIONS:,}. "
            "Use the crystal's conventional cell."
        )
    identity = np.eye(4, dtype=np.int64)
    listed = {matrix.tobytes(): matrix for matrix in (identity, *map(_parse_operator, operators))}
    members = {identity.tobytes(): identity}
    generators = []
    for key, matrix in listed.items():
        if key in members:
            continue
        generators.append(matrix)
        fresh = list(members.values())
        while fresh:
            products = (np.array(fresh)[:, None] @ np.array(generators)).reshape(-1, 4, 4)
            products[:, :3, 3] %= _DENOMINATOR
            new = {k: product for product in products if (k := product.tobytes()) not in members}
            members.update(new)
            fresh = list(new.values())
            if len(members) > MAX_OPERATIONS or np.abs(products[:, :3, :3]).max() > 100:
                raise ValueError(
                    "the symmetry operators do not form a space group. Look for a mistyped one, "
                    "or delete the list so that the symbol is used."
                )
    seitz = np.array(list({**listed, **members}.values()))
    group = Group(seitz[:, :3, :3].copy(), seitz[:, :3, 3] / _DENOMINATOR, "the listed operators")
    return group, len(members) - len(listed)


def _parse_operator(text: str) -> np.ndarray:
    """The Seitz matrix of '-y, x-y, z+1/3'. gemmi's reader takes only 24ths as translations."""
    parts = "".join(text.lower().split()).split(",")
    rows = [_parse_coordinate(part) for part in parts] if len(text) < 200 else []
    if len(rows) == 3 and all(rows):
        (a, b, c, _), (d, e, f, _), (g, h, i, _) = rows
        if abs(a * (e * i - f * h) - b * (d * i - f * g) + c * (d * h - e * g)) == 1:
            return np.array([*rows, (0, 0, 0, 1)], dtype=np.int64)
    raise ValueError(
        f"{text[:60]!r} is not a symmetry operator of this cell. "
        "Write each in quotes, like '-y, x-y, z+1/3'."
    )


@lru_cache(maxsize=1024)
def _parse_coordinate(text: str) -> tuple[int, ...]:
    """The factors of x, y and z, then the translation's numerator; empty if there are none such."""
    row = [0.0] * 4
    for term in re.split(r"(?<=.)(?=[-+])", text):
        match = _TERM.fullmatch(term)
        if not match or not (match[2] or match[4]):
            return ()
        sign, digits, divisor, axis = match.groups("")
        value = float(digits or 1) / int(divisor or 1)
        decimals = len(digits.partition(".")[2].rstrip("0"))
        if decimals > 1 and abs(value - round(value * 12) / 12) < 0.7 * 10.0**-decimals:
            value = round(value * 12) / 12
        row["xyz".index(axis) if axis else 3] += -value if sign == "-" else value
    if not all(factor.is_integer() and abs(factor) <= 100 for factor in row[:3]):
        return ()
    return (*map(int, row[:3]), round(row[3] % 1 * _DENOMINATOR) % _DENOMINATOR)
