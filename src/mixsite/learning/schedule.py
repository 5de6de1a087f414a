"""The rounds of a study: the most that the potential and DFT may do in each.

They follow from the settings alone, so a dry run can list them.
"""

from dataclasses import dataclass, replace

from mixsite.learning.settings import LearningSettings

RELAXATIONS = 200
SURVEY = (0.4, 0.3, 0.3)
"""The shares of the potential's first rounds."""
FEWEST_LOW_LYING = 6
PATTERNS = 150
"""Spin patterns from which DFT chooses. Those of one structure share their relaxation."""


@dataclass(frozen=True)
class Round:
    """DFT takes only geometries from earlier rounds, so all the jobs of one are independent."""

    survey: int = 0
    """Relaxations that teach the model."""
    low_lying: int = 0
    """Relaxations of possible ground states, and of what DFT is likely to want next."""
    runs: int = 0
    """DFT runs."""
    patterns: int = 0
    """Relaxations of the smallest cells that hold spin patterns."""
    snapshots: int = 0
    """Relaxations of large cells, which show how far the small ones mislead about the bulk."""
    by_model: bool = True
    """Otherwise the orderings are all those listed, or a random share."""

    @property
    def relaxations(self) -> int:
        return self.survey + self.low_lying + self.patterns + self.snapshots


def schedule(
    settings: LearningSettings,
    configurations: int,
    *,
    potential: bool,
    wide: bool,
    spins: bool,
    ordered: bool,
) -> list[Round]:
    """`configurations` counts the supercell's. A `wide` study has a range or many species.

    With `spins` the magnetic order is searched. An `ordered` crystal has no mixed site.
    """
    runs = settings.rounds(configurations)
    one_cell, active = settings.cells != "any", settings.strategy == "active"
    # Where every listed ordering is computed, or none is mixed, there is nothing to choose.
    by_model = not one_cell or (active and runs != [configurations] and not ordered)
    if not potential:
        return [Round(runs=size, by_model=by_model) for size in runs]
    total = settings.relaxations or RELAXATIONS * (2 if wide else 1)
    low_lying = max(FEWEST_LOW_LYING, total // 10)
    if settings.strategy == "all":
        total = configurations
    elif settings.strategy == "random":
        total = sum(runs) or total
    if one_cell and (not active or total >= configurations):
        total = min(total, configurations)
        first = [Round(survey=total, by_model=False)]
        first += [Round(low_lying=min(low_lying, total), by_model=not ordered)]
        return first + [Round(runs=size, by_model=by_model) for size in runs]
    first = [
        Round(survey=max(1, round(share * total)), low_lying=low_lying if index else 0)
        for index, share in enumerate(SURVEY)
    ]
    patterns = PATTERNS if spins else 0
    first = [Round(survey=1)] if ordered else first
    snapshots = total // 16 if not (one_cell or ordered) else 0
    first[-1] = replace(first[-1], patterns=patterns, snapshots=snapshots)
    rounds = [Round(0, low_lying, size, patterns, by_model=by_model) for size in runs]
    return [*first, *rounds, Round(low_lying=low_lying)]
