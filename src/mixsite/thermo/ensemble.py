"""Canonical averages over the configurations of one composition, with their errors."""

from dataclasses import dataclass

import numpy as np
from ase.units import kB
from scipy.special import entr

from mixsite.lattice.configurations import Configurations
from mixsite.models.cluster.posterior import CHUNK
from mixsite.observables.neighbours import Neighbours
from mixsite.thermo.hull import TIE
from mixsite.thermo.landscape import Landscape

FUNCTIONS = {
    "energy": "meV/atom",
    "free_energy": "meV/atom",
    "free_energy_corrected": "meV/atom",
    "entropy": "k_B/atom",
    "entropy_corrected": "k_B/atom",
    "heat_capacity": "k_B/atom",
}
BAND = (0.05, 0.95)
BAND_DRAWS = 200
BAND_ROWS = 3000
"""Errors are found on about this many configurations, drawn by importance from a larger set."""


@dataclass(frozen=True, eq=False)
class Averages:
    """Arrays are (temperatures, quantities): `FUNCTIONS`, the shares, then short-range orders."""

    value: np.ndarray
    low: np.ndarray
    high: np.ndarray
    varies: np.ndarray
    """Per share, whether it differs between configurations."""
    ideal_share: float
    """The share of the ideal mixing entropy that the cell can reach."""


class Ensemble:
    def __init__(
        self,
        configurations: Configurations,
        landscape: Landscape,
        rows: np.ndarray,
        neighbours: Neighbours,
        temperatures: np.ndarray,
    ) -> None:
        self.landscape, self.rows, self.neighbours = landscape, rows, neighbours
        self.configurations = configurations
        weights = configurations.multiplicities[rows].astype(float)
        self.log_arrangements = np.log(weights.sum())
        self.weights = weights / weights.sum()
        self.gaps = landscape.energies[rows] - landscape.energies[rows].min()
        self.atoms = max(int(configurations[rows[:1]].atom_counts[0]), 1)
        # The last is an infinite temperature, whose occupancies give the ideal mixing entropy.
        self.betas = np.append(1 / (kB * temperatures), 0)

    def averages(self) -> Averages:
        shares = len(self.neighbours.shares)
        sums = np.zeros((len(self.betas), 1))
        least, most = np.ones(shares), np.zeros(shares)
        for start in range(0, len(self.rows), CHUNK):
            part = slice(start, start + CHUNK)
            counted = self._count(self.rows[part])
            factors = self._factors(self.gaps[part], self.weights[part])
            sums = sums + _moments(factors, self.gaps[part], counted)
            least = np.minimum(least, counted[:, :shares].min(axis=0))
            most = np.maximum(most, counted[:, :shares].max(axis=0))
        value = self._quantities(sums)
        low, high = self._band()
        ideal = self._ideal_entropy(sums[-1, 3:] / sums[-1, 0])
        return Averages(
            value,
            value + np.minimum(low, 0),
            value + np.maximum(high, 0),
            varies=most > least,
            ideal_share=self.log_arrangements / ideal if ideal > 0 else 1.0,
        )

    def _band(self) -> tuple[np.ndarray, np.ndarray]:
        """Offsets of the band's edges from the value."""
        if not self.landscape.std[self.rows].any():
            return np.zeros(1), np.zeros(1)
        kept, chances = self._important()
        counted = self._count(self.rows[kept])
        weights = self.weights[kept] / chances

        def quantities(energies: np.ndarray, weights: np.ndarray) -> np.ndarray:
            gaps = energies - energies.min()
            factors = self._factors(gaps, weights / weights.sum())
            return self._quantities(_moments(factors, gaps, counted))

        base = quantities(self.gaps[kept], weights)
        draws = (
            self.landscape.draws(self.rows[kept], BAND_DRAWS) * self.landscape.orderings.sizes[0]
        )
        changes = np.nan_to_num([quantities(draw, weights) - base for draw in draws])
        low, high = np.quantile(changes, BAND, axis=0)
        return low, high

    def _important(self) -> tuple[np.ndarray, np.ndarray]:
        """Configurations that stand for all at every temperature, and the chance each had."""
        lots, chances = self.landscape.lots[self.rows], np.ones(len(self.rows))
        if len(self.rows) > BAND_ROWS:
            std = self.landscape.std[self.rows]
            hopes = self.gaps - 2 * std
            hopes -= hopes.min()
            importance = np.zeros(len(self.rows))
            for beta in [*np.geomspace(self.betas[:-1].min(), self.betas.max(), 5), 0]:
                factors = self.weights * np.exp(-beta * hopes)
                importance += factors / factors.sum()
            chances = (BAND_ROWS * importance / 6).clip(max=1)
            chances[np.argpartition(hopes, BAND_ROWS // 6)[: BAND_ROWS // 6]] = 1
            chances[self.gaps.argmin()] = 1
        kept = np.flatnonzero(lots < chances)
        kept = kept[np.argsort(lots[kept])]
        return kept, chances[kept]

    def _count(self, rows: np.ndarray) -> np.ndarray:
        return self.neighbours.count(self.configurations[rows])

    def _factors(self, gaps: np.ndarray, weights: np.ndarray) -> np.ndarray:
        # The floor keeps clear of subnormal numbers, which are slow.
        return weights * np.exp(np.maximum(np.outer(-self.betas, gaps), -300))

    def _ideal_entropy(self, shares: np.ndarray) -> float:
        return float(entr(shares[: len(self.neighbours.sites)]) @ self.neighbours.sites)

    def _quantities(self, sums: np.ndarray) -> np.ndarray:
        means, betas = sums[:-1] / sums[:-1, :1], self.betas[:-1]
        energy, counted = means[:, 1], means[:, 3:]
        entropy = np.log(sums[:-1, 0]) + self.log_arrangements + betas * energy
        ideal = self._ideal_entropy(sums[-1, 3:] / sums[-1, 0])
        # The cell lacks a share of the ideal entropy. An ordered state lacks nothing, and the
        # copies of its ground state are no entropy of the crystal.
        ground = np.log(self.weights[self.gaps < TIE].sum()) + self.log_arrangements
        span = self.log_arrangements - ground
        corrected = (entropy - ground) * ideal / span if span > 1e-9 else ideal + 0 * entropy
        functions = [
            1000 * energy,
            1000 * (energy - entropy / betas),
            1000 * (energy - corrected / betas),
            entropy,
            corrected,
            (means[:, 2] - energy**2).clip(0) * betas**2,
        ]
        return np.hstack([np.transpose(functions) / self.atoms, self.neighbours.order(counted)])


def _moments(factors: np.ndarray, gaps: np.ndarray, counted: np.ndarray) -> np.ndarray:
    """Per temperature, the weighted sums of 1, the energy, its square and what was counted."""
    return np.hstack([factors @ np.vander(gaps, 3, increasing=True), factors @ counted])
