"""The rounds of a study: the most that the potential and DFT may do in each.

They follow from the settings alone, so a dry run can list them.
"""

from dataclasses import dataclass, replace

from mixsite.learning.settings import LearningSettings

RELAXATIONS = 200
SURVEY = (0.4, 0.3, 0.3)
"""The shares of the potential's first rounds."""
FEWEST_FOLLOWERS = 6
PATTERNS = 150
"""Spin patterns from which DFT chooses. Those of one structure share their relaxation."""


@dataclass(frozen=True)
class Round:
    """DFT takes only geometries from earlier rounds, so all the jobs of one are independent."""

    survey: int = 0
    """Relaxations that teach the model."""
    followers: int = 0
    """Relaxations of possible ground states, and of what DFT is likely to want next."""
    runs: int = 0
    """DFT runs."""
    patterns: int = 0
    """Relaxations of the smallest cells that hold spin patterns."""
    snapshots: int = 0
    """Relaxations of large cells, which show how far the small ones mislead about the bulk."""

    @property
    def relaxations(self) -> int:
        return self.survey + self.followers + self.patterns + self.snapshots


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
    if not potential:
        return [Round(runs=size) for size in runs]
    total = settings.relaxations or RELAXATIONS * (2 if wide else 1)
    followers = max(FEWEST_FOLLOWERS, total // 10)
    if settings.strategy == "all":
        total = configurations
    elif settings.strategy == "random":
        total = sum(runs) or total
    if settings.cells != "any" and (settings.strategy != "active" or total >= configurations):
        total = min(total, configurations)
        first = [Round(survey=total), Round(followers=min(followers, total))]
        return first + [Round(runs=size) for size in runs]
    first = [
        Round(survey=max(1, round(share * total)), followers=followers if index else 0)
        for index, share in enumerate(SURVEY)
    ]
    patterns = PATTERNS if spins else 0
    first = [Round(survey=1)] if ordered else first
    snapshots = total // 16 if settings.cells == "any" and not ordered else 0
    first[-1] = replace(first[-1], patterns=patterns, snapshots=snapshots)
    rounds = [Round(0, followers, size, patterns) for size in runs]
    return [*first, *rounds, Round(followers=followers)]
