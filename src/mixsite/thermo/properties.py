"""Lattice parameters from relaxed cells, and what follows from a property's averages."""

import numpy as np
import pandas as pd
from ase.geometry import cell_to_cellpar, cellpar_to_cell
from ase.units import kB
from scipy.special import softmax

from mixsite.lattice.parent import ParentLattice
from mixsite.models.cluster.posterior import Posterior
from mixsite.thermo.bulk.results import COLUMNS
from mixsite.thermo.ground_states import formulas
from mixsite.thermo.landscape import Landscape

PARAMETERS = ("a", "b", "c", "alpha", "beta", "gamma")
UNITS = dict(zip(PARAMETERS, "ÅÅÅ°°°", strict=True)) | {"volume": "Å³", "band_gap": "eV"}
"""Of the intensive properties that the workflow makes. The volume is that of the CIF's cell."""
BOWING = ("property", "unit", "temperature", "first", "last", "bowing", "largest_miss")


def mean_stretch(parent: ParentLattice, ideal: np.ndarray, relaxed: np.ndarray) -> np.ndarray:
    """The matrix that takes any ideal cell to that of a crystal with equally many of each domain.

    It is the logarithmic strain from `ideal` to `relaxed`, averaged over the parent's point group,
    so it keeps the relaxed volume and ignores how `relaxed` is turned.
    """
    axes, stretches, _ = np.linalg.svd(np.linalg.solve(ideal, relaxed))
    strain = axes * np.log(stretches) @ axes.T
    turns = np.linalg.inv(parent.cell) @ parent.rotations.transpose(0, 2, 1) @ parent.cell
    values, axes = np.linalg.eigh((turns @ strain @ turns.transpose(0, 2, 1)).mean(axis=0))
    return axes * np.exp(values) @ axes.T


def free_parameters(parent: ParentLattice, cell: np.ndarray) -> dict[str, np.ndarray]:
    """Those of the cell that symmetry leaves free, each with the indices of all that follow it."""
    generic = np.eye(3) + 0.1 * np.random.default_rng(0).random((3, 3))
    change = cell_to_cellpar(cell @ mean_stretch(parent, np.eye(3), generic)) / cell_to_cellpar(
        cell
    )
    alike = np.abs(change[:, None] - change) < 1e-6
    return {
        name: np.flatnonzero(alike[index])
        for index, name in enumerate(PARAMETERS)
        if abs(change[index] - 1) > 1e-6 and alike[index].argmax() == index
    }


def lattice_values(
    parent: ParentLattice, cell: np.ndarray, pairs: list[tuple[np.ndarray, np.ndarray]]
) -> dict[str, np.ndarray]:
    """The volume and free parameters of `cell`, for each pair of an ideal and a relaxed cell."""
    cells = [cell @ mean_stretch(parent, *pair) for pair in pairs]
    parameters = np.array([cell_to_cellpar(one) for one in cells])
    free = {name: parameters[:, tied[0]] for name, tied in free_parameters(parent, cell).items()}
    return free | {"volume": np.abs(np.linalg.det(cells))}


def stretch_to(parent: ParentLattice, cell: np.ndarray, values: dict[str, float]) -> np.ndarray:
    """The stretch that gives `cell` those of its free parameters that are among `values`."""
    parameters = cell_to_cellpar(cell)
    for name, tied in free_parameters(parent, cell).items():
        parameters[tied] *= values.get(name, parameters[tied[0]]) / parameters[tied[0]]
    return mean_stretch(parent, cell, cellpar_to_cell(parameters))


def with_units(table: pd.DataFrame) -> pd.DataFrame:
    """A table of averages, with the unit of each intensive property that has a known one."""
    units = table["property"].map(UNITS).fillna("")
    return table.assign(unit=table["unit"].where(table["unit"] != "", units))


def cell_averages(
    landscape: Landscape, properties: dict[str, Posterior], temperatures: np.ndarray
) -> pd.DataFrame:
    """Boltzmann averages over every ordering of one cell. Bands hold the property's own error."""
    cell, rows = landscape.orderings, []
    multiplicities = cell.gather(lambda part: part.multiplicities)
    for name, posterior in properties.items():
        unit, scale = ("", 1) if posterior.intensive else ("per atom", cell.atom_counts.clip(1))
        predicted = np.array(posterior.predict(cell)) / scale
        for formula, members in zip(
            formulas(landscape), landscape.compositions.members, strict=True
        ):
            entropies = np.log(multiplicities[members].astype(float))
            for temperature in temperatures:
                weights = softmax(entropies - landscape.energies[members] / (kB * temperature))
                value, error = predicted[:, members] @ weights
                band = value - 1.645 * error, value + 1.645 * error
                rows.append((formula, np.nan, temperature, name, unit, value, *band, 0.0))
    return pd.DataFrame(rows, columns=COLUMNS["properties"])


def bowing(averages: pd.DataFrame, ends: tuple[float, float]) -> pd.DataFrame:
    """Per property and temperature, the b of P = (1-t) first + t last - b t (1-t).

    t runs from 0 to 1 between the `ends` of the range of x. Values sampled there are kept,
    and the others fitted. `largest_miss` says how well that form holds.
    """
    rows = []
    on_line = averages.dropna(subset="x").fillna({"unit": ""}).sort_values("x")
    for keys, curve in on_line.groupby(list(BOWING[:3])):
        x, values = curve["x"].to_numpy(), curve["value"].to_numpy()
        if len(x) > 2:
            t = (x - ends[0]) / (ends[1] - ends[0])
            shapes, weights = np.c_[1 - t, t, -t * (1 - t)], np.where(t * (1 - t) < 1e-5, 1e5, 1)
            fit = np.linalg.lstsq(shapes * weights[:, None], values * weights)[0]
            rows.append((*keys, *fit, np.abs(values - shapes @ fit).max()))
    return pd.DataFrame(rows, columns=BOWING)
