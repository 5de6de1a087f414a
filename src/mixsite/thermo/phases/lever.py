"""The common tangent at one composition, by the simplex method, for any number of species."""

from typing import NamedTuple

import numpy as np

from mixsite.thermo.phases.region import Region

FAR = 1e5
"""eV: the free energy of the made-up corners from which a search starts."""


class Mixed(NamedTuple):
    rows: np.ndarray
    """The points that coexist."""
    weights: np.ndarray
    value: float
    mu: np.ndarray
    """The tangent plane's value at any amounts is `mu @ amounts`."""


class Tangent:
    """The lower convex hull of some points' free energies."""

    def __init__(self, region: Region, amounts: np.ndarray, values: np.ndarray) -> None:
        self.region, count = region, region.dimensions
        corners = np.vstack([np.zeros(count), 8 * count * np.eye(count)]) - 3
        self._points = np.pad(np.vstack([corners, region.coordinates(amounts)]), ((0, 0), (0, 1)))
        self._points[:, -1] = 1
        self._values = np.r_[np.full(count + 1, FAR), values]
        self._amounts, self._made_up = amounts, count + 1

    def at(self, amounts: np.ndarray, near: Mixed | None = None) -> Mixed | None:
        """None outside the points' hull. `near`, from the same points, shortens the search."""
        points, values, target = (
            self._points,
            self._values,
            np.append(self.region.coordinates(amounts), 1),
        )
        rows = np.arange(self._made_up) if near is None else near.rows + self._made_up
        for _ in range(200):
            inverse = np.linalg.inv(points[rows])
            weights, heights = (
                (target @ inverse).clip(0),
                values - points @ (inverse @ values[rows]),
            )
            if heights[lowest := heights.argmin()] > -1e-11 * (1 + np.abs(values[rows]).max()):
                break
            shares = points[lowest] @ inverse
            room = np.where(shares > 1e-9, weights / np.maximum(shares, 1e-9), np.inf)
            rows = np.where(np.arange(len(rows)) == room.argmin(), lowest, rows)
        real = rows >= self._made_up
        if weights[~real].sum() > 1e-7:
            return None
        rows, weights = rows - self._made_up, weights * real
        mu = np.linalg.lstsq(self._amounts[rows[real]], values[self._made_up :][rows[real]])[0]
        return Mixed(
            rows, weights / weights.sum(), float(weights @ values[rows + self._made_up]), mu
        )
