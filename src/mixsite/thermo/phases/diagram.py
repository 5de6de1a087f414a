"""The equilibria of some phases: the lower convex hull of their free energies."""

from collections.abc import Sequence
from functools import cached_property, lru_cache
from itertools import combinations, pairwise
from typing import NamedTuple

import numpy as np

from mixsite.sampling.chain import BOLTZMANN
from mixsite.thermo.phases.free_energy import DRAWS, Part, Phase, Points
from mixsite.thermo.phases.lever import Tangent
from mixsite.thermo.phases.region import Region
from mixsite.thermo.phases.solution import Solution

COLDEST = 0.01
"""K. It stands for 0."""
NEGLIGIBLE = 1e-5
"""In kT per site: a hump of the free energy that rounding and the fit's ripple can make."""
CONTINUOUS = 0.005
"""The same, for two fits that meet where an order has nearly vanished, and so are one curve."""
CRITICAL = 0.84
"""In kT per cell: the hump that a finite Ising-like cell still has at the critical point."""
WEAK_ORDER = 0.6
BAND = (0.05, 0.95)


class Equilibrium(NamedTuple):
    parts: list[Part]
    values: np.ndarray
    """The free energy in eV per primitive cell, and then its draws."""
    fractions: np.ndarray
    """(`DRAWS`, parts)."""
    amounts: np.ndarray
    """(`DRAWS`, parts, components)."""


class PhaseDiagram:
    """For any number of species. Energies and amounts are per primitive cell of the `region`."""

    def __init__(self, region: Region, phases: Sequence[Phase]) -> None:
        self.region, self.phases = region, list(phases)
        self.points = lru_cache(maxsize=2)(self._points)

    def _points(self, temperature: float, amounts: tuple = ()) -> tuple[np.ndarray, Points]:
        """Those of all phases, on their meshes or at some `amounts`, and each one's phase."""
        given = np.array(amounts) if amounts else None
        each = [phase.points(max(temperature, COLDEST), given) for phase in self.phases]
        owners = np.repeat(range(len(each)), [len(one.amounts) for one in each])
        every = Points(*map(np.concatenate, zip(*each, strict=True)))
        exists = np.isfinite(every.values[:, 0])
        return owners[exists], Points(*(part[exists] for part in every))

    def covers(self, amounts: np.ndarray, temperature: float) -> bool:
        """Whether some phases can make up this composition."""
        points = self.points(temperature)[1]
        return Tangent(self.region, points.amounts, points.values[:, 0]).at(amounts) is not None

    def equilibrium(
        self, amounts: np.ndarray, temperature: float, draws: bool = True
    ) -> Equilibrium:
        """The phases at one composition, by the lever rule."""
        (owners, points), extra, rng = self.points(temperature), [amounts], np.random.default_rng(0)
        # With more than two species the mesh is coarse, so points are added near those found.
        for reach in (0,) if self.region.dimensions == 1 else (0.15, 0.04, 0):
            more = self._points(temperature, tuple(map(tuple, extra)))
            owners = np.r_[owners, more[0]]
            points = Points(*map(np.concatenate, zip(points, more[1], strict=True)))
            mixed = Tangent(self.region, points.amounts, points.values[:, 0]).at(amounts)
            assert mixed is not None
            used = mixed.weights > 1e-9
            rows, weights = mixed.rows[used], mixed.weights[used]
            if len(rows) == 1:
                break
            extra = [
                self.region.jittered(one, reach, rng) for one in points.amounts[rows].repeat(12, 0)
            ]
        parts = [
            Part(self.phases[owners[row]], weight, points.amounts[row])
            for row, weight in zip(rows, weights, strict=True)
        ]
        parts = sorted(self._merged(parts, temperature), key=lambda part: -part.fraction)
        centres = np.array([part.amounts for part in parts])
        fractions = np.tile([part.fraction for part in parts], (DRAWS, 1))
        drawn = np.tile(centres, (DRAWS, 1, 1))
        values = weights @ points.values[rows]
        for draw in range(DRAWS if draws and len(parts) > 1 else 0):
            other = Tangent(self.region, points.amounts, points.values[:, draw + 1]).at(
                amounts, mixed
            )
            assert other is not None
            ends, values[draw + 1] = points.amounts[other.rows], other.value
            homes = np.square(ends[:, None] - centres).sum(axis=2).argmin(axis=1)
            shares = np.equal.outer(range(len(parts)), homes) * other.weights
            fractions[draw] = total = shares.sum(axis=1)
            drawn[draw, total > 0] = (shares @ ends)[total > 0] / total[total > 0, None]
        return Equilibrium(parts, values, fractions, drawn)

    def crossing(self, first: Part, second: Part, temperature: float) -> float | None:
        """None if the two are parted by a field of two phases that the fits can resolve. Otherwise
        the share of the way from the first to the second at which one gives way to the other."""
        if first.phase.lattice != second.phase.lattice:
            return None
        shares, temperature = np.linspace(0, 1, 9), max(temperature, COLDEST)
        line = first.amounts + shares[:, None] * (second.amounts - first.amounts)
        a, b = (part.phase.points(temperature, line) for part in (first, second))
        chord = a.values[0, 0] + shares * (b.values[-1, 0] - a.values[0, 0])
        hump = np.minimum(a.values[:, 0], b.values[:, 0]) - chord
        unit = BOLTZMANN * temperature * len(self.region.mixture.parent.mixed)
        limit, top = NEGLIGIBLE * unit, hump.argmax()
        if first.phase is second.phase:
            ripple = a.noise[top] - (1 - shares[top]) * a.noise[0] - shares[top] * a.noise[-1]
            limit += ripple.std()
        else:
            limit += 2 * np.hypot(a.noise[0].std(), b.noise[-1].std())
            orders = [part.phase.order(part.amounts, temperature) for part in (first, second)]
            limit += (
                CONTINUOUS
                * unit
                * (first.phase.name == second.phase.name or max(orders) < WEAK_ORDER)
            )
        return float(shares[top]) if hump.max() <= limit else None

    def _merged(self, parts: list[Part], temperature: float) -> list[Part]:
        for (i, first), (j, second) in combinations(enumerate(parts), 2):
            if (share := self.crossing(first, second, temperature)) is not None:
                total = first.fraction + second.fraction
                amounts = (
                    first.fraction * first.amounts + second.fraction * second.amounts
                ) / total
                both = Part(
                    (first if second.fraction / total < share else second).phase, total, amounts
                )
                rest = [part for k, part in enumerate(parts) if k not in (i, j)]
                return self._merged([both, *rest], temperature)
        return parts

    @property
    def solution(self) -> Solution:
        """The disordered phase, in a diagram of one lattice."""
        assert isinstance(self.phases[0], Solution)
        return self.phases[0]

    @cached_property
    def hottest(self) -> float:
        """About the highest temperature at which the diagram changes, and at least 300 K."""
        compositions = self.region.spread(12, np.random.default_rng(0))
        return float(f"{max(300, self.limits(compositions, draws=False)[:, 0].max()):.2g}")

    def limits(self, compositions: np.ndarray, draws: bool = True) -> np.ndarray:
        """(compositions, 1 + `DRAWS`): the temperature below which, on cooling, something lies
        below the solution's tangent. It is 0 if nothing ever does."""
        phase, found = self.solution, np.zeros((len(compositions), 1 + DRAWS))

        def search(temperatures: np.ndarray, among: np.ndarray, depth: int) -> None:
            """`among` says which are stable at the first temperature, and are yet to be found."""
            for hot, cold in pairwise(temperatures):
                if not among.any():
                    return
                lost = among & self._undercut(phase, compositions, cold, np.asarray(among.any(1)))
                found[lost], among = np.sqrt(hot * cold), among & ~lost
                # The draws need be known less finely than the mean.
                if lost.any() and depth < 2 + lost[:, 0].any():
                    search(np.geomspace(hot, cold, 5), lost, depth + 1)

        among = np.tile(draws | (np.arange(1 + DRAWS) == 0), (len(found), 1))
        search(np.geomspace(8 * phase.scale / BOLTZMANN, 3, 45), among, 0)
        return found

    def _undercut(
        self, phase: Solution, compositions: np.ndarray, temperature: float, rows: np.ndarray
    ) -> np.ndarray:
        region, kt, points = self.region, BOLTZMANN * temperature, self.points(temperature)[1]
        found, steps = (
            np.zeros((len(compositions), 1 + DRAWS), dtype=bool),
            1e-4 * region.directions.T,
        )
        # The cell's size may be all that makes a shallow gap, so some draws ask for a deeper one.
        doubts = np.r_[0, np.linspace(-1, 1, DRAWS).clip(0)] * CRITICAL / phase.cell.size
        depths = NEGLIGIBLE * len(region.mixture.parent.mixed) + doubts
        for row in np.flatnonzero(rows):
            amounts = compositions[row]
            near = amounts + np.vstack([0 * amounts, steps, -steps])
            values = phase.points(temperature, near).values
            # The ideal entropy's slope is taken exactly, since it is steep where a species is rare.
            ahead, behind = np.split((values + kt * region.ideal_entropy(near)[:, None])[1:], 2)
            mu = region.directions @ (ahead - behind) / 2e-4
            mu += kt * np.log(np.maximum(amounts / region.sites, 1e-30))[:, None]
            heights = points.values - values[0] - (points.amounts - amounts) @ mu
            found[row] = heights.min(axis=0) < -kt * depths
        return found
