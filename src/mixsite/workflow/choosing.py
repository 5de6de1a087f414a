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
from mixsite.models.cluster.electrostatics import for_bulk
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
LARGE_CELL = 240
"""Atoms past which a relaxation's cost grows at least as their square."""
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
    if study.method.potential is None:
        known = dict(zip(evidence.computed.orderings.ids, evidence.computed.values, strict=True))
        rows = choose_listed(study.listed, known, list(evidence.failed), record, len(rounds))
        nothing = study.named(plan, [])
        return Chosen(nothing, nothing, Orderings.of(study.parent, [study.listed[rows]]))
    return _without_model(study, record, rounds[-1], plan, evidence) or _by_model(
        study, record, rounds, plan, evidence
    )


def _without_model(
    study: Study, record: LearningRecord, this: Round, plan: Plan, evidence: Evidence
) -> Chosen | None:
    """The rounds that take everything, or a random share, or for which nothing is left to learn."""
    settings, listed, nothing = record.learning, study.listed, study.named(plan, [])
    is_active = settings.strategy == "active"
    if study.any_cell:
        # No site is mixed once an ordered crystal's spins have proved to be none.
        return None if len(study.parent.mixed) else Chosen(nothing, nothing, nothing)
    if this.survey >= len(listed) or (this.survey and not is_active):
        drawn = lots(listed, settings.seed)
        whole = this.survey >= len(listed)
        rows = np.arange(len(listed)) if whole else least(drawn, drawn, this.survey)
        return Chosen(Orderings.of(study.parent, [listed[rows]]), nothing, nothing)
    at_once = settings.rounds(record.configurations) == [this.runs]
    if not len(study.parent.mixed) or (at_once and (not is_active or this.runs >= len(listed))):
        relaxed = study.named(plan, [name for name in plan.relaxations if name in evidence.stayed])
        return Chosen(nothing, relaxed[: this.followers], relaxed[: this.runs])
    return None


def _by_model(
    study: Study, record: LearningRecord, rounds: list[Round], plan: Plan, evidence: Evidence
) -> Chosen:
    settings, this = record.learning, rounds[-1]
    posterior = fit_posterior(evidence.observations, record.cluster, of_dft=plan.size > 0)
    if study.any_cell:
        search = Search(study.mixture, study.listed, settings.max_atoms, settings.seed)
        pool, wanted, targets, snapshots = _searched_pool(study, search, posterior, this, evidence)
        small = pool.sizes <= search.candidates.largest
    else:
        pool, targets = _listed_pool(study, posterior, evidence, settings.seed)
        wanted = small = np.ones(len(pool), dtype=bool)
        snapshots = ~wanted
    potential, dft = (_on_pool(study, one, pool) for one in (evidence.potential, evidence.computed))
    choice = Choice(pool, wanted, targets, potential, dft, posterior, settings.seed)

    fresh = ~np.isin(pool.ids, list(plan.relaxations))
    stayed = np.isin(pool.ids, list(evidence.stayed))
    parallel = ~pool.gather(has_reversed_spins)
    probe = follow = compute = np.empty(0, dtype=np.int64)
    if len(evidence.potential):
        unprobed = stayed & ~np.isin(pool.ids, list(plan.probes))
        probe = choice.to_probe(unprobed, this.followers // 2)
    if len(evidence.potential) and settings.strategy == "active":
        within = pool.atom_counts <= MAX_ATOMS
        follow = choice.to_follow(fresh & within, this.followers - len(probe), LISTED)
        # A very large cell takes the place of many.
        costs = np.maximum(1, pool.atom_counts[follow] / LARGE_CELL) ** 2
        follow = follow[np.cumsum(costs) - costs < this.followers]
        fresh[follow] = False
    # Only its end members show whether a binary crystal would rather separate.
    ends = np.flatnonzero(fresh & ~wanted & (pool.sizes == 1) & parallel)
    ends = ends if len(ends) == 2 and this.survey > 4 else ends[:0]
    relax, fresh[ends] = [follow, ends], False
    for among, count in (small, this.survey - len(ends)), (snapshots, this.snapshots):
        if count:
            unknown = fresh & among & np.isnan(choice.potential) & parallel
            relax.append(choice.to_survey(unknown, count))
            fresh[relax[-1]] = False
    smallest = choice.smallest(this.patterns)
    relax.append(smallest[fresh[smallest]])
    if this.runs:
        lost = np.isin(pool.ids, list(_lost(plan, evidence)))
        free = stayed & small & np.isnan(choice.dft) & ~lost
        compute = _runs(study, record, rounds, plan, evidence, choice, free)
    return Chosen(pool[np.concatenate(relax)], pool[probe], pool[compute])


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


def _searched_pool(
    study: Study, search: Search, posterior: Posterior, this: Round, evidence: Evidence
) -> tuple[Orderings, np.ndarray, Orderings, np.ndarray]:
    """A `Choice`'s pool, wanted rows and targets, and the rows that are snapshots of the bulk."""
    observations = evidence.observations
    hamiltonian = posterior.hamiltonian() if len(observations) else None
    targets = search.targets(hamiltonian and posterior.hamiltonian(for_bulk(posterior)))
    snapshots = search.to_relax(targets if this.snapshots else targets[:0])
    # Until DFT is due, all spins are parallel: the potential cannot tell them apart.
    patterns = bool(this.patterns or evidence.results)
    pool = search.pool(hamiltonian, study.standard(observations.orderings) + snapshots, patterns)
    return pool, search.wanted(pool), targets, np.isin(pool.ids, snapshots.ids)


def _on_pool(study: Study, known: Observations, pool: Orderings) -> np.ndarray:
    """The known energies in eV per cell of the pool, and NaN for the rest."""
    names = study.standard(known.orderings).ids
    levels = dict(zip(names, known.values / known.orderings.sizes, strict=True))
    return np.array([levels.get(name, np.nan) for name in pool.ids]) * pool.sizes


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
