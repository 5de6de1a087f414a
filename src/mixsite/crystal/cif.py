"""Read a CIF into a Crystal."""

import os
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from mixsite.crystal.audit import (
    AuditError,
    Claims,
    Finding,
    check_contents,
    check_distances,
)
from mixsite.crystal.crystal import Crystal
from mixsite.crystal.distances import neighbours
from mixsite.crystal.document import CELL_TAGS, Block, parse_number, read_block
from mixsite.crystal.expansion import Expansion, expand
from mixsite.crystal.finishing import finish
from mixsite.crystal.groups import (
    Group,
    larger_named_groups,
    named_groups,
    stated_group,
    stated_symbol,
)
from mixsite.crystal.labels import with_unique_labels
from mixsite.crystal.limits import MAX_BYTES
from mixsite.crystal.rows import dotted_axes, listing, read_rows
from mixsite.crystal.species import parse_formula
from mixsite.crystal.symmetry import Tolerance, check_cell
from mixsite.errors import MixsiteError
from mixsite.files import PathLike


def read_cif(
    path: PathLike,
    *,
    audit: bool = True,
    block: str | None = None,
    tolerance: Tolerance = "auto",
) -> Crystal:
    """Read a CIF, plain or gzipped.

    Args:
        path: The file.
        audit: Refuse a cell that contradicts the file's formula or multiplicities, or has atoms
            too close. One that only lacks hydrogen is read with a note, and its orderings can be
            counted but not listed. When false, distances go unchecked and the other findings
            become notes.
        block: The data block to read, if several hold a structure.
        tolerance: In Å, for finding symmetry that the file does not state. "auto" is 0.01, or 0.05
            for noisy coordinates in P1. None skips the search and keeps the file's operators.
    """
    return parse_cif(read_file(path), str(path), audit=audit, block=block, tolerance=tolerance)


def read_file(path: PathLike) -> bytes:
    """A structure file's bytes, or just over `MAX_BYTES` of them."""
    if not isinstance(path, str | os.PathLike):
        raise MixsiteError(
            f"A {type(path).__name__} is not a file's path. Pass a path, or give a structure that "
            "is in memory to as_crystal."
        )
    try:
        with Path(path).open("rb") as file:
            data = file.read(1 << 16)
            data += file.read(MAX_BYTES) if len(data) == 1 << 16 else b""
    except OSError as error:
        raise MixsiteError(f"{path}: cannot be read ({error.strerror}). Check the path.") from error
    return data


def parse_cif(
    data: bytes,
    source: str,
    *,
    audit: bool = True,
    block: str | None = None,
    tolerance: Tolerance = "auto",
) -> Crystal:
    """As `read_cif`, for a file's contents. `source` names it in messages."""
    expansion, claims, findings = _examine_dots(read_block(data, source, block))
    return finish(expansion, claims, findings, audit, tolerance, with_unique_labels)


def _examine_dots(block: Block) -> tuple[Expansion, Claims, list[Finding]]:
    """Three dots are the origin in files that write 0 so, and otherwise an unknown position."""
    dots = dotted_axes(block)
    if dots == {3}:
        with suppress(MixsiteError):
            expansion, claims, findings = _examine(block, dots_are_zero=True)
            checked = claims.formula or all(row.multiplicity for row in claims.rows)
            if checked and not any(f.remedy for f in findings + check_distances(expansion.crystal)):
                return expansion, claims, findings
    return _examine(block, dots_are_zero=bool(dots - {3}))


def _examine(block: Block, dots_are_zero: bool) -> tuple[Expansion, Claims, list[Finding]]:
    """The cell that the block describes, and how it differs from the block's other claims."""
    cell, notes = _read_cell(block)
    claims = _read_claims(block, notes, dots_are_zero)
    group, group_notes = stated_group(block)
    notes += group_notes
    if group is None:
        expansion = _choose_setting(named_groups(block, cell), cell, claims, block.source, notes)
    else:
        expansion = _expand(claims, cell, group, block.source)
    findings = check_contents(expansion, claims)
    if group is not None:
        findings += _check_symbol(block, expansion, claims, findings)
    crystal = replace(expansion.crystal, notes=(*notes, *expansion.crystal.notes))
    return replace(expansion, crystal=crystal), claims, findings


def _read_cell(block: Block) -> tuple[np.ndarray, list[str]]:
    """Lattice vectors with a along x and b in the xy plane."""
    # The dictionary's default. A question mark says that the angle is unknown.
    absent = [tag for tag in CELL_TAGS[3:] if block.columns.get(tag, ["."]) == ["."]]
    values = [90 if tag in absent else block.number(block.text(tag), tag) for tag in CELL_TAGS]
    lengths, angles = np.reshape(values, (2, 3))
    notes = [f"Took 90° for the missing {listing(absent)}."] if absent else []
    alpha, beta, gamma = np.cos(np.radians(angles)).round(15)
    cosines = np.array([[1, gamma, beta], [gamma, 1, alpha], [beta, alpha, 1]])
    cell = np.zeros((3, 3))
    in_range = lengths.min() > 0 and angles.min() > 0 and max(*angles / 180, *lengths / 1e4) < 1
    if in_range and np.linalg.det(cosines) > 1e-9:
        cell = lengths[:, None] * np.linalg.cholesky(cosines) + 0.0
    check_cell(cell, block.source)
    volume, stated = cell.diagonal().prod(), parse_number(block.text("_cell_volume"))
    if stated and abs(volume / stated - 1) > 0.01:
        if absent:
            raise MixsiteError(
                f"{block.source}: {listing(absent)} is missing, and 90° does not give the stated "
                "volume. Add the angle."
            )
        notes.append(f"The cell's volume is {volume:.1f} Å³, though the file says {stated:g}.")
    return cell, notes


def _read_claims(block: Block, notes: list[str], dots_are_zero: bool) -> Claims:
    text = block.text("_chemical_formula_sum")
    formula = parse_formula(text)
    if text and not formula:
        notes.append(f"The formula {text[:60]!r} is not understood, so it was not checked.")
    rows, unplaced, row_notes = read_rows(block, formula, dots_are_zero)
    notes += row_notes
    units = parse_number(block.text("_cell_formula_units_z"))
    density = parse_number(block.text("_exptl_crystal_density_diffrn"))
    return Claims(rows, formula, units, density, unplaced)


def _expand(claims: Claims, cell: np.ndarray, group: Group, source: str) -> Expansion:
    """Let the formula decide whether repeated, partly occupied rows are copies or add up."""
    expansion = expand(claims.rows, cell, group, source)
    if not expansion.doubtful or not claims.formula:
        return expansion
    copies = replace(expansion, doubtful=[])
    added = expand(claims.rows, cell, group, source, add_repeats=True)
    against_copies, against_added = (len(check_contents(e, claims)) for e in (copies, added))
    if against_copies == against_added:
        return expansion
    return copies if against_copies < against_added else added


def _objections(expansion: Expansion, claims: Claims) -> list[Finding]:
    """Findings that speak against a choice of symmetry; unlocated atoms are missing in any."""
    findings = check_contents(expansion, claims) + check_distances(expansion.crystal)
    return [f for f in findings if f.remedy and not f.kind.endswith("without positions")]


def _choose_setting(
    groups: list[Group], cell: np.ndarray, claims: Claims, source: str, notes: list[str]
) -> Expansion:
    """The one origin or axis setting under which the file makes sense."""
    expansions = [_expand(claims, cell, group, source) for group in groups]
    if len(expansions) == 1:
        return expansions[0]
    objections = [len(_objections(expansion, claims)) for expansion in expansions]
    fewest = min(objections)
    best = [e for e, count in zip(expansions, objections, strict=True) if count == fewest]
    if not all(_congruent(best[0].crystal, other.crystal) for other in best[1:]):
        names = " and ".join(repr(expansion.group.name) for expansion in best[:6])
        verdict = "which all contradict the file" if fewest else "and nothing in the file decides"
        if fewest:
            verdict += f" (in the first, {_objections(best[0], claims)[0].cause})"
        error = AuditError(
            f"{source}: lists no operators, and its space group can mean {names}, {verdict}. "
            "Write the origin choice or setting into the symbol, or list the operators."
        )
        error.kind = "ambiguous setting"
        raise error
    tried = listing([group.name for group in groups])
    notes.append(f"The file leaves the setting open ({tried}); {best[0].group.name} fits it.")
    return best[0]


def _congruent(first: Crystal, second: Crystal) -> bool:
    """Whether two settings give every site the same multiplicity and surroundings."""
    if [len(s.positions) for s in first.sites] != [len(s.positions) for s in second.sites]:
        return False
    shells = []
    for crystal in (first, second):
        centres = np.array([site.positions[0] for site in crystal.sites])
        around = [neighbours(crystal.cell, centres, s.positions, 5.0123) for s in crystal.sites]
        shells.append(np.concatenate([np.sort(10 * i + distance) for i, _, distance in around]))
    return len(shells[0]) == len(shells[1]) and np.abs(shells[0] - shells[1]).max() < 1e-4


def _check_symbol(
    block: Block, expansion: Expansion, claims: Claims, findings: list[Finding]
) -> list[Finding]:
    """Catch an operator list that lacks part of the named group, such as its centring."""
    crystal = expansion.crystal
    atoms = sum(crystal.composition.values())
    for group in larger_named_groups(block, crystal.cell, expansion.group):
        try:
            other = _expand(claims, crystal.cell, group, block.source)
        except MixsiteError:
            continue
        more = sum(other.crystal.composition.values())
        fits_as_well = len(check_contents(other, claims)) <= len(findings)
        if more > atoms + 1e-6 and fits_as_well and not _objections(other, claims):
            cause = (
                f"the {len(expansion.group)} operator(s) give {atoms:g} atoms, but the space "
                f"group {stated_symbol(block)!r} has {len(group)} and gives {more:g}"
            )
            remedy = "Complete or delete the list of operators, or correct the symbol"
            return [Finding("operators missing", cause, remedy)]
    return []
