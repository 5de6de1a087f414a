"""Compositions, and the lower convex hull of energies over them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mixsite.lattice.orderings import Orderings
from mixsite.lattice.states import without_spins
from mixsite.models.cluster.posterior import species_counts

TIE = 1e-7
"""Energies closer than this, in eV per primitive cell, are equal."""


@dataclass(frozen=True, eq=False)
class Compositions:
    counts: np.ndarray
    """(compositions, species) on the mixed sites, per primitive cell."""
    groups: np.ndarray
    """Per configuration, its row in `counts`."""
    species: list[int]

    @classmethod
    def of(cls, X: Orderings) -> "Compositions":
        species, sizes = list(without_spins(X.parent.species)), X.sizes
        counts = species_counts(X, species)
        groups = np.zeros(len(counts), dtype=np.int64)
        # Column by column, as numpy.unique is slow on millions of rows.
        for column in counts.T:
            column = np.unique((column / sizes).round(9), return_inverse=True)[1]
            codes = groups * (column.max() + 1) + column
            groups = (np.cumsum(np.bincount(codes) > 0) - 1)[codes]
        one = np.empty(groups.max() + 1, dtype=np.int64)
        one[groups] = np.arange(len(groups))
        return cls(counts[one] / sizes[one, None], groups, species)

    def __len__(self) -> int:
        return len(self.counts)

    @cached_property
    def members(self) -> list[np.ndarray]:
        """The rows of each composition."""
        rows = np.argsort(self.groups, kind="stable")
        return np.split(rows, np.cumsum(np.bincount(self.groups))[:-1])

    @cached_property
    def coordinates(self) -> np.ndarray:
        """(compositions, dimensions in which they vary)."""
        centred = self.counts - self.counts.mean(axis=0)
        vectors, singular, _ = np.linalg.svd(centred, full_matrices=False)
        return vectors[:, singular > 1e-6]

    @cached_property
    def ends(self) -> np.ndarray:
        """The end members: compositions that are no mixture of others."""
        points = self.coordinates
        if points.shape[1] < 2:
            return np.unique([0, len(self) - 1])
        from scipy.spatial import ConvexHull

        return np.sort(ConvexHull(points).vertices)

    def hull(self, energies: np.ndarray, among: np.ndarray | slice = slice(None)) -> np.ndarray:
        """At each composition, the least energy of a mixture of those `among` them.

        `energies` has one value per composition; `among` must include the end members.
        """
        points = self.coordinates
        basis = np.column_stack([points, np.ones(len(points))])
        plane = basis @ np.linalg.lstsq(basis[among], energies[among], rcond=None)[0]
        heights = (energies - plane)[among]
        scale = np.abs(heights).max()
        if scale < TIE or not points.shape[1]:
            return plane
        from scipy.spatial import ConvexHull

        # A lid above the centre gives the hull a volume, whatever the energies.
        lid = np.append(points[among].mean(axis=0), 3)
        facets = ConvexHull([*np.column_stack([points[among], heights / scale]), lid]).equations
        facets = facets[facets[:, -2] < -1e-9]
        floors = -(points @ facets[:, :-2].T + facets[:, -1]) / facets[:, -2]
        return plane + scale * floors.max(axis=1)
