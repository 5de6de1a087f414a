"""Crystals from whatever a caller has: a structure file, ASE atoms or a pymatgen structure."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

from mixsite.crystal.audit import Claims, check_contents
from mixsite.crystal.cif import parse_cif, read_file
from mixsite.crystal.crystal import Crystal, Occupant
from mixsite.crystal.document import is_cif
from mixsite.crystal.elements import NUMBERS
from mixsite.crystal.expansion import expand
from mixsite.crystal.finishing import finish
from mixsite.crystal.groups import IDENTITY
from mixsite.crystal.limits import check_atoms
from mixsite.crystal.rows import Row
from mixsite.crystal.symmetry import Tolerance, check_cell
from mixsite.errors import MixsiteError

_Share = tuple[int, str, float, float | None]
"""The atom's index, then an element on it with its occupancy and charge."""


def as_crystal(
    structure: Any, block: str | None = None, *, audit: bool = True, tolerance: Tolerance = "auto"
) -> Crystal:
    """A Crystal from a path, `ase.Atoms` or a pymatgen `Structure`, disordered or not.

    The path is a CIF's, or that of anything else that ASE reads, such as a POSCAR. What is not a
    CIF is treated as one in P1, and its sites are labelled Fe1, Fe2, O1 and so on. The options are
    those of `read_cif`. In other files, `block` numbers a structure: 0 is the first, -1 the last.
    """
    if isinstance(structure, Crystal):
        if tolerance not in ("auto", None, structure.tolerance):
            raise MixsiteError(
                f"{structure.source}: its symmetry was found with another tolerance than "
                f"{tolerance}. Pass the file's path, or read it with tolerance={tolerance}."
            )
        return structure
    source = ""
    if isinstance(structure, str | os.PathLike):
        source, data = str(structure), read_file(structure)
        if is_cif(data, source):
            return parse_cif(data, source, audit=audit, block=block, tolerance=tolerance)
        structure = _read_with_ase(source, block)
    # Told apart by their attributes, so that neither library is imported.
    if hasattr(structure, "get_scaled_positions"):
        source = source or f"ASE structure {structure.get_chemical_formula()}"
        cell, shares = np.array(structure.cell), _ase_shares(structure)
        check_cell(cell, source)
        positions = structure.get_scaled_positions(wrap=False)
    elif hasattr(structure, "lattice") and hasattr(structure, "frac_coords"):
        source = f"pymatgen structure {structure.formula}"
        cell, shares = np.array(structure.lattice.matrix), _pymatgen_shares(structure)
        check_cell(cell, source)
        positions = structure.frac_coords
    else:
        raise MixsiteError(
            f"A {type(structure).__name__} is not a crystal. "
            "Pass a structure file's path, ase.Atoms or a pymatgen Structure."
        )
    check_atoms(len(positions), source)
    rows = []
    for index, name, occupancy, charge in shares:
        element = "H" if name in ("D", "T") else name
        if element not in NUMBERS:
            raise MixsiteError(f"{source}: {name!r} is not an element. Remove dummy atoms.")
        if occupancy > 0:
            rows.append(Row(Occupant(element, element, occupancy, charge), tuple(positions[index])))
    if not rows or not np.isfinite(positions).all():
        raise MixsiteError(f"{source}: has no atoms, or one without a position. Check it.")
    expansion = expand(rows, cell, IDENTITY, source)
    claims = Claims(rows)
    return finish(expansion, claims, check_contents(expansion, claims), audit, tolerance, _numbered)


def _read_with_ase(source: str, block: str | None) -> Any:
    """The file's only structure, or the one that `block` numbers."""
    from ase.io import read

    if block is not None and not re.fullmatch(r"-?\d{1,9}", str(block)):
        raise MixsiteError(
            f"{source}: is not a CIF, so it has no block {block!r}. Give the structure's number: "
            "0 for the first, -1 for the last."
        )
    index = slice(2) if block is None else slice(int(block), int(block) + 1 or None)
    try:
        # ASE takes some relative names for the addresses of databases.
        frames = read(Path(source).absolute(), index, do_not_split_by_at_sign=True)
    except Exception as error:  # Each of ASE's readers fails in its own way.
        cause = " ".join(f"{type(error).__name__}: {error}".split())[:150]
        raise MixsiteError(
            f"{source}: is not a CIF, and ASE cannot read it ({cause}). Check that it is "
            "complete, and that its name shows its format, as POSCAR or cell.extxyz do."
        ) from error
    if not frames:
        which = "no structure" if block is None else f"no structure number {block}"
        raise MixsiteError(f"{source}: is not a CIF, and ASE finds {which} in it. Check the file.")
    if len(frames) > 1:
        raise MixsiteError(
            f"{source}: holds several structures. Give the number of one as the block: "
            "0 for the first, -1 for the last."
        )
    return frames[0]


def _numbered(crystal: Crystal) -> Crystal:
    """The crystal with its occupants labelled Fe1, Fe2, O1 and so on."""
    serials: dict[str, Iterator[int]] = defaultdict(lambda: count(1))
    return crystal.with_occupants(
        lambda one: replace(one, label=f"{one.element}{next(serials[one.element])}")
    )


def _ase_shares(atoms: Any) -> Iterator[_Share]:
    # ASE's CIF reader keeps one element per atom, and the mixtures in info, by kind or by tag.
    mixtures = {str(kind): shares for kind, shares in atoms.info.get("occupancy", {}).items()}
    kinds = atoms.arrays.get("spacegroup_kinds", atoms.get_tags())
    for index, symbol in enumerate(atoms.get_chemical_symbols()):
        shares = mixtures.get(str(kinds[index]), {symbol: 1.0})
        if symbol not in shares:
            raise MixsiteError(
                f"ASE structure {atoms.get_chemical_formula()}: atom {index} is {symbol}, but "
                f"info['occupancy'] gives it {', '.join(shares)}. Update or delete that entry."
            )
        for element, occupancy in shares.items():
            yield index, element, float(occupancy), None


def _pymatgen_shares(structure: Any) -> Iterator[_Share]:
    for index, site in enumerate(structure):
        for species, occupancy in site.species.items():
            charge = getattr(species, "oxi_state", None)
            yield index, species.symbol, float(occupancy), None if charge is None else float(charge)
