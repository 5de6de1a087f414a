"""A compound's known energies, from its own rounds or from elsewhere, in one form."""

from dataclasses import asdict
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from mixsite.calculators.espresso.method import describe
from mixsite.calculators.store import Result
from mixsite.crystal.elements import SYMBOLS
from mixsite.errors import MixsiteError
from mixsite.lattice.configurations import Configurations
from mixsite.lattice.observations import Observations
from mixsite.lattice.orderings import Orderings
from mixsite.learning.selection import replay
from mixsite.learning.training_data import TrainingData
from mixsite.outputs import Files
from mixsite.report.records import EnergyOrigin, PwMethod
from mixsite.study.evidence import Evidence, gather, was_relaxed
from mixsite.study.plan import RoundPlan
from mixsite.study.properties import imported_properties, run_properties
from mixsite.study.setup import Setup
from mixsite.study.stored import with_stored_runs

if TYPE_CHECKING:
    from ase import Atoms

RUN_COLUMNS = ("total_moment", "absolute_moment", "band_gap", "core_seconds", "key")


def collect_energies(setup: Setup, plan: RoundPlan) -> Files:
    """What the rounds have computed. `plan` is the last one's."""
    setup = setup.with_spins(plan.magnetic)
    plan = with_stored_runs(setup, plan) if setup.outline.learning.budget != 0 else plan
    setup, evidence = gather(setup, plan)
    potential = setup.potential.label if setup.potential else ""
    data = TrainingData.of(
        evidence.observations,
        run_properties(setup, evidence).values(),
        _structures(evidence),
        any_cell=setup.outline.any_cell,
        potential=potential,
    )
    results, code = list(evidence.results.values()), setup.outline.settings.code
    energies = _table(data.best_energies)
    if results:
        energies["scf_energy"] = [result.energy for result in results]
        for name in RUN_COLUMNS:
            energies[name] = [vars(result)[name] for result in results]
    dft = dict(zip(evidence.results, evidence.computed.values, strict=True))
    beside = [dft.get(name, np.nan) for name in evidence.relaxed]
    frames = [result.atoms() for result in results]
    for name, atoms in zip(evidence.results, frames, strict=True):
        atoms.info["id"] = name
    origin = EnergyOrigin(
        runs=len(plan.all_runs),
        core_hours=evidence.core_hours,
        stopped=plan.stopped,
        spins_searched=[SYMBOLS[number] for number in plan.magnetic],
        potential=potential or None,
        relaxations=len(plan.relaxations),
        potential_core_hours=evidence.potential_core_hours,
        code=code,
        method=_method(setup, results) if results and not code else None,
    )
    return {
        data.PATH: data,
        origin.PATH: origin,
        "energies.csv": energies.assign(potential=potential) if potential else energies,
        "potential.csv": _table(evidence.potential).assign(dft_energy=beside, potential=potential),
        "excluded.csv": pd.DataFrame(list(evidence.excluded.items()), columns=["id", "cause"]),
        "dft/structures.extxyz": frames,
    }


def import_energies(setup: Setup) -> Files:
    """The same from the compound's `energies`, less those that the others contradict."""
    from mixsite.calculators.imports.external import read_observations
    from mixsite.models.cluster.outliers import suspects

    listed, settings = setup.listed, setup.outline.settings
    assert settings.energies is not None
    imported = read_observations(settings.energies, listed, setup.parent)
    energies, rejected = imported.energies, list(imported.rejected)
    ids = energies.orderings.ids
    doubted = {i: cause for i, cause in suspects(energies).items() if ids[i] not in settings.accept}
    advice = "If it is right, add its id to the compound's `accept`."
    rejected += [(ids[item], f"{cause.rstrip('.')}. {advice}") for item, cause in doubted.items()]
    energies = energies[np.setdiff1d(np.arange(len(ids)), list(doubted))]
    if settings.replay:
        energies = _replay(setup, energies)
    if not len(energies):
        raise MixsiteError(f"{settings.energies}: no usable energy. Check the file's ids.")
    kept = energies.orderings.ids
    properties = {
        name: one[np.isin(one.orderings.ids, kept)] for name, one in imported.properties.items()
    }
    structures = {name: imported.structures[name] for name in kept if name in imported.structures}
    for atoms in structures.values():
        atoms.info = {"geometry": "file"}
    lattice = imported_properties(setup.outline.crystal, energies.orderings, structures)
    other_cells = not energies.orderings.gather(lambda part: _is_listed(listed, part)).all()
    data = TrainingData.of(
        energies, (lattice | properties).values(), structures, any_cell=other_cells
    )
    origin = EnergyOrigin(runs=len(energies), source=settings.energies, replayed=settings.replay)
    return {
        data.PATH: data,
        origin.PATH: origin,
        "energies.csv": _table(energies),
        "excluded.csv": pd.DataFrame(rejected, columns=["id", "cause"]),
    }


def _is_listed(listed: Configurations, part: Configurations) -> np.ndarray:
    return np.full(len(part), part.geometry is listed.geometry)


def _table(energies: Observations) -> pd.DataFrame:
    columns = {
        "id": energies.orderings.ids,
        "energy": energies.values,
        "source": energies.sources,
        "atoms": energies.orderings.atom_counts,
        "error": energies.errors,
    }
    return pd.DataFrame(columns)


def _structures(evidence: Evidence) -> "dict[str, Atoms]":
    structures = {name: one.atoms() for name, one in evidence.relaxed.items()}
    for atoms in structures.values():
        atoms.info["geometry"] = "potential"
    for name, result in evidence.results.items():
        atoms = structures[name] = result.atoms()
        moved = "potential" if name in evidence.relaxed else "ideal"
        atoms.info["geometry"] = "DFT" if was_relaxed(result) else moved
        if result.moments:
            atoms.set_initial_magnetic_moments(result.moments)
            atoms.info |= {
                "total_moment": result.total_moment,
                "absolute_moment": result.absolute_moment,
            }
    return structures


def _replay(setup: Setup, energies: Observations) -> Observations:
    """Those of the listed cell's energies that the rounds would have computed."""
    items = energies.orderings.rows(setup.listed.ids, missing_ok=True)
    values = np.where(items < 0, np.nan, energies.values[items])
    listed, outline = Orderings.of(setup.parent, [setup.listed]), setup.outline
    return energies[
        items[replay(listed, values, outline.learning, outline.settings.models.cluster)]
    ]


def _method(setup: Setup, results: list[Result]) -> PwMethod:
    """As the runs really had it."""
    identity = results[0].identity
    return PwMethod(
        **asdict(describe(setup.listed.geometry, setup.dft)),
        versions=sorted({result.pw_version for result in results}),
        functional=identity["functional"],
        variables=identity["variables"],
        meshes=list(map(list, sorted({tuple(one.identity["kpoints"]) for one in results}))),
        relaxed_by_dft=sum(map(was_relaxed, results)),
        pseudopotentials={
            element: checksum
            for result in results
            for element, checksum in result.identity["pseudopotentials"].items()
        },
    )
