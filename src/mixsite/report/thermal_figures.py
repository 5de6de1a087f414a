"""Figures against temperature."""

import numpy as np
import pandas as pd

from mixsite.report.plotting import WIDE, Drawn, band, legend_beside, panels, points
from mixsite.report.records import ListedCell
from mixsite.report.results import Results, spread

MOST_COMPOSITIONS = 3
MOST_CURVES = 10
SAME_X = 0.03
"""A measurement is drawn with a composition whose x is this near."""


def occupancies(results: Results) -> Drawn:
    table = results.table("thermodynamics/occupancies")
    if table.empty:
        return None
    space = results.record(ListedCell)
    sites = space.cif_sites if space.compositions == 1 else {}
    # Over a range, the CIF's occupancies belong to no composition in particular.
    table["cif"] = [
        sites[site].occupancies.get(species, 0.0) if site in sites else np.nan
        for site, species in zip(table["site"], table["species"], strict=True)
    ]
    groups = list(shown(table).groupby(["composition", "site"], sort=False))
    # Measured sites come first, then those that change most. Constant ones say nothing.
    interest = np.array([_interest(results, rows) for _, rows in groups])
    if not (count := int((interest > 1e-9).sum())):
        return None
    figure, grid = panels(count)
    groups = [groups[index] for index in sorted(np.argsort(-interest, kind="stable")[: len(grid)])]
    for axes, ((composition, site), rows) in zip(grid, groups, strict=False):
        for species, curve in rows.groupby("species"):
            colour = band(axes, curve, species)
            if pd.notna(level := curve["cif"].iloc[0]):
                axes.axhline(level, color=colour, linestyle=":", linewidth=1)
            measured = near(results.measured.at_site(site, species), curve)
            points(axes, measured, "temperature", colour)
        title = site if sites else f"{composition}, {site}"
        axes.set(title=title, ylabel="occupancy", ylim=(-0.03, 1.03))
        axes.legend()
    return figure, table


def short_range_order(results: Results) -> Drawn:
    table = results.table("thermodynamics/short_range_order")
    if table.empty:
        return None
    groups = shown(table).groupby("composition", sort=False)
    figure, grid = panels(len(groups), columns=1, size=(7.5, 2.8 if len(groups) == 1 else 2.2))
    for axes, (composition, rows) in zip(grid, groups, strict=True):
        for (distance, pair), curve in list(rows.groupby(["distance", "pair"]))[:MOST_CURVES]:
            band(axes, curve, f"{pair}, {distance:.2f} Å")
        axes.axhline(0, color="0.8", linewidth=0.8, zorder=0)
        axes.set(title=composition, ylabel="Warren-Cowley parameter")
        legend_beside(axes)
    return figure, table


def long_range_order(results: Results) -> Drawn:
    table = results.table("thermodynamics/long_range_order")
    if table.empty:
        return None
    figure, (axes,) = panels(1, size=WIDE)
    curves = list(
        table.fillna({"wavevector": ""}).groupby(["composition", "order", "wavevector"], sort=False)
    )
    for (composition, order, wavevector), curve in spread(curves, MOST_CURVES):
        band(axes, curve, f"{composition}, {order} {wavevector}")
    ordered = table.loc[table["value"] > 0.2, "temperature"]
    if len(ordered):
        axes.set_xlim(0, min(2 * ordered.max() + 100, table["temperature"].max()))
    axes.set_ylabel("order parameter")
    legend_beside(axes)
    return figure, table


def thermodynamics(results: Results) -> Drawn:
    table = results.table("thermodynamics/functions")
    if table.empty:
        return None
    groups = shown(table).groupby("composition", sort=False)
    figure, grid = panels(4, size=(3.9, 2.6))
    names = ("energy", "free_energy", "entropy", "heat_capacity")
    for axes, name in zip(grid, names, strict=True):
        for composition, rows in groups:
            curve = rows[rows["quantity"] == name]
            colour = band(axes, curve, composition)
            if len(corrected := rows[rows["quantity"] == f"{name}_corrected"]):
                label = None if len(groups) > 1 else "with the ideal-mixing correction"
                band(axes, corrected, label, color=colour, linestyle="--")
            axes.set_ylabel(f"{name.replace('_', ' ')} ({curve['unit'].max()})")
    grid[2].legend()
    return figure, table


def shown(table: pd.DataFrame) -> pd.DataFrame:
    names = spread(table["composition"].unique().tolist(), MOST_COMPOSITIONS)
    return table[table["composition"].isin(names)]


def near(measured: pd.DataFrame, curve: pd.DataFrame) -> pd.DataFrame:
    """The measurements that may be of the curve's composition."""
    x = curve["x"].iloc[0] if "x" in curve else np.nan
    return measured[~((measured["x"] - x).abs() > SAME_X)]


def _interest(results: Results, rows: pd.DataFrame) -> float:
    values, site = rows.groupby("species")["value"], rows["site"].iloc[0]
    measured = any(len(results.measured.at_site(site, species)) for species in values.groups)
    return measured + float((values.max() - values.min()).max())
