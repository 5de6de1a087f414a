"""What to try after pw.x fails. No remedy touches the physics, so all energies stay comparable."""

import dataclasses
import math
from dataclasses import dataclass, field
from typing import Literal

from mixsite.calculators.dft_run import Matrix
from mixsite.calculators.espresso.calculation import Calculation
from mixsite.calculators.espresso.pw_input import merge
from mixsite.calculators.espresso.pw_output import Ending, Outcome
from mixsite.calculators.espresso.settings import Namelists, Value

SOLVERS = ("david", "paro", "cg")
NEARLY_CONVERGED = 1e-4
"""Ry per atom. A density this close is worth keeping; one further off may have lost its spins."""


@dataclass(frozen=True)
class AttemptPlan:
    """How one launch of pw.x differs from the calculation as it was asked for."""

    numerics: Namelists
    reuse: Literal["nothing", "density", "all"] = "nothing"
    """What is taken over from the launch before."""
    structure: tuple[Matrix, Matrix] | None = None
    """Where a relaxation had got to."""
    one_pool: bool = False
    remedies: list[str] = field(default_factory=list)


def carry_on(calculation: Calculation, plan: AttemptPlan, outcome: Outcome) -> AttemptPlan:
    """The same plan after a stop that was no fault of the calculation."""
    return dataclasses.replace(
        plan,
        reuse="all" if outcome.ending is Ending.TIME_LIMIT else "nothing",
        structure=(outcome.structure or plan.structure) if calculation.relaxes else None,
    )


def remedy(calculation: Calculation, plan: AttemptPlan, outcome: Outcome) -> AttemptPlan | None:
    """The next thing to try, or None if nothing would help."""
    now = {name: value for group in plan.numerics.values() for name, value in group.items()}
    changes: Namelists = {}
    keep_density, one_pool = False, plan.one_pool
    match outcome.ending:
        case Ending.SCF | Ending.CHARGE:
            changes["electrons"] = {
                "mixing_beta": round(float(now["mixing_beta"]) * 0.6, 4),
                "mixing_mode": "local-TF",
                "mixing_ndim": max(12, int(now.get("mixing_ndim", 8))),
            }
            keep_density = outcome.scf_error < NEARLY_CONVERGED * len(calculation.symbols)
            if outcome.ending is Ending.CHARGE and "nbnd" in now:
                changes["system"] = _more_bands(now)
        case Ending.SOLVER:
            solver = now.get("diagonalization", SOLVERS[0])
            if solver == SOLVERS[-1]:
                return None
            following = SOLVERS.index(str(solver)) + 1 if solver in SOLVERS else 0
            changes["electrons"] = {"diagonalization": SOLVERS[following]}
        case Ending.BANDS:
            changes["system"] = _more_bands(now)
            keep_density = True
        case Ending.IONIC_STEPS:
            changes["control"] = {"nstep": max(50, int(now["nstep"]))}
            keep_density = True
        case Ending.BFGS:
            changes = _after_bfgs(now)
        case Ending.CELL_TABLE:
            changes["cell"] = {"cell_factor": 2 * float(now.get("cell_factor", 2.0))}
        case Ending.SYMMETRY if not now.get("nosym"):
            from mixsite.calculators.espresso.kmesh import has_lattice_symmetry

            if not has_lattice_symmetry(calculation):  # nosym would change the set of k-points
                return None
            changes["system"] = {"nosym": True}
        case Ending.POOLS | Ending.INTERRUPTED:
            one_pool = True  # which also needs the least memory
        case _:
            return None
    steps = [f"{name} = {value}" for group in changes.values() for name, value in group.items()]
    # A density cannot be carried into a cell of another shape.
    keep_density &= calculation.physics["control"]["calculation"] != "vc-relax"
    return dataclasses.replace(
        carry_on(calculation, plan, outcome),
        numerics=merge(plan.numerics, changes),
        reuse="density" if keep_density else "nothing",
        one_pool=one_pool,
        remedies=[*plan.remedies, f"{outcome.cause}: {', '.join(steps) or 'started again'}"],
    )


def _more_bands(now: dict[str, Value]) -> dict[str, Value]:
    bands = int(now["nbnd"])
    return {"nbnd": max(bands + 4, math.ceil(1.1 * bands))}


def _after_bfgs(now: dict[str, Value]) -> Namelists:
    if "trust_radius_min" not in now:
        return {"ions": {"trust_radius_min": 1e-4}}
    return {"ions": {"ion_dynamics": "damp"}, "cell": {"cell_dynamics": "damp-w"}}
