"""The counts and ranges that the user gives, as bounds on each share."""

import math

from mixsite.errors import MixsiteError
from mixsite.orderings.settings import OrderingSettings
from mixsite.orderings.shares import Bounds, Share, Sublattice


def apply_counts(
    source: str,
    sublattices: list[Sublattice],
    settings: OrderingSettings,
    bulk: bool,
    groups: set[str],
) -> list[Sublattice]:
    """Set the bounds that the user gave, and those that follow from them without rounding.

    Counts under the labels of disorder `groups` are passed over.
    """
    given = {
        name: (count, count) if isinstance(count, int) else (count[0], count[1])
        for name, count in settings.counts.items()
        if name not in groups
    }
    all_labels = {label for one in sublattices for share in one.shares for label in share.labels}
    by_element = {name: ends for name, ends in given.items() if name not in all_labels}
    for name in by_element:
        homes = [
            (one.mixed, share)
            for one in sublattices
            for share in one.shares
            if share.state.species == name
        ]
        if len(homes) != 1 or not homes[0][0] or set(homes[0][1].labels) & set(given):
            labels = ", ".join(label for _, share in homes for label in share.labels)
            raise MixsiteError(
                f"{source}: a count by element needs {name} on one mixed site and no other count "
                f"of it. Count by label instead: {labels}."
            )

    def bounds_of(share: Share) -> Bounds | None:
        parts = [given[label] for label in share.labels if label in given]
        if not parts:
            return by_element.get(share.state.species)
        if len(parts) < len(share.labels):
            raise MixsiteError(
                f"{source}: {share.name} are counted together. Give a count for each of them, or "
                f"one for {share.state.species}."
            )
        return sum(low for low, _ in parts), sum(high for _, high in parts)

    settled = []
    for one in sublattices:
        bounds = [bounds_of(share) for share in one.shares]
        if any(share.span for share in one.shares) and not any(bounds):
            if bulk:
                settled.append(one)
                continue
            bounds = [_whole_span(source, share, one.size) for share in one.shares]
        ranged = settings.all_compositions or any(ends and ends[0] < ends[1] for ends in bounds)
        if ranged or bounds.count(None) == 1:
            bounds = [ends or (0, one.size) for ends in bounds]
        open_ends = [ends or (0, one.size) for ends in bounds]
        fewest, most = (sum(ends) for ends in zip(*open_ends, strict=True))
        if fewest > one.size or most < one.size:
            hint = f" For empty ones add vacancy@{one.shares[-1].labels[0]}={one.size - most}."
            raise MixsiteError(
                f"{source}: the counts on {one.label} add up to "
                f"{fewest if fewest > one.size else most}, but this supercell has {one.size} such "
                f"positions. Correct the counts.{hint if most < one.size else ''}"
            )
        if None not in bounds:
            bounds = [
                (max(low, one.size - most + high), min(high, one.size - fewest + low))
                for low, high in open_ends
            ]
        settled.append(one.with_bounds(bounds))
    return settled


def _whole_span(source: str, share: Share, size: int) -> Bounds:
    """The whole numbers of atoms in a share's range; the nearest, for a share that has none."""
    low, high = share.span or (round(share.requested),) * 2
    fewest, most = math.ceil(low - 1e-3), math.floor(high + 1e-3)
    if fewest > most:
        raise MixsiteError(
            f"{source}: the range of {share.name} holds no whole number of atoms on {size} "
            "positions. Use a larger supercell, or widen the range."
        )
    return fewest, most
