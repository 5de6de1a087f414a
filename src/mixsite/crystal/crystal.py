"""A crystal as its CIF describes it: sites that may be shared or partly empty."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from mixsite.crystal.elements import SYMBOLS
from mixsite.crystal.molecule import Molecule
from mixsite.crystal.symmetry import Tolerance


@dataclass(frozen=True)
class Occupant:
    """One element's share of a site."""

    label: str
    """Unique within the crystal; the name by which explicit counts refer to it."""
    element: str
    occupancy: float
    charge: float | None = None
    """The oxidation state, where the file gives one."""

    @property
    def kind(self) -> tuple[str, float, float | None]:
        """Equal for occupants that differ only in name."""
        return self.element, round(self.occupancy, 6), self.charge


@dataclass(frozen=True, eq=False)
class Site:
    """Equivalent positions, and the elements that share them, each named once."""

    occupants: tuple[Occupant, ...]
    positions: np.ndarray
    """(multiplicity, 3) fractional coordinates in [0, 1), exactly symmetric."""
    molecules: tuple[Molecule, ...] = ()
    """If this is the site of a disorder group, its orientation at each position. The one occupant
    then has the group's formula as its element."""
    assembly: str = ""
    """The same for the sites of disorder groups that are each other's alternatives."""

    @property
    def label(self) -> str:
        return "/".join(occupant.label for occupant in self.occupants)

    @property
    def occupancy(self) -> float:
        """The share of the positions that is filled."""
        return sum(occupant.occupancy for occupant in self.occupants)


@dataclass(frozen=True, eq=False)
class Crystal:
    source: str
    """The file's name, for messages."""
    cell: np.ndarray
    """(3, 3) lattice vectors as rows, in Å."""
    sites: tuple[Site, ...]
    rotations: np.ndarray
    """(operations, 3, 3) integers. With `translations`, x -> R x + t on fractional coordinates,
    centring included. They keep each mixed site to itself, but may exchange two fully occupied
    sites of one element where the file's space group is lower than the true one."""
    translations: np.ndarray
    notes: tuple[str, ...] = ()
    """What reading changed or assumed, for the user."""
    missing_hydrogen: str = ""
    """If the file has hydrogen without positions, the cause and the remedy. The orderings can
    still be counted, but listing them is refused: DFT on those structures would be wrong."""
    tolerance: Tolerance = "auto"
    """The tolerance with which its symmetry was found."""
    grouped_sites: tuple[Site, ...] = ()
    """If there are disorder groups: `sites` again, with a site for each group in place of its
    atoms."""
    torn_molecules: str = ""
    """If orderings would break molecules apart, the cause and the remedy. They can be counted,
    but listing or sampling them is refused."""

    def with_groups_as_sites(self) -> "Crystal":
        """The crystal that is ordered: each disorder group is one occupant of one site."""
        return replace(self, sites=self.grouped_sites or self.sites, grouped_sites=())

    def with_occupants(self, change: Callable[[Occupant], Occupant]) -> "Crystal":
        """A copy with `change` applied to each occupant, in the order of the sites."""
        sites = (replace(site, occupants=tuple(map(change, site.occupants))) for site in self.sites)
        return replace(self, sites=tuple(sites))

    @property
    def positions(self) -> np.ndarray:
        """(positions, 3): the fractional coordinates of the whole cell, site after site."""
        return np.concatenate([site.positions for site in self.sites])

    @property
    def site_indices(self) -> np.ndarray:
        """For each of `positions`, the index of its site."""
        return np.repeat(range(len(self.sites)), [len(site.positions) for site in self.sites])

    @property
    def composition(self) -> dict[str, float]:
        """Atoms of each element in the cell."""
        atoms: dict[str, float] = defaultdict(float)
        for site in self.sites:
            for occupant in site.occupants:
                held = [SYMBOLS[z] for one in site.molecules[:1] for z in one.numbers]
                for element in held or [occupant.element]:
                    atoms[element] += occupant.occupancy * len(site.positions)
        return dict(atoms)
