"""The report: one HTML page that needs nothing else."""

import base64
import json
import math
from importlib.metadata import version
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from mixsite.files import PathLike, atomic_path
from mixsite.report import summary
from mixsite.report.measured import read_measured
from mixsite.report.results import Results, typeset_group
from mixsite.report.settings import Reported

PACKAGES = ("mixsite", "snakemake", "ase", "spglib", "gemmi", "pymatgen", "scikit-learn")
MOST_ROWS = 40
"""Longer tables are cut; their files are whole."""


def write_report(config: dict[str, Any], path: PathLike) -> None:
    """`config` is as JSON. `path` is in the results folder, beside each compound's folder."""
    pages = Environment(
        loader=PackageLoader("mixsite.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.filters["number"] = _number
    compounds = []
    for name, keys in config["compounds"].items():
        settings = Reported.model_validate(keys)
        results = Results(Path(path).with_name(name), read_measured(settings.measured))
        compounds.append(_compound(name, settings, results))
    page = pages.get_template("report.html").render(
        compounds=compounds,
        versions={name: version(name) for name in PACKAGES},
        settings=json.dumps(config, indent=2, ensure_ascii=False),
        most_rows=MOST_ROWS,
    )
    with atomic_path(path) as scratch:
        scratch.write_text(page, encoding="utf-8")


def _compound(name: str, settings: Reported, results: Results) -> dict[str, Any]:
    def rows(table: str) -> list[dict[str, Any]]:
        return results.table(table).to_dict("records")

    figures = {
        path.stem: base64.b64encode(path.read_bytes()).decode()
        for path in (results.folder / "figures").glob("*.png")
    }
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
        "space": results.record("composition"),
        "origin": results.record("energy_origin"),
        "answer": results.record("thermodynamics/notes"),
        "sampling": results.record("thermodynamics/sampling"),
        "structure_type": results.record("structure_type"),
        "states": [
            row | {"space_group": typeset_group(row["space_group"])}
            for row in results.states.to_dict("records")
        ],
        "hull": [row for row in hull.to_dict("records") if row["on_hull"] or len(hull) <= 20],
        "transitions": rows("thermodynamics/transitions"),
        "properties": summary.properties(results),
        "bowing": summary.bowing(results),
        "voltage": summary.voltage(results),
        "excluded": rows("excluded"),
        "errors": rows("model_errors") if "parity" in figures else [],
        "relaxed": rows("relaxed") if settings.relax else [],
    }


def _number(value: float | list[float], form: str = ",") -> str:
    if isinstance(value, list):
        return " to ".join(format(end, form) for end in value)
    return "–" if isinstance(value, float) and math.isnan(value) else format(value, form)
