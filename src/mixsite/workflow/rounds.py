"""Plan a round: choose what it relaxes and computes, and write the files of its jobs."""

import shutil
from collections.abc import Sequence
from pathlib import Path

from mixsite.calculators.espresso.calculation import Calculation
from mixsite.calculators.espresso.spin import magnetic_elements
from mixsite.calculators.outside.request import Request
from mixsite.calculators.potential.store import relaxation_key
from mixsite.files import PathLike, write_json
from mixsite.workflow.chain import chain_end
from mixsite.workflow.choosing import Chosen, choose_round
from mixsite.workflow.evidence import gather
from mixsite.workflow.known import orderings_to_json
from mixsite.workflow.plans import Plan, batch_markers, count_batches, runs_folder
from mixsite.workflow.records import LearningRecord
from mixsite.workflow.relaxation import write_batch
from mixsite.workflow.study import TRIAL_ATTEMPTS, Study


def plan_round(
    study: Study, record: LearningRecord, number: int, previous: PathLike | None, path: PathLike
) -> None:
    """`number` counts from 1, and `previous` is the plan before it."""
    first = Plan(magnetic=magnetic_elements(study.listed.geometry, study.method.dft) * record.spins)
    rounds = record.rounds(potential=study.method.potential is not None)
    plan = (Plan.read(previous) if previous else first).following(rounds[number - 1].runs)
    shutil.rmtree(runs_folder(path), ignore_errors=True)
    if plan.idle:
        plan.write(path)
        return
    study, evidence = gather(study, plan)
    chosen = choose_round(study, record, rounds[:number], plan, evidence)
    plan.idle = plan.size > 0 and not len(chosen.relax + chosen.probe + chosen.compute)
    if study.any_cell:
        new = chosen.relax + chosen.compute
        plan.orderings |= zip(new.ids.tolist(), orderings_to_json(new), strict=True)
    _add_relaxations(plan, study, chosen, path)
    starts = None
    if study.method.potential:
        relaxed = {name: evidence.relaxed[name] for name in chosen.compute.ids.tolist()}
        plan.starts |= {name: one.key for name, one in relaxed.items()}
        starts = [one.atoms() for one in relaxed.values()]
    add_runs(plan, study, study.requests(chosen.compute, starts), path)
    plan.write(path)
    print(
        f"Chose {len(chosen.relax)} orderings to relax, {len(chosen.probe)} to probe and "
        f"{len(plan.runs)} for DFT, of which the store lacks {len(plan.pending)}. {plan.stopped}"
    )


def add_runs(
    plan: Plan, study: Study, requests: Sequence[Calculation | Request], path: PathLike
) -> None:
    """Those that the store cannot answer become jobs, or are handed out."""
    pending = []
    for first in requests:
        extra = study.chain_keys(plan.starts.get(first.name))
        extra |= {"attempts": TRIAL_ATTEMPTS} if study.is_trial(first) else {}
        request = chain_end(first, extra, study.store)
        plan.runs[request.name] = request.key
        if study.store.pending(request):
            pending.append(request)
            content = request.to_json()
            kind, version = content["format"].removeprefix("mixsite-"), content["version"]
            write_json(runs_folder(path) / f"{request.name}.json", kind, version, content | extra)
    plan.pending = [request.name for request in pending]
    code = study.method.code
    if code and code.hands_out:
        from mixsite.calculators.outside.handout import hand_out

        compound = Path(path).parts[1]
        hand_out([one for one in pending if isinstance(one, Request)], Path(code.folder, compound))


def _add_relaxations(plan: Plan, study: Study, chosen: Chosen, path: PathLike) -> None:
    potential, missing = study.method.potential, {}
    if potential is None:
        return
    for orderings, keys in (chosen.relax, plan.relaxations), (chosen.probe, plan.probes):
        probe = keys is plan.probes
        for name, atoms in zip(orderings.ids.tolist(), orderings, strict=True):
            keys[name] = relaxation_key(atoms, potential, probe)
            if keys[name] not in study.relaxations:
                missing[keys[name]] = atoms, probe
    plan.batches = max(count_batches(len(missing)), bool(missing))
    # Dealt in turn by size, so that the jobs take equally long.
    items = sorted(missing.values(), key=lambda item: len(item[0]))
    for index, marker in enumerate(batch_markers(path, plan.batches)):
        write_batch(marker, items[index :: plan.batches], potential, study.method.store)
