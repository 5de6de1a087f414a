"""Plan a round: choose its orderings, and make requests of those that the store cannot answer."""

import logging
from collections.abc import Sequence
from typing import NamedTuple

from mixsite.calculators.potential.calculator import RelaxationRequest, in_batches
from mixsite.calculators.store import Store
from mixsite.study.choosing import Chosen, choose_round
from mixsite.study.evidence import gather
from mixsite.study.plan import RoundPlan
from mixsite.study.setup import DftRequest, Setup


class Planned(NamedTuple):
    """A plan, and what it leaves to do. No job depends on another."""

    plan: RoundPlan
    batches: Sequence[Sequence[RelaxationRequest]] = ()
    """Each is one job."""
    runs: Sequence[DftRequest] = ()


def plan_round(setup: Setup, number: int, previous: RoundPlan | None) -> Planned:
    """`number` counts from 1. `previous` has the keys of the runs as they ended."""
    outline = setup.outline
    previous = previous or RoundPlan(magnetic=outline.magnetic if outline.any_cell else [])
    plan = previous.following(outline.rounds[number - 1].runs)
    if plan.idle:
        return Planned(plan)
    setup, evidence = gather(setup, plan)
    chosen = choose_round(setup, number, plan, evidence)
    plan.idle = plan.size > 0 and not len(chosen.relax + chosen.probe + chosen.compute)
    plan.orderings |= setup.cells.entries(chosen.relax + chosen.compute)
    batches = in_batches(_add_relaxations(plan, setup, chosen))
    plan.batches = len(batches)
    if setup.potential:
        relaxed = {name: evidence.relaxed[name] for name in chosen.compute.ids.tolist()}
        plan.starts |= {name: one.key for name, one in relaxed.items()}
        requests = setup.from_relaxations(chosen.compute, list(relaxed.values()))
    else:
        requests = setup.requests(chosen.compute)
    runs = add_runs(plan, requests, setup.store)
    logging.getLogger(__name__).info(
        f"Chose {len(chosen.relax)} orderings to relax, {len(chosen.probe)} to probe and "
        f"{len(plan.runs)} for DFT, of which the store lacks {len(runs)}. {plan.stopped}"
    )
    return Planned(plan, batches, runs)


def add_runs(plan: RoundPlan, requests: Sequence[DftRequest], store: Store) -> list[DftRequest]:
    """Note the runs in the plan, and return those that the store cannot answer."""
    latest = [request.latest(store) for request in requests]
    plan.runs |= {request.name: request.key for request in latest}
    pending = [request for request in latest if request.is_pending(store)]
    plan.pending = [request.name for request in pending]
    return pending


def _add_relaxations(plan: RoundPlan, setup: Setup, chosen: Chosen) -> list[RelaxationRequest]:
    """The same for the relaxations."""
    if setup.potential is None:
        return []
    requests = [
        RelaxationRequest(name, atoms, setup.potential, probe)
        for orderings, probe in ((chosen.relax, False), (chosen.probe, True))
        for name, atoms in zip(orderings.ids.tolist(), orderings, strict=True)
    ]
    for request in requests:
        (plan.probes if request.probe else plan.relaxations)[request.name] = request.key
    return [request for request in requests if request.is_pending(setup.store)]
