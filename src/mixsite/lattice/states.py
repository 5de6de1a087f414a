"""What a site may hold, and the byte that stands for it in a matrix of occupations.

Only this module knows how a byte is made. Ids and files hold the bytes, so they never change.
"""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from mixsite.crystal.elements import SYMBOLS
from mixsite.crystal.molecule import GROUP_STATES

VACANCY = 0
_DOWN = 128


@dataclass(frozen=True)
class SiteState:
    """A vacancy, an element or a disorder group, with its spin and valence."""

    number: int
    """The atomic number, `VACANCY`, or one of `GROUP_STATES`."""
    spin: Literal[1, -1] = 1
    """1 means up only on a site that also allows -1. Elsewhere it says nothing."""
    valence: float | None = None
    """The oxidation state, where it is known. The code does not hold it."""

    @classmethod
    def of(cls, code: int) -> "SiteState":
        return cls(int(code) % _DOWN, -1 if code >= _DOWN else 1)

    @property
    def code(self) -> int:
        return self.number + _DOWN * (self.spin < 0)

    @property
    def species(self) -> str:
        """The element's symbol, "vacancy", or "group1" and so on."""
        if self.number in GROUP_STATES:
            return f"group{GROUP_STATES.index(self.number) + 1}"
        return "vacancy" if self.number == VACANCY else SYMBOLS[self.number]

    def reversed(self) -> "SiteState":
        return replace(self, spin=1 if self.spin < 0 else -1)


_STATES = [SiteState.of(code) for code in range(256)]
# Indexed by an array of codes, these give each one's number, its spin, and its reversal's code.
NUMBER_OF = np.array([state.number for state in _STATES], dtype=np.uint8)
SPIN_OF = np.array([state.spin for state in _STATES])
REVERSED = np.array([state.reversed().code for state in _STATES], dtype=np.uint8)


def species_name(code: int) -> str:
    return _STATES[code].species


def without_spins(codes: tuple[int, ...]) -> tuple[int, ...]:
    """The species among the states that a site allows."""
    return tuple(code for code in codes if _STATES[code].spin > 0)


def species_order(species: np.ndarray, totals: np.ndarray) -> np.ndarray:
    """Indices into `species`, rarest first, for one row of totals or a matrix of them."""
    return np.argsort(256 * totals.astype(np.int64) - species, axis=-1)
