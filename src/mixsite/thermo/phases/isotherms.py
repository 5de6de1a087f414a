"""A binary diagram at one temperature: its fields with their bands, and its chemical potentials."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numba import njit

from mixsite.thermo.bulk.ranges import Axis
from mixsite.thermo.phases.diagram import BAND, PhaseDiagram
from mixsite.thermo.phases.free_energy import Part

TWO_PHASES = "two phases"
NARROWEST = 2.5e-3
"""In x. Within one phase, a shorter edge of the hull only joins neighbours on the mesh."""


class Field(NamedTuple):
    """The stretch of x that one phase, or two together, take. Each end has a 90% band."""

    phase: str
    x_from: float
    x_to: float
    from_low: float
    from_high: float
    to_low: float
    to_high: float


@njit(cache=True)
def lower_hull(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Its indices, for points sorted by x, by Andrew's monotone chain."""
    hull, size = np.empty(len(x), np.int64), 0
    for new in range(len(x)):
        if size and x[new] == x[hull[size - 1]]:
            if y[new] >= y[hull[size - 1]]:
                continue
            size -= 1
        while size > 1:
            a, b = hull[size - 2], hull[size - 1]
            if (y[b] - y[a]) * (x[new] - x[a]) < (y[new] - y[a]) * (x[b] - x[a]):
                break
            size -= 1
        hull[size], size = new, size + 1
    return hull[:size]


class Isotherm:
    def __init__(self, diagram: PhaseDiagram, axis: Axis, temperature: float) -> None:
        self.diagram, self.axis, self.temperature = diagram, axis, temperature
        owners, points = diagram.points(temperature)
        order = np.argsort(x := axis.x(points.amounts).round(12), kind="stable")
        self.owners, self.amounts, self.x = owners[order], points.amounts[order], x[order]
        self.values = np.ascontiguousarray(points.values[order].T)
        self.hulls = [lower_hull(self.x, row) for row in self.values]
        """Of the mean, and then of each draw."""

    def fields(self) -> list[Field]:
        phases, axis, drawn = self.diagram.phases, self.axis, list(map(self._gaps, self.hulls[1:]))
        edges: list[tuple] = [
            (phases[self.owners[self.hulls[0][0]]].name, axis.low, axis.low, axis.low)
        ]
        for gap in self._gaps(self.hulls[0]):
            left, right = (Part(phases[self.owners[i]], 0.5, self.amounts[i]) for i in gap)
            ends = np.array([self._counterpart(gap, others) for others in drawn])
            ends = np.vstack([self.x[gap], np.quantile(ends, BAND, axis=0)])
            ends[1], ends[2] = ends.min(axis=0), ends.max(axis=0)
            share = self.diagram.crossing(left, right, self.temperature)
            if share is None:
                between = left.phase.unresolved(left, right, self.temperature) or TWO_PHASES
                edges += [(between, *ends[:, 0]), (right.phase.name, *ends[:, 1])]
            elif right.phase.name != edges[-1][0]:
                edges.append((right.phase.name, *ends @ [1 - share, share]))
        edges.append(("", axis.high, axis.high, axis.high))
        return [Field(a[0], a[1], b[1], *a[2:], *b[2:]) for a, b in pairwise(edges)]

    def chemical_potentials(self, x: np.ndarray) -> np.ndarray:
        """Rows of μ in eV per atom, its band, and the free energy per primitive cell."""
        sites, slopes = self.axis.region.sites[self.axis.component], []
        for values, hull in zip(self.values, self.hulls, strict=True):
            edges = np.searchsorted(self.x[hull], x).clip(1, len(hull) - 1) - 1
            slopes.append((np.diff(values[hull]) / np.diff(self.x[hull]))[edges] / sites)
        low, high = np.quantile(slopes[1:], BAND, axis=0)
        free = np.interp(x, self.x[self.hulls[0]], self.values[0, self.hulls[0]])
        return np.c_[slopes[0], np.minimum(low, slopes[0]), np.maximum(high, slopes[0]), free]

    def _gaps(self, hull: np.ndarray) -> np.ndarray:
        """(gaps, 2): the edges of a hull that span two phases."""
        spans = (np.diff(self.owners[hull]) != 0) | (np.diff(self.x[hull]) > NARROWEST)
        return np.c_[hull[:-1], hull[1:]][spans]

    def _counterpart(self, gap: np.ndarray, others: np.ndarray) -> np.ndarray:
        """The ends of the same gap in a draw. One that has none there has closed it."""
        ends, middle = self.x[gap], self.x[gap].mean()
        alike = (self.owners[others] == self.owners[gap]).all(axis=1)
        alike |= (self.x[others[:, 0]] <= middle) & (middle <= self.x[others[:, 1]])
        if not alike.any():
            return np.full(2, middle)
        found = self.x[others[alike]]
        return found[np.abs(found - ends).sum(axis=1).argmin()]
