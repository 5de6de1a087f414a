"""The compositions to report, their names, and the axis of a binary range."""

from dataclasses import dataclass, replace
from fractions import Fraction
from math import gcd, lcm

import numpy as np
from scipy.linalg import null_space

from mixsite.errors import MixsiteError
from mixsite.lattice.states import VACANCY, species_name
from mixsite.orderings.mixture import Mixture
from mixsite.sampling.layout import MOST_LEGS
from mixsite.sampling.moves import Reaction

Shares = list[np.ndarray]
"""Per pool, the share of each species."""
DEFAULT_STEPS = 8


@dataclass(frozen=True, eq=False)
class Axis:
    """The one direction in which a binary range can vary. x is one species' share of one pool."""

    pool: int
    species: int
    reaction: Reaction
    """The smallest change of whole atoms along it."""
    low: float
    high: float
    origin: Shares
    slopes: Shares

    def shares(self, x: float) -> Shares:
        return [(a + x * b).clip(0, 1) for a, b in zip(self.origin, self.slopes, strict=True)]

    def x(self, mixture: Mixture, shares: Shares) -> float:
        return float(shares[self.pool][mixture.pools[self.pool].species.index(self.species)])


def _flat(mixture: Mixture) -> tuple[np.ndarray, ...]:
    """For every species of every pool: its pool, its number, the pool's sites, and its range."""
    rows = [
        (index, z, len(pool.sites), low, high)
        for index, pool in enumerate(mixture.pools)
        for z, low, high in zip(pool.species, pool.low, pool.high, strict=True)
    ]
    return tuple(map(np.array, zip(*rows, strict=True)))


def _constraints(mixture: Mixture) -> tuple[np.ndarray, np.ndarray]:
    """A and b of A @ atoms = b per primitive cell: full pools and, if it is required, no charge."""
    pools, numbers, sites, low, high = _flat(mixture)
    rows = [1.0 * (pools == index) for index in range(len(mixture.pools))]
    totals = [float(len(pool.sites)) for pool in mixture.pools]
    for index in np.flatnonzero(low == high):
        rows.append(np.eye(len(low))[index])
        totals.append(low[index] * sites[index])
    if mixture.settings.charge_balance == "require" and mixture.charges is not None:
        rows.append(mixture.charges[[mixture.pools[p].sites[0] for p in pools], numbers])
        totals.append(-mixture.charge(1, tuple((0,) * len(p.species) for p in mixture.pools)))
    return np.array(rows), np.array(totals)


def _by_pool(mixture: Mixture, flat: np.ndarray) -> Shares:
    return np.split(flat, np.cumsum([len(pool.species) for pool in mixture.pools])[:-1])


def find_axis(mixture: Mixture) -> Axis | None:
    """None unless the composition has exactly one degree of freedom."""
    if not mixture.ranged:
        return None
    pools, numbers, sites, low, high = _flat(mixture)
    matrix, totals = _constraints(mixture)
    free = null_space(matrix)
    if free.shape[1] != 1:
        return None
    moving = np.flatnonzero(np.abs(free[:, 0]) > 1e-9)
    # The mobile ion where there are vacancies; otherwise the heavier species.
    holey = [i for i in moving if VACANCY in numbers[moving][pools[moving] == pools[i]]]
    chosen = max(holey or moving, key=lambda i: (-pools[i], numbers[i]))
    direction = free[:, 0] / free[chosen, 0]
    ratios = [Fraction(value).limit_denominator(MOST_LEGS) for value in direction]
    steps = np.rint(direction * lcm(*(ratio.denominator for ratio in ratios))).astype(int)
    if steps.clip(0).sum() > MOST_LEGS or np.abs(matrix @ steps).max() > 1e-6:
        return None
    leaving, entering = (np.repeat(range(len(steps)), (s * steps).clip(0)) for s in (-1, 1))
    pairs = zip(leaving, entering, strict=True)
    reaction = [(int(pools[i]), int(numbers[i]), int(numbers[j])) for i, j in pairs]
    slopes = direction * sites[chosen] / sites
    origin = np.linalg.lstsq(matrix, totals)[0] / sites
    origin -= origin[chosen] * slopes
    ends = np.sort((np.array([low, high])[:, moving] - origin[moving]) / slopes[moving], axis=0)
    first, last = round(float(ends[0].max()), 9) + 0.0, round(float(ends[1].min()), 9)
    if first >= last:
        return None
    parts = _by_pool(mixture, origin), _by_pool(mixture, slopes)
    return Axis(int(pools[chosen]), int(numbers[chosen]), reaction, first, last, *parts)


def _completed(mixture: Mixture, given: dict[str, float]) -> Shares:
    """The allowed composition with these shares that is nearest to the centre of the range."""
    from scipy.optimize import lsq_linear

    pools, numbers, sites, low, high = _flat(mixture)
    names = np.array([species_name(z) for z in numbers])
    centre = (low + high) / np.bincount(pools, low + high)[pools]
    matrix, totals = _constraints(mixture)
    matrix = matrix * sites
    for name, share in given.items():
        columns = np.flatnonzero((names == name) & (low < high))
        if not len(columns):
            raise MixsiteError(
                f"{mixture.source}: compositions names {name}, which has no range. Choose from "
                f"{', '.join(dict.fromkeys(names[low < high]))}."
            )
        matrix = np.vstack([matrix, np.eye(len(names))[columns]])
        totals = np.append(totals, [share] * len(columns))
    stacked = np.vstack([1e5 * matrix, np.eye(len(names))]), np.append(1e5 * totals, centre)
    shares = lsq_linear(*stacked, bounds=(low - 1e-12, high + 1e-12), method="bvls").x
    if np.abs(matrix @ shares - totals).max() > 2e-3:
        raise MixsiteError(
            f"{mixture.source}: the composition {given} is outside the range, or its shares do not "
            "add up. Change compositions, or widen the range."
        )
    return _by_pool(mixture, shares.round(8).clip(0, 1))


def requested(
    mixture: Mixture, axis: Axis | None, asked: list[float | dict[str, float]]
) -> list[Shares]:
    if not mixture.ranged:
        if asked:
            raise MixsiteError(
                f"{mixture.source}: compositions needs a range. Give one with substitute, as in "
                "Au@Cu=0:1, or leave compositions out."
            )
        return [[pool.shares for pool in mixture.pools]]
    if axis and not asked:
        return [axis.shares(x) for x in np.linspace(axis.low, axis.high, DEFAULT_STEPS + 1)]
    found = []
    for one in asked or [{}]:
        if not isinstance(one, dict):
            if axis is None:
                raise MixsiteError(
                    f"{mixture.source}: this range has more than two components, so a composition "
                    "needs a share by species, as in {Au: 0.25, Ag: 0.25}."
                )
            one = {species_name(axis.species): one}
        found.append(_completed(mixture, one))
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


def whole_range(mixture: Mixture) -> tuple[Mixture, Axis] | None:
    """The crystal from one end member to the other, if just two species mix on one set of sites."""
    if [len(pool.species) for pool in mixture.pools] != [2] or mixture.ranged:
        return None
    if len(mixture.exclusions(mixture.parent.supercell(np.eye(3, dtype=int)))):
        return None  # such sites cannot all be filled
    pool = replace(mixture.pools[0], low=np.zeros(2), high=np.ones(2))
    whole = replace(mixture, pools=(pool,))
    return (whole, axis) if (axis := find_axis(whole)) else None
