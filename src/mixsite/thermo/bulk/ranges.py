"""The compositions to report, their names, and the axis of a binary range."""

from dataclasses import dataclass
from fractions import Fraction
from math import gcd, lcm

import numpy as np

from mixsite.errors import MixsiteError
from mixsite.lattice.states import VACANCY, species_name
from mixsite.orderings.mixture import Mixture
from mixsite.thermo.phases.region import Region, Shares

STEPS = 8


@dataclass(frozen=True, eq=False)
class Axis:
    """The one direction in which a binary range can vary. x is one species' share of one pool."""

    region: Region
    component: int
    low: float
    high: float
    origin: np.ndarray
    slopes: np.ndarray
    """Each component's share is `origin + x * slopes`."""

    @property
    def species(self) -> str:
        return species_name(self.region.numbers[self.component])

    def amounts(self, x: float) -> np.ndarray:
        return (self.origin + x * self.slopes).clip(0, 1) * self.region.sites

    def x(self, amounts: np.ndarray) -> np.ndarray:
        return amounts[..., self.component] / self.region.sites[self.component]


def find_axis(region: Region) -> Axis | None:
    """None unless the composition has exactly one degree of freedom."""
    if region.dimensions != 1 or len(region.corners) < 2:
        return None
    pools, numbers, ends = region.pools, region.numbers, region.corners / region.sites
    moving = np.flatnonzero(np.abs(region.directions[:, 0]) > 1e-9)
    # The mobile ion where there are vacancies; otherwise the heavier species.
    holey = [i for i in moving if VACANCY in numbers[moving][pools[moving] == pools[i]]]
    chosen = max(holey or moving, key=lambda i: (-pools[i], numbers[i]))
    first, last = ends[np.argsort(ends[:, chosen])]
    slopes = (last - first) / (last[chosen] - first[chosen])
    origin = first - first[chosen] * slopes
    return Axis(region, int(chosen), float(first[chosen]), float(last[chosen]), origin, slopes)


def _completed(region: Region, given: dict[str, float]) -> Shares:
    """The allowed composition with these shares that is nearest to the centre of the range."""
    from scipy.optimize import lsq_linear

    source, low, high = region.mixture.source, region.low / region.sites, region.high / region.sites
    names = np.array([species_name(z) for z in region.numbers])
    centre = (low + high) / np.bincount(region.pools, low + high)[region.pools]
    matrix, totals = region.constraints * region.sites, region.totals
    for name, share in given.items():
        columns = np.flatnonzero((names == name) & (low < high))
        if not len(columns):
            raise MixsiteError(
                f"{source}: compositions names {name}, which has no range. Choose from "
                f"{', '.join(dict.fromkeys(names[low < high]))}."
            )
        matrix = np.vstack([matrix, np.eye(len(names))[columns]])
        totals = np.append(totals, [share] * len(columns))
    stacked = np.vstack([1e5 * matrix, np.eye(len(names))]), np.append(1e5 * totals, centre)
    shares = lsq_linear(*stacked, bounds=(low - 1e-12, high + 1e-12), method="bvls").x
    if np.abs(matrix @ shares - totals).max() > 2e-3:
        raise MixsiteError(
            f"{source}: the composition {given} is outside the range, or its shares do not "
            "add up. Change compositions, or widen the range."
        )
    return region.shares(shares.round(8) * region.sites)


def requested(region: Region, asked: list[float | dict[str, float]]) -> list[Shares]:
    """The compositions that `thermo.compositions` stands for."""
    mixture, axis = region.mixture, find_axis(region)
    if not mixture.ranged:
        if asked:
            raise MixsiteError(
                f"{mixture.source}: compositions needs a range. Give one with substitute, as in "
                "Au@Cu=0:1, or leave compositions out."
            )
        return [[pool.shares for pool in mixture.pools]]
    if axis and not asked:
        return [region.shares(axis.amounts(x)) for x in np.linspace(axis.low, axis.high, STEPS + 1)]
    found = []
    for one in asked or [{}]:
        if not isinstance(one, dict):
            if axis is None:
                raise MixsiteError(
                    f"{mixture.source}: this range has more than two components, so a composition "
                    "needs a share by species, as in {Au: 0.25, Ag: 0.25}."
                )
            one = {axis.species: one}
        found.append(_completed(region, one))
    return found


def formula(mixture: Mixture, shares: Shares, whole: bool = False) -> str:
    """Per formula unit of the sites, as in MgAl2O4 or Cu0.75Au0.25; with `whole`, Cu3Au."""
    parent, amounts = mixture.parent, dict[int, float]()
    for site, home in enumerate(mixture.homes):
        species = mixture.pools[home].species if home >= 0 else parent.allowed[site][:1]
        for z, share in zip(species, shares[home] if home >= 0 else [1], strict=True):
            for element in np.repeat(parent.contents[0], parent.contents[1][z]).tolist():
                amounts[element] = amounts.get(element, 0) + share
    amounts = {z: amount for z, amount in amounts.items() if amount > 1e-9}
    unit: float = gcd(*np.unique(parent.labels, return_counts=True)[1].tolist())
    if whole and amounts:
        exact = [Fraction(amount).limit_denominator(100) for amount in amounts.values()]
        unit = gcd(*(n.numerator for n in exact)) / lcm(*(n.denominator for n in exact))
    words = [(species_name(z), f"{round(amount / unit, 4):g}") for z, amount in amounts.items()]
    return "".join(name + count * (count != "1") for name, count in words) or "vacancy"
