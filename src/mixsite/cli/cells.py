"""`--cells` of `mixsite count` and `mixsite enumerate`: every cell shape over a range of sizes."""

import re
from pathlib import Path
from typing import Any

from mixsite.cli.notes import print_notes
from mixsite.crystal.crystal import Crystal
from mixsite.errors import MixsiteError
from mixsite.orderings.derivative_counts import count_derivatives
from mixsite.orderings.derivatives import derivative_structures
from mixsite.orderings.mixture import Mixture, build_mixture
from mixsite.orderings.settings import OrderingSettings, supercell_matrix
from mixsite.orderings.space import readable
from mixsite.orderings.storage import output_kind, write_configurations


def count(
    crystal: Crystal, settings: OrderingSettings, cells: str
) -> tuple[Mixture, dict[str, Any]]:
    """The bulk crystal, and its counts by size as JSON."""
    if supercell_matrix(settings.supercell) != supercell_matrix("1x1x1") and not settings.counts:
        raise MixsiteError("--cells goes through every shape. Give it or --supercell, not both.")
    mixture = build_mixture(crystal, settings)
    counts = count_derivatives(mixture, _sizes(cells))
    total, exact = sum(one.structures for one in counts), all(one.exact for one in counts)
    notes = list(crystal.notes)
    if not any(mixture.compositions(one.size) for one in counts):
        notes.append(
            "The occupancies are not whole atoms in any of these cells. Choose other sizes, or a "
            "range of compositions (--all-compositions, or --substitute Au@Cu=0:1)."
        )
    if not exact:
        notes.append("An exact count would take too long here, so only bounds are given.")
    return mixture, {
        "source": crystal.source,
        "configurations": total if exact else None,
        **({} if exact else {"at_most": {"configurations": total}}),
        "primitive_sites": len(mixture.parent.positions),
        "sizes": [
            {"cells": size, "shapes": shapes, "configurations": number, "exact": known}
            for size, shapes, number, known in counts
        ],
        "notes": notes,
    }


def describe(summary: dict[str, Any]) -> str:
    """The counts by size, for a person."""
    lines = [f"{'cells':>5}{'sites':>7}{'shapes':>8}{'orderings':>22}"]
    for row in summary["sizes"]:
        number = "at most " * (not row["exact"]) + readable(row["configurations"])
        sites = row["cells"] * summary["primitive_sites"]
        lines.append(f"{row['cells']:>5}{sites:>7}{row['shapes']:>8}{number:>22}")
    total = readable(summary.get("at_most", summary)["configurations"])
    return "\n".join([*lines, "", f"configurations  {'at most ' * ('at_most' in summary)}{total}"])


def write(crystal: Crystal, settings: OrderingSettings, cells: str, output: Path) -> int:
    """Print the counts, and write the structures. Returns how many."""
    if settings.selection != "all":
        raise MixsiteError(
            "--selection works in one supercell. Give --supercell in place of --cells, or choose "
            "among the listed structures with `mixsite select`."
        )
    if crystal.missing_hydrogen:
        raise MixsiteError(
            f"{crystal.source}: {crystal.missing_hydrogen} For other uses than DFT, --no-audit "
            "lists the orderings without it."
        )
    mixture, summary = count(crystal, settings, cells)
    print(describe(summary), flush=True)
    print_notes(summary["notes"])
    total = summary.get("at_most", summary)["configurations"]
    if not total:
        raise MixsiteError(f"{crystal.source}: has no ordering in these cells. Choose others.")
    output_kind(output, total if total <= settings.budget else 0)
    return write_configurations(derivative_structures(mixture, _sizes(cells)), output)


def _sizes(cells: str) -> range:
    ends = re.fullmatch(r"\s*([0-9]{1,9})\s*(?::\s*([0-9]{1,9})\s*)?", cells)
    if not ends or not 1 <= int(ends[1]) <= int(ends[2] or ends[1]):
        raise MixsiteError(
            f"--cells: cannot use {cells!r}. Give a number of primitive cells, or a range from "
            "fewest to most, as in 1:12."
        )
    return range(int(ends[1]), int(ends[2] or ends[1]) + 1)
