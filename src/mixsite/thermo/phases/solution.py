"""The disordered solid solution: G = -T S_hot(x) + a polynomial in x and in T₀ / (T + T₀).

Its runs cool at fixed compositions until they order or separate. The hot limit is exact by the
form. So is the dilute one, since the energies of the end members and of lone solutes are computed.
"""

from collections.abc import Callable
from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.polynomial.chebyshev import chebvander
from scipy.interpolate import RBFInterpolator
from scipy.special import logsumexp

from mixsite.errors import MixsiteError
from mixsite.sampling.annealing import random_chain
from mixsite.sampling.chain import BOLTZMANN
from mixsite.thermo.bulk.entropy import hot_entropy
from mixsite.thermo.bulk.order import CHEMICAL, SEPARATION, waves_of
from mixsite.thermo.phases.defects import defect_energies, end_members
from mixsite.thermo.phases.free_energy import (
    DISORDERED,
    STEP,
    FreeEnergy,
    Measure,
    Part,
    Terms,
    chebyshev,
    powers,
)
from mixsite.thermo.phases.lever import Tangent
from mixsite.thermo.phases.runs import OpenCell, Run

DEGREES = {1: (16, 11), 2: (9, 8), 3: (6, 6), 4: (4, 6), 5: (4, 4)}
"""By the region's dimensions, the polynomial's in composition and in temperature."""
STEPS = 40
"""Temperatures of a line that never orders."""
UNDERCOOLED = 0.05
"""How far the solution may lie above the stable phases, in kT times its ideal entropy."""
EXACT = 3e-5
"""The error in eV that is given to a computed energy."""


class Line(NamedTuple):
    """The runs of one composition, from hot to cold."""

    amounts: np.ndarray
    runs: list[Run]
    order: str
    """The wavevector of the order that ended it, if that did."""
    end: float = 0.0
    """The kT at which it ordered or separated, if it did."""


class Solution(FreeEnergy):
    def __init__(self, cell: OpenCell, count: int, seed: int) -> None:
        """Takes the hot limit at `count` compositions. `sample` does the rest."""
        super().__init__(DISORDERED, cell)
        region, mixture, hot = cell.region, cell.region.mixture, []
        degree, self._degree_in_t = DEGREES[region.dimensions]
        self._powers, self._cubic = powers(region.dimensions, degree), powers(region.dimensions, 3)
        self._seed, self._members, self._starts = seed, end_members(cell), []
        for amounts in region.spread(count, np.random.default_rng(seed)):
            counts = mixture.counts(cell.size, region.shares(amounts))
            try:
                chain = random_chain(cell.system, mixture, counts, seed)
            except MixsiteError:
                continue  # The sites exclude each other at this filling.
            self._starts.append(chain.states)
            energies = chain.run(np.zeros(24)).energies
            hot.append([energies.mean(), hot_entropy(chain)[1], energies.std()])
        (energies, entropies, spreads), amounts = (
            np.transpose(hot),
            cell.amounts(np.array(self._starts)),
        )
        self.tilt = np.linalg.lstsq(amounts, energies / cell.size)[0]
        """The chemical potentials of the plane nearest to the random crystal's energy."""
        mixing, sites = energies / cell.size - amounts @ self.tilt, cell.system.sites
        self.scale = max(
            2 * spreads.max() / sites**0.5, 2 * np.ptp(mixing) * cell.size / sites, 1e-3
        )
        """kT₀ in eV: about where the crystal may order."""
        # Spins, and sites that exclude each other, change the ideal entropy.
        extra = entropies / cell.size - region.ideal_entropy(amounts)
        cubic = chebyshev(region.coordinates(amounts), self._cubic)
        self._hot = np.linalg.lstsq(cubic, np.column_stack([extra, mixing]), rcond=1e-6)[0]

    def sample(
        self, sweeps: int, amounts: np.ndarray, energies: np.ndarray, each: Callable
    ) -> None:
        """The `amounts` and `energies` are those of ground states. `each` maps a function over a
        list, perhaps on several cores."""
        self.lines = each(lambda number: self._cool(number, sweeps), [*range(len(self._starts))])
        self._fit_lines(self.lines)
        # Far below its solvus, a line shows how one cell clusters, and no longer the solution.
        cut = dict[int, Line]()
        places = np.array([line.amounts for line in self.lines])
        for kt in self.scale * np.geomspace(2, 0.03, 32):
            every = self.points(kt / BOLTZMANN)
            hull = Tangent(
                self.region, np.r_[every.amounts, amounts], np.r_[every.values[:, 0], energies]
            )
            own = self.points(kt / BOLTZMANN, places).values[:, 0]
            own -= UNDERCOOLED * kt * self.region.ideal_entropy(places)
            for number, line in enumerate(self.lines):
                if number in cut or line.end > kt or not (lowest := hull.at(line.amounts)):
                    continue
                if own[number] > lowest.value:
                    cut[number] = line._replace(runs=[r for r in line.runs if r.kt > kt], end=kt)
        self._fit_lines([cut.get(number, line) for number, line in enumerate(self.lines)])

    def _fit_lines(self, lines: list[Line]) -> None:
        self.runs = [run for line in lines for run in line.runs]
        in_x, in_t = self._powers.sum(axis=1)[:, None], np.arange(self._degree_in_t + 1)
        size = self.scale * len(self.cell.cell.parent.mixed)
        priors = [
            (amplitude * size * across**in_x * along**in_t).ravel()
            for amplitude, across, along in product((0.1, 1), (0.3, 0.5, 0.7), (0.4, 0.7))
        ]
        limits = [rows for member in self._members for rows in self._dilute_limit(member)]
        self._fit(priors, self.scale, self._seed, limits)
        ends = [*lines, *(Line(self.cell.amounts(one), [], "") for one in self._members)]
        places = self.region.coordinates(np.array([line.amounts for line in ends]))
        self._ends = RBFInterpolator(places, [line.end for line in ends], smoothing=1e-2)

    def average(self, measure: Measure) -> np.ndarray:
        runs = self.runs[:: 1 + len(self.runs) // 400]
        states = np.array([run.snapshots[-1] for run in runs])
        kts, weights = [run.kt for run in runs], [1.0] * len(runs)
        for member, kt in product(self._members, self.scale * np.array([0, 0.3, 1, 5])):
            states, kts, weights = np.vstack([states, member]), [*kts, kt], [*weights, 30.0]
        values = measure(self.cell.system.configurations(states))
        features = self._terms(self.cell.amounts(states), np.array(kts)).features
        # A ridge keeps the terms in temperature from growing where there are no runs.
        ridge = np.diag(0.3 * (np.arange(features.shape[1]) % 3 > 0) + 1e-6)
        found = np.empty((features.shape[1], values.shape[1]))
        for mask in np.unique(known := np.isfinite(values), axis=1).T:
            columns, scale = (mask == known.T).all(axis=1), np.array(weights)[mask, None]
            right = np.pad(values[mask][:, columns] * scale, ((0, len(ridge)), (0, 0)))
            found[:, columns] = np.linalg.lstsq(np.vstack([features[mask] * scale, ridge]), right)[
                0
            ]
        return found

    def order(self, amounts: np.ndarray, temperature: float) -> float:
        return 0.0

    def unresolved(self, first: Part, second: Part, temperature: float) -> str:
        """A gap within the solution is no separation where its lines ordered."""
        middle, kt = (first.amounts + second.amounts) / 2, BOLTZMANN * temperature
        line = min(self.lines, key=lambda line: np.square(line.amounts - middle).sum())
        ordered = second.phase is self and line.order and kt < 1.05 * line.end
        # Across a wide gap, a cell that is held at one composition may order, but is not stable.
        narrow = np.abs(first.amounts - second.amounts).max() < 0.5 * self.region.sites.max()
        return f"ordered {line.order}" if ordered and narrow else ""

    def _terms(self, amounts: np.ndarray, kts: np.ndarray) -> Terms:
        in_x = chebyshev(self.region.coordinates(amounts), self._powers)
        in_t = chebvander(2 * self.scale / (kts + self.scale) - 1, self._degree_in_t)
        both, energy = in_x[:, :, None] * in_t[:, None], amounts @ self.tilt
        entropy = self.region.ideal_entropy(amounts) + in_x[:, : len(self._cubic)] @ self._hot[:, 0]
        slopes = self._hot_slopes(amounts)[..., 0] - np.log(
            np.maximum(amounts / self.region.sites, 1e-300)
        )
        features = both[:, : (self._powers.sum(axis=1) <= 4).sum(), :3].reshape(len(both), -1)
        mu = self.tilt - kts[:, None] * slopes
        return Terms(energy - kts * entropy, mu, energy, both.reshape(len(both), -1), features)

    def _coldest(self, amounts: np.ndarray) -> np.ndarray:
        return self._ends(self.region.coordinates(amounts))

    def _hot_slopes(self, amounts: np.ndarray) -> np.ndarray:
        """(points, components, 2): of the entropy beyond the ideal, and of the mixing energy."""
        region = self.region
        ahead, behind = (
            np.array(
                [
                    chebyshev(region.coordinates(amounts + sign * STEP * one), self._cubic)
                    for one in region.directions.T
                ]
            )
            for sign in (1, -1)
        )
        return np.einsum("kd,dpc->pkc", region.directions, (ahead - behind) @ self._hot) / (
            2 * STEP
        )

    def _cool(self, number: int, sweeps: int) -> Line:
        cell, start = self.cell, self._starts[number]
        chain, waves = cell.chain(start, [self._seed, number]), waves_of(cell.cell)
        amounts, runs = cell.amounts(start), list[Run]()
        # Each line has temperatures of its own, so that together they leave no gaps.
        places = (np.arange(STEPS) + (number * 0.618) % 1 + 0.5) / (STEPS + 1)
        excess, shares = self._hot_slopes(amounts[None])[0, :, 1], np.zeros(len(waves.kinds))
        for kt in self.scale * (1 / places - 1):
            mu = excess + self._terms(amounts[None], np.array([kt])).mu[0]
            run = cell.run(chain, kt, mu, sweeps, held=amounts)
            before, shares = shares, waves.shares(run.snapshots)[0].mean(axis=0)
            found = waves.strongest(shares)
            if CHEMICAL in found and SEPARATION not in found and runs:
                column = found[CHEMICAL]
                part = np.interp(waves.thresholds[column], (before[column], shares[column]), (0, 1))
                return Line(
                    amounts, runs, waves.name(column), runs[-1].kt + part * (kt - runs[-1].kt)
                )
            if SEPARATION in found or (runs and cell.jumped(runs[-1], run)):
                return Line(amounts, runs, "", 0.9 * kt)
            if run.is_frozen:
                break
            runs.append(run)
            seen = run.mu - self._terms(run.amounts[None], np.array([kt])).mu[0]
            # While it is hot, the noise of a chemical potential is larger than its excess.
            excess = excess + min(1, self.scale / kt) * (seen - excess)
        return Line(amounts, runs, "")

    def _dilute_limit(self, member: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
        """An end member's energy, and its slope towards each solute, at all temperatures."""
        cell, directions = self.cell, self.region.directions
        amounts, count = cell.amounts(member), 2 * self._degree_in_t
        energy, costs = defect_energies(cell, member, np.arange(len(cell.components)) * cell.size)
        kts = self.scale * (count / (np.arange(count) + 0.5) - 1)
        mus = np.zeros((count, len(amounts)))
        for solute in np.flatnonzero(amounts == 0):
            own = costs[cell.components == solute]
            mus[:, solute] = -kts * logsumexp(-own / kts[:, None], 1, 1 / self.region.sites[solute])

        def basis(shift: np.ndarray | float) -> np.ndarray:
            return self._terms(np.tile(amounts + shift, (count, 1)), kts).basis

        # A trace's whole free energy is smaller than `EXACT`, so the value is held more tightly.
        found = [(100 * basis(0), np.full(count, 100 * (energy - amounts @ self.tilt)))]
        for one in directions.T:
            found.append(
                ((basis(STEP * one) - basis(-STEP * one)) / (2 * STEP), (mus - self.tilt) @ one)
            )
        return [(rows / EXACT, values / EXACT) for rows, values in found]
