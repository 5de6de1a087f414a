"""The answers: ground states, the convex hull and thermal averages, with what limits them."""

from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from mixsite.errors import MixsiteError
from mixsite.lattice.configurations import Configurations
from mixsite.lattice.observations import Observations
from mixsite.lattice.orderings import Orderings
from mixsite.lattice.parent import ParentLattice
from mixsite.models.cluster.posterior import Posterior, fit_posterior
from mixsite.observables.neighbours import Neighbours
from mixsite.thermo.ensemble import FUNCTIONS, Averages, Ensemble
from mixsite.thermo.ground_states import composition_summary, convex_hull, formulas, ground_states
from mixsite.thermo.landscape import Landscape
from mixsite.thermo.settings import ThermoSettings

if TYPE_CHECKING:
    from mixsite.models.cluster.estimator import ClusterModel

FEW_ENERGIES = 10
ESTIMATES = ("value", "low", "high", "sampling_error")
KEYS = {
    "occupancies": ("site", "species"),
    "short_range_order": ("pair", "distance"),
    "functions": ("quantity", "unit"),
}


@dataclass(frozen=True, eq=False)
class Analysis:
    """The tables' columns are described in the manual's page on thermodynamics."""

    ground_states: pd.DataFrame
    compositions: pd.DataFrame
    hull: pd.DataFrame
    occupancies: pd.DataFrame
    short_range_order: pd.DataFrame
    functions: pd.DataFrame
    energies: np.ndarray
    """Per configuration, in eV per cell: from DFT where computed, otherwise predicted."""
    std: np.ndarray
    computed: np.ndarray
    mixing_energies: np.ndarray | None
    """Per configuration, in meV/atom; None for a single composition."""
    error: float
    """The expected mean absolute error of the uncomputed energies, in meV/atom."""
    notes: list[str]

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        return {name: value for name, value in values.items() if isinstance(value, pd.DataFrame)}


def analyse(
    configurations: Configurations,
    model: "ClusterModel | None",
    known_rows: Any,
    energies: Any,
    settings: ThermoSettings | None = None,
) -> Analysis:
    """Answers from the DFT `energies` of `known_rows`, in eV per cell, and predictions.

    `model` is a cluster model fitted to those energies; with None, one is fitted if needed.
    """
    settings = ThermoSettings.of(settings)
    known, energies = np.asarray(known_rows, dtype=np.int64), np.asarray(energies, dtype=float)
    listed = Orderings.in_cell(configurations)
    landscape = Landscape.of(listed, _posterior(listed, model, known, energies), known, energies)
    averages, notes = exact_averages(configurations, landscape, settings)
    hull, mixing_energies = convex_hull(landscape)
    return Analysis(
        ground_states=ground_states(landscape, settings.lowest),
        compositions=composition_summary(landscape, configurations.complete),
        hull=hull,
        energies=landscape.energies,
        std=landscape.std,
        computed=landscape.computed,
        mixing_energies=mixing_energies,
        error=landscape.error,
        notes=[*energy_notes(landscape), *notes],
        **averages,
    )


def exact_averages(
    configurations: Configurations, landscape: Landscape, settings: ThermoSettings
) -> tuple[dict[str, pd.DataFrame], list[str]]:
    """Sums over every configuration of one cell, by the tables' names, and what limits them."""
    records: dict[str, list[tuple]] = {name: [] for name in KEYS}
    if not len(configurations.geometry.mixed):
        notes = ["No site is mixed, so there is one ordering and nothing to average."]
    elif configurations.complete:
        temperatures = np.unique(settings.temperatures)
        parent = ParentLattice.of(configurations.geometry)
        cell = parent.locate(configurations.geometry)
        neighbours = Neighbours(cell, parent.labels, settings.shells)
        averages = [
            Ensemble(configurations, landscape, rows, neighbours, temperatures).averages()
            for rows in landscape.compositions.members
        ]
        for formula, result in zip(formulas(landscape), averages, strict=True):
            estimates = np.stack([result.value, result.low, result.high, 0 * result.value], axis=2)
            for table, keys, column in _series(neighbours, result):
                records[table] += [
                    (formula, temperature, *keys, *numbers)
                    for temperature, numbers in zip(temperatures, estimates[:, column], strict=True)
                    if np.isfinite(numbers[0])
                ]
        notes = _ensemble_notes(averages)
    else:
        notes = [
            "There are no sums over this cell: these are not all its configurations, so any "
            "average would be biased. Monte Carlo gives the averages, with thermo.ensemble: bulk "
            "or `mixsite sample`."
        ]
    columns = {name: ["composition", "temperature", *KEYS[name], *ESTIMATES] for name in KEYS}
    return {name: pd.DataFrame(records[name], columns=columns[name]) for name in KEYS}, notes


def _posterior(
    configurations: Orderings,
    model: "ClusterModel | None",
    known: np.ndarray,
    energies: np.ndarray,
) -> Posterior | None:
    distinct = np.unique(known[(known >= 0) & (known < len(configurations))])
    if not (known.shape == distinct.shape == energies.shape and np.isfinite(energies).all()):
        raise MixsiteError(
            "The known rows must be distinct rows of the configurations, each with one finite "
            "energy. Leave failed runs out."
        )
    if len(known) == len(configurations):
        return None
    if len(known) < 2:
        raise MixsiteError(
            f"{len(known)} of {len(configurations)} energies cannot predict the others. "
            "Compute at least two."
        )
    # A model from format 1 has no posterior of the lattice, but its energies are given here.
    if not hasattr(model, "posterior_"):
        return fit_posterior(Observations.of(configurations[known], energies, "DFT"))
    assert model is not None
    if model.place(configurations[:1]).parts is not configurations.parts:
        raise MixsiteError(
            "The model's lattice has other axes or another origin than these configurations. Fit "
            "it with their crystal as the parent, or pass None."
        )
    return model.posterior_


def _series(neighbours: Neighbours, averages: Averages) -> list[tuple[str, tuple, int]]:
    """The curves worth showing: their table, their keys there, and their column."""
    keys: list[tuple[str, tuple]] = [("functions", one) for one in FUNCTIONS.items()]
    keys += [("occupancies", one) for one in neighbours.shares]
    keys += [("short_range_order", one) for one in neighbours.pairs]
    constant = len(FUNCTIONS) + np.flatnonzero(~averages.varies)
    return [(*key, column) for column, key in enumerate(keys) if column not in constant]


def energy_notes(landscape: Landscape, trusted: str = "DFT") -> list[str]:
    """What the energies rest on. `trusted` names the source of the computed ones."""
    known, total = int(landscape.settled.sum()), len(landscape.settled)
    source = trusted if landscape.computed.any() else "the potential"
    notes = [f"All {total:,} energies are from {source}, so there is no model error."]
    if known < total:
        notes = [
            f"{known:,} of {total:,} energies are from {source}; the others are predicted, with an "
            f"expected mean absolute error of {landscape.error:.2g} meV/atom."
        ]
    notes.append(f"Error bars leave out the errors of {source} itself, and vibrations.")
    if known < total and known <= FEW_ENERGIES and landscape.potential is None:
        notes.append(
            f"With only {known} energies, that error and the bands are rough. Raise the budget."
        )
    lowest = landscape.orderings[landscape.lowest]
    if known < total and landscape.posterior and not landscape.posterior.covers(lowest).all():
        notes.append(
            "The computed compositions do not span the range, so the total energies of the others "
            "lack an unknown offset. Compute more compositions."
        )
    if len(landscape.compositions) > 1:
        ends = " and ".join(formulas(landscape)[landscape.compositions.ends])
        notes.append(f"Mixing energies are measured from the ground states of {ends}.")
    return notes


def _ensemble_notes(averages: list[Averages]) -> list[str]:
    share = min(result.ideal_share for result in averages)
    notes = [
        f"This cell reaches {'as little as ' if len(averages) > 1 else ''}{share:.0%} of the ideal "
        "mixing entropy, and rounds off any phase transition. The corrected entropy and free "
        "energy are scaled to run from none in the ground state to the ideal value."
    ]
    if not any(result.varies.any() for result in averages):
        notes.append(
            "Site occupancies are not shown: every configuration of a composition has the same. "
            "They can change with temperature only if species may exchange between distinct sites."
        )
    return notes
