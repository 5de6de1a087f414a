"""A round's orderings, by the study's strategy and what its earlier rounds have shown."""

from dataclasses import dataclass

import numpy as np

from mixsite.calculators.espresso.cost import estimate_core_seconds
from mixsite.calculators.potential.relaxation import MAX_ATOMS
from mixsite.lattice.configurations import Configurations
from mixsite.lattice.observations import Observations
from mixsite.lattice.orderings import Orderings
from mixsite.learning.choice import Choice
from mixsite.learning.landscape import least, lots
from mixsite.learning.schedule import Round
from mixsite.learning.selection import next_batch
from mixsite.learning.settings import LearningSettings
from mixsite.models.cluster.posterior import Posterior, fit_posterior
from mixsite.thermo.search import Search
from mixsite.workflow import limits
from mixsite.workflow.evidence import Evidence
from mixsite.workflow.plans import Plan
from mixsite.workflow.records import LearningRecord
from mixsite.workflow.spins import has_reversed_spins
from mixsite.workflow.study import Study

LISTED = 10
"""How many of the lowest orderings are relaxed, so that they can be written as they really are."""
POOL = 1500
"""A large listed cell offers this many configurations at random, and as many that may be low."""


@dataclass(frozen=True, eq=False)
class Chosen:
    relax: Orderings
    probe: Orderings
    compute: Orderings


def choose_round(
    study: Study, record: LearningRecord, rounds: list[Round], plan: Plan, evidence: Evidence
) -> Chosen:
    """The last of `rounds` is this one. It notes in `plan` what DFT costs, and why it stops."""
    settings, this, listed = record.learning, rounds[-1], study.listed
    nothing = study.named(plan, [])
    if study.method.potential is None:
        known = dict(zip(evidence.computed.orderings.ids, evidence.computed.values, strict=True))
        rows = choose_listed(listed, known, list(evidence.failed), record, len(rounds))
        return Chosen(nothing, nothing, Orderings.of(study.parent, [listed[rows]]))
    if not study.any_cell and this.survey:
        whole = this.survey >= len(listed)
        if whole or settings.strategy != "active":
            drawn = lots(listed, settings.seed)
            rows = np.arange(len(listed)) if whole else least(drawn, drawn, this.survey)
            return Chosen(Orderings.of(study.parent, [listed[rows]]), nothing, nothing)
    relaxed = study.named(plan, [name for name in plan.relaxations if name in evidence.stayed])
    if study.any_cell and not len(study.parent.mixed):  # its spins have proved to be none
        return Chosen(nothing, nothing, nothing)
    if not len(study.parent.mixed) or (
        not study.any_cell
        and settings.rounds(record.configurations) == [this.runs]
        and (settings.strategy != "active" or this.runs >= len(listed))
    ):
        return Chosen(nothing, relaxed[: this.followers], relaxed[: this.runs])

    choice = _choice(study, record, plan, evidence, bool(this.patterns or evidence.results))
    ids = choice.pool.ids
    fresh = ~np.isin(ids, list(plan.relaxations))
    small = choice.pool.sizes <= _largest(study, settings)
    stayed = np.isin(ids, list(evidence.stayed))
    probe = follow = compute = np.empty(0, dtype=np.int64)
    if len(evidence.potential):
        probe = choice.to_probe(stayed & ~np.isin(ids, list(plan.probes)), this.followers // 2)
    if len(evidence.potential) and settings.strategy == "active":
        follow = choice.to_follow(
            fresh & (choice.pool.atom_counts <= MAX_ATOMS), this.followers - len(probe), LISTED
        )
        fresh[follow] = False
    survey = follow[:0]
    if this.survey:
        unknown = fresh & small & np.isnan(choice.potential) & ~choice.pool.gather(has_reversed_spins)
        survey = choice.to_survey(unknown, this.survey)
        fresh[survey] = False
    smallest = choice.smallest(this.patterns)
    survey = np.r_[survey, smallest[fresh[smallest]]]
    if this.runs:
        free = stayed & small & np.isnan(choice.dft) & ~np.isin(ids, list(_lost(plan, evidence)))
        compute = _runs(study, record, rounds, plan, evidence, choice, free)
    return Chosen(choice.pool[np.r_[follow, survey]], choice.pool[probe], choice.pool[compute])


def choose_listed(
    configurations: Configurations,
    known: dict[str, float],
    excluded: list[str],
    record: LearningRecord,
    number: int,
) -> np.ndarray:
    """The rows of round `number`, counted from 1, given the earlier rounds' energies by id."""
    rows = configurations.rows(known, missing_ok=True)
    return next_batch(
        configurations,
        rows[rows >= 0],
        np.array(list(known.values()))[rows >= 0],
        record.learning,
        number - 1,
        excluded=configurations.rows(excluded),
        model_settings=record.cluster,
    )


def _choice(
    study: Study, record: LearningRecord, plan: Plan, evidence: Evidence, patterns: bool
) -> Choice:
    """Without `patterns`, all spins are parallel: the potential cannot tell them apart."""
    settings, observations = record.learning, evidence.observations
    posterior = fit_posterior(observations, record.cluster, of_dft=plan.size > 0)
    if study.any_cell:
        search = Search(study.mixture, study.listed, settings.max_atoms, settings.seed)
        hamiltonian = posterior.hamiltonian() if len(observations) else None
        pool = search.pool(hamiltonian, study.standard(observations.orderings), patterns)
        wanted, targets = search.wanted(pool), search.targets(hamiltonian)
    else:
        pool, targets = _listed_pool(study, posterior, evidence, settings.seed)
        wanted = np.ones(len(pool), dtype=bool)

    def on_pool(known: Observations) -> np.ndarray:
        names = study.standard(known.orderings).ids
        levels = dict(zip(names, known.values / known.orderings.sizes, strict=True))
        return np.array([levels.get(name, np.nan) for name in pool.ids]) * pool.sizes

    energies = on_pool(evidence.potential), on_pool(evidence.computed)
    return Choice(pool, wanted, targets, *energies, posterior, settings.seed)


def _listed_pool(
    study: Study, posterior: Posterior, evidence: Evidence, seed: int
) -> tuple[Orderings, Orderings]:
    """The listed configurations worth a look, and a random sample of them."""
    listed, drawn = study.listed, lots(study.listed, seed)
    sample = least(drawn, drawn, POOL)
    rows = [sample, listed.rows(evidence.observations.orderings.ids, missing_ok=True)]
    if len(listed) > POOL and len(evidence.potential):
        from mixsite.learning.hull import Compositions

        energies, members = posterior.values(listed).round(6), Compositions.of(listed).members
        most = -(-POOL // len(members))
        rows += [own[least(energies[own], drawn[own], most)] for own in members]
    kept = np.setdiff1d(np.concatenate(rows), [-1])
    return Orderings.of(study.parent, [listed[kept]]), Orderings.of(study.parent, [listed[sample]])


def _runs(
    study: Study,
    record: LearningRecord,
    rounds: list[Round],
    plan: Plan,
    evidence: Evidence,
    choice: Choice,
    free: np.ndarray,
) -> np.ndarray:
    settings, dft, pool = record.learning, study.method.dft, choice.pool
    estimates = study.any_cell and not study.method.code
    target = limits.target_error(settings)
    allowance = limits.allowance(settings, study.parent, dft) if estimates else np.inf

    def cost_of(rows: np.ndarray) -> np.ndarray:
        if not estimates:
            return np.square(pool.atom_counts[rows].astype(float)) * 1e-6
        geometries = (pool.one(row).geometry for row in rows)
        seconds = [
            estimate_core_seconds(one, dft, pool.atoms(row))
            for one, row in zip(geometries, rows, strict=True)
        ]
        return np.array(seconds).round(1)

    # An error estimated from few energies is itself rough.
    known = len(evidence.computed)
    met = bool(target and known > 1 and choice.error * (1 + 2 / np.sqrt(known - 1)) <= target)
    # The budget only cuts a round short, so that raising it keeps the earlier choices.
    rows, costs = choice.to_compute(
        free, rounds[-1].runs, cost_of, allowance - plan.estimated_seconds, teach=not met
    )
    plan.estimated_seconds += float(costs.sum())
    plan.stopped = ""
    if len(rows) < rounds[-1].runs:
        plan.stopped = (
            f"DFT stopped at the target error of {target:g} meV/atom."
            if met
            else "DFT has computed every relaxed ordering."
            if len(rows) == free.sum()
            else f"DFT stopped at an estimated {allowance / 3600:.2g} core-hours, with an expected "
            f"error of {choice.error:.2g} meV/atom. Raise learning.core_hours for more."
        )
    return rows


def _lost(plan: Plan, evidence: Evidence) -> set[str]:
    """The runs that gave no usable energy on the geometry that their ordering still has."""
    current = {name: one.key for name, one in evidence.relaxed.items()}
    return {name for name in evidence.failed if current.get(name) == plan.starts.get(name)}


def _largest(study: Study, settings: LearningSettings) -> float:
    """The most primitive cells in an ordering that teaches, or that DFT computes."""
    if not study.any_cell:
        return np.inf
    return Search(study.mixture, study.listed, settings.max_atoms).candidates.largest
