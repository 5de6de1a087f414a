"""The numbers that stand for a site's state in a cluster expansion."""

from dataclasses import dataclass

import numpy as np

from mixsite.lattice.parent import ParentLattice
from mixsite.lattice.states import NUMBER_OF, REVERSED, SPIN_OF, without_spins


@dataclass(frozen=True)
class Variable:
    """A function of the state of any site that may hold `species`.

    A chemical variable is a Helmert contrast, which sets the species at `rank` against those before
    it: ±1 for two. Scaled to one length, the contrasts treat all species alike. A spin variable is
    ±1 where the species at `rank` points up or down, and otherwise 0.
    """

    species: tuple[int, ...]
    rank: int
    spin: bool = False

    @property
    def integers(self) -> np.ndarray:
        """Its value for each of the 256 states, before scaling. Sums of these are exact."""
        table = np.zeros(256)
        if self.spin:
            table[self.species[self.rank]] = 1
        else:
            table[list(self.species[: self.rank + 1])] = [-1] * self.rank + [self.rank]
        return table[NUMBER_OF] * (SPIN_OF if self.spin else 1)

    @property
    def scale(self) -> float:
        return 1.0 if self.spin else (2 / (self.rank * (self.rank + 1))) ** 0.5

    @property
    def values(self) -> np.ndarray:
        return self.integers * self.scale


def site_variables(parent: ParentLattice, spin: bool) -> list[list[Variable]]:
    """Each basis site's spin variables, or its chemical ones."""
    found = []
    for states in parent.allowed:
        species = tuple(sorted(without_spins(states)))
        ranks = [
            rank for rank, z in enumerate(species) if (REVERSED[z] in states if spin else rank)
        ]
        found.append([Variable(species, rank, spin) for rank in ranks])
    return found
