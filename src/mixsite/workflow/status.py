"""How a project will be computed, how far it is, and what to do next."""

from collections.abc import Iterator
from pathlib import Path

from mixsite.calculators.espresso.cost import estimate_core_seconds
from mixsite.calculators.espresso.method import describe as describe_method
from mixsite.calculators.store import Summary
from mixsite.lattice.shapes import compact_shape
from mixsite.learning.stopping import allowance
from mixsite.workflow.compound import CompoundPlan
from mixsite.workflow.project import Project

MAX_FAILURES_SHOWN = 50


def overview(project: Project, summaries: dict[str, Summary] | None = None) -> Iterator[str]:
    """The DFT runs with their cost, and each compound's method."""
    summaries = summaries or {name: one.summary() for name, one in project.progress.items()}
    if not summaries:
        return
    width = max(map(len, ["compound", *summaries]))
    yield f"{'compound':{width}}  configurations   done  failed  pending  core-hours  left, about"
    for name, summary in summaries.items():
        compound = project.compounds[name]
        yield (
            f"{name:{width}}  {compound.space.selected:14,}  {summary.done:5}  "
            f"{len(summary.failed):6}  {summary.pending:7}  {_hours(summary.core_hours):>10}  "
            f"{_hours(_hours_left(compound, summary)):>11}"
        )
    for name, compound in project.compounds.items():
        yield f"\n{name}"
        yield from (f"  {topic:10} {text}" for topic, text in _method(compound))


def describe(project: Project) -> Iterator[str]:
    summaries = {name: progress.summary() for name, progress in project.progress.items()}
    yield from overview(project, summaries)
    failures = [(name, one) for name, summary in summaries.items() for one in summary.failed]
    for name, failure in failures[:MAX_FAILURES_SHOWN]:
        folder = project.store.failed_folder(failure.key)
        yield f"\nFailed: {name} {failure.name}: {failure.cause}\n  output in {folder}"
    if len(failures) > MAX_FAILURES_SHOWN:
        yield f"\nThe other failed runs are in {project.store.folder / 'failed'}."
    pending = sum(summary.pending for summary in summaries.values())
    yield "\nNext: " + (waiting(project) or _next_step(project, pending))
    if failures:
        yield "To try the failed runs again, change dft.extra's mixing or add --retry-failed."


def waiting(project: Project) -> str:
    """What the user's own DFT code has yet to compute, if anything."""
    lines = []
    for name, compound in project.compounds.items():
        plans = [path for path in compound.plans() if compound.hands_out and Path(path).exists()]
        awaited = [one for path in plans for one in project.progress[name].awaited(path)]
        if awaited and compound.settings.code:
            folder = Path(compound.settings.code.folder, name)
            shown = ", ".join(awaited[:5]) + (", ..." if len(awaited) > 5 else "")
            lines.append(f"{name} waits for {len(awaited)} of your runs in {folder}/ ({shown})")
    return f"{'; '.join(lines)}. Compute them, then `mixsite run` again." if lines else ""


def _method(compound: CompoundPlan) -> Iterator[tuple[str, str]]:
    settings, runs = compound.settings, sum(one.runs for one in compound.rounds)
    any_cell = compound.any_cell
    if settings.energies:
        yield "energies", f"from {settings.energies}"
    elif compound.uses_potential:
        most = sum(one.relaxations for one in compound.rounds)
        cells = "cells of any shape" if any_cell else "the supercell"
        yield (
            "potential",
            f"{settings.potential.label} relaxes at most {most:,} orderings of {cells}",
        )
    if settings.code and runs:
        yield "DFT", f"at most {runs:,} runs of your own code"
    elif compound.rounds and not runs:
        yield "DFT", "none: every energy is the potential's"
    if (metal := compound.metal).source == "DFT":
        yield "voltage", f"takes one more run, of {metal.ion} metal"
    if not compound.uses_espresso:
        return
    geometry = compound.space.geometry
    method = describe_method(geometry, settings.dft)
    cutoffs = f"cutoffs {method.ecutwfc:g} and {method.ecutrho:g} Ry"
    yield "DFT", f"at most {runs:,} runs of pw.x, {settings.dft.functional}, {cutoffs}"
    meshes = {len(geometry.positions): method.mesh}
    if any_cell:
        parent = compound.mixture.parent
        meshes[len(parent.positions)] = describe_method(parent, settings.dft).mesh
    listed = ", ".join(_mesh(meshes[sites], sites) for sites in sorted(meshes))
    yield "k-points", f"{listed}; spacing {method.kspacing:.2g} 1/Å ({method.kspacing_reason})"
    if method.hubbard:
        values = ", ".join(f"{shell} {u:g}" for shell, u in method.hubbard.items())
        yield "U", f"{values} eV, {method.hubbard_projectors} projectors ({method.hubbard_source})"
    if method.spin_polarised:
        searched = ", ".join(method.magnetic_elements) if any_cell else ""
        yield "spins", f"the order of {searched} is searched" if searched else "one fixed pattern"
    if method.coarse:
        yield "coarse", "; ".join(method.coarse)


def _hours_left(compound: CompoundPlan, summary: Summary) -> float | None:
    if not summary.pending:
        return 0
    if compound.settings.code:
        return None
    dft = compound.settings.dft
    if not compound.any_cell:
        estimate = summary.pending * estimate_core_seconds(compound.space.geometry, dft) / 3600
        return estimate if summary.core_hours_left is None else summary.core_hours_left
    parent = compound.mixture.parent
    most = allowance(compound.learning, parent, dft) / 3600
    if most < float("inf"):
        return max(0, most - summary.core_hours)
    # The choice by cost mostly takes cells a few times the smallest.
    typical = parent.supercell(compact_shape(parent, max(2, 8 // len(parent.positions))))
    return summary.pending * estimate_core_seconds(typical, dft) / 3600


def _next_step(project: Project, pending: int) -> str:
    if any(Path(".snakemake/locks").glob("*")):
        return "wait for the run in progress. If it was killed, `mixsite run --unlock` and rerun."
    if pending:
        return f"`mixsite run` (on a cluster, add --profile slurm) for at most {pending} DFT runs."
    report = Path("results/report.html")
    newest = max((path.stat().st_mtime for path in Path("results").glob("**/*.json")), default=0)
    if project.recorded.any_differs() or not report.exists() or report.stat().st_mtime < newest:
        return "`mixsite run`, to bring the results up to date; no DFT run is pending."
    return f"open {report}."


def _mesh(mesh: list[int], sites: int) -> str:
    return f"{'x'.join(map(str, mesh))} for {sites} site{'s' * (sites > 1)}"


def _hours(hours: float | None) -> str:
    return "unknown" if hours is None else f"{hours:,.2f}"
