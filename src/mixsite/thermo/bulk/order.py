"""Long-range order, from the structure factor at every wavevector that the cell holds.

The squared amplitudes of the concentration waves add up to the variance of the occupations
(Khachaturyan, Theory of Structural Transformations in Solids, 1983). In a disordered crystal each
wave has a share of about one over the number of cells. In an ordered one, one star of
symmetry-related wavevectors holds much of it, and the root of that share is the order parameter.
"""

from fractions import Fraction
from functools import lru_cache
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.fft import fftn

from mixsite.lattice.parent import Supercell
from mixsite.lattice.states import NUMBER_OF, REVERSED, SPIN_OF
from mixsite.lattice.supercell import lattice_points
from mixsite.thermo.bulk.cells import conventional, repeats_of

CHEMICAL, MAGNETIC, SEPARATION = KINDS = ("chemical", "magnetic", "phase separation")
LEAST_SHARE = 0.12
"""Of the variance, for a star to count as order."""
SHORTEST_DOMAIN = 11.0
"""Å. A wave as long as the cell means separation only if it is longer than this."""


class Order(NamedTuple):
    kind: str
    wavevector: str
    """In the reciprocal lattice of the conventional cell. Separation has none."""
    arms: int
    """How many of the star's wavevectors are in use: one for L1₀, three for L1₂."""


def _diagonalise(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """d and V such that `offset @ V % d` numbers the cells of a supercell, as in Smith's form."""
    rows, change = matrix.copy(), np.eye(3, dtype=np.int64)
    for axis in range(2):
        while rows[axis, axis + 1 :].any() or rows[axis + 1 :, axis].any():
            block = np.abs(rows[axis:, axis:])
            i, j = np.unravel_index(np.where(block, block, block.max() + 1).argmin(), block.shape)
            rows[[axis, axis + i]] = rows[[axis + i, axis]]
            for table in rows, change:
                table[:, [axis, axis + j]] = table[:, [axis + j, axis]]
            for other in range(axis + 1, 3):
                rows[other] -= rows[other, axis] // rows[axis, axis] * rows[axis]
                times = rows[axis, other] // rows[axis, axis]
                for table in rows, change:
                    table[:, other] -= times * table[:, axis]
    return np.abs(rows.diagonal()), change


class Waves:
    """Columns of `shares`: the chemical stars, the magnetic ones if any, and last separation."""

    def __init__(self, cell: Supercell) -> None:
        self.cell, parent, cells = cell, cell.parent, cell.size
        self._shape, change = _diagonalise(cell.matrix)
        places = lattice_points(cell.hermite) @ change % self._shape
        cell_at = np.argsort(np.ravel_multi_index(places.T, self._shape))
        self._vectors = lattice_points(np.diag(self._shape)) * (cells // self._shape) @ change.T
        rotations = np.unique(np.vstack([parent.rotations, -parent.rotations]), axis=0)
        keys = (self._vectors @ rotations % cells @ [cells**2, cells, 1]).min(axis=0)
        self._rotations, self._star = rotations, np.unique(keys, return_inverse=True)[1]
        self._by_star, sizes = np.argsort(self._star, kind="stable"), np.bincount(self._star)
        self._starts, self._stars = np.cumsum(sizes) - sizes, len(sizes)
        longest = np.linalg.inv(cell.matrix).T * cells
        long = (repeats_of(cell) > 2) & (np.linalg.norm(cell.cell, axis=1) > SHORTEST_DOMAIN)
        same = (self._vectors[:, None] - np.rint(longest[long])) % cells == 0
        self._long = np.isin(self._star, self._star[same.all(axis=2).any(axis=1)])

        width = max(map(len, parent.allowed))
        chemical, magnetic, species = [], [], []
        for b, site in enumerate(parent.mixed):
            states = np.resize(parent.allowed[site], width)
            elements = np.unique(NUMBER_OF[states]).tolist()
            # On a lattice of two species, the wave of one is that of the other.
            for z in elements[len(set(NUMBER_OF[np.array(parent.species)])) == 2 :]:
                if len(elements) > 1:
                    chemical.append((b, NUMBER_OF[states] == z))
                    species.append((parent.labels[site], z))
            if SPIN_OF[states].min() < 0:
                magnetic.append((b, SPIN_OF[states] * np.isin(REVERSED[states], states)))
        channels = chemical + magnetic
        self._chemical, self._magnetic = len(chemical), bool(magnetic)
        self._sites = np.array([b * cells + cell_at for b, _ in channels])
        self._values = np.array([values for _, values in channels], dtype=np.float32).ravel()
        self._rows = width * np.arange(len(channels))[:, None]
        alike = np.array([[a == b for a in species] for b in species], dtype=float)
        self._mean = alike / alike.sum(axis=-1, keepdims=True)
        numbers = np.array([z for _, z in species])
        members = np.unique(numbers)[:, None] == numbers
        self._totals = members / np.sqrt(members.sum(axis=1, keepdims=True))

        self.kinds = np.repeat(KINDS, [self._stars, self._stars * self._magnetic, 1])
        arms = np.append(np.tile(sizes, 1 + self._magnetic), self._long.sum())
        chance = arms / cells * (2 + 10 / np.sqrt(np.maximum(1, arms) * len(parent.mixed)))
        chance[-1] /= len(parent.mixed)
        self.thresholds = np.maximum(LEAST_SHARE, chance)
        self.thresholds[self._star[self._long]] = np.inf
        self._names: dict[int, str] = {len(self.kinds) - 1: ""}

    def shares(self, snapshots: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """(snapshots, columns) shares of the variance, and the mean number of arms in use."""
        values = self._values[snapshots[:, self._sites] + self._rows]
        waves = fftn(values.reshape(*values.shape[:2], *self._shape), axes=(2, 3, 4))
        waves = waves.reshape(values.shape)
        chemical, magnetic = waves[:, : self._chemical], waves[:, self._chemical :]
        if self._chemical:
            # What all sites of one label share is their occupancy, not an order.
            chemical[:, :, 0] -= chemical[:, :, 0] @ self._mean
        shares, arms, variances = [], [], []
        for part in [chemical, magnetic][: 1 + self._magnetic]:
            power = (part.real**2 + part.imag**2).sum(axis=1, dtype=float)[:, self._by_star]
            # A few stray atoms in a pure crystal are no order either.
            variances.append(np.maximum(power.sum(axis=1), 0.01 * self.cell.size**2))
            stars = np.add.reduceat(power, self._starts, axis=1)
            shares.append(stars / variances[-1][:, None])
            arms.append(stars**2 / (np.add.reduceat(power**2, self._starts, axis=1) + 1e-9))
        long = np.abs(self._totals @ chemical[:, :, self._long]) ** 2
        shares.append((long.sum(axis=(1, 2)) / variances[0])[:, None])
        return np.hstack(shares), np.append(np.hstack(arms).mean(axis=0), 0)

    def broken(self, snapshots: np.ndarray, sublattices: np.ndarray) -> float:
        """The most that one wave has of the variance, once each of the sites' `sublattices` has
        had its own mean taken away. It is large where an order has lost more symmetry."""
        values = self._values[snapshots[:, self._sites] + self._rows][:, : self._chemical]
        groups = sublattices[self._sites[: self._chemical]]
        groups = groups + (groups.max() + 1) * np.arange(self._chemical)[:, None]
        sizes = np.bincount(groups.ravel()).clip(1)
        means = np.bincount(groups.ravel(), values.mean(axis=0).ravel()) / sizes
        rest = (values - means[groups]).reshape(*values.shape[:2], *self._shape)
        power = np.square(np.abs(fftn(rest, axes=(2, 3, 4)))).sum(axis=1).mean(axis=0)
        variance = values.var(axis=2).sum(axis=1).mean() + 0.01
        return float(power.max(initial=0) / variance / self.cell.size**2)

    def strongest(self, shares: np.ndarray) -> dict[str, int]:
        """For each kind of order that these mean shares show, its column."""
        found = {}
        for kind in KINDS:
            columns = np.flatnonzero((self.kinds == kind) & (shares > self.thresholds))
            if len(columns):
                found[kind] = int(columns[shares[columns].argmax()])
        # A slab or a droplet has overtones.
        if CHEMICAL in found and shares[found[CHEMICAL]] < shares[-1]:
            del found[CHEMICAL]
        return found

    def name(self, column: int) -> str:
        """A star's shortest wavevector, as in "(1 0 0)"."""
        if column not in self._names:
            parent, cells = self.cell.parent, self.cell.size
            first = self._vectors[self._by_star[self._starts[column % self._stars]]]
            images = (first @ self._rotations % cells)[:, None]
            images = (images + cells * np.array(list(product(range(-2, 2), repeat=3)))).reshape(
                -1, 3
            )
            lengths = np.linalg.norm(images @ np.linalg.inv(parent.cell).T, axis=1)
            shortest = images[lengths <= lengths.min() * 1.0001] @ conventional(parent).T
            best = max(shortest.tolist(), key=lambda row: (min(row) >= 0, row))
            self._names[column] = f"({' '.join(str(Fraction(n, cells)) for n in best)})"
        return self._names[column]

    def column(self, kind: str, wavevector: str) -> int | None:
        """Where a star that another cell named is in this one, if it fits."""
        if kind == SEPARATION:
            return len(self.kinds) - 1
        indices = [float(Fraction(word)) for word in wavevector.strip("()").split()]
        vector = np.linalg.solve(conventional(self.cell.parent), indices) * self.cell.size
        gaps = (self._vectors - vector + 0.5) % self.cell.size - 0.5
        same = np.flatnonzero(np.abs(gaps).max(axis=1) < 1e-6)
        return int(self._star[same[0]]) + self._stars * (kind == MAGNETIC) if len(same) else None


waves_of = lru_cache(maxsize=8)(Waves)
