"""Write an ordered cell as a CIF, with or without magnetic moments."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping

import numpy as np
from numpy.typing import ArrayLike

from mixsite.crystal.document import CELL_TAGS
from mixsite.crystal.elements import SYMBOLS
from mixsite.crystal.symmetry import space_group


def format_cif(
    cell: np.ndarray,
    positions: np.ndarray,
    numbers: np.ndarray,
    name: str,
    extra: Mapping[str, object] | None = None,
    *,
    moments: ArrayLike | None = None,
) -> str:
    """A CIF in P1 of fractional `positions`; atomic number 0 is a vacancy and is left out.

    The space group's symbol and number, and `extra`, are written under tags that start with
    _mixsite_, so that no reader applies the symmetry a second time.
    `moments`, one signed number of Bohr magnetons for each position, make it a magnetic CIF.
    Collinear moments have no direction of their own, and are written along c.
    """
    filled = np.asarray(numbers) > 0
    cell, positions, numbers = np.asarray(cell), np.asarray(positions), np.asarray(numbers)
    positions, numbers = positions[filled], numbers[filled]
    if np.linalg.det(cell) < 0:
        # Lengths and angles describe a right-handed cell, which would mirror the crystal.
        positions = -positions % 1
        cell = -cell
    symbol, number = space_group(cell, positions, numbers)
    serials: Counter[str] = Counter()
    labels, atoms = [], []
    for atomic_number, (x, y, z) in zip(numbers.tolist(), positions.tolist(), strict=True):
        element = SYMBOLS[atomic_number]
        serials[element] += 1
        labels.append(f"{element}{serials[element]}")
        atoms.append(f"{labels[-1]} {element} {x:.10f} {y:.10f} {z:.10f} 1")
    formula = " ".join(f"{element}{count}" for element, count in sorted(serials.items()))
    remarks = {"space_group": symbol, "space_group_number": number, **(extra or {})}
    lines = [
        *heading(name, remarks, formula),
        *cell_lines(cell),
        "_symmetry_space_group_name_H-M 'P 1'",
        "_symmetry_Int_Tables_number 1",
        *loop("_symmetry_equiv_pos_", "as_xyz", ["'x, y, z'"]),
        *loop("_atom_site_", "label type_symbol fract_x fract_y fract_z occupancy", atoms),
    ]
    if moments is not None:
        pairs = zip(labels, np.asarray(moments, dtype=float)[filled], strict=True)
        lines += [
            "_space_group_magn.number_BNS 1.1",
            "_space_group_magn.name_BNS 'P 1'",
            *loop("_space_group_symop_magn_operation.", "id xyz", ["1 x,y,z,+1"]),
            *loop("_space_group_symop_magn_centering.", "id xyz", ["1 x,y,z,+1"]),
            *loop(
                "_atom_site_moment.",
                "label crystalaxis_x crystalaxis_y crystalaxis_z",
                [f"{label} 0 0 {moment:.4f}" for label, moment in pairs],
            ),
        ]
    return "\n".join(lines) + "\n"


def heading(name: str, remarks: Mapping[str, object], formula: str) -> list[str]:
    """The first lines of a block, whose cell holds `formula` once."""
    return [
        f"data_{_word(name)}",
        *(f"_mixsite_{_word(key)} {_value(value)}" for key, value in remarks.items()),
        f"_chemical_formula_sum '{formula}'",
        "_cell_formula_units_Z 1",
    ]


def cell_lines(cell: np.ndarray) -> list[str]:
    lengths = np.linalg.norm(cell, axis=1)
    cosines = cell @ cell.T / np.outer(lengths, lengths)
    angles = np.degrees(np.arccos(cosines[[1, 0, 0], [2, 2, 1]]))
    return [f"{tag} {x:.10f}" for tag, x in zip(CELL_TAGS, [*lengths, *angles], strict=True)]


def loop(prefix: str, columns: str, rows: Iterable[str]) -> list[str]:
    """The lines of a table. `columns` are the ends of its tags, separated by spaces."""
    return ["loop_", *(prefix + column for column in columns.split()), *rows]


def _word(text: str) -> str:
    return re.sub(r"[^\w.+-]", "_", text, flags=re.ASCII)[:60] or "structure"


def _value(value: object) -> str:
    """On one line and quoted, so that a user's text cannot become CIF syntax."""
    if isinstance(value, int | float | np.number):
        return str(value)
    return "'" + " ".join(str(value).replace("'", '"').split()) + "'"
