"""The compositions that a crystal may take, for any number of species.

A component is one species of one pool. `amounts` are each component's atoms per primitive cell.
"""

from fractions import Fraction
from functools import cached_property
from itertools import combinations, combinations_with_replacement
from math import comb, lcm

import numpy as np
from ase.data import chemical_symbols
from scipy.linalg import null_space
from scipy.special import entr, expit

from mixsite.lattice.states import species_name
from mixsite.orderings.mixture import Mixture
from mixsite.sampling.layout import MOST_LEGS
from mixsite.sampling.moves import Reaction

MOST_DIMENSIONS = 5
Shares = list[np.ndarray]
"""Per pool, the share of each species."""


class Region:
    """The polytope of a mixture's range: its pools are full and, if it is required, neutral."""

    def __init__(self, mixture: Mixture) -> None:
        self.mixture, pools = mixture, mixture.pools
        self.pools = np.repeat(range(len(pools)), [len(pool.species) for pool in pools])
        self.numbers = np.array([z for pool in pools for z in pool.species], dtype=int)
        self.sites = np.array([len(pools[index].sites) for index in self.pools])
        """Per component, those of its pool."""
        self.low = self.amounts([pool.low for pool in pools])
        self.high = self.amounts([pool.high for pool in pools])
        fixed = self.low == self.high
        rows = [*np.equal.outer(range(len(pools)), self.pools), *np.eye(len(fixed))[fixed]]
        totals = [*(len(pool.sites) for pool in pools), *self.low[fixed]]
        if mixture.settings.charge_balance == "require" and mixture.charges is not None:
            rows.append(mixture.charges[[pools[p].sites[0] for p in self.pools], self.numbers])
            totals.append(-mixture.charge(1, tuple((0,) * len(p.species) for p in pools)))
        self.constraints = np.array(rows, dtype=float).reshape(len(rows), len(fixed))
        self.totals = np.array(totals, dtype=float)
        """`constraints @ amounts` always equals `totals`."""
        self.directions = null_space(self.constraints) if len(fixed) else np.empty((0, 0))
        """(components, dimensions), orthonormal."""
        self.dimensions = self.directions.shape[1]

    def amounts(self, shares: Shares) -> np.ndarray:
        return np.concatenate([np.empty(0), *shares]) * self.sites

    def shares(self, amounts: np.ndarray) -> Shares:
        return np.split((amounts / self.sites).clip(0, 1), np.flatnonzero(np.diff(self.pools)) + 1)

    @cached_property
    def names(self) -> list[str]:
        """Each component's species, with its site where the species has several pools."""
        names, mixture = list(map(species_name, self.numbers)), self.mixture
        labels = [mixture.parent.labels[mixture.pools[pool].sites[0]] for pool in self.pools]
        pairs = zip(names, labels, strict=True)
        return [name if names.count(name) == 1 else f"{name}@{label}" for name, label in pairs]

    def atoms(self, amounts: np.ndarray) -> np.ndarray:
        """(..., atomic numbers): the atoms of a primitive cell, with those of its fixed sites."""
        parent = self.mixture.parent
        elements, contents = parent.contents
        fixed = [parent.allowed[site][0] for site in np.flatnonzero(self.mixture.homes < 0)]
        found = np.zeros((*amounts.shape[:-1], len(chemical_symbols)))
        found[..., elements] = amounts @ contents[self.numbers] + contents[fixed].sum(axis=0)
        return found

    def obeys(self, amounts: np.ndarray) -> np.ndarray:
        """Whether they meet the constraints."""
        return np.abs(amounts @ self.constraints.T - self.totals).max(axis=-1) < 1e-6

    def ideal_entropy(self, amounts: np.ndarray) -> np.ndarray:
        """In k_B per primitive cell."""
        return entr(amounts.clip(0) / self.sites) @ self.sites

    @cached_property
    def corners(self) -> np.ndarray:
        """(corners, components). There are none if the bounds and constraints cannot both hold."""
        origin = np.linalg.lstsq(self.constraints, self.totals)[0]
        moving = np.flatnonzero(np.abs(self.directions).max(axis=1) > 1e-9)
        walls = [(k, self.low[k]) for k in moving]
        walls += [(k, self.high[k]) for k in moving if self.high[k] < self.sites[k]]
        found = []
        for chosen in combinations(walls, self.dimensions):
            rows, values = map(list, zip(*chosen, strict=True))
            if abs(np.linalg.det(self.directions[rows])) > 1e-9:
                step = np.linalg.solve(self.directions[rows], values - origin[rows])
                found.append((origin + self.directions @ step).round(10) + 0.0)
        points = np.unique(found, axis=0)
        return points[((points > self.low - 1e-9) & (points < self.high + 1e-9)).all(axis=1)]

    @cached_property
    def reactions(self) -> list[Reaction]:
        """The smallest changes of whole atoms that stay in the region. There are none if some
        direction would take more than `MOST_LEGS` sites at once."""
        steps = []
        for size in range(2, len(self.numbers) + 1):
            for chosen in map(list, combinations(range(len(self.numbers)), size)):
                free = null_space(self.constraints[:, chosen])
                if free.shape[1] == 1 and np.abs(free).min() > 1e-9:
                    ratios = free[:, 0] / np.abs(free).min()
                    fractions = [Fraction(one).limit_denominator(MOST_LEGS) for one in ratios]
                    step = np.zeros(len(self.numbers), dtype=int)
                    step[chosen] = np.rint(ratios * lcm(*(one.denominator for one in fractions)))
                    exact = np.abs(self.constraints @ step).max() < 1e-6
                    steps += [step] if exact and step.clip(0).sum() <= MOST_LEGS else []
            if steps and np.linalg.matrix_rank(steps) == self.dimensions:
                return list(map(self._reaction, steps))
        return []

    def coordinates(self, amounts: np.ndarray) -> np.ndarray:
        """(points, dimensions), from -1 to 1 over the region."""
        ends = self.corners @ self.directions
        low, high = ends.min(axis=0), ends.max(axis=0)
        return (2 * amounts @ self.directions - low - high) / (high - low)

    def spread(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Compositions to sample: evenly spread, but closer together near the edges."""
        if self.dimensions == 1:
            share = np.sin(np.pi / 2 * (np.arange(count) + 0.75) / (count + 0.5)) ** 2
            return np.column_stack([1 - share, share]) @ self.corners
        weights = rng.dirichlet(np.ones(len(self.corners)), 40 * count)
        weights = weights[weights.min(axis=1) > 0.015 / len(self.corners)]
        return weights[farthest(np.sqrt(weights), count)] @ self.corners

    @cached_property
    def mesh(self) -> np.ndarray:
        """Compositions on which free energies are compared, down to very dilute ones."""
        if self.dimensions == 1:
            share = np.union1d(np.linspace(0, 1, 1001), expit(np.linspace(-25, 25, 501)))
            return np.column_stack([1 - share, share]) @ self.corners
        count = len(self.corners)
        steps = next(n for n in range(80, 0, -1) if comb(n + count - 1, n) <= 3400)
        picks = combinations_with_replacement(range(count), steps)
        weights = np.array([np.bincount(one, minlength=count) for one in picks]) / steps
        edge = weights[(weights == 0).any(axis=1)]
        traces = np.geomspace(0.5, 1e-3, 8 if count == 3 else 2) / steps
        weights = np.vstack([weights, *(np.maximum(edge, trace) for trace in traces)])
        return weights / weights.sum(axis=1, keepdims=True) @ self.corners

    def jittered(self, amounts: np.ndarray, reach: float, rng: np.random.Generator) -> np.ndarray:
        """A composition nearby. Each amount moves by about `reach` times its root."""
        widths = np.sqrt(amounts.clip(1e-12) * np.minimum(amounts.clip(1e-12) * 25, self.sites) / 4)
        free = null_space(self.constraints * widths)
        step = reach * widths * (free @ rng.standard_normal(free.shape[1]))
        inside = (
            (amounts + step >= self.low - 1e-12) & (amounts + step <= self.high + 1e-12)
        ).all()
        return amounts + step * inside

    def _reaction(self, step: np.ndarray) -> Reaction:
        leaving, entering = (np.repeat(range(len(step)), (s * step).clip(0)) for s in (-1, 1))
        pairs = zip(leaving, entering, strict=True)
        return [(int(self.pools[i]), int(self.numbers[i]), int(self.numbers[j])) for i, j in pairs]


def farthest(points: np.ndarray, count: int) -> list[int]:
    """Indices of points that lie far apart, from the most central on."""
    chosen = [int(np.square(points - points.mean(axis=0)).sum(axis=1).argmin())]
    gaps = np.full(len(points), np.inf)
    while len(chosen) < min(count, len(points)):
        gaps = np.minimum(gaps, np.square(points - points[chosen[-1]]).sum(axis=1))
        chosen.append(int(gaps.argmax()))
    return chosen
