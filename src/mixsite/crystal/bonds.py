"""Covalent bonds, and the molecules that ordering atom by atom would tear apart."""

from dataclasses import replace
from functools import cache

import gemmi

from mixsite.crystal.crystal import Crystal
from mixsite.crystal.distances import contact_limit, neighbours
from mixsite.crystal.rows import listing

_CENTRES = {"B", "C", "N", "P", "S", "Cl", "As", "Se", "Br", "I", "Si"}
_LIGANDS = {"H", "C", "N", "O", "F"}
"""A bond between one of each makes a molecule or a complex ion."""
_WHOLE = 0.9
"""The occupancy from which missing atoms are point defects, which are meant."""


@cache
def is_metal(element: str) -> bool:
    return gemmi.Element(element).is_metal


@cache
def bond_limit(first: str, second: str) -> float:
    """The longest covalent bond between two elements, in Å."""
    if {first, second} == {"Cl", "O"}:
        return 1.6  # Any further apart, they are a chloride and the water that replaces it.
    return gemmi.Element(first).covalent_r + gemmi.Element(second).covalent_r + 0.3


def torn_bonds(crystal: Crystal) -> str:
    """The cause and the remedy, if orderings would leave bonded atoms without their partners.

    That is so where one end of a covalent bond is often empty. An atom that is only split over
    close positions is always there, and is no cause unless its partner is split too.
    """
    sites = tuple(site for site in crystal.sites if not site.molecules)
    if all(site.occupancy >= _WHOLE for site in sites):
        return ""
    main = [max(site.occupants, key=lambda one: one.occupancy).element for site in sites]
    covalent = [k for k, element in enumerate(main) if element in _CENTRES | _LIGANDS]
    ungrouped = replace(crystal, sites=sites)
    positions, owners = ungrouped.positions, ungrouped.site_indices
    bonds = []
    for k in covalent:
        if sites[k].occupancy >= _WHOLE:
            continue
        _, near, distances = neighbours(crystal.cell, sites[k].positions[:1], positions, 2.5)
        gaps = {n: distances[owners[near] == n] for n in set(owners[near].tolist())}
        present = sum(
            sites[n].occupancy * (apart < contact_limit(main[k], main[n])).sum()
            for n, apart in gaps.items()
        )
        for other in sorted(gaps.keys() & covalent):
            first, second = main[k], main[other]
            apart = gaps[other][gaps[other] >= contact_limit(first, second)]
            share = sites[other].occupancy
            # A centre that is missing from among ordered ligands leaves an ordinary vacancy.
            vacancy = first not in _LIGANDS and share >= _WHOLE
            torn = not vacancy and is_torn(first, present, second, share)
            if torn and (apart < bond_limit(first, second)).any():
                bonds.append("-".join(sites[end].label for end in sorted((k, other))))
    if not bonds:
        return ""
    return (
        f"ordering its partly filled sites atom by atom would break the bonds {listing(bonds)}, "
        "and give fragments of molecules. Say which atoms belong together with "
        "_atom_site_disorder_assembly and _atom_site_disorder_group, or keep one orientation."
    )


def is_torn(first: str, first_share: float, second: str, second_share: float) -> bool:
    """Whether two bonded atoms, each there for a share of the time, would give fragments."""
    for centre, share, ligand, filling in (
        (first, first_share, second, second_share),
        (second, second_share, first, first_share),
    ):
        if centre in _CENTRES and ligand in _LIGANDS and min(share, filling) < _WHOLE:
            return True
        # A proton may come and go, but not without its oxygen.
        if (centre, ligand) == ("O", "H") and share < _WHOLE:
            return True
    return False
