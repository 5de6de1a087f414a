"""Whole numbers of atoms for occupancies that do not fit the cell.

All sites are rounded together. The best rounding is neutral, if charges are balanced; then nearest
in the cell's composition; then nearest site by site. Among equals, the spare atom goes to the more
abundant species, and then to the heavier.
"""

import math
from collections import defaultdict
from functools import partial
from heapq import nsmallest
from typing import NamedTuple

from mixsite.errors import MixsiteError
from mixsite.lattice.states import VACANCY
from mixsite.orderings.compositions import (
    NEUTRAL,
    nearly_neutral,
    net_charge,
    partitions,
    unknown_valences,
)
from mixsite.orderings.settings import OrderingSettings
from mixsite.orderings.shares import Bounds, Sublattice
from mixsite.orderings.sublattices import MAX_MIXED_SITES, ROUNDING

_TIES = 8
_WHOLE_ASSEMBLY = 100
"""The weight of an assembly's total: its disorder groups must fill each of its places once."""
_WORK = 300_000


class Misfit(MixsiteError):
    """The occupancies cannot be rounded in this cell."""


class _Rounding(NamedTuple):
    """Counts on some sublattices. Of two with the same composition, the smaller is the better."""

    site_error: float
    preference: float
    counts: tuple[tuple[int, ...], ...]


def round_counts(
    sublattices: list[Sublattice], settings: OrderingSettings
) -> tuple[list[Sublattice], list[dict[str, int]]]:
    """The sublattices with every count settled, and the roundings that are equally good."""
    pending = [
        index
        for index, one in enumerate(sublattices)
        if any(share.bounds is None for share in one.shares)
    ]
    if not pending:
        return sublattices, []
    targets = [_targets(one) for one in sublattices]
    problems = [(sublattices[index], targets[index]) for index in pending]
    _refuse_vanishing(problems)
    search = partial(_search, problems, settings.occupancy_tolerance)
    best = search(0, None)
    charge = _charge_to_balance(sublattices, targets, settings)
    if charge is not None:
        # Further steps from the nearest counts multiply the options by 2 or so per species.
        widest = max(len(sublattices[index].shares) for index in pending)
        reaches = range(3 if widest <= 6 else 1)
        best = next(filter(None, (search(reach, charge) for reach in reaches)), best)

    rounded = list(sublattices)
    for index, counts in zip(pending, best[0].counts, strict=True):
        rounded[index] = rounded[index].with_bounds([(count, count) for count in counts])
    _refuse_lost_molecules(rounded, targets, pending)
    ties = [
        {
            label: 0 if place else count
            for index, counts in zip(pending, tie.counts, strict=True)
            for share, count in zip(sublattices[index].shares, counts, strict=True)
            if share.state.number != VACANCY
            for place, label in enumerate(share.labels)
        }
        for tie in best[1:]
    ]
    return rounded, ties


def deviation(requested: float, realised: float, positions: float) -> float:
    """How far a count is from the CIF's. Up to 1, the digits of the occupancy explain it."""
    allowance = min(ROUNDING * positions, 0.1 * requested)
    return round(abs(requested - realised) / allowance, 6) if requested else 0


def fitting_multiples(sublattices: list[Sublattice], cells: int) -> list[int]:
    """The fewest cells that hold the occupancies as whole atoms, and the next two as good."""
    shares = [
        (share.requested / cells, one.size / cells)
        for one in sublattices
        for share in one.shares
        if one.mixed
    ]
    multiples, worst = [], 1.0
    most = MAX_MIXED_SITES * cells // sum(one.size for one in sublattices if one.mixed)
    for n in range(1, most + 1):
        error = max(deviation(n * atoms, round(n * atoms), n * size) for atoms, size in shares)
        if error <= worst:
            multiples.append(n)
            worst = error
        if len(multiples) == 3:
            break
    return multiples


def _targets(sublattice: Sublattice) -> list[float]:
    """The atoms to aim for: the species without a count share what is left, in proportion."""
    free = [share for share in sublattice.shares if share.bounds is None]
    left = sublattice.size - sum(share.bounds[0] for share in sublattice.shares if share.bounds)
    asked = sum(share.requested for share in free)
    return [
        share.bounds[0]
        if share.bounds
        else round(left * (share.requested / asked if asked else 1 / len(free)), 9)
        for share in sublattice.shares
    ]


def _refuse_vanishing(problems: list[tuple[Sublattice, list[float]]]) -> None:
    lost = []
    for sublattice, targets in problems:
        crowded = sum(max(1, math.floor(atoms)) for atoms in targets if atoms) > sublattice.size
        lost += [
            (share, atoms)
            for share, atoms in zip(sublattice.shares, targets, strict=True)
            if 0 < atoms < (1 if crowded else 0.5)
        ]
    if lost:
        listed = ", ".join(f"{share.name} ({atoms:.2g} of an atom)" for share, atoms in lost[:8])
        rarest = sorted(lost, key=lambda pair: pair[1])
        rarest = [pair for pair in rarest if pair[1] < 0.5] or rarest[:1]
        counts = ",".join(f"{label}=0" for share, _ in rarest[:8] for label in share.labels)
        raise Misfit(
            f"a species would vanish in this cell: {listed}. Use a larger supercell, or leave it "
            f"out with the counts {counts}."
        )


def _refuse_lost_molecules(
    rounded: list[Sublattice], targets: list[list[float]], pending: list[int]
) -> None:
    for assembly in sorted({rounded[index].assembly for index in pending} - {""}):
        members = [index for index in pending if rounded[index].assembly == assembly]
        excess = sum(rounded[index].bounds[-1][0] - targets[index][-1] for index in members)
        if abs(excess) > 0.51:
            labels = ", ".join(rounded[index].label for index in members)
            raise Misfit(
                f"the disorder groups {labels} cannot be rounded so that each place has one. Use a "
                "larger supercell, or give counts."
            )


def _charge_to_balance(
    sublattices: list[Sublattice], targets: list[list[float]], settings: OrderingSettings
) -> float | None:
    """The charge that rounding should add to the targets', or None to round without regard."""
    ranged = any(s.bounds and s.bounds[0] < s.bounds[1] for one in sublattices for s in one.shares)
    if unknown_valences(sublattices) or ranged or settings.charge_balance == "ignore":
        return None
    # Occupancies that fit stay as they are, and so does a crystal whose nominal oxidation states
    # are far from neutral anyway.
    fits = all(abs(atoms - round(atoms)) < 0.05 for row in targets for atoms in row)
    if settings.charge_balance == "try" and (fits or not nearly_neutral(sublattices, targets)):
        return None
    return -net_charge(sublattices, targets)


def _options(
    sublattice: Sublattice, targets: list[float], reach: int, tolerance: float
) -> list[_Rounding]:
    """The ways to round one sublattice, up to `reach` atoms beyond the neighbouring integers."""
    slack = tolerance * sublattice.size + 1e-6
    bounds: list[Bounds] = [
        share.bounds
        or (
            max(int(atoms > 0), math.floor(atoms) - reach, math.ceil(atoms - slack)),
            min(math.ceil(atoms) + reach * (atoms > 0), math.floor(atoms + slack)),
        )
        for share, atoms in zip(sublattice.shares, targets, strict=True)
    ]
    options = [
        _Rounding(
            sum((count - atoms) ** 2 for count, atoms in zip(counts, targets, strict=True)),
            -sum(count * atoms for count, atoms in zip(counts, targets, strict=True)),
            (counts,),
        )
        for counts in partitions(sublattice.size, bounds)
    ]
    if not options:
        listed = ", ".join(
            f"{share.name} {atoms:.3g}"
            for share, atoms in zip(sublattice.shares, targets, strict=True)
        )
        raise Misfit(
            f"whole atoms for {listed} on {sublattice.size} positions would change an occupancy "
            f"by more than {tolerance:g}. Use a larger supercell, give counts, or raise "
            "occupancy_tolerance."
        )
    return nsmallest(100, options, key=_rank)


def _rank(rounding: _Rounding) -> _Rounding:
    return _Rounding(round(rounding.site_error, 6), round(rounding.preference, 6), rounding.counts)


def _search(
    problems: list[tuple[Sublattice, list[float]]],
    tolerance: float,
    reach: int,
    charge: float | None,
) -> list[_Rounding]:
    """The best rounding and its ties; none if no rounding adds this charge.

    Dynamic programming over the sublattices. A state is the excess of each element so far, and of
    charge. Only crystals with dozens of mixed sites have more states than are kept.
    """
    elements: list[int | str] = [
        *sorted({z for one, _ in problems for z in one.numbers} - {VACANCY})
    ]
    elements += sorted({one.assembly for one, _ in problems} - {""})
    states = {(0.0,) * (len(elements) + 1): [_Rounding(0, 0, ())]}

    def error(state: tuple[float, ...]) -> float:
        return round(sum(excess**2 for excess in state[:-1]), 5)

    for sublattice, targets in problems:
        options = _options(sublattice, targets, reach, tolerance)
        width = max(4, _WORK // (len(problems) * len(options) * _TIES))
        kept = nsmallest(width, states, key=lambda key: error(key) + states[key][0].site_error)
        grown: dict[tuple, list[_Rounding]] = defaultdict(list)
        for option in options:
            step = [0.0] * (len(elements) + 1)
            for share, count, atoms in zip(sublattice.shares, *option.counts, targets, strict=True):
                if share.state.number != VACANCY:
                    step[elements.index(share.state.number)] = count - atoms
                    if sublattice.assembly:
                        step[elements.index(sublattice.assembly)] = _WHOLE_ASSEMBLY * (
                            count - atoms
                        )
                    valence = share.state.valence or 0
                    step[-1] += (count - atoms) * valence * (charge is not None)
            for state in kept:
                grown[tuple(round(a + b, 9) for a, b in zip(state, step, strict=True))] += [
                    _Rounding(
                        old.site_error + option.site_error,
                        old.preference + option.preference,
                        old.counts + option.counts,
                    )
                    for old in states[state]
                ]
        states = {state: nsmallest(_TIES, found, key=_rank) for state, found in grown.items()}
    ranked = sorted(
        (error(state), _rank(rounding))
        for state, found in states.items()
        if charge is None or abs(state[-1] - charge) <= NEUTRAL
        for rounding in found
    )
    return [
        rounding
        for total, rounding in ranked[:_TIES]
        if (total, rounding.site_error) == (ranked[0][0], ranked[0][1].site_error)
    ]
