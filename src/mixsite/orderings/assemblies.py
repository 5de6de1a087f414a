"""The populations of disorder groups, whose alternatives must fill each place once between them."""

from collections import defaultdict
from dataclasses import replace

from mixsite.crystal.crystal import Crystal, Site
from mixsite.errors import MixsiteError
from mixsite.lattice.states import VACANCY, SiteState
from mixsite.orderings.settings import OrderingSettings
from mixsite.orderings.shares import Share, Sublattice, merge


def assembly_sublattices(
    crystal: Crystal, settings: OrderingSettings, bulk: bool, notes: list[str]
) -> list[Sublattice]:
    """Those of the crystal's disorder groups, with the given counts applied.

    Alternatives with one formula share a sublattice, and so may take each other's places, where
    the settings free them, where the cell is too small for their occupancies, and in the `bulk`.
    """
    assemblies: dict[str, dict[int, Site]] = defaultdict(dict)
    for index, site in enumerate(crystal.sites):
        if site.molecules:
            assemblies[site.assembly][index] = site
    found = []
    for sites in assemblies.values():
        alike = defaultdict(list)
        for one in _populations(crystal.source, sites, settings):
            if one.shares[-1].bounds:
                found.append(one)
            else:
                alike[one.numbers].append(one)
        for pool in alike.values():
            named = settings.exchange if isinstance(settings.exchange, list) else []
            free = bulk or settings.exchange is True or settings.all_compositions
            free = free or any(one.label in named for one in pool)
            tight = not free and any(one.too_small(settings.occupancy_tolerance) for one in pool)
            if tight and len(pool) > 1:
                notes.append(
                    f"This cell is too small for the occupancies of {merge(pool).label}, so each "
                    "place may hold any of these groups."
                )
            found += [merge(pool)] if free or tight else pool
    return found


def _populations(
    source: str, sites: dict[int, Site], settings: OrderingSettings
) -> list[Sublattice]:
    """One for each group of an assembly. Those without a count share the places that are left."""
    asked = {site.label: site.occupancy * len(site.positions) for site in sites.values()}
    given = {}
    for site in sites.values():
        if (count := settings.counts.get(site.label)) is not None:
            if not isinstance(count, int) or count > len(site.positions):
                raise MixsiteError(
                    f"{source}: the disorder group {site.label} needs one count, of at most "
                    f"{len(site.positions)}. To let its population vary, set exchange instead."
                )
            given[site.label] = count
    left = max(0, sum(asked.values()) - sum(given.values()))
    uncounted = sum(atoms for label, atoms in asked.items() if label not in given)
    sublattices = []
    for index, site in sites.items():
        label, size = site.label, len(site.positions)
        groups = given[label] if label in given else round(asked[label] * left / uncounted, 9)
        charge = settings.charges.get(label, site.occupants[0].charge)
        shares: tuple[Share, ...] = (
            Share(SiteState(VACANCY, valence=0.0), (f"vacancy@{label}",), size - groups),
            Share(SiteState(site.molecules[0].state, valence=charge), (label,), groups),
        )
        if label in given:
            shares = tuple(replace(s, bounds=(round(s.requested),) * 2) for s in shares)
        sublattices.append(Sublattice((index,), label, size, shares, site.assembly))
    return sublattices
