"""Runs that the store holds for a compound although no round of its study asked for them."""

import numpy as np

from mixsite.calculators.espresso.chemistry import elements_of
from mixsite.calculators.potential.record import Relaxation, relaxation_key
from mixsite.calculators.potential.settings import PotentialSettings
from mixsite.calculators.store import Result
from mixsite.lattice.mapping import map_each
from mixsite.lattice.orderings import Orderings
from mixsite.lattice.states import REVERSED
from mixsite.lattice.unfolding import on_cell
from mixsite.orderings.canonical import listed_rows
from mixsite.study.plan import RoundPlan
from mixsite.study.setup import Setup


def with_stored_runs(setup: Setup, plan: RoundPlan) -> RoundPlan:
    """The plan, with every stored run that this study's settings would have asked for as it is."""
    plan, potential = plan.following(0), setup.potential
    candidates = _candidates(setup, set(plan.earlier.values()))
    candidates = candidates[np.flatnonzero(~np.isin(candidates.ids, list(plan.earlier)))]
    if potential is None:
        requests = setup.requests(candidates)
        plan.earlier |= {one.name: one.key for one in requests if one.key in setup.store}
        return plan
    for item, name in enumerate(candidates.ids.tolist()):
        one = candidates[[item]]
        starts = _relaxations(setup, one, potential)
        for start in starts:
            (request,) = setup.from_relaxations(one, [start])
            key = request.latest(setup.store).key
            if key in setup.store:
                plan.earlier[name], plan.starts[name] = key, start.key
                plan.relaxations[name] = starts[0].key
                plan.stopped = ""  # its error was that of fewer runs
                plan.probes |= {name: start.key} if start is not starts[0] else {}
                plan.orderings |= setup.cells.entries(one)
    return plan


def _relaxations(setup: Setup, one: Orderings, potential: PotentialSettings) -> list[Relaxation]:
    """An ordering's stored relaxation, and then its probe."""
    found: list[Relaxation] = []
    for probe in (False, True):
        stored = setup.store.relaxation(relaxation_key(one.atoms(0), potential, probe))
        if stored is None or stored.problem:
            break
        found.append(stored)
    return found


def _candidates(setup: Setup, used: set[str]) -> Orderings:
    """The orderings that the store's other results seem to be. Their keys have the last word."""
    elements = set(elements_of(setup.parent))
    others = map(setup.store.get, sorted(set(setup.store.keys()) - used))
    results = [one for one in others if one and elements.issuperset(one.symbols)]
    if not results or not len(setup.parent.mixed):
        return setup.named(RoundPlan(), [])
    parent, one_cell = setup.parent.without_spins, not setup.outline.any_cell
    if parent.molecules or not len(parent.mixed):
        # Such results cannot be mapped back, so the listed cell's are tried one by one.
        few = one_cell and len(setup.listed) <= 10 * len(results) + 1000
        return Orderings.of(setup.parent, [setup.listed] if few else [])
    found, kept, _ = map_each([one.atoms() for one in results], parent)
    if one_cell:
        return Orderings.of(setup.parent, [setup.listed[listed_rows(setup.listed, found)[0]]])
    if setup.magnetic:
        found = _with_starting_spins(setup, found, [results[index] for index in kept])
    found = setup.cells.standard(found)
    return found[np.unique(found.ids, return_index=True)[1]]


def _with_starting_spins(setup: Setup, found: Orderings, results: list[Result]) -> Orderings:
    """A study's run has its atoms, and so its moments, in the order of its cell's sites."""
    rows = []
    for item, result in enumerate(results):
        one = found.one(item)
        cell = setup.parent.supercell(found.parent.locate(one.geometry).matrix)
        states = one.geometry.numbers(one.occupations)
        sites = one.geometry.atom_sites(one.occupations[0])
        down = sites[np.array(result.starting_moments) < 0]
        states[0, down] = REVERSED[states[0, down]]
        rows.append(on_cell(cell, states))
    return Orderings.of(setup.parent, rows)
