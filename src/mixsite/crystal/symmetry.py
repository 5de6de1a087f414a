"""The one door to spglib, which crashes on cells that it is handed unchecked."""

import os
import warnings
from collections.abc import Callable
from typing import Any, Literal

import numpy as np
import spglib
from numpy.typing import ArrayLike

from mixsite.errors import MixsiteError

TOLERANCE = 0.01
"""Å by which an atom may miss its symmetric position."""
NOISE = 0.05
"""The same, for a crystal in P1 whose coordinates are noisy."""

Tolerance = float | Literal["auto"] | None
"""In Å. "auto" is `TOLERANCE` or `NOISE`, as the coordinates demand; None means no search."""

# spglib's C code prints to stderr whenever it retries with a tighter tolerance.
os.environ.setdefault("SPGLIB_WARNING", "OFF")


def check_cell(cell: np.ndarray, source: str) -> None:
    """Refuse lattice vectors that do not span a crystal's volume."""
    if cell.shape == (3, 3) and np.isfinite(cell).all():
        lengths = np.linalg.norm(cell, axis=1)
        sized = lengths.min() > 1 and lengths.max() < 1e4
        # The second test keeps opposite faces apart.
        if sized and abs(np.linalg.det(cell)) > 0.1 * lengths.prod() / lengths.min():
            return
    raise MixsiteError(
        f"{source}: the cell is missing, flat or not of atomic size. "
        "Give three lengths in Å and three angles in degrees."
    )


def find_symmetry(
    cell: ArrayLike,
    positions: ArrayLike,
    types: ArrayLike,
    tolerance: float = TOLERANCE,
    source: str = "structure",
) -> spglib.SpglibDataset:
    """spglib's dataset for fractional `positions`; equal integers in `types` are alike."""
    cell, positions = np.asarray(cell, dtype=float), np.asarray(positions, dtype=float)
    check_cell(cell, source)
    if not positions.size or not np.isfinite(positions).all():
        raise MixsiteError(f"{source}: has no atoms, or one without a position. Check the file.")
    atoms = (cell, positions, np.asarray(types, dtype=np.intc))
    dataset = _call(spglib.get_symmetry_dataset, atoms, tolerance)
    if dataset is None:
        raise MixsiteError(
            f"{source}: no symmetry can be found, as happens when two atoms are within "
            f"{tolerance:g} Å. Remove the repeated atom."
        )
    return dataset


def space_group(cell: ArrayLike, positions: ArrayLike, types: ArrayLike) -> tuple[str, int]:
    """The Hermann-Mauguin symbol and the number."""
    dataset = find_symmetry(cell, positions, types)
    return dataset.international, dataset.number


def reduce_cell(cell: np.ndarray) -> np.ndarray:
    """The shortest vectors that span the same lattice."""
    reduced = _call(spglib.delaunay_reduce, cell)
    return cell if reduced is None else reduced


def setting_symbols(hall_number: int) -> tuple[str, str]:
    """The full and the standard Hermann-Mauguin symbol of one of the 530 tabulated settings."""
    setting = _call(spglib.get_spacegroup_type, hall_number)
    return setting.international_full, setting.international.split("=")[-1]


def _call(function: Callable[..., Any], *arguments: Any) -> Any:
    # Depending on its version and a global switch, spglib returns None, warns or raises.
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        try:
            return function(*arguments)
        except spglib.SpglibError:
            return None
