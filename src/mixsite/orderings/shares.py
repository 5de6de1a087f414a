"""A group of sites over which species spread, and each species' share of it."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from mixsite.lattice.states import SiteState

Bounds = tuple[int, int]
"""The fewest and the most atoms."""


@dataclass(frozen=True)
class Share:
    """One species' part of a sublattice."""

    state: SiteState
    labels: tuple[str, ...]
    requested: float
    """Atoms in the supercell by the CIF's occupancies."""
    bounds: Bounds | None = None
    """Atoms in the configurations, once given or rounded."""
    span: tuple[float, float] | None = None
    """The fewest and the most atoms under a range of `substitute`, before any rounding."""

    @property
    def name(self) -> str:
        return "+".join(self.labels)


@dataclass(frozen=True)
class Sublattice:
    """The positions of one cell among which some species move freely."""

    sites: tuple[int, ...]
    """Indices into the crystal's sites."""
    label: str
    size: int
    shares: tuple[Share, ...]
    """Sorted by atomic number, so vacancies come first."""
    assembly: str = ""
    """If it holds a disorder group, the name that it shares with the group's alternatives."""

    @property
    def mixed(self) -> bool:
        return len(self.shares) > 1

    @property
    def numbers(self) -> tuple[int, ...]:
        return tuple(share.state.number for share in self.shares)

    @property
    def bounds(self) -> tuple[Bounds, ...]:
        return tuple(share.bounds or (0, self.size) for share in self.shares)

    def too_small(self, tolerance: float) -> bool:
        """Whether rounding would lose a species, or change an occupancy by over `tolerance`."""
        return any(
            0 < share.requested <= 0.5
            or abs(share.requested - round(share.requested)) > tolerance * self.size
            for share in self.shares
        )

    def with_bounds(self, bounds: Sequence[Bounds | None]) -> "Sublattice":
        pairs = zip(self.shares, bounds, strict=True)
        return replace(self, shares=tuple(replace(share, bounds=ends) for share, ends in pairs))


def merge(pool: list[Sublattice]) -> Sublattice:
    """One sublattice of all these sites, with one share for each species."""
    by_number = defaultdict(list)
    for sublattice in pool:
        for share in sublattice.shares:
            by_number[share.state.number].append(share)
    shares = []
    for number, parts in sorted(by_number.items()):
        atoms = [part.requested for part in parts]
        charges = [part.state.valence for part in parts if part.state.valence is not None]
        charge = None
        if len(charges) == len(parts):
            charge = float(np.average(charges, weights=atoms if sum(atoms) else None))
        labels = tuple(label for part in parts for label in part.labels)
        span = None
        if any(part.span for part in parts):
            lows, highs = zip(*(part.span or (part.requested,) * 2 for part in parts), strict=True)
            span = (sum(lows), sum(highs))
        shares.append(Share(SiteState(number, valence=charge), labels, sum(atoms), span=span))
    return Sublattice(
        sites=tuple(site for sublattice in pool for site in sublattice.sites),
        label=" + ".join(sublattice.label for sublattice in pool),
        size=sum(sublattice.size for sublattice in pool),
        shares=tuple(shares),
        assembly=pool[0].assembly,
    )
