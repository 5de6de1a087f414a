"""What a plan's relaxations and runs have shown, and which of them cannot be used."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import TYPE_CHECKING

import numpy as np

from mixsite.calculators.espresso.settings import DftSettings
from mixsite.calculators.espresso.spin import non_magnetic, other_states
from mixsite.calculators.potential.hubbard import crossing_metals, has_two_scales, lacks_hubbard
from mixsite.calculators.potential.record import Relaxation
from mixsite.calculators.potential.remainder import remaining
from mixsite.calculators.store import Result, Store
from mixsite.errors import MixsiteError
from mixsite.lattice.configurations import Configurations
from mixsite.lattice.mapping import settle
from mixsite.lattice.observations import Observations
from mixsite.lattice.orderings import Orderings
from mixsite.study.plan import RoundPlan
from mixsite.study.setup import Setup
from mixsite.study.spins import final_pattern, has_reversed_spins, other_moments

if TYPE_CHECKING:
    from ase import Atoms

LOWER_STATE = 5e-4
"""eV per atom by which a state behind the symmetry must lie lower to replace the symmetric one."""


@dataclass(frozen=True)
class Outcomes:
    usable: dict[str, Result]
    """By id."""
    excluded: dict[str, str]
    """The cause, by id."""
    core_hours: float


@dataclass(eq=False)
class Evidence:
    """The dictionaries go by the id of the ordering that a structure ended as."""

    potential: Observations
    computed: Observations
    """DFT energies, less the relaxation that their forces and stress show to be left."""
    relaxed: dict[str, Relaxation] = field(default_factory=dict)
    stayed: set[str] = field(default_factory=set)
    """Those in `relaxed` that started as what they are, so that DFT can start from them."""
    results: dict[str, Result] = field(default_factory=dict)
    excluded: dict[str, str] = field(default_factory=dict)
    """The cause, by the id that was asked for."""
    failed: set[str] = field(default_factory=set)
    """The ids of the DFT runs among `excluded`."""
    core_hours: float = 0.0
    potential_core_hours: float = 0.0

    @property
    def observations(self) -> Observations:
        return self.potential + self.computed


def gather(setup: Setup, plan: RoundPlan) -> tuple[Setup, Evidence]:
    """The set-up with the spins that are still searched, which `plan` notes, and its evidence.

    Stops the workflow when too many runs have failed.
    """
    stored = map(setup.store.get, plan.all_runs.values())
    idle = non_magnetic(result for result in stored if result) if plan.magnetic else []
    plan.magnetic = [number for number in plan.magnetic if number not in idle]
    setup = setup.with_spins(plan.magnetic)
    nothing = Observations.of(setup.named(plan, []), [], "DFT")
    evidence = Evidence(nothing, nothing)
    _add_relaxations(evidence, setup, plan)
    _add_runs(evidence, setup, plan)
    return setup, evidence


def outcomes(
    runs: dict[str, str],
    dft: DftSettings,
    store: Store,
    *,
    one_pattern: bool = True,
    trials: Collection[str] = (),
) -> Outcomes:
    """With `one_pattern`, runs in another magnetic state are left out.

    Stops the workflow when too many runs have failed, of those that are not mere `trials`.
    """
    results, failures, seconds = {}, {}, 0.0
    for name, key in runs.items():
        if result := store.get(key):
            results[name] = result
            seconds += result.core_seconds
        elif failure := store.failure(key):
            failures[name] = f"{failure.cause} (output in {store.failed_folder(key)})"
            seconds += failure.core_seconds
        else:
            raise _gone(store, f"run of {name}")
    serious = failures.keys() - set(trials)
    if len(serious) > max(1, dft.max_failed * len(runs)) or (failures and not results):
        name, cause = next(iter(failures.items()))
        raise MixsiteError(
            f"{len(failures)} of {len(runs)} DFT runs failed, which is past dft.max_failed. "
            f"{name}: {cause}. `mixsite status` lists them all. Change the mixing in dft.extra, "
            "try again with `mixsite run --retry-failed`, or raise dft.max_failed."
        )
    states = zip(results, other_states(list(results.values()), dft), strict=True)
    strays = {
        name: f"ended in another magnetic state: {state}"
        for name, state in states
        if state and one_pattern and not dft.keep_other_states
    }
    usable = {name: result for name, result in results.items() if name not in strays}
    if runs and not usable:
        name, cause = next(iter(strays.items()))
        raise MixsiteError(
            f"Every converged run left the magnetic state asked for; {name} {cause}. Change "
            "dft.moments, or accept them with dft.keep_other_states: true."
        )
    return Outcomes(usable, failures | strays, seconds / 3600)


def was_relaxed(result: Result) -> bool:
    """Whether DFT moved the atoms itself."""
    return result.identity.get("variables", {}).get("calculation", "scf") != "scf"


def _add_relaxations(evidence: Evidence, setup: Setup, plan: RoundPlan) -> None:
    starts, found = setup.named(plan, list(plan.relaxations)), {}
    seconds = {}
    for name, key in plan.relaxations.items():
        best = _stored(setup, name, key)
        seconds[key] = best.core_seconds
        if name in plan.probes:
            probe = _stored(setup, name, plan.probes[name])
            seconds[probe.key] = probe.core_seconds
            if not probe.problem and _energy(probe) < _energy(best) - LOWER_STATE * len(
                best.symbols
            ):
                best = probe
        found[name] = best
    evidence.potential_core_hours = sum(seconds.values()) / 3600
    problems = {name: one.problem for name, one in found.items() if one.problem}
    potential = setup.potential
    if (
        potential
        and has_two_scales(potential, setup.parent)
        and not crossing_metals(setup.outline.mixture)
    ):
        bare = [name for name, one in found.items() if lacks_hubbard(one.symbols)]
        problems |= dict.fromkeys(bare, "with no O or F, its energy is on the scale without U")
    evidence.excluded |= {name: f"the potential: {cause}" for name, cause in problems.items()}
    usable = np.flatnonzero([name not in problems for name in found])
    structures = {name: (_energy(one), one.atoms()) for name, one in found.items()}
    ends, origins = _ends(evidence, setup, starts[usable], structures, "the potential")
    evidence.relaxed = {end: found[origin] for end, origin in origins.items()}
    evidence.stayed = {end for end, origin in origins.items() if end == origin}
    energies = [_energy(one) for one in evidence.relaxed.values()]
    evidence.potential = Observations.of(ends, energies, "potential")
    if found and not origins:
        name, cause = next(iter(evidence.excluded.items()))
        raise MixsiteError(
            f"None of {len(found)} relaxations can be used; {name}: {cause}. Check the crystal, "
            "choose another potential, or keep the ideal sites with dft.geometry: ideal."
        )


def _add_runs(evidence: Evidence, setup: Setup, plan: RoundPlan) -> None:
    trials = []
    if setup.magnetic:
        asked = setup.named(plan, list(plan.all_runs))
        trials = asked.ids[asked.gather(has_reversed_spins)].tolist()
    found = outcomes(
        plan.all_runs, setup.dft, setup.store, one_pattern=not setup.magnetic, trials=trials
    )
    evidence.core_hours = found.core_hours
    evidence.excluded |= found.excluded
    # A run on a geometry that has since given way to a lower one says nothing about that.
    usable = {
        name: result
        for name, result in found.usable.items()
        if name not in plan.starts
        or (name in evidence.stayed and evidence.relaxed[name].key == plan.starts[name])
    }
    moved = {name: (one.energy, one.atoms()) for name, one in usable.items() if was_relaxed(one)}
    starts, patterns = setup.named(plan, list(usable)), {}
    for item, (name, result) in enumerate(usable.items() if setup.magnetic else ()):
        change, counts = other_moments(result, list(usable.values()), starts.one(item))
        if counts or setup.dft.keep_other_states:
            patterns[name] = result
        if change:
            evidence.excluded[name] = change + ("; its energy is used" if name in patterns else "")
    if setup.magnetic:
        starts = starts[np.flatnonzero([name in patterns for name in usable])]
    ends, origins = _ends(evidence, setup, starts, moved, "DFT", patterns)
    evidence.failed = {*found.excluded, *usable} - set(origins)
    evidence.results = {end: usable[origin] for end, origin in origins.items()}
    values = np.zeros((len(origins), 2))
    for row, origin in zip(values, origins.values(), strict=True):
        result = usable[origin]
        if origin in plan.starts and origin not in moved and result.forces is not None:
            stress = result.stress if setup.true_stress else None
            row[:] = remaining(evidence.relaxed[origin], result.forces, stress)
        row[0] = result.energy - row[0]
    evidence.computed = Observations.of(ends, values[:, 0], "DFT", values[:, 1])


def _ends(
    evidence: Evidence,
    setup: Setup,
    starts: Orderings,
    relaxed: "dict[str, tuple[float, Atoms]]",
    relaxer: str,
    patterns: Mapping[str, Result] = {},
) -> tuple[Orderings, dict[str, str]]:
    """The distinct orderings that the starts ended as, and for each the start that stands for it.

    That is its own if it stayed as it was, and otherwise the lowest that became it. Starts without
    a `relaxed` energy and structure did not move. Those in `patterns` take that run's spins.
    """
    names = starts.ids.tolist()
    stayed, hops, exclusions = [], [], cache(setup.mixture.exclusions)
    for item, name in enumerate(names):
        start = starts.one(item)
        end: Configurations | str = (
            final_pattern(start, patterns[name]) if name in patterns else start
        )
        energy = patterns[name].energy if name in patterns else 0.0
        if name in relaxed and not isinstance(end, str):
            energy, end = (
                relaxed[name][0],
                settle(end, relaxed[name][1], exclusions(start.geometry)),
            )
        if isinstance(end, str):
            evidence.excluded[name] = f"{relaxer}: {end}"
        elif (end.occupations == start.occupations).all():
            stayed.append(item)
        else:
            hops.append((round(energy / start.atom_counts[0], 6), name, end))
    hops.sort(key=lambda hop: hop[:2])
    origins = {names[item]: names[item] for item in stayed}
    reached = Orderings.of(setup.parent, [end for _, _, end in hops])
    landed, seen, kept = setup.cells.standard(reached), set(origins), []
    for item, ((_, name, _), becomes) in enumerate(zip(hops, landed.ids.tolist(), strict=True)):
        if becomes != name:
            moved = "spins turned" if name in patterns else "atoms hopped"
            evidence.excluded[name] = f"{relaxer}: {moved}, so it counts as {becomes}"
        if becomes not in seen:
            seen.add(becomes)
            # An energy belongs to its cell, so what has become a repeat of a smaller one keeps it.
            end = (landed if landed.sizes[item] == reached.sizes[item] else reached).one(item)
            origins[str(end.ids[0])] = name
            kept.append(end)
    return starts[stayed] + Orderings.of(setup.parent, kept), origins


def _stored(setup: Setup, name: str, key: str) -> Relaxation:
    if relaxation := setup.store.relaxation(key):
        return relaxation
    raise _gone(setup.store, f"relaxation of {name}")


def _energy(relaxation: Relaxation) -> float:
    return np.inf if relaxation.problem or relaxation.energy is None else relaxation.energy


def _gone(store: Store, what: str) -> MixsiteError:
    return MixsiteError(
        f"{store.folder}: the {what} is no longer there. Restore the store or correct pw.store; "
        "to compute it again, delete the compound's results folder."
    )
