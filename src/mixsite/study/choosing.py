"""A round's orderings, by the study's strategy and what its earlier rounds have shown."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from mixsite.calculators.espresso.cost import estimate_core_seconds
from mixsite.calculators.potential.relaxation import MAX_ATOMS
from mixsite.lattice.orderings import Orderings
from mixsite.learning import stopping
from mixsite.learning.choice import Choice
from mixsite.learning.schedule import Round
from mixsite.learning.selection import by_lot
from mixsite.models.cluster.posterior import fit_posterior
from mixsite.study.evidence import Evidence
from mixsite.study.plan import RoundPlan
from mixsite.study.setup import Setup
from mixsite.study.spins import has_reversed_spins

LISTED = 10
"""How many of the lowest orderings are relaxed, so that they can be written as they really are."""
LARGE_CELL = 240
"""Atoms past which a relaxation's cost grows at least as their square."""


class Chosen(NamedTuple):
    relax: Orderings
    probe: Orderings
    compute: Orderings


def choose_round(setup: Setup, number: int, plan: RoundPlan, evidence: Evidence) -> Chosen:
    """Round `number` counts from 1. This notes in `plan` what DFT costs, and why it stops."""
    this, nothing = setup.outline.rounds[number - 1], setup.named(plan, [])
    if this.by_model and len(setup.parent.mixed):
        return _by_model(setup, this, plan, evidence)
    if this.by_model:  # An ordered crystal's spins have proved to be none.
        return Chosen(nothing, nothing, nothing)
    if setup.potential and not this.survey:
        relaxed = setup.named(plan, [name for name in plan.relaxations if name in evidence.stayed])
        return Chosen(nothing, relaxed[: this.low_lying], relaxed[: this.runs])
    listed = Orderings.of(setup.parent, [setup.listed])
    every = np.ones(len(listed), dtype=bool)
    drawn = listed[by_lot(listed, this.survey or this.runs, setup.outline.learning.seed, every)]
    return Chosen(drawn, nothing, nothing) if this.survey else Chosen(nothing, nothing, drawn)


def _by_model(setup: Setup, this: Round, plan: RoundPlan, evidence: Evidence) -> Chosen:
    settings, known = setup.outline.settings, evidence.observations
    posterior = fit_posterior(known, settings.models.cluster, of_dft=plan.size > 0)
    # Until DFT is due, all spins are parallel: the potential cannot tell them apart.
    patterns = bool(this.patterns or evidence.results)
    candidates = setup.cells.candidates(
        posterior, known.orderings, snapshots=bool(this.snapshots), patterns=patterns
    )
    standard = setup.cells.standard(known.orderings)
    values = known.values * standard.sizes / known.orderings.sizes
    known = replace(known, orderings=standard, values=values)
    choice = Choice(candidates, known, posterior, settings.learning.seed)
    orderings = candidates.orderings
    relax = probe = compute = np.empty(0, dtype=np.int64)
    ready = np.isin(orderings.ids, list(evidence.stayed)) | (setup.potential is None)
    if len(evidence.potential):
        unprobed = ready & ~np.isin(orderings.ids, list(plan.probes))
        probe = choice.to_probe(unprobed, this.low_lying // 2)
    if setup.potential:
        fresh = ~np.isin(orderings.ids, list(plan.relaxations))
        searches = len(evidence.potential) and settings.learning.strategy == "active"
        low_lying = this.low_lying - len(probe) if searches else 0
        relax = _relaxations(choice, replace(this, low_lying=low_lying), fresh)
    if this.runs:
        lost = np.isin(orderings.ids, list(_lost(plan, evidence)))
        free = ready & candidates.affordable & np.isnan(choice.dft) & ~lost
        compute = _runs(setup, this.runs, plan, choice, free)
    return Chosen(orderings[relax], orderings[probe], orderings[compute])


def _relaxations(choice: Choice, this: Round, fresh: np.ndarray) -> np.ndarray:
    """Among the `fresh` rows: possible ground states, then what teaches, then spin patterns."""
    orderings, _, wanted, affordable, snapshots, _ = choice.candidates
    low = np.empty(0, dtype=np.int64)
    if this.low_lying:
        low = choice.to_relax(fresh & (orderings.atom_counts <= MAX_ATOMS), this.low_lying, LISTED)
        # A very large cell takes the place of many.
        costs = np.maximum(1, orderings.atom_counts[low] / LARGE_CELL) ** 2
        low = low[np.cumsum(costs) - costs < this.low_lying]
        fresh[low] = False
    # Only its end members show whether a binary crystal would rather separate.
    parallel = ~orderings.gather(has_reversed_spins)
    ends = np.flatnonzero(fresh & ~wanted & (orderings.sizes == 1) & parallel)
    ends = ends if len(ends) == 2 and this.survey > 4 else ends[:0]
    rows, fresh[ends] = [low, ends], False
    for among, count in (affordable, this.survey - len(ends)), (snapshots, this.snapshots):
        if count:
            unknown = fresh & among & np.isnan(choice.potential) & parallel
            rows.append(choice.to_survey(unknown, count))
            fresh[rows[-1]] = False
    smallest = choice.smallest(this.patterns)
    return np.concatenate([*rows, smallest[fresh[smallest]]])


def _runs(setup: Setup, most: int, plan: RoundPlan, choice: Choice, free: np.ndarray) -> np.ndarray:
    settings, dft = setup.outline.learning, setup.dft

    def core_seconds(orderings: Orderings) -> np.ndarray:
        cells = map(orderings.one, range(len(orderings)))
        return np.round([estimate_core_seconds(x.geometry, dft, x.atoms(0)) for x in cells], 1)

    priced = setup.outline.any_cell and not setup.outline.settings.code
    allowance = stopping.allowance(settings, setup.parent, dft) if priced else np.inf
    left = allowance - plan.estimated_seconds
    runs = choice.to_compute(free, most, core_seconds if priced else None, left, settings.target)
    plan.estimated_seconds += float(runs.costs.sum())
    plan.stopped = ""
    if len(runs.rows) < most:
        plan.stopped = (
            f"DFT stopped at the target error of {settings.target:g} meV/atom."
            if runs.met
            else "DFT has computed every ordering that it could."
            if len(runs.rows) == free.sum()
            else f"DFT stopped at an estimated {allowance / 3600:.2g} core-hours, with an expected "
            f"error of {choice.error:.2g} meV/atom. Raise learning.core_hours for more."
        )
    return runs.rows


def _lost(plan: RoundPlan, evidence: Evidence) -> set[str]:
    """The runs that gave no usable energy on the geometry that their ordering still has."""
    current = {name: one.key for name, one in evidence.relaxed.items()}
    return {name for name in evidence.failed if current.get(name) == plan.starts.get(name)}
