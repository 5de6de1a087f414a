"""What one round asks for, with all that the earlier rounds did."""

from copy import deepcopy
from dataclasses import dataclass, field, replace


@dataclass
class RoundPlan:
    size: int = 0
    """The most DFT runs that the round was allowed."""
    runs: dict[str, str] = field(default_factory=dict)
    """Store keys by id, in the order chosen."""
    pending: list[str] = field(default_factory=list)
    """The ids that the store could not answer when the plan was made."""
    earlier: dict[str, str] = field(default_factory=dict)
    """The runs of all earlier rounds."""
    batches: int = 0
    """The jobs among which this round's relaxations are divided."""
    relaxations: dict[str, str] = field(default_factory=dict)
    """The potential's store keys by id. Like all that follows, this covers every round so far."""
    probes: dict[str, str] = field(default_factory=dict)
    """The same for the searches behind a structure's symmetry."""
    starts: dict[str, str] = field(default_factory=dict)
    """For each run, the key of the relaxation whose geometry it has."""
    orderings: dict[str, dict[str, list]] = field(default_factory=dict)
    """By id, those that are not in the listed cell."""
    magnetic: list[int] = field(default_factory=list)
    """The elements whose spins are searched. One that proves non-magnetic leaves the list."""
    estimated_seconds: float = 0.0
    """The runs' estimated cost. Measured times would make the choice depend on the machine."""
    idle: bool = False
    """Whether DFT had room in this round and nothing at all was chosen. Then nothing ever is."""
    stopped: str = ""
    """Why no more DFT runs were chosen, if the budget had room for them."""

    @property
    def all_runs(self) -> dict[str, str]:
        return self.earlier | self.runs

    def following(self, size: int) -> "RoundPlan":
        """The next round's plan, before anything is chosen."""
        return replace(
            deepcopy(self), size=size, runs={}, pending=[], earlier=self.all_runs, batches=0
        )
