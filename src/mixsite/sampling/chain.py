"""One Markov chain of orderings."""

from typing import NamedTuple

import numpy as np

from mixsite.sampling import kernel
from mixsite.sampling.layout import MOST_LEGS, Moves, Reservoir, State
from mixsite.sampling.system import System

BOLTZMANN = 8.617333262e-5
"""eV/K."""


class Series(NamedTuple):
    energies: np.ndarray
    """After each sweep, in eV per cell."""
    amounts: np.ndarray
    """(sweeps, components) atoms in the cell."""
    snapshots: np.ndarray
    """(snapshots, sites) state indices, at even intervals."""


class Chain:
    """Samples exp(-β E). Moves that change the composition also pay the `reservoir`."""

    def __init__(
        self,
        system: System,
        moves: Moves,
        states: np.ndarray,
        rng: np.random.Generator,
        components: np.ndarray | None = None,
    ) -> None:
        """`components` are those of the `Reservoir`, which starts with no price on any."""
        self.system, self.moves, tables = system, moves, system.tables
        components = np.zeros(tables.codes.shape, np.int64) if components is None else components
        count = components.max() + 1
        self.reservoir = Reservoir(components, np.zeros(count), np.zeros(count))
        energy, potentials, sums = system.origin
        sites, old, new = (np.zeros(MOST_LEGS, kind) for kind in ("u4", "u1", "u1"))
        self._state = State(
            states=np.zeros(system.sites + 2, dtype=np.uint8),
            fields=np.ascontiguousarray(system.fields.T[:, tables.basis]),
            potentials=potentials.copy(),
            sums=sums.copy(),
            totals=np.array([energy, 0, 0, 0, 0]),
            amounts=1.0 * system.grid.cells * np.bincount(components[:, 0], minlength=count),
            random=rng.integers(2**64, size=1, dtype=np.uint64),
            sites=sites,
            old=old,
            new=new,
            around=np.zeros(tables.surroundings.shape[1], dtype=np.uint8),
            new_sums=sums.copy(),
        )
        self._margin = 0.0
        self.load(states)

    @property
    def states(self) -> np.ndarray:
        return self._state.states[:-2].copy()

    @property
    def energy(self) -> float:
        return float(self._state.totals[0])

    @property
    def trials(self) -> tuple[float, float]:
        """In the last call: the trials that would change the ordering, and how many did."""
        return float(self._state.totals[1]), float(self._state.totals[2])

    def load(self, states: np.ndarray) -> Series:
        """Go to each row of `states` in turn, which gives their energies."""
        rows = np.array(states, dtype=np.uint8, order="C", ndmin=2)
        return self._advance(np.zeros(len(rows)), rows, load=True)

    def run(self, betas: np.ndarray, snapshots: int = 0) -> Series:
        """One sweep, of about an attempt per site, at each of `betas`, in 1/eV."""
        rows = np.empty((min(snapshots, len(betas)), self.system.sites), dtype=np.uint8)
        return self._advance(np.array(betas, dtype=float), rows, load=False)

    def _advance(self, betas: np.ndarray, rows: np.ndarray, load: bool) -> Series:
        series, totals = np.empty((1 + len(self.reservoir.mu), len(betas))), self._state.totals
        totals[1:] = 0
        kernel.run(
            self.system.tables, self.moves, self._state, betas, self.system.sites, self._margin,
            self.reservoir, load, series, rows,
        )  # fmt: skip
        if totals[3] >= 8:
            # Any margin is exact. One that covers the larger clusters' usual share wastes least.
            self._margin = 1.5 * float(np.sqrt(totals[4] / totals[3]))
        return Series(series[0], series[1:].T, rows)
