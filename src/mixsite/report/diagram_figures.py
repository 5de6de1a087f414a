"""Figures of phase diagrams: a binary's fields, and a ternary's sections."""

from itertools import pairwise

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from mixsite.report.plotting import COLOURS, Drawn, panels, points
from mixsite.report.results import Results

TWO_PHASES = "two phases"
MOST_NAMED = 14
PALETTE = [*COLOURS[:6], "#332288", "#999933", "#882255", "#44AA99", "#DDCC77", "#AA4499"]
TRIANGLE = np.array([[0, 0], [1, 0], [0.5, 0.75**0.5]])


def phase_diagram(results: Results) -> Drawn:
    table = results.table("thermodynamics/phase_diagram")
    if table.empty:
        return None
    transitions, measured = (
        results.table("thermodynamics/transitions"),
        results.measured.of("transition"),
    )
    figure, axes = draw_fields(table, results.x_label)
    if len(transitions):
        middle = transitions["temperature"]
        errors = np.abs([middle - transitions["low"], transitions["high"] - middle])
        axes.errorbar(transitions["x"], middle, errors, fmt="ko", ms=3, lw=0.8, label="transition")
    points(axes, measured, "x")
    axes.set_ylim(0, max([axes.get_ylim()[1], *(1.05 * measured["value"])]))
    _legend(axes, axes.get_legend_handles_labels()[0])
    return figure, table


def ternary_sections(results: Results) -> Drawn:
    table = results.table("thermodynamics/tie_lines")
    return None if table.empty else (draw_sections(table), table)


def draw_fields(table: pd.DataFrame, x_label: str) -> tuple[Figure, Axes]:
    figure, (axes,) = panels(1, size=(7.5, 4))
    levels = [rows for _, rows in table.groupby("temperature")]
    colours, hot = _colours(table["phase"], levels[-1]["phase"].iloc[0]), levels[-1]["phase"]
    fields: dict[str, list[np.ndarray]] = {name: [] for name in table["phase"]}
    edges, bands = [], []
    for cold, warm in pairwise(levels):
        bottom, top = cold["temperature"].iloc[0], warm["temperature"].iloc[0]
        # Fields are joined from one isotherm to the next, unless one begins or ends there.
        strips = [(cold, warm, bottom, top)]
        if cold["phase"].tolist() != warm["phase"].tolist():
            strips = [
                (cold, cold, bottom, (bottom + top) / 2),
                (warm, warm, (bottom + top) / 2, top),
            ]
        for below, above, y, z in strips:
            for n, (a, b) in enumerate(zip(below.itertuples(), above.itertuples(), strict=True)):
                fields[a.phase].append(np.c_[[a.x_from, a.x_to, b.x_to, b.x_from], [y, y, z, z]])
                if n:
                    edges.append([(a.x_from, y), (b.x_from, z)])
                    bands.append(
                        np.c_[[a.from_low, a.from_high, b.from_high, b.from_low], [y, y, z, z]]
                    )
    for index, (name, shapes) in enumerate(fields.items()):
        colour, label = colours[name], name if index < MOST_NAMED else None
        axes.add_collection(PolyCollection(shapes, color=colour, lw=0.5))
        axes.fill([], [], color=colour, label=label, ls="-")
    axes.add_collection(PolyCollection(bands, facecolor="k", alpha=0.18, lw=0))
    axes.add_collection(LineCollection(edges, color="0.2", lw=0.7))
    for name in set(fields) - {TWO_PHASES, *hot}:  # A line compound has no width of its own.
        axes.add_collection(PolyCollection(fields[name], color=colours[name], lw=1.2))
    changing = [one["temperature"].iloc[0] for one in levels if len(one) > 1]
    top = levels[-1]["temperature"].iloc[0]
    axes.set(xlabel=x_label, xlim=(table["x_from"].min(), table["x_to"].max()))
    axes.set(ylabel="temperature (K)", ylim=(0, min(top, 1.15 * max(changing, default=top) + 10)))
    _legend(axes, axes.get_legend_handles_labels()[0])
    return figure, axes


def draw_sections(table: pd.DataFrame) -> Figure:
    """Lines join two phases that coexist, and grey triangles three. A lone dot is one phase."""
    table = table.assign(name=table["phase"].str.replace(r" #\d+$", "", regex=True))
    species, colours = list(table["species"].unique()), _colours(table["name"], "")
    sections = table.groupby("temperature")
    figure, grid = panels(len(sections), columns=3, size=(3.4, 3.3))
    for axes, (temperature, rows) in zip(grid, sections, strict=False):
        shares = rows.pivot_table("value", ["tie", "phase", "name"], "species")[species]
        places = shares.to_numpy() @ _frame(axes, shares)
        for tie in shares.index.unique("tie"):
            own = places[shares.index.get_level_values("tie") == tie]
            axes.fill(*own.T, facecolor="0.88", edgecolor="0.5", lw=0.6, ls="-")
        own_colours = [colours[name] for *_, name in shares.index]
        axes.scatter(places[:, 0], places[:, 1], s=9, c=own_colours, zorder=3)
        axes.set(title=f"{temperature:g} K", aspect="equal")
    names = table["name"].unique()[:MOST_NAMED]
    _legend(grid[-1], [Patch(color=colours[name], label=name) for name in names])
    return figure


def _frame(axes: Axes, shares: pd.DataFrame) -> np.ndarray:
    """Draws the axes, and gives each species' place in them."""
    if len(shares.columns) == 3:
        axes.fill(*TRIANGLE.T, fill=False, lw=0.8, ls="-")
        for name, corner in zip(shares.columns, TRIANGLE, strict=True):
            x, y = 1.14 * corner - 0.14 * TRIANGLE.mean(axis=0)
            axes.text(x, y, name, ha="center", va="center")
        axes.set(xlim=(-0.1, 1.1), ylim=(-0.1, 1))
        axes.set_axis_off()
        return TRIANGLE
    # Species on several kinds of site: the two whose shares vary most independently.
    across = shares.std().idxmax()
    up = shares.corr()[across].abs().idxmin()
    axes.set(xlabel=f"share of {across}", ylabel=f"share of {up}")
    return np.equal.outer(shares.columns.to_numpy(), [across, up]).astype(float)


def _colours(phases: pd.Series, pale: str) -> dict[str, str]:
    others = [name for name in phases.unique() if name not in (pale, TWO_PHASES)]
    colours = {name: PALETTE[index % len(PALETTE)] for index, name in enumerate(others)}
    return colours | {pale: "#F7F3E3", TWO_PHASES: "0.85"}


def _legend(axes: Axes, handles: list) -> None:
    axes.legend(handles=handles, loc="center left", bbox_to_anchor=(1, 0.5))
