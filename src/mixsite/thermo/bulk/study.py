"""The bulk crystal's averages, transitions and phase diagram, from a cluster model."""

import os
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from mixsite.clusters.hamiltonian import Hamiltonian
from mixsite.errors import MixsiteError
from mixsite.lattice.orderings import Orderings
from mixsite.lattice.states import VACANCY, species_name
from mixsite.models.cluster.posterior import Posterior
from mixsite.models.threads import one_thread
from mixsite.orderings.mixture import Mixture
from mixsite.thermo.bulk import cells
from mixsite.thermo.bulk.alignment import align
from mixsite.thermo.bulk.bands import averages, transition_band
from mixsite.thermo.bulk.canonical import Canonical, Job, sample_canonical
from mixsite.thermo.bulk.diagram import (
    TWO_PHASES,
    Isotherm,
    gap_error,
    isotherm,
    model_error,
    solvus,
)
from mixsite.thermo.bulk.models import prepare
from mixsite.thermo.bulk.notes import composition_notes, general_notes
from mixsite.thermo.bulk.order import MAGNETIC, SEPARATION
from mixsite.thermo.bulk.ranges import Axis, find_axis, formula, requested, whole_range
from mixsite.thermo.bulk.results import COLUMNS, Bulk, Snapshot
from mixsite.thermo.bulk.semigrand import Lines, sample_lines
from mixsite.thermo.settings import ThermoSettings

if TYPE_CHECKING:
    from mixsite.models.cluster.estimator import ClusterModel

ISOTHERMS = 40
"""Of the phase diagram, at an effort of 1."""
MOST_SNAPSHOTS = 8
"""Temperatures per composition."""
LATE = 1.2
"""The Ising ferromagnet separates up to this much hotter than one cell of it does."""
Rows = dict[str, list[tuple]]


def _in_turn(function: Callable, items: list) -> list:
    return [function(item) for item in items]


def posterior_of(model: object, source: str = "model") -> Posterior:
    from mixsite.models.cluster.estimator import ClusterModel

    posterior = vars(model).get("posterior_") if isinstance(model, ClusterModel) else model
    if not isinstance(posterior, Posterior):
        raise MixsiteError(
            f"{source}: only a fitted cluster model of the infinite lattice can be sampled. Fit "
            "one with `mixsite fit --model cluster`."
        )
    return posterior


def sample(
    model: "ClusterModel | Posterior | Hamiltonian",
    mixture: Mixture,
    settings: ThermoSettings | None = None,
    properties: Mapping[str, Posterior] | None = None,
    cores: int | None = None,
) -> Bulk:
    """Monte Carlo averages of the infinite crystal, with 90% bands.

    `model` gives the energies. Each of `properties` is averaged over the same orderings. `mixture`
    may have other axes and another origin than the model. By default all cores are used.
    """
    settings = ThermoSettings.of(settings)
    belief = model if isinstance(model, Hamiltonian) else posterior_of(model)
    if isinstance(belief, Posterior) and belief.name != "energy":
        raise MixsiteError(f"This model is of {belief.name}. Sampling needs a model of the energy.")
    mixture, labels = align(mixture, belief.parent)
    if not any(len(pool.species) > 1 for pool in mixture.pools) and not belief.parent.has_spins:
        raise MixsiteError(
            f"{mixture.source}: has no mixed site, so there is nothing to sample. Name sites that "
            "exchange their atoms, or substitute a species."
        )
    axis = find_axis(mixture)
    compositions = {formula(mixture, s): s for s in requested(mixture, axis, settings.compositions)}
    models = prepare(belief, mixture, settings)
    job = Job(
        mixture, labels, models, np.unique(settings.temperatures), settings.shells, settings.seed
    )
    effort = settings.effort * min(1, 3 / len(compositions))
    cores = (
        cores
        or (len(os.sched_getaffinity(0)) if os.uname().sysname == "Linux" else os.cpu_count())
        or 1
    )
    rows: Rows = {name: [] for name in COLUMNS}
    with one_thread(), ThreadPoolExecutor(cores) as pool:

        def each(function: Callable, items: list) -> list:
            return list(pool.map(function, items)) if cores > 1 else _in_turn(function, items)

        outer, inner = (each, _in_turn) if len(compositions) >= cores else (_in_turn, each)
        studies = outer(lambda s: sample_canonical(job, s, effort, inner), [*compositions.values()])
        isotherms: dict[float, Isotherm] = {}
        doubt, gap_axis = 0.0, axis
        if axis:
            lines, isotherms = _diagram(job, axis, studies, settings.effort, each)
            _add_diagram(rows, job, lines, isotherms, belief)
        elif (whole := whole_range(mixture)) and _separates(studies[0], belief):
            # One cell separates late or never, so the temperature is taken from a diagram.
            across, gap_axis = replace(job, mixture=whole[0]), whole[1]
            lines, isotherms = _diagram(across, gap_axis, studies, settings.effort / 2, each)
        if gap_axis and isinstance(belief, Posterior):
            doubt = gap_error(lines, isotherms[max(isotherms)], belief)
    notes, snapshots, grounds = general_notes(job, studies, isinstance(belief, Posterior)), [], {}
    if isinstance(belief, Posterior) and belief.potential:
        notes.append(f"The model rests on relaxations with the potential {belief.potential}.")
    shown = np.unique(np.linspace(0, len(job.betas) - 1, MOST_SNAPSHOTS).round().astype(int))
    for (name, shares), study in zip(compositions.items(), studies, strict=True):
        where = name, round(axis.x(mixture, shares), 6) if axis else np.nan
        estimates, differing = averages(job, study, properties or {})
        for (table, *keys), columns in estimates.items():
            rows[table] += [
                (*where, temperature, *keys, *numbers)
                for temperature, numbers in zip(job.temperatures, columns.T, strict=True)
                if np.isfinite(numbers).all()
            ]
        x = round(gap_axis.x(mixture, shares), 6) if gap_axis else np.nan
        rows["transitions"] += [
            (*where, *row) for row in _transitions(job, study, isotherms, x, doubt)
        ]
        split = [t for t, one in isotherms.items() if one.splits(x)]
        notes += composition_notes(job, name, study, differing, split)
        system, found = study.large.system, study.large.scan
        grounds[name] = system.configurations(found.ground[None])
        for temperature, point in zip(
            job.temperatures[shown], found.at(job.betas[shown]), strict=True
        ):
            snapshots.append(
                Snapshot(name, float(temperature), system.configurations(point.snapshots[:1]))
            )
    if axis:
        notes.append(
            f"x is the share of {species_name(axis.species)} on its sites. The phase diagram is "
            f"that of the mean model, on {lines.exchange.system.sites:,} mixed sites; the bands of "
            "the transitions show how far the model's error can move it."
        )
    return Bulk(
        **{name: pd.DataFrame(rows[name], columns=COLUMNS[name]) for name in COLUMNS},
        x_name=species_name(axis.species) if axis else "",
        snapshots=snapshots,
        ground_states=grounds,
        notes=notes,
    )


def _separates(study: Canonical, belief: Posterior | Hamiltonian) -> bool:
    """Whether a binary crystal formed domains, or lies above its end members even when cold."""
    if any(one.order.kind == SEPARATION for one in study.transitions):
        return True
    system, ground = study.large.system, study.large.scan.ground
    species = belief.parent.species
    if not isinstance(belief, Posterior) or len(species) != 2 or VACANCY in species:
        return False
    rows = system.configurations(np.array([0 * ground, 0 * ground + 1, ground]))
    three = Orderings.in_cell(rows)
    first, second, mixed = belief.values(three)
    # DFT at one composition leaves only the slope unknown, which does not matter here.
    learnt = replace(belief, expansion=belief.of_potential or belief.expansion)
    return bool(learnt.covers(three).all() and mixed > first + ground.mean() * (second - first))


def _transitions(
    job: Job, study: Canonical, isotherms: dict[float, Isotherm], x: float, gap_doubt: float
) -> list[tuple]:
    """Hottest first. A cell's interface holds separation back, so the diagram's value is better."""
    rows = []
    for one in study.transitions:
        (low, high), (kind, wavevector, _) = transition_band(job, study, one), one.order
        high *= LATE if kind == SEPARATION else 1
        rows.append((one.temperature, low, high, kind, one.continuous, wavevector))
    if gap := solvus(isotherms, x):
        temperature, error = gap
        width = np.hypot(error, 1.645 * gap_doubt)
        if not any(
            row[3:5] == (SEPARATION, True) and row[0] >= temperature - error for row in rows
        ):
            # What one cell does inside the gap is not what the crystal does.
            rows = [row for row in rows if row[3] == MAGNETIC or row[0] > temperature + error]
            band = max(0, temperature - width), temperature + width
            rows.append((temperature, *band, SEPARATION, False, ""))
    return sorted(rows, reverse=True)


def _diagram(
    job: Job, axis: Axis, studies: list[Canonical], effort: float, each: Callable
) -> tuple[Lines, dict[float, Isotherm]]:
    """Isotherms up to above every transition, in a cell that the compounds found so far fit."""
    parent = job.mixture.parent
    period = cells.periods(parent)[:2][-1]
    for study in sorted(studies, key=lambda study: study.large.scan.ground_energy):
        both = np.lcm(period, study.period)
        ordered = any(one.order.kind not in (SEPARATION, MAGNETIC) for one in study.transitions)
        if ordered and cells.site_count(parent, both) <= 1000 * effort**0.5:
            period = both
    found = [one.temperature for study in studies for one in study.transitions]
    top = float(f"{1.25 * max(found, default=500):.2g}")
    count = int(np.clip(ISOTHERMS * effort**0.3, 8, 200))
    for _ in range(3):
        grid = np.linspace(0, top, count + 1)[1:].round(3)
        temperatures = np.union1d(grid, job.temperatures)
        lines = sample_lines(job, axis, grid, period, effort, each)
        isotherms = {t: isotherm(lines, t, job.mixture, axis) for t in temperatures.tolist()}
        if all(field.phase != TWO_PHASES for field in isotherms[grid[-1]].fields):
            break
        gaps = [t for t, one in isotherms.items() if len(one.fields) > 1]
        top = float(f"{max(1.25 * max(gaps), 1.6 * top):.2g}")
    return lines, isotherms


def _add_diagram(
    rows: Rows,
    job: Job,
    lines: Lines,
    isotherms: dict[float, Isotherm],
    belief: Posterior | Hamiltonian,
) -> None:
    per_cell = lines.exchange.sites / lines.exchange.system.grid.cells
    for temperature, found in isotherms.items():
        rows["phase_diagram"] += [(temperature, *field) for field in found.fields]
        if temperature in job.temperatures:
            model = model_error(lines, found, belief) if isinstance(belief, Posterior) else 0
            widths = 1.645 * np.hypot(found.curve[:, 2], model)
            rows["chemical_potentials"] += [
                (temperature, x, mu, mu - width, mu + width, free * per_cell)
                for (x, mu, _, free), width in zip(found.curve.tolist(), widths, strict=True)
            ]
