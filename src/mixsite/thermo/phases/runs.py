"""Runs in which atoms come and go, so that a cell holds one phase and no interface."""

from typing import NamedTuple

import numpy as np

from mixsite.clusters.hamiltonian import Hamiltonian
from mixsite.lattice.parent import Supercell
from mixsite.lattice.states import NUMBER_OF
from mixsite.sampling.chain import Chain
from mixsite.sampling.moves import build_moves
from mixsite.sampling.system import System
from mixsite.thermo.phases.region import Region

BATCHES = 8
SNAPSHOTS = 8


class Run(NamedTuple):
    """At one temperature. Energies are in eV, and all is per primitive cell unless it says so."""

    kt: float
    mu: np.ndarray
    """The chemical potentials at which the crystal has these mean `amounts`."""
    amounts: np.ndarray
    energy: float
    covariance: np.ndarray
    """Of the whole cell's atoms, along the region's directions."""
    slopes: np.ndarray
    """Of the energy, with the amounts."""
    variance: float
    """Of the whole cell's energy, at fixed amounts."""
    samples: np.ndarray
    """How many independent ones the run holds: of the amounts, and of the energy."""
    snapshots: np.ndarray

    @property
    def is_frozen(self) -> bool:
        """Whether, in some direction, too few atoms came and went to tell the slope of G."""
        return bool(np.linalg.eigvalsh(self.covariance)[0] < 0.1)


class OpenCell:
    """A supercell that exchanges atoms with a reservoir."""

    def __init__(self, hamiltonian: Hamiltonian, region: Region, cell: Supercell) -> None:
        self.region, self.cell, self.size = region, cell, cell.size
        self.system = system = System(hamiltonian, cell)
        self.moves = build_moves(system, region.mixture, region.reactions)
        held = NUMBER_OF[system.tables.codes][..., None] == region.numbers
        held &= self.moves.pool[:, None, None] == region.pools
        # Sites of no pool, and species of no component, count as one more.
        self.components = np.where(held.any(axis=2), held.argmax(axis=2), len(region.numbers))

    def chain(self, states: np.ndarray, seed: list[int]) -> Chain:
        return Chain(self.system, self.moves, states, np.random.default_rng(seed), self.components)

    def amounts(self, states: np.ndarray) -> np.ndarray:
        """(rows of states, components)."""
        held = self.components[self.system.grid.basis, states]
        counts = [(held == one).sum(axis=-1) for one in range(len(self.region.numbers))]
        return np.transpose(counts) / self.size

    def run(
        self, chain: Chain, kt: float, mu: np.ndarray, sweeps: int, held: np.ndarray | None = None
    ) -> Run:
        """Equilibrate and average at these chemical potentials, or softly `held` to some amounts.

        Holding keeps the cell within a miscibility gap, and the force that it takes measures the
        chemical potential (Sadigh and Erhart, Phys. Rev. B 86, 134204, 2012).
        """
        count = len(mu)
        centre = np.zeros(count) if held is None else held * self.size
        spring = np.zeros(count) if held is None else 2 / np.maximum(centre, 2)
        chain.reservoir.stiffness[:count] = kt * spring
        chain.reservoir.mu[:count] = mu + kt * spring * centre
        chain.run(np.full(sweeps // 3, 1 / kt))
        series = chain.run(np.full(sweeps // BATCHES * BATCHES, 1 / kt), SNAPSHOTS)
        atoms = series.amounts[:, :count]
        mean, energy = atoms.mean(axis=0), series.energies.mean()
        along = (atoms - mean) @ self.region.directions
        slopes = np.linalg.lstsq(along, series.energies - energy, rcond=1e-6)[0]
        rest = series.energies - energy - along @ slopes
        # The second term is what whole atoms add: it makes an ideal gas exact to second order.
        pull = spring * (mean - centre + (1 - spring * atoms.var(axis=0)) / 2)
        return Run(
            kt,
            mu - kt * pull,
            mean / self.size,
            float(energy) / self.size,
            along.T @ along / len(along),
            self.region.directions @ slopes,
            float(rest.var()),
            np.array([_independent(along), _independent(rest[:, None])]),
            series.snapshots,
        )

    def jumped(self, before: Run, after: Run) -> bool:
        """Whether the energy changed by more than its heat capacity can explain."""
        change = after.energy - before.energy - before.slopes @ (after.amounts - before.amounts)
        step = abs(1 / after.kt - 1 / before.kt)
        variance = before.variance + before.kt**2
        return bool(abs(change) * self.size > 4 * step * variance + 4 * variance**0.5)


def _independent(centred: np.ndarray) -> float:
    """How many independent samples the rows are worth, by the scatter of their batches' means."""
    between = np.square(centred.reshape(BATCHES, -1, centred.shape[1]).mean(axis=1)).sum()
    within = np.square(centred).mean(axis=0).sum()
    if between < 1e-18:
        return BATCHES
    return float(np.clip(BATCHES * (BATCHES - 1) * within / between, 1, len(centred) / 2))
