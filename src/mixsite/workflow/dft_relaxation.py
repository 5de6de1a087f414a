"""Relax a compound's lowest orderings with pw.x, and rank them again."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd

from mixsite.calculators.store import Store
from mixsite.config import RelaxSettings
from mixsite.crystal.writer import format_cif
from mixsite.files import PathLike, read_json
from mixsite.lattice.orderings import Orderings
from mixsite.tables import write_csv
from mixsite.workflow.answers import LOWEST, write_text
from mixsite.workflow.evidence import outcomes
from mixsite.workflow.job import RuleFiles
from mixsite.workflow.known import Known, orderings_from_json
from mixsite.workflow.plans import Plan, runs_folder
from mixsite.workflow.records import MethodRecord
from mixsite.workflow.rounds import add_runs
from mixsite.workflow.study import Study


def plan_relaxation(
    study: Study, inputs: RuleFiles, settings: RelaxSettings, path: PathLike
) -> None:
    """Each starts from its relaxed geometry if it has one."""
    states = pd.read_csv(inputs.ground_states, dtype={"id": str})
    names = states.loc[states["rank"] <= settings.lowest, "id"].tolist()
    known, entries = Known.read(inputs.known), read_json(inputs.lowest, *LOWEST)["orderings"]
    plan, requests = Plan(size=settings.lowest * states["composition"].nunique()), []
    for name, row in zip(names, study.listed.rows(names, missing_ok=True), strict=True):
        start = known.structures.get(name)
        start = start if start and start.info["geometry"] in ("potential", "DFT") else None
        ordering = orderings_from_json(known.parent, [entries[name]], [name])
        # Only in the form in which it was relaxed are its atoms in that geometry's order.
        if row >= 0 and not (known.any_cell and start):
            ordering = Orderings.of(known.parent, [study.listed[[row]]])
        if start and not np.array_equal(start.numbers, ordering.atoms(0).numbers):
            start = None
        requests += study.requests(ordering, [start] if start else None, settings.calculation)
    shutil.rmtree(runs_folder(path), ignore_errors=True)
    add_runs(plan, study, requests, path)
    plan.write(path)


def rank_relaxed(
    plan: Plan, ground_states: PathLike, method: MethodRecord, output: RuleFiles
) -> None:
    found = outcomes(plan.runs, method.dft, Store(method.store))
    states = pd.read_csv(ground_states, float_precision="round_trip", dtype={"id": str})
    columns = ["composition", "id", "rank", "atoms", "energy", "cif"]
    table = states.loc[states["id"].isin(plan.runs), columns]
    results = [found.usable.get(name) for name in table["id"]]
    table["relaxed_energy"] = [result.energy if result else np.nan for result in results]
    by_composition = (table["relaxed_energy"] / table["atoms"]).groupby(table["composition"])
    gaps = by_composition.transform(lambda energies: energies - energies.min())
    table["relaxed_above_lowest"] = 1000 * gaps
    # Among those that did relax, so that a failure is not taken for a change of rank.
    before = table["rank"].where(gaps.notna()).groupby(table["composition"]).rank()
    table["relaxed_rank"] = by_composition.rank(method="first")
    table["rank_changed"] = (table["relaxed_rank"] - before).abs() > 0
    table["problem"] = [found.excluded.get(name, "") for name in table["id"]]
    table["cif"] = table["cif"].where(gaps.notna(), "")
    for state, result in zip(table.itertuples(), results, strict=True):
        if result:
            atoms, extra = result.atoms(), {"energy_ev": f"{result.energy:.6f}"}
            layout = atoms.cell.array, np.array(result.positions), atoms.numbers
            write_text(Path(output.cifs) / state.cif, format_cif(*layout, state.id, extra))
    write_csv(table, output.table)
