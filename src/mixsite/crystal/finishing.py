"""From an expanded cell to the crystal: the audit, split sites, symmetry and disorder groups."""

from collections.abc import Callable
from dataclasses import replace

from mixsite.crystal.audit import (
    MISSING_HYDROGEN,
    Claims,
    Finding,
    check_distances,
    crowds,
    refuse,
)
from mixsite.crystal.bonds import torn_bonds
from mixsite.crystal.crystal import Crystal, Site
from mixsite.crystal.disorder import UnclearGroups, find_assemblies
from mixsite.crystal.expansion import Expansion
from mixsite.crystal.grouped_sites import group_sites, with_groups
from mixsite.crystal.limits import MAX_TOLERANCE
from mixsite.crystal.rows import listing
from mixsite.crystal.symmetrise import symmetrise
from mixsite.crystal.symmetry import Tolerance
from mixsite.errors import MixsiteError


def finish(
    expansion: Expansion,
    claims: Claims,
    findings: list[Finding],
    audit: bool,
    tolerance: Tolerance,
    label: Callable[[Crystal], Crystal],
) -> Crystal:
    """Enforce the audit, complete the symmetry, let `label` name the sites and find the groups."""
    crystal = _without_zero_charges(replace(expansion.crystal, tolerance=tolerance))
    if tolerance not in ("auto", None) and not (
        isinstance(tolerance, int | float) and 0 < tolerance <= MAX_TOLERANCE
    ):
        raise MixsiteError(
            f"{crystal.source}: the symmetry tolerance is {tolerance!r}. Give a distance in Å, "
            f"above 0 and at most {MAX_TOLERANCE}, or auto."
        )
    if audit:
        refuse([f for f in findings if f.kind != MISSING_HYDROGEN], crystal.source)
        refuse(check_distances(crystal), crystal.source)
        missing = (f"{f.cause}. {f.remedy}." for f in findings if f.kind == MISSING_HYDROGEN)
        crystal = replace(_fit_split_sites(crystal), missing_hydrogen=next(missing, ""))
    stated = _noting(crystal, *(f"{cause}." for _, cause, _ in findings))
    crystal = label(stated if tolerance is None else symmetrise(stated, tolerance))
    try:
        if assemblies := find_assemblies(expansion, claims.rows):
            groups = group_sites(crystal, assemblies)
            own = group_sites(label(stated), assemblies)
            # The atoms may have more symmetry than the way in which they are grouped.
            if _placed(groups) != _placed(own):
                crystal, groups = label(stated), own
            crystal = with_groups(crystal, groups)
        torn = torn_bonds(crystal.with_groups_as_sites()) if audit else ""
    except UnclearGroups as error:
        torn = f"{error}. Correct _atom_site_disorder_assembly and _group, or keep one orientation."
    if torn:
        crystal = replace(_noting(crystal, torn), torn_molecules=torn if audit else "")
    return crystal


def _placed(groups: list[Site]) -> tuple[int, float]:
    """The number of positions, and of the groups on them."""
    sizes = [(len(site.positions), site.occupancy) for site in groups]
    return sum(size for size, _ in sizes), round(sum(size * share for size, share in sizes), 6)


def _noting(crystal: Crystal, *notes: str) -> Crystal:
    return replace(crystal, notes=(*crystal.notes, *(n[0].upper() + n[1:] for n in notes)))


def _without_zero_charges(crystal: Crystal) -> Crystal:
    """Many programs write 0 for every oxidation number that they were not told."""
    charges = {occupant.charge for site in crystal.sites for occupant in site.occupants}
    if charges - {None} != {0} or len(crystal.composition) == 1:
        return crystal
    return crystal.with_occupants(lambda one: replace(one, charge=None))


def _fit_split_sites(crystal: Crystal) -> Crystal:
    """Scale the positions of a split atom that were refined to a little more than one atom."""
    if all(site.occupancy >= 1 for site in crystal.sites):
        return crystal
    excess: dict[int, float] = {}
    for crowd in crowds(crystal):
        if all(crystal.sites[index].occupancy < 1 for index in crowd.sites):
            excess |= {index: max(crowd.filling, excess.get(index, 1)) for index in crowd.sites}
    if not excess:
        return crystal
    sites = list(crystal.sites)
    for index, total in excess.items():
        scaled = (replace(one, occupancy=one.occupancy / total) for one in sites[index].occupants)
        sites[index] = replace(sites[index], occupants=tuple(scaled))
    names = listing([f"{sites[index].label} ({total:.4g})" for index, total in excess.items()])
    note = f"Scaled the occupancies of split sites to add up to 1: {names}."
    return _noting(replace(crystal, sites=tuple(sites)), note)
