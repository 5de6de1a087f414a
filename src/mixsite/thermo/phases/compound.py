"""An ordered phase: its ground state with a gas of point defects, and a fit of their interaction.

That is of second order in the gas's densities, times a polynomial in x and T, so the cold limit is
exact. Runs heat the ground state until it loses its order, and then change its composition at a few
temperatures for as long as it keeps it.
"""

from collections.abc import Callable
from itertools import product

import numpy as np
from scipy.spatial import ConvexHull

from mixsite.sampling.chain import BOLTZMANN
from mixsite.thermo.bulk.order import waves_of
from mixsite.thermo.phases.defects import DefectGas
from mixsite.thermo.phases.free_energy import FreeEnergy, Measure, Terms, chebyshev, powers
from mixsite.thermo.phases.region import farthest
from mixsite.thermo.phases.runs import OpenCell, Run

LEAST_ORDER = 0.25
"""The contrast between its sublattices below which a cell is no longer this phase."""
MOST_FALL = 0.25
"""Of that contrast from one run to the next. A larger one is a jump to another phase."""
MOST_BROKEN = 0.04
"""The share of the variance in a wave that the ground state lacks, past which the same holds."""
MARGIN = 0.04
"""How far past its last runs a compound is taken to exist, as a share of their span."""
FEW_DEFECTS = 0.003
"""Per site. With fewer, they do not interact, so there is nothing to sample."""
ISOTHERMS = (1.0, 0.95, 0.88, 0.8, 0.7, 0.57, 0.42, 0.27)
"""As shares of the highest temperature that the compound survived."""
REACH = np.array([0.008, 0.018, 0.033, 0.05, 0.075, 0.1, 0.13, 0.16, 0.2, 0.24, 0.28, 0.33])
"""The changes of composition along an isotherm, in atoms per mixed site."""
RUNS = 70
"""About how many a binary compound takes."""
Found = list[tuple[Run, float]]
"""Runs, each with its order."""


class Compound(FreeEnergy):
    def __init__(
        self, name: str, cell: OpenCell, states: np.ndarray, copies: np.ndarray, mu: np.ndarray
    ) -> None:
        """`states` fill the cell with the ground state, and `copies` is alike for repeated sites.
        It is stable, or nearest to that, at the chemical potentials `mu`."""
        super().__init__(name, cell)
        _, motif, copies = np.unique(copies, return_index=True, return_inverse=True)
        self.states, self.gas, self._mu = states, DefectGas(cell, states, motif), mu
        self._sublattices = self.gas.sublattices[copies]
        region, self.amounts = cell.region, self.gas.amounts
        self._sites = len(cell.cell.parent.mixed)
        ways = region.mesh - self.amounts
        lengths = np.abs(ways).sum(axis=1) / 2 / self._sites
        # Rays to the region's faces, some of which lie in the face that the compound is on.
        on_face = ((region.mesh <= region.low) | (region.mesh >= region.high))[
            :, np.ptp(ways, 0) > 0
        ]
        ends = np.flatnonzero(on_face.any(axis=1) & (lengths > 0.02))
        ways, lengths = ways[ends] / lengths[ends, None], lengths[ends]
        rays = farthest(ways, 2 if region.dimensions == 1 else 60)
        self._rays, self._lengths = ways[rays], lengths[rays]
        steps = np.r_[np.geomspace(1e-8, 1e-3, 6), np.linspace(0, 0.35, 351)[2:]]
        steps = (
            steps
            if region.dimensions == 1
            else np.r_[1e-5, 1e-3, 0.7 * np.linspace(0.07, 0.7, 22) ** 2]
        )
        within = np.minimum(steps[:, None], self._lengths)[..., None] * self._rays
        self.mesh = self.amounts + np.unique(np.vstack([0 * mu, *within]), axis=0)
        self._powers = powers(region.dimensions + 1, {1: 6, 2: 4, 3: 2}.get(region.dimensions, 1))
        self._hottest, self._width = 1.0, 1.0

    def sample(self, sweeps: int, scale: float, seed: int, each: Callable) -> None:
        """`scale` is a typical kT of ordering, in eV. `each` maps a function over a list."""
        found = self._heat(sweeps, scale, seed)
        self._hottest = found[-1][0].kt if found else scale
        rays = range(min(len(self._rays), 3 * self.region.dimensions))
        tasks = [(share * self._hottest, ray) for share, ray in product(ISOTHERMS, rays)]
        for walked in each(
            lambda n: self._walk(*tasks[n], sweeps, [seed, n]), [*range(len(tasks))]
        ):
            found += walked
        self.runs, self._orders = [run for run, _ in found], np.array([one for _, one in found])
        shifts = [np.linalg.norm(run.amounts - self.amounts) for run in self.runs]
        self._width = float(np.max([0.05 * self._sites, *shifts]))
        pairs = (self.region.dimensions + 1) * (self.region.dimensions + 2) // 2
        degrees, size = np.tile(self._powers.sum(axis=1), pairs), scale * self._sites
        priors = [size * large * fall**degrees for large, fall in product((10, 50), (0.4, 0.7))]
        self._fit(priors, scale, seed)
        places = self._coordinates(self.amounts[None], np.zeros(1))
        if self.runs:
            places = np.vstack([places, self._coordinates(*self._places())])
        spread = 1e-6 * np.eye(places.shape[1])
        self._walls = ConvexHull(
            np.vstack([places, places[0] + spread]), qhull_options="QJ"
        ).equations

    def average(self, measure: Measure) -> np.ndarray:
        """The ground state's value is exact, and the rest is linear in the defects."""
        runs = self.runs[:: 1 + len(self.runs) // 60]
        states = np.array([self.states, *(run.snapshots[-1] for run in runs)])
        values = np.nan_to_num(measure(self.cell.system.configurations(states)))
        kts = np.array([1e-6, *(run.kt for run in runs)])
        features = self._terms(self.cell.amounts(states), kts).features[:, 1:]
        return np.vstack([values[0], np.linalg.lstsq(features, values - values[0], rcond=1e-3)[0]])

    def _terms(self, amounts: np.ndarray, kts: np.ndarray) -> Terms:
        value, mu, energy, defects = self.gas.solve(amounts, kts, self._mu)
        densities = np.c_[defects, (amounts - self.amounts) @ self.region.directions / self._sites]
        first, second = np.triu_indices(densities.shape[1])
        pairs = densities[:, first] * densities[:, second]
        # Colder than its runs, the interaction stays as it was there.
        held = np.maximum(kts, ISOTHERMS[-1] * self._hottest)
        smooth = chebyshev(self._coordinates(amounts, held), self._powers)
        basis = (pairs[:, :, None] * smooth[:, None]).reshape(len(kts), -1)
        features = np.column_stack([np.ones(len(kts)), amounts - self.amounts, defects])
        return Terms(value, mu, energy, basis, features)

    def _coordinates(self, amounts: np.ndarray, kts: np.ndarray) -> np.ndarray:
        shifts = (amounts - self.amounts) @ self.region.directions / self._width
        return np.column_stack([shifts, 2 * kts / self._hottest - 1])

    def order(self, amounts: np.ndarray, temperature: float) -> float:
        """That of the nearest runs."""
        if not self.runs:
            return 1.0
        wanted = self._coordinates(amounts[None], np.array([BOLTZMANN * temperature]))
        gaps = np.square(self._coordinates(*self._places()) - wanted).sum(axis=1)
        return float(self._orders[gaps.argsort()[:2]].mean())

    def _exists(self, amounts: np.ndarray, kt: float) -> np.ndarray:
        """Between its runs and its ground state, and wherever its defects are few."""
        kts = np.full(len(amounts), kt)
        heights = self._coordinates(amounts, kts) @ self._walls[:, :-1].T + self._walls[:, -1]
        inside = heights.max(axis=1) < MARGIN
        cold = (kt < self._hottest) & (self._defects_at(amounts, kts) < 2 * FEW_DEFECTS)
        return inside | cold

    def _defects_at(self, amounts: np.ndarray, kts: np.ndarray) -> np.ndarray:
        own = self.gas.solve(self.amounts[None], kts[:1], self._mu)[3]
        return own + np.abs(amounts - self.amounts).sum(axis=1) / 2 / self._sites

    def _heat(self, sweeps: int, scale: float, seed: int) -> list[tuple[Run, float]]:
        """Runs, each with its order, at the compound's own composition."""
        kts = scale * np.geomspace(0.02, 40, 80)
        # A little of each component, so that every chemical potential is finite.
        amounts = self.amounts + 1e-3 * (self.region.corners.mean(axis=0) - self.amounts)
        defects = self.gas.solve(np.tile(amounts, (len(kts), 1)), kts, self._mu)[3]
        chain, excess, found = self.cell.chain(self.states, [seed]), 0 * self._mu, Found()
        kt, step = kts[np.argmax(defects > FEW_DEFECTS)], 1.12
        while step > 1.02 and kt < kts[-1]:
            mu = self.gas.solve(amounts[None], np.array([kt]), self._mu)[1][0]
            run = self.cell.run(chain, kt, mu + excess, sweeps, held=amounts)
            if self._keeps_order(run, found):
                excess, kt = run.mu - mu, kt * step
            elif found:  # Go back, and on in shorter steps.
                chain.load(found[-1][0].snapshots[-1])
                kt = found[-1][0].kt * (step := step**0.5)
            else:
                break
        return found

    def _walk(self, kt: float, ray: int, sweeps: int, seed: list[int]) -> list[tuple[Run, float]]:
        """The same along one ray, at one temperature."""
        reach = REACH[0.97 * self._lengths[ray] > REACH]
        targets = self.amounts + reach[:, None] * self._rays[ray]
        targets += 0.1 * reach[:, None] * (self.region.corners.mean(axis=0) - targets)
        chain, excess, found = self.cell.chain(self.states, seed), 0 * self._mu, Found()
        mus = self.gas.solve(targets, np.full(len(reach), kt), self._mu)[1]
        for amounts, mu, far in zip(targets, mus, reach, strict=True):
            run = self.cell.run(chain, kt, mu + excess, sweeps, held=amounts)
            strayed = np.abs(run.amounts - amounts).sum() / 2 / self._sites > 0.02 + far / 3
            if strayed or not self._keeps_order(run, found):
                break
            if not run.is_frozen:
                excess = run.mu - self.gas.solve(run.amounts[None], np.array([kt]), mu)[1][0]
        return [one for one in found if not one[0].is_frozen]

    def _keeps_order(self, run: Run, found: list[tuple[Run, float]]) -> bool:
        """If it does, it is added to those `found`."""
        order = self._order(run.snapshots[-4:])
        if order < LEAST_ORDER or (found and order < found[-1][1] - MOST_FALL):
            return False
        if waves_of(self.cell.cell).broken(run.snapshots, self._sublattices) > MOST_BROKEN:
            return False
        found.append((run, order))
        return True

    def _order(self, snapshots: np.ndarray) -> float:
        """The least contrast between two sublattices that differ in the ground state.

        Once any two have become alike, the cell is another phase, with an entropy of its own.
        """
        basis, count = self.cell.system.grid.basis, len(self.amounts) + 1
        own, now = self.cell.components[basis, self.states], self.cell.components[basis, snapshots]
        shares = np.zeros((self._sublattices.max() + 1, count))
        np.add.at(shares, (np.broadcast_to(self._sublattices, now.shape), now), 1)
        shares /= shares.sum(axis=1, keepdims=True)
        right = own[np.unique(self._sublattices, return_index=True)[1]]
        pools, held = np.append(self.region.pools, -1)[right], shares[:, right]
        contrasts = held.diagonal() - held
        differ = np.equal.outer(pools, pools) & np.not_equal.outer(right, right)
        if not differ.any():  # An end member has no order, and only has to stay near.
            return float(2 * (own == now).mean() - 1)
        return float(np.maximum(contrasts, contrasts.T)[differ].min())
