"""Draw a compound's figures, each as a PNG with its numbers as a CSV beside it."""

import io
from collections.abc import Callable

import matplotlib as mpl
import pandas as pd
from matplotlib.figure import Figure

from mixsite.outputs import Files
from mixsite.report import (
    diagram_figures,
    energy_figures,
    property_figures,
    structure,
    thermal_figures,
)
from mixsite.report.plotting import STYLE, Drawn
from mixsite.report.results import Results

DRAWINGS: list[Callable[[Results], Drawn]] = [
    structure.ground_state,
    thermal_figures.occupancies,
    diagram_figures.phase_diagram,
    diagram_figures.ternary_sections,
    thermal_figures.long_range_order,
    thermal_figures.short_range_order,
    thermal_figures.thermodynamics,
    property_figures.properties,
    property_figures.diffraction,
    property_figures.voltage,
    property_figures.gas,
    energy_figures.hull,
    energy_figures.spectrum,
    energy_figures.interactions,
    energy_figures.agreement,
]
COMPARISONS = [energy_figures.parity, energy_figures.learning_curves]


def draw_figures(results: Results, *, compared: bool) -> dict[str, tuple[Figure, pd.DataFrame]]:
    """Those that apply, by name. `compared` says whether models were compared."""
    with mpl.rc_context(STYLE):  # type: ignore[arg-type]
        drawn = {one.__name__: one(results) for one in DRAWINGS + (COMPARISONS if compared else [])}
    return {name: both for name, both in drawn.items() if both}


def figure_files(results: Results, *, compared: bool) -> Files:
    files: Files = {}
    for name, (figure, numbers) in draw_figures(results, compared=compared).items():
        with mpl.rc_context(STYLE):  # type: ignore[arg-type]
            figure.savefig(picture := io.BytesIO(), format="png")
        files |= {f"figures/{name}.png": picture.getvalue(), f"figures/{name}.csv": numbers}
    return files
