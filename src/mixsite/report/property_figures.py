"""Figures of what experiments measure: lattice parameters and gaps, diffraction, voltage."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from mixsite.report.plotting import COLOURS, WIDE, Drawn, band, legend_beside, panels, points
from mixsite.report.records import Gas, Voltage
from mixsite.report.results import Results, spread
from mixsite.report.thermal_figures import near, shown

ROOM = 300
"""In K."""


def properties(results: Results) -> Drawn:
    table = results.table("thermodynamics/properties")
    if table.empty:
        return None
    groups = table.fillna({"unit": ""}).groupby(["property", "unit"], sort=False)
    on_line = table["x"].nunique() > 1
    figure, grid = panels(len(groups) * (1 + on_line), size=(3.9, 2.6))
    for index, ((name, unit), rows) in enumerate(groups):
        own, measured = grid[index * (1 + on_line) :][: 1 + on_line], results.measured.of(name)
        if not own:
            break
        if on_line:
            _against_composition(own[0], rows, measured)
            own[0].set_xlabel(results.x_label)
        for composition, curve in shown(rows).groupby("composition", sort=False):
            points(own[-1], near(measured, curve), "temperature", band(own[-1], curve, composition))
        for axes in own:
            axes.set_ylabel(name.replace("_", " ") + (f" ({unit})" if unit else ""))
            if index == 0 or len(measured):
                axes.legend()
    return figure, table


def _against_composition(axes: Axes, rows: pd.DataFrame, measured: pd.DataFrame) -> None:
    temperatures = rows["temperature"].unique()
    for temperature in sorted({_nearest(temperatures, ROOM), temperatures.max()}):
        curve = rows[rows["temperature"] == temperature].sort_values("x")
        band(axes, curve, f"{temperature:g} K", "x")
    ends = curve.iloc[[0, -1]]
    axes.plot(ends["x"], ends["value"], ":", color="0.4", linewidth=1, label="linear")
    points(axes, measured, "x")


def diffraction(results: Results) -> Drawn:
    table = results.table("diffraction/patterns")
    if table.empty:
        return None
    averages = table[table["structure"] == "average"]
    # Over a range, the composition that shows order best.
    order = (
        (averages["intensity"] * averages["superlattice"])
        .groupby(averages["composition"], sort=False)
        .max()
    )
    best = order.idxmax() if order.any() else next(iter(spread(list(order.index), 1)), "")
    averages = averages[averages["composition"] == best]
    ordered = averages.groupby("temperature")["superlattice"].any()
    cold, hot = ordered.index[ordered].tolist(), ordered.index[~ordered].tolist()
    temperatures = cold[-1:] + (hot[:1] if cold else spread(hot, 2))
    ground = (table["structure"] == "ground state") & (table["composition"] == results.featured)
    patterns = {
        "input": table[table["structure"] == "input"],
        f"{results.featured}, ground state": table[ground],
    }
    patterns |= {f"{best}, {t:g} K": averages[averages["temperature"] == t] for t in temperatures}
    figure, grid = panels(2 * len(patterns), size=(3.9, 1.6))
    for row, (title, peaks) in enumerate(patterns.items()):
        for axes, radiation in zip(grid[2 * row :], ("X-ray", "neutron"), strict=False):
            _peaks(axes, peaks[peaks["radiation"] == radiation])
            axes.set_title(f"{radiation}: {title}", size="small", loc="left")
    for axes in grid[-2:]:
        axes.set_xlabel("2θ (°)")
    figure.supylabel("intensity, on a square-root scale", size="medium")
    return figure, table


def _peaks(axes: Axes, peaks: pd.DataFrame) -> None:
    colours = np.where(peaks["superlattice"], COLOURS[1], "0.3").tolist()
    axes.vlines(peaks["two_theta"], 0, np.sqrt(peaks["intensity"]), colors=colours, linewidth=1)
    for peak in (
        peaks[peaks["superlattice"] & (peaks["intensity"] > 0.1)]
        .nlargest(1, "intensity")
        .itertuples()
    ):
        place = peak.two_theta, peak.intensity**0.5 + 0.3
        axes.text(*place, peak.hkl, color=COLOURS[1], size="small", ha="center")
    axes.set(xlim=(5, 92), ylim=(0, 11.5))
    axes.set_yticks([0, 5, 10], ["0", "25", "100"])


def voltage(results: Results) -> Drawn:
    table = results.table("voltage")
    if table.empty:
        return None
    figure, (axes,) = panels(1, size=WIDE)
    temperatures, measured = table["temperature"].unique(), results.measured.of("voltage")
    for temperature in sorted({0, _nearest(temperatures, ROOM), _nearest(temperatures, 2 * ROOM)}):
        band(axes, table[table["temperature"] == temperature], f"{temperature:g} K", "x")
    points(axes, measured, "x")
    # At a temperature the curve diverges at both ends.
    levels = pd.concat([table.loc[table["temperature"] == 0, "value"], measured["value"]])
    ion = results.record(Voltage).ion
    axes.set_ylim(levels.min() - 0.4, levels.max() + 0.4)
    axes.set(xlabel=f"x, the share of {ion} on its sites", ylabel=f"voltage against {ion} (V)")
    legend_beside(axes)
    return figure, table


def gas(results: Results) -> Drawn:
    table = results.table("gas")
    if table.empty:
        return None
    figure, (axes,) = panels(1, size=WIDE)
    element = results.record(Gas).element
    for temperature, curve in spread(list(table.groupby("temperature")), 6):
        band(axes, curve.assign(log=np.log10(curve["pressure"])), f"{temperature:g} K", "log")
    axes.set_xlabel(f"log₁₀ of the pressure of {element}₂ in bar")
    axes.set_ylabel(f"x, the share of {element} on its sites")
    legend_beside(axes)
    return figure, table


def _nearest(temperatures: np.ndarray, wanted: float) -> float:
    return float(temperatures[np.abs(temperatures - wanted).argmin()])
