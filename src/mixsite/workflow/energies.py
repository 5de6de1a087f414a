"""Write down a compound's known energies, from its own rounds or from elsewhere, in one form."""

from dataclasses import asdict, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from mixsite.calculators.espresso.method import describe
from mixsite.calculators.store import Result
from mixsite.crystal.elements import SYMBOLS
from mixsite.errors import MixsiteError
from mixsite.files import PathLike, atomic_path, write_json
from mixsite.lattice.configurations import Configurations
from mixsite.lattice.observations import Observations
from mixsite.learning.settings import LearningSettings
from mixsite.tables import write_csv
from mixsite.workflow.choosing import choose_listed
from mixsite.workflow.evidence import Evidence, gather, was_relaxed
from mixsite.workflow.job import RuleFiles
from mixsite.workflow.known import Known
from mixsite.workflow.orderings import mixture_of, parent_for
from mixsite.workflow.plans import Plan
from mixsite.workflow.properties import imported_properties, run_properties
from mixsite.workflow.records import ImportRecord, LearningRecord, OrderingsRecord
from mixsite.workflow.stored import with_stored_runs
from mixsite.workflow.study import Study

if TYPE_CHECKING:
    from ase import Atoms

ORIGIN = ("energy-origin", 2)
RUN_COLUMNS = ("total_moment", "absolute_moment", "band_gap", "core_seconds", "key")


def collect_energies(
    study: Study, learning: LearningSettings, plan: Plan, output: RuleFiles
) -> None:
    """`plan` is the last round's."""
    study = replace(study, magnetic=tuple(plan.magnetic))
    plan = with_stored_runs(study, plan) if learning.budget != 0 else plan
    study, evidence = gather(study, plan)
    known = Known(
        evidence.observations,
        run_properties(study, evidence),
        structures=_structures(evidence),
        any_cell=study.any_cell,
        max_atoms=learning.max_atoms,
        seed=learning.seed,
        potential=study.method.potential.label if study.method.potential else "",
    )
    known.write(output.known)
    results = list(evidence.results.values())
    table = _table(known.primary)
    if results:
        table["scf_energy"] = [result.energy for result in results]
        table |= {name: [vars(result)[name] for result in results] for name in RUN_COLUMNS}
    named = {"potential": known.potential} if known.potential else {}
    write_csv(pd.DataFrame(table).assign(**named), output.energies)
    dft = dict(zip(evidence.results, evidence.computed.values, strict=True))
    beside = [dft.get(name, np.nan) for name in evidence.relaxed]
    relaxed = pd.DataFrame(_table(evidence.potential))
    write_csv(relaxed.assign(dft_energy=beside, potential=known.potential), output.potential)
    _write_excluded(list(evidence.excluded.items()), output.excluded)
    _write_structures(evidence.results, output.structures)
    potential, code = study.method.potential, study.method.code
    origin = {
        "runs": len(plan.all_runs),
        "core_hours": evidence.core_hours,
        "stopped": plan.stopped,
        "spins_searched": [SYMBOLS[number] for number in plan.magnetic],
        "potential": potential and potential.label,
        "relaxations": len(plan.relaxations),
        "potential_core_hours": evidence.potential_core_hours,
        "code": code and code.model_dump(mode="json"),
        "method": _method(study, results) if results and not code else None,
    }
    write_json(output.origin, *ORIGIN, origin)


def import_energies(
    listed: Configurations, orderings: OrderingsRecord, record: ImportRecord, output: RuleFiles
) -> None:
    from mixsite.calculators.imports.external import read_observations
    from mixsite.models.cluster.outliers import suspects

    assert record.energies is not None
    parent = parent_for(mixture_of(orderings), listed)
    imported = read_observations(record.energies, listed, parent)
    energies, rejected = imported.energies, list(imported.rejected)
    ids = energies.orderings.ids
    doubted = {i: cause for i, cause in suspects(energies).items() if ids[i] not in record.accept}
    advice = "If it is right, add its id to the compound's `accept`."
    rejected += [(ids[item], f"{cause.rstrip('.')}. {advice}") for item, cause in doubted.items()]
    energies = energies[np.setdiff1d(np.arange(len(ids)), list(doubted))]
    if record.replay:
        energies = _replay(listed, energies, record.replay)
    if not len(energies):
        raise MixsiteError(f"{record.energies}: no usable energy. Check the file's ids.")
    kept = energies.orderings.ids
    properties = {
        name: one[np.isin(one.orderings.ids, kept)] for name, one in imported.properties.items()
    }
    structures = {name: imported.structures[name] for name in kept if name in imported.structures}
    for atoms in structures.values():
        atoms.info = {"geometry": "file"}
    properties = imported_properties(orderings, energies.orderings, structures) | properties
    other_cells = not energies.orderings.gather(lambda part: _is_listed(listed, part)).all()
    Known(energies, properties, structures, any_cell=other_cells).write(output.known)
    write_csv(_table(energies), output.energies)
    _write_excluded(rejected, output.excluded)
    origin = {"runs": len(energies), "source": record.energies, "replayed": bool(record.replay)}
    write_json(output.origin, *ORIGIN, origin)


def _is_listed(listed: Configurations, part: Configurations) -> np.ndarray:
    return np.full(len(part), part.geometry is listed.geometry)


def _table(energies: Observations) -> dict[str, Any]:
    return {
        "id": energies.orderings.ids,
        "energy": energies.values,
        "source": energies.sources,
        "atoms": energies.orderings.atom_counts,
        "error": energies.errors,
    }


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


def _write_structures(results: dict[str, Result], path: PathLike) -> None:
    from ase.io.extxyz import write_extxyz

    with atomic_path(path) as scratch, scratch.open("w", encoding="utf-8") as file:
        for name, result in results.items():
            atoms = result.atoms()
            atoms.info["id"] = name
            write_extxyz(file, atoms)


def _replay(listed: Configurations, energies: Observations, record: LearningRecord) -> Observations:
    """Those of the listed cell's energies that the rounds would have computed."""
    items = {name: item for item, name in enumerate(energies.orderings.ids.tolist())}
    excluded = [name for name in listed.ids.tolist() if name not in items]
    known: dict[str, float] = {}
    for number in range(1, len(record.learning.rounds(len(listed))) + 1):
        rows = choose_listed(listed, known, excluded, record, number)
        known |= {name: energies.values[items[name]] for name in listed[rows].ids.tolist()}
    return energies[[items[name] for name in known]]


def _write_excluded(causes: list[tuple[str, str]], path: PathLike) -> None:
    write_csv({"id": [name for name, _ in causes], "cause": [cause for _, cause in causes]}, path)


def _method(study: Study, results: list[Result]) -> dict[str, Any]:
    """What a methods section needs, as the runs really had it."""
    identity = results[0].identity
    return {
        **asdict(describe(study.listed.geometry, study.method.dft)),
        "versions": sorted({result.pw_version for result in results}),
        "functional": identity["functional"],
        "variables": identity["variables"],
        "meshes": sorted({tuple(result.identity["kpoints"]) for result in results}),
        "relaxed_by_dft": sum(map(was_relaxed, results)),
        "pseudopotentials": {
            element: checksum
            for result in results
            for element, checksum in result.identity["pseudopotentials"].items()
        },
    }
