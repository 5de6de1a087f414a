"""Relax a compound's lowest orderings with pw.x, and rank them again."""

import numpy as np

from mixsite.crystal.writer import format_cif
from mixsite.lattice.entries import orderings_from_json
from mixsite.lattice.orderings import Orderings
from mixsite.outputs import Files
from mixsite.report.records import LowestOrderings
from mixsite.report.results import Results
from mixsite.study.evidence import outcomes
from mixsite.study.plan import RoundPlan
from mixsite.study.rounds import Planned, add_runs
from mixsite.study.setup import Setup


def plan_relaxation(setup: Setup, results: Results) -> Planned:
    """Each starts from its relaxed geometry if it has one."""
    settings, states, data = (
        setup.outline.settings.relax,
        results.table("ground_states"),
        results.data,
    )
    assert settings
    names = states.loc[states["rank"] <= settings.lowest, "id"].tolist()
    dft = setup.dft.model_copy(update={"calculation": settings.calculation})
    entries, requests = results.record(LowestOrderings).orderings, []
    for name, row in zip(names, setup.listed.rows(names, missing_ok=True), strict=True):
        start = data.structures.get(name)
        start = start if start and start.info["geometry"] in ("potential", "DFT") else None
        ordering = orderings_from_json(data.parent, [entries[name]], [name])
        # Only in the form in which it was relaxed are its atoms in that geometry's order.
        if row >= 0 and not (data.any_cell and start):
            ordering = Orderings.of(data.parent, [setup.listed[[row]]])
        if start and not np.array_equal(start.numbers, ordering.atoms(0).numbers):
            start = None
        requests += setup.with_spins(()).requests(ordering, [start] if start else [], dft)
    plan = RoundPlan(size=settings.lowest * states["composition"].nunique())
    return Planned(plan, runs=add_runs(plan, requests, setup.store))


def rank_relaxed(setup: Setup, results: Results, plan: RoundPlan) -> Files:
    found, states = outcomes(plan.runs, setup.dft, setup.store), results.table("ground_states")
    columns = ["composition", "id", "rank", "atoms", "energy", "cif"]
    table = states.loc[states["id"].isin(plan.runs), columns]
    runs = [found.usable.get(name) for name in table["id"]]
    table["relaxed_energy"] = [result.energy if result else np.nan for result in runs]
    by_composition = (table["relaxed_energy"] / table["atoms"]).groupby(table["composition"])
    gaps = by_composition.transform(lambda energies: energies - energies.min())
    table["relaxed_above_lowest"] = 1000 * gaps
    # Among those that did relax, so that a failure is not taken for a change of rank.
    before = table["rank"].where(gaps.notna()).groupby(table["composition"]).rank()
    table["relaxed_rank"] = by_composition.rank(method="first")
    table["rank_changed"] = (table["relaxed_rank"] - before).abs() > 0
    table["problem"] = [found.excluded.get(name, "") for name in table["id"]]
    table["cif"] = table["cif"].where(gaps.notna(), "")
    files: Files = {"relaxed.csv": table}
    for state, result in zip(table.itertuples(), runs, strict=True):
        if result:
            atoms, extra = result.atoms(), {"energy_ev": f"{result.energy:.6f}"}
            layout = atoms.cell.array, np.array(result.positions), atoms.numbers
            files[f"relaxed/{state.cif}"] = format_cif(*layout, state.id, extra)
    return files
