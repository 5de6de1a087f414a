"""Where a pretrained potential's energies are on two scales.

Their training data have a Hubbard U on eight transition metals wherever a cell holds oxygen or
fluorine, and none elsewhere. That shifts each such atom by about 2 eV. The published corrections
(Wang et al., doi:10.1038/s41598-021-94550-5) apply to whole cells. A potential sees only an atom's
surroundings and blends the two scales, so no correction mends the orderings in between.
"""

import numpy as np

from mixsite.calculators.espresso.chemistry import elements_of, site_elements
from mixsite.calculators.espresso.method import HUBBARD
from mixsite.calculators.potential.settings import PotentialSettings
from mixsite.crystal.distances import find_bonds
from mixsite.errors import MixsiteError
from mixsite.lattice.geometry import Geometry
from mixsite.orderings.mixture import Mixture

METALS = {shell.partition("-")[0] for shell in HUBBARD}
ANIONS = {"O", "F"}
BOND = 2.7
"""Å: longer than these metals' bonds to O and F, and shorter than their second shells."""
RARE = 0.01
"""The share of metal atoms with no such bond up to which a crystal still counts as an oxide."""


def has_two_scales(potential: PotentialSettings, geometry: Geometry) -> bool:
    """Whether the elements are such that the potential's two scales could meet."""
    elements = set(elements_of(geometry))
    mixes = potential.built_in and potential.built_in.mixes_hubbard
    return bool(mixes and elements & METALS and elements & ANIONS)


def lacks_hubbard(symbols: list[str]) -> bool:
    """Whether the training data would have given this cell's metals no U."""
    return bool(METALS.intersection(symbols)) and not ANIONS.intersection(symbols)


def crossing_metals(mixture: Mixture) -> list[str]:
    """The metals that the crystal's compositions put now beside O or F, and now not."""
    parent = mixture.parent
    least, most = np.transpose([_anion_share(mixture, site) for site in range(len(parent.allowed))])
    bonds = find_bonds(parent.cell, parent.positions, parent.positions, BOND)
    bonds, crossing = bonds.take(bonds.distances > 0.5), set()
    for site, states in enumerate(parent.allowed):
        around = bonds.j[bonds.i == site]
        sometimes_bare = most[around].any() and np.prod(1 - least[around]) > RARE
        if sometimes_bare or (most.any() and not least.any()):
            crossing |= METALS.intersection(site_elements(parent, states))
    return sorted(crossing)


def check_one_scale(potential: PotentialSettings, mixture: Mixture) -> None:
    """Refuse a study from the potential alone whose energies it cannot compare."""
    if metals := crossing_metals(mixture):
        raise MixsiteError(
            f"{potential.label} learnt {', '.join(metals)} with a Hubbard U beside O or F, and "
            "without one elsewhere. This crystal has both cases, whose energies it misjudges by "
            "about 2 eV per atom. Remove `learning.budget: 0` so that DFT corrects them, keep to "
            "compositions rich in O or F, or name a potential that was trained without U."
        )


def _anion_share(mixture: Mixture, site: int) -> tuple[float, float]:
    """The least and the most of a site that O and F may fill."""

    def is_anion(state: int) -> bool:
        return bool(ANIONS.intersection(site_elements(mixture.parent, (state,))))

    if mixture.homes[site] < 0:
        return (float(is_anion(mixture.parent.allowed[site][0])),) * 2
    pool = mixture.pools[mixture.homes[site]]
    anions = np.array([is_anion(state) for state in pool.species])
    least = max(pool.low[anions].sum(), 1 - pool.high[~anions].sum())
    most = min(pool.high[anions].sum(), 1 - pool.low[~anions].sum())
    return round(least, 9), round(most, 9)
