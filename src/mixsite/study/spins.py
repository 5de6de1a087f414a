"""Spin as a state of a site: what a run's final moments say about its pattern."""

from collections.abc import Sequence

import numpy as np

from mixsite.calculators.espresso.chemistry import bonding
from mixsite.calculators.espresso.spin import final_states
from mixsite.calculators.store import Result
from mixsite.lattice.configurations import Configurations
from mixsite.lattice.parent import Supercell
from mixsite.lattice.states import NUMBER_OF, REVERSED, SPIN_OF
from mixsite.lattice.unfolding import on_cell


def has_reversed_spins(configurations: Configurations) -> np.ndarray:
    return (SPIN_OF[configurations.occupations] < 0).any(axis=1)


def final_pattern(start: Configurations, result: Result) -> Configurations:
    """The one row of `start`, with the spins that the run ended with."""
    geometry, row = start.geometry, start.occupations[0]
    assert isinstance(geometry, Supercell)
    states, sites = NUMBER_OF[geometry.numbers(row)], geometry.atom_sites(row)
    down = np.zeros(len(states), dtype=bool)
    down[sites] = final_states(result).signs < 0
    return on_cell(geometry, np.where(down, REVERSED[states], states)[None])


def other_moments(
    result: Result, others: Sequence[Result], start: Configurations
) -> tuple[str, bool]:
    """How a run's moments collapsed or changed their size, if they did, and whether it counts.

    A metal's moments shrink with the pattern, and that is the pattern's energy. An ion that has
    gone from high spin to low is in a state that the model does not have.
    """
    states = final_states(result, others)
    changes = [f"the moment of {element} collapsed" for element in states.collapsed]
    changes += [f"the moment of {element} changed its size" for element in states.changed]
    return "; ".join(changes), not changes or bonding(start.geometry) == "metallic"
