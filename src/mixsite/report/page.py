"""The report: one HTML page that needs nothing else."""

import base64
import json
import math
from collections.abc import Mapping, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from mixsite.report import summary
from mixsite.report.records import EnergyOrigin, GroundStateNotes, ListedCell, StructureType
from mixsite.report.results import Results, typeset_group
from mixsite.report.settings import Reported
from mixsite.thermo.bulk.results import SamplingNotes

PACKAGES = ("mixsite", "snakemake", "ase", "spglib", "gemmi", "pymatgen", "scikit-learn")
MOST_ROWS = 40
"""Longer tables are cut; their files are whole."""


def report_page(
    compounds: Mapping[str, tuple[Reported, Results]],
    config: dict[str, Any],
    diagrams: Sequence[Path] = (),
) -> str:
    """The HTML for these compounds, by name, and for the `diagrams` of several, by their folders.

    `config` is shown at the end, as JSON.
    """
    pages = Environment(
        loader=PackageLoader("mixsite.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.filters["number"] = _number
    return pages.get_template("report.html").render(
        compounds=[_compound(name, *both) for name, both in compounds.items()],
        diagrams=list(map(_diagram, diagrams)),
        versions={name: version(name) for name in PACKAGES},
        settings=json.dumps(config, indent=2, ensure_ascii=False),
        most_rows=MOST_ROWS,
    )


def _diagram(folder: Path) -> dict[str, Any]:
    pictures = [base64.b64encode(path.read_bytes()).decode() for path in folder.glob("*.png")]
    notes = (folder / "notes.txt").read_text(encoding="utf-8")
    return {"name": folder.name, "pictures": pictures, "notes": notes}


def _compound(name: str, settings: Reported, results: Results) -> dict[str, Any]:
    def rows(table: str) -> list[dict[str, Any]]:
        return results.table(table).to_dict("records")

    figures = {name: base64.b64encode(png).decode() for name, png in results.pictures().items()}
    hull = results.table("thermodynamics/hull").sort_values("x")
    return {
        "name": name,
        "settings": settings,
        "figures": figures,
        "source": results.source,
        "answers": summary.answers(results),
        "foundation": summary.foundation(results),
        "cautions": summary.cautions(results, settings) + summary.unused(results),
        "basis": summary.basis(results),
        "agreement": summary.agreement(results),
        "geometry": summary.GEOMETRIES[results.states["geometry"].iloc[0]],
        "space": results.record(ListedCell),
        "origin": results.record(EnergyOrigin),
        "answer": results.record(GroundStateNotes),
        "sampling": results.record(SamplingNotes),
        "structure_type": results.record(StructureType),
        "states": [
            row | {"space_group": typeset_group(row["space_group"])}
            for row in results.states.to_dict("records")
        ],
        "hull": [row for row in hull.to_dict("records") if row["on_hull"] or len(hull) <= 20],
        "transitions": rows("thermodynamics/transitions"),
        "properties": summary.properties(results),
        "bowing": summary.bowing(results),
        "voltage": summary.voltage(results),
        "gas": summary.gas(results),
        "excluded": rows("excluded"),
        "errors": rows("model_errors") if "parity" in figures else [],
        "relaxed": rows("relaxed") if settings.relax else [],
    }


def _number(value: float | list[float], form: str = ",") -> str:
    if isinstance(value, list):
        return " to ".join(format(end, form) for end in value)
    return "–" if isinstance(value, float) and math.isnan(value) else format(value, form)
