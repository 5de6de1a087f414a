"""When DFT stops short of its budget of runs."""

import math

from scipy.special import chdtri

from mixsite.calculators.espresso.cost import estimate_core_seconds
from mixsite.calculators.espresso.settings import DftSettings
from mixsite.lattice.parent import ParentLattice
from mixsite.learning.settings import LearningSettings

CORE_HOURS = 1.5
PRIMITIVE_SCFS = 30
CONFIDENCE = 0.95


def allowance(settings: LearningSettings, parent: ParentLattice, dft: DftSettings) -> float:
    """The most estimated core-seconds. A budget of runs replaces the default."""
    if settings.core_hours:
        return 3600 * settings.core_hours
    if settings.budget is not None or settings.target_error is not None:
        return math.inf
    return max(3600 * CORE_HOURS, PRIMITIVE_SCFS * estimate_core_seconds(parent, dft))


def meets(target: float | None, error: float, spare: int) -> bool:
    """Whether the true error is below the target, given that `error` is itself an estimate.

    It rests on the `spare` energies that the trend in composition leaves, so its square scatters
    as χ² with that many degrees of freedom. The margin is 2.4 times for 4, and 1.3 for 30.
    """
    if target is None or spare < 1:
        return False
    return error * math.sqrt(spare / chdtri(spare, CONFIDENCE)) <= target
