"""What the answers rest on, and where the sampling did not converge."""

from collections.abc import Iterable

import numpy as np

from mixsite.clusters.hamiltonian import Hamiltonian
from mixsite.models.cluster.posterior import Posterior
from mixsite.thermo.bulk.canonical import Canonical, Job
from mixsite.thermo.bulk.order import MAGNETIC, SEPARATION
from mixsite.thermo.bulk.ranges import Axis
from mixsite.thermo.phases.diagram import PhaseDiagram

NO_LIQUID = (
    "The diagram has only the phases of the lattices given. There is no liquid, so check that the "
    "crystal has not melted."
)
LARGE_LOSS = 0.05
RESIDUAL = 0.03
"""Of the hot entropy, a share left in the cold that is worth a note."""


def _listed(temperatures: Iterable[float]) -> str:
    values = sorted(temperatures)
    if len(values) > 4:
        return f"{len(values)} temperatures from {values[0]:g} to {values[-1]:g} K"
    return ", ".join(f"{value:g}" for value in values) + " K"


def general_notes(job: Job, studies: list[Canonical], model: Posterior | Hamiltonian) -> list[str]:
    sizes = sorted({study.large.system.sites for study in studies})
    sources = (
        "the model's error, sampling and the cell's size"
        if isinstance(model, Posterior)
        else "sampling and the cell's size"
    )
    cell = " to ".join(f"{size:,}" for size in sorted({sizes[0], sizes[-1]}))
    notes = [
        f"Averages are from Monte Carlo on {cell} mixed sites. Bands "
        f"are 90% intervals of {sources}. They leave out vibrations, the strain between phases, "
        "and the error of the method that gave the energies."
    ]
    if job.models.loss > LARGE_LOSS:
        notes.append(
            f"To save time, a shorter expansion is sampled. It errs by {job.models.loss:.0%} of "
            "the spread of the energies. Raise effort to keep more clusters."
        )
    if any(one.order.kind == MAGNETIC for study in studies for one in study.transitions):
        notes.append(
            "Magnetic transitions are those of the Ising model, whose spins point only up or down. "
            "Spins that can turn freely order at a lower temperature, by up to a factor of 3."
        )
    if isinstance(model, Posterior) and model.potential:
        notes.append(f"The model rests on relaxations with the potential {model.potential}.")
    return notes


def diagram_notes(diagram: PhaseDiagram | None, axis: Axis | None) -> list[str]:
    """For a range."""
    if diagram is None:
        return [
            "Separation was not looked for beyond one cell: the range has more than six end "
            "members, or no small change of atoms that keeps its charge."
        ]
    notes = [f"x is the share of {axis.species} on its sites."] if axis else []
    return [*notes, NO_LIQUID]


def composition_notes(
    job: Job, study: Canonical, differing: np.ndarray, split: list[float]
) -> list[str]:
    large, small, notes = study.large, study.small, []
    points = zip(job.temperatures, large.scan.at(job.betas), strict=True)
    if drifting := [
        temperature for temperature, point in points if not (point.settled or temperature in split)
    ]:
        notes.append(f"The energy was still drifting at {_listed(drifting)}. Raise effort.")
    if large.system.sites == small.system.sites:
        notes.append("Only one size of cell was affordable, so size was not checked. Raise effort.")
    elif len(differing := np.setdiff1d(differing, split)):
        notes.append(
            f"Cells of {small.system.sites:,} and {large.system.sites:,} mixed sites differ at "
            f"{_listed(differing)}, so the averages there have not converged. That is usual near a "
            "transition, and where two phases coexist."
        )
    hot, cold = large.scan.stable[0], large.scan.stable[-1]
    left = cold.entropy > RESIDUAL * hot.entropy + 3 * cold.free_error
    if left and hot.entropy > 1e-6 and not split:
        notes.append(
            f"{cold.entropy / hot.entropy:.0%} of the entropy is left in the cold: many orderings "
            "share the lowest energy, or the crystal froze before it could order."
        )
    if split:
        notes.append(
            f"Several phases coexist at {_listed(split)}. The averages there are over them, by the "
            "lever rule; the snapshots are of one cell."
        )
    elif any(one.order.kind == SEPARATION for one in study.transitions):
        notes.append(
            "The cell forms domains on cooling. Below that temperature the averages are over both, "
            "and over the interface between them, which holds the separation back. For a phase "
            "diagram, give a range."
        )
    return notes
