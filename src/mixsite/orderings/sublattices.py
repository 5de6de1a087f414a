"""Groups of sites over which species spread, and the numbers of atoms asked for on each."""

from collections import defaultdict
from dataclasses import replace
from functools import partial

from mixsite.crystal.crystal import Crystal, Site
from mixsite.crystal.elements import NUMBERS
from mixsite.errors import MixsiteError
from mixsite.lattice.states import VACANCY, SiteState
from mixsite.orderings.assemblies import assembly_sublattices
from mixsite.orderings.given_counts import apply_counts
from mixsite.orderings.settings import OrderingSettings
from mixsite.orderings.shares import Share, Sublattice, merge
from mixsite.orderings.substitution import Substitution, substitutions

MAX_MIXED_SITES = 2_000
MAX_SPECIES = 16
ROUNDING = 0.005
"""How far an occupancy written with two decimals may be from the value meant."""

_ANIONS = {"N", "O", "F", "S", "Cl", "Se", "Br", "Te", "I"}


def find_sublattices(
    crystal: Crystal, settings: OrderingSettings, *, bulk: bool = False
) -> tuple[list[Sublattice], list[str]]:
    """The supercell's sublattices with the given counts applied, and notes for the user.

    For the `bulk`, nothing is done to make whole atoms fit.
    """
    notes: list[str] = []
    swaps = substitutions(crystal, settings)
    labels = [occupant.label for site in crystal.sites for occupant in site.occupants]
    elements = {occupant.element for site in crystal.sites for occupant in site.occupants}
    elements &= NUMBERS.keys()  # A disorder group has a formula there.
    guests = {name: name.partition("@") for name in settings.counts if name not in labels}
    guests = {name: parts for name, parts in guests.items() if parts[1]}
    for name, (species, _, host) in guests.items():
        if host not in labels or not (species == "vacancy" or NUMBERS.get(species)):
            raise _unknown(crystal, "counts", name, labels)
        elements.add(species)
    elements |= {swap.element for swap in swaps}
    labels += [swap.label for swap in swaps]
    for key, names, known in (
        ("counts", settings.counts, {*labels, *elements, *guests}),
        ("charges", settings.charges, {*labels, *elements, *guests}),
        ("exchange", settings.exchange if isinstance(settings.exchange, list) else [], {*labels}),
    ):
        for name in names:
            if name not in known:
                raise _unknown(crystal, key, name, labels)

    # The sites of disorder groups come last, so the others keep their indices.
    sublattices = [
        _from_site(index, site, settings, list(guests), notes)
        for index, site in enumerate(crystal.sites)
        if not site.molecules
    ]
    groups = {site.label for site in crystal.sites if site.molecules}
    if hosts := groups & {*(swap.host for swap in swaps), *(host for *_, host in guests.values())}:
        raise MixsiteError(
            f"{crystal.source}: {min(hosts)} is a disorder group, which nothing can replace. Give "
            "it a count, or add the other species to the file as a group of the same assembly."
        )
    alike = defaultdict(list)
    for index in sorted({swap.site for swap in swaps}):
        own = [swap for swap in swaps if swap.site == index]
        sublattices[index] = one = _substituted(sublattices[index], own, settings)
        alike[one.numbers, tuple(swap.name for swap in own)].append(one)
    # What is substituted for an element may choose among that element's sites.
    for pool in alike.values():
        sublattices = _pooled(sublattices, pool)
    for pool in _pools(sublattices, settings) if settings.exchange or not bulk else []:
        sublattices = _pooled(sublattices, pool)
        if len(pool) > 1 and not settings.exchange:
            notes.append(
                f"{merge(pool).label} are alike and too small to round apart, so they share "
                "their atoms."
            )
    for sublattice in sublattices:
        if len(sublattice.shares) > MAX_SPECIES:
            raise MixsiteError(
                f"{crystal.source}: {sublattice.label} has {len(sublattice.shares)} species, and "
                f"the limit is {MAX_SPECIES}. Remove the trace elements."
            )
    settled = apply_counts(crystal.source, sublattices, settings, bulk, groups)
    return settled + assembly_sublattices(crystal, settings, bulk, notes), notes


def _pooled(sublattices: list[Sublattice], pool: list[Sublattice]) -> list[Sublattice]:
    """The list with one sublattice in place of those of the pool."""
    if len(pool) < 2:
        return sublattices
    sublattices = [merge(pool) if old is pool[0] else old for old in sublattices]
    return [old for old in sublattices if not any(old is one for one in pool)]


def _substituted(
    sublattice: Sublattice, swaps: list[Substitution], settings: OrderingSettings
) -> Sublattice:
    """One site's sublattice with its substitutions. A range is requested at its middle."""
    size, shares = sublattice.size, list(sublattice.shares)
    for place, host in enumerate(sublattice.shares):
        taken = [swap for swap in swaps if swap.host in host.labels]
        if not taken:
            continue
        low = sum(swap.low for swap in taken) * size
        high = sum(swap.high for swap in taken) * size
        # Ranges that together could overfill the site share it evenly with the host.
        part = 0.5
        if high > max(low, host.requested):
            part = max(0, host.requested - low) / (high - low) * len(taken) / (len(taken) + 1)
        shares[place] = replace(
            host,
            requested=max(0, round(host.requested - low - part * (high - low), 9)),
            span=(max(0, host.requested - high), host.requested - low) if low < high else None,
        )
        for swap in taken:
            atoms = (swap.low + part * (swap.high - swap.low)) * size
            span = (swap.low * size, swap.high * size) if swap.low < swap.high else None
            shares.append(replace(_share(settings, swap.label, swap.element, atoms), span=span))
    return merge([replace(sublattice, shares=tuple(shares))])


def _unknown(crystal: Crystal, key: str, name: str, labels: list[str]) -> MixsiteError:
    shown = ", ".join(labels[:30]) + (", ..." if len(labels) > 30 else "")
    return MixsiteError(
        f"{crystal.source}: {key} names {name}, which is not in the crystal. Its labels: {shown}."
    )


def _share(
    settings: OrderingSettings, label: str, element: str, atoms: float, valence: float | None = None
) -> Share:
    """The share of an element or "vacancy". The settings' charges override `valence`."""
    if element == "vacancy":
        return Share(SiteState(VACANCY, valence=0.0), (label,), atoms)
    valence = settings.charges.get(label, settings.charges.get(element, valence))
    return Share(SiteState(NUMBERS[element], valence=valence), (label,), atoms)


def _from_site(
    index: int, site: Site, settings: OrderingSettings, guests: list[str], notes: list[str]
) -> Sublattice:
    size, share = len(site.positions), partial(_share, settings)
    shares = [
        share(one.label, one.element, one.occupancy * size, one.charge) for one in site.occupants
    ]
    own = [one.label for one in site.occupants]
    added = [name for name in guests if name.partition("@")[2] in own]
    vacancy = next((name for name in added if name.startswith("vacancy@")), None)
    shares += [share(name, name.partition("@")[0], 0) for name in added if name != vacancy]

    empty = max(0.0, size - sum(one.requested for one in shares))
    whole = all(abs(one.requested - round(one.requested)) < 0.05 for one in shares)
    if empty <= (ROUNDING * len(own) + 1e-9) * size and not (whole and empty > 0.5):
        if empty > 0.0011 * size:
            notes.append(f"{site.label} adds up to {1 - empty / size:.4g} and is taken as full.")
        empty = 0
    # On a site of one element, fewer atoms than positions can only mean vacancies.
    emptied = len(shares) == 1 and settings.counts.get(own[0], size) != size
    if empty or emptied or vacancy:
        shares.append(share(vacancy or f"vacancy@{own[0]}", "vacancy", empty))
    sublattice = merge([Sublattice((index,), site.label, size, tuple(shares))])
    for one in sublattice.shares:
        if len(one.labels) > 1:
            notes.append(f"{one.name} are one element on one site, so they count as one species.")
    return sublattice


def _pools(sublattices: list[Sublattice], settings: OrderingSettings) -> list[list[Sublattice]]:
    """The groups of sites that share their atoms."""

    def names(sublattice: Sublattice) -> set[str]:
        return {label for share in sublattice.shares for label in share.labels}

    if isinstance(settings.exchange, list) and settings.exchange:
        return [[one for one in sublattices if names(one) & set(settings.exchange)]]
    pools: dict[object, list[Sublattice]] = defaultdict(list)
    for one in sublattices:
        if not one.mixed or (not settings.exchange and any(s.span for s in one.shares)):
            continue
        if settings.exchange:
            atoms = [share for share in one.shares if share.state.number != VACANCY]
            main = max(atoms, key=lambda share: share.requested).state
            pools[main.valence < 0 if main.valence else main.species in _ANIONS].append(one)
        elif one.too_small(settings.occupancy_tolerance) and not (
            settings.all_compositions or names(one) & set(settings.counts)
        ):
            occupancies = tuple(round(share.requested / one.size, 4) for share in one.shares)
            pools[one.numbers, occupancies].append(one)
    return list(pools.values())
