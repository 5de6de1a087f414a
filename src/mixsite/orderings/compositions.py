"""Whole numbers of atoms on a cell's sublattices, and their net charge."""

from collections.abc import Iterator, Sequence
from itertools import islice, product

from mixsite.errors import MixsiteError
from mixsite.orderings.shares import Bounds, Sublattice

MAX_COMPOSITIONS = 20_000
NEUTRAL = 0.02
"""The largest net charge, in e per cell, that counts as none: oxidation states may be decimals."""

Composition = tuple[tuple[int, ...], ...]
"""Per mixed sublattice, the atoms of each species."""
Limits = tuple[tuple[Bounds, ...], ...]
"""Per mixed sublattice, the bounds of each species."""


def partitions(total: int, bounds: Sequence[Bounds]) -> Iterator[tuple[int, ...]]:
    """Every tuple of counts within `bounds` that adds up to `total`."""
    if not bounds:
        if total == 0:
            yield ()
        return
    (low, high), rest = bounds[0], bounds[1:]
    low = max(low, total - sum(most for _, most in rest))
    high = min(high, total - sum(fewest for fewest, _ in rest))
    for count in range(low, high + 1):
        for others in partitions(total - count, rest):
            yield (count, *others)


def exactly(composition: Composition) -> Limits:
    """The limits that only this composition meets."""
    return tuple(tuple((atoms, atoms) for atoms in counts) for counts in composition)


def list_compositions(source: str, sizes: Sequence[int], limits: Limits) -> list[Composition]:
    """Every composition within `limits` that fills sublattices of these numbers of sites."""
    most = MAX_COMPOSITIONS + 1
    each = [islice(partitions(*one), most) for one in zip(sizes, limits, strict=True)]
    found = list(islice(product(*each), most))
    if len(found) == most:
        raise MixsiteError(
            f"{source}: the range has more than {MAX_COMPOSITIONS:,} compositions in a cell of "
            f"{sum(sizes):,} mixed sites, which is the limit. Narrow it with counts, "
            "or choose a smaller cell."
        )
    return found


def share_atoms(
    sublattices: Sequence[Sublattice], counts: Sequence[Sequence[float]]
) -> list[float]:
    """The atoms of every share in turn. The ordered sublattices that follow `counts` are full."""
    full = [one.size for one in sublattices[len(counts) :]]
    return [*(atoms for row in counts for atoms in row), *full]


def _charges(sublattices: Sequence[Sublattice], counts: Sequence[Sequence[float]]) -> list[float]:
    valences = [share.state.valence or 0.0 for one in sublattices for share in one.shares]
    return [q * atoms for q, atoms in zip(valences, share_atoms(sublattices, counts), strict=True)]


def net_charge(sublattices: Sequence[Sublattice], counts: Sequence[Sequence[float]]) -> float:
    """The cell's charge in e. It has a meaning only if there are no `unknown_valences`."""
    return sum(_charges(sublattices, counts))


def nearly_neutral(sublattices: Sequence[Sublattice], counts: Sequence[Sequence[float]]) -> bool:
    """Whether the ions' charges cancel to 1%, as they do if the crystal is meant to be neutral."""
    charges = _charges(sublattices, counts)
    return abs(sum(charges)) <= 0.01 * sum(map(abs, charges))


def unknown_valences(sublattices: Sequence[Sublattice]) -> list[str]:
    """The species whose oxidation state is unknown, which is not the same as zero."""
    states = [share.state for one in sublattices for share in one.shares]
    return sorted({state.species for state in states if state.valence is None})


def require_valences(source: str, sublattices: Sequence[Sublattice], purpose: str) -> None:
    if unknown := unknown_valences(sublattices):
        raise MixsiteError(
            f"{source}: {purpose} needs the oxidation states of {', '.join(unknown)}. "
            "Give them by element or label, as in --charges Mg=2,O=-2 or the config's charges."
        )


def only_neutral(
    source: str, sublattices: Sequence[Sublattice], compositions: list[Composition]
) -> list[Composition]:
    require_valences(source, sublattices, "balancing charge")
    return [one for one in compositions if abs(net_charge(sublattices, one)) <= NEUTRAL]
