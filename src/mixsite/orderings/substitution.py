"""`substitute`: which sites of a crystal take another element, or vacancies."""

from dataclasses import dataclass, replace

import numpy as np

from mixsite.crystal.crystal import Crystal
from mixsite.crystal.elements import NUMBERS
from mixsite.errors import MixsiteError
from mixsite.lattice.geometry import Geometry
from mixsite.orderings.settings import OrderingSettings, fraction_range


@dataclass(frozen=True)
class Substitution:
    """`element` takes the place of the occupant `host` on from `low` to `high` of one site."""

    name: str
    """As the user wrote it."""
    element: str
    site: int
    host: str
    low: float
    high: float

    @property
    def label(self) -> str:
        return f"{self.element}@{self.host}"


def substitutions(crystal: Crystal, settings: OrderingSettings) -> list[Substitution]:
    """The settings' substitutions, site by site. A name that is an element means all its sites."""
    occupants = [(index, one) for index, site in enumerate(crystal.sites) for one in site.occupants]
    found: list[Substitution] = []
    for name, value in settings.substitute.items():
        element, _, target = name.partition("@")
        problem = f"{crystal.source}: cannot substitute {name}:"
        if element != "vacancy" and not NUMBERS.get(element):
            raise MixsiteError(f"{problem} {element} is no element. Give its symbol, or vacancy.")
        hosts = [pair for pair in occupants if pair[1].element == target]
        hosts = hosts or [pair for pair in occupants if pair[1].label == target]
        if not hosts:
            labels = ", ".join([one.label for _, one in occupants][:30])
            raise MixsiteError(
                f"{problem} the crystal has no element or label {target}. Its labels: {labels}."
            )
        low, high = fraction_range(name, value)
        for site, host in hosts:
            others = [old for old in found if old.host == host.label]
            if element in (host.element, *(old.element for old in others)):
                raise MixsiteError(f"{problem} {host.label} has {element} already. Name it once.")
            if max(high, low + sum(old.low for old in others)) > host.occupancy + 1e-3:
                raise MixsiteError(
                    f"{problem} {host.label} fills only {host.occupancy:g} of its site, which is "
                    "less than is to replace it. Lower the fractions."
                )
            found.append(Substitution(name, element, site, host.label, low, high))
    return found


def keeping_sites(geometry: Geometry, homes: np.ndarray) -> Geometry:
    """The geometry without the operations that take a mixed site out of its sublattice.

    A crystal's operations may exchange two ordered sites, of which only one was then substituted.
    """
    firsts = geometry.mixed[np.unique(homes[geometry.mixed], return_index=True)[1]]
    if geometry.molecules:
        firsts = firsts[[geometry.molecules[site] is None for site in firsts]]
    moved = geometry.positions[firsts] @ geometry.rotations.transpose(0, 2, 1)
    images = geometry.nearest_sites(moved + geometry.translations[:, None])
    kept = (homes[images] == homes[firsts]).all(axis=1)
    return replace(
        geometry, rotations=geometry.rotations[kept], translations=geometry.translations[kept]
    )
