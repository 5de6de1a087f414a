"""A crystal's occupied Wyckoff sites, in an order that does not depend on how it was written."""

import logging
from dataclasses import dataclass
from itertools import chain, combinations, groupby, permutations, product

import numpy as np
from moyopy import Cell, MoyoDataset

from mixsite.classify.geometry.elements import element_data
from mixsite.classify.geometry.local_functions import gaussian_sum
from mixsite.classify.geometry.readings import atom_table
from mixsite.crystal.crystal import Crystal
from mixsite.crystal.elements import GRAMS_PER_CM3
from mixsite.crystal.symmetry import TOLERANCE
from mixsite.errors import MixsiteError

# It would remark on every supercell that is less symmetric than its crystal.
logging.getLogger("moyo").setLevel(logging.ERROR)

MAX_SITES = 6

# Weights with no linear relation, so that different matrices have different weighted sums.
_GENERIC = np.sin(np.arange(1, MAX_SITES**2 + 1) ** 2).reshape(MAX_SITES, MAX_SITES)


@dataclass(frozen=True, eq=False)
class WyckoffSites:
    space_group: int
    letters: str
    """One per occupied site, in one of the standard settings."""
    lattice: np.ndarray
    """a, b and c of the conventional cell, in Å."""
    atoms: int
    """Positions in the conventional cell."""
    density: float
    """g/cm³."""
    radius: np.ndarray
    """Per site, Σ occupancy × radius."""
    electronegativity: np.ndarray
    local: np.ndarray | None
    """(sites, sites) local functions; None beyond MAX_SITES, which no network takes."""


def wyckoff_sites(crystal: Crystal) -> WyckoffSites:
    """Sites go by multiplicity, as Wyckoff letters do, then by electronegativity and radius.

    The letters themselves cannot fix the order: they change with the origin.
    """
    elements = element_data()
    positions, numbers, occupancies = atom_table(crystal)
    mass = occupancies.sum(axis=0) @ elements.mass[numbers]
    kinds: dict[bytes, int] = {}
    types = [kinds.setdefault(row.tobytes(), len(kinds)) for row in occupancies.round(4)]
    try:
        # moyo gives spglib's answers, and takes a twelfth of its time on a typical collection.
        cell = Cell(crystal.cell.tolist(), positions.tolist(), types)
        found = MoyoDataset(cell, symprec=TOLERANCE)
    except ValueError as error:
        raise MixsiteError(
            f"{crystal.source}: no symmetry can be found ({error}). Check for repeated atoms."
        ) from error

    # Everything else is read from the idealised primitive cell, which all settings share.
    primitive, conventional = found.prim_std_cell, found.std_cell
    orbits = np.zeros(primitive.num_atoms, dtype=int)
    orbits[found.mapping_std_prim] = found.orbits
    heads, multiplicity = np.unique(orbits, return_counts=True)
    radius = occupancies[heads] @ elements.radius[numbers]
    electronegativity = occupancies[heads] @ elements.electronegativity[numbers]
    keys = list(zip(multiplicity, electronegativity.round(8), radius.round(8), strict=True))
    order = sorted(range(len(heads)), key=keys.__getitem__)

    local = None
    if len(heads) <= MAX_SITES:
        ideal = np.array(primitive.positions)
        members = [ideal[orbits == head] for head in heads]
        sums = _lattice_sums(np.array(primitive.basis), members, radius)
        # Sites alike in all three are told apart by their surroundings.
        ties = [permutations(tied) for _, tied in groupby(order, keys.__getitem__)]
        orders = np.array([list(chain(*choice)) for choice in product(*ties)])
        scores = sums[orders[:, :, None], orders[:, None]] * _GENERIC[: len(keys), : len(keys)]
        order = orders[scores.sum(axis=(1, 2)).argmax()].tolist()
        local = (np.subtract.outer(electronegativity, electronegativity) * sums)[order][:, order]
    letters = found.wyckoffs
    return WyckoffSites(
        space_group=found.number,
        letters="".join(letters[head] for head in heads[order]),
        lattice=np.linalg.norm(conventional.basis, axis=1),
        atoms=conventional.num_atoms,
        density=float(GRAMS_PER_CM3 * mass / abs(np.linalg.det(crystal.cell))),
        radius=radius[order],
        electronegativity=electronegativity[order],
        local=local,
    )


def _lattice_sums(cell: np.ndarray, members: list[np.ndarray], radius: np.ndarray) -> np.ndarray:
    heights = 1 / np.linalg.norm(np.linalg.inv(cell), axis=0)
    sums = np.zeros((len(members), len(members)))
    by_size = sorted(range(len(members)), key=lambda site: len(members[site]))
    for few, many in combinations(by_size, 2):
        width = max(radius[few] + radius[many], 1e-6)
        sums[many, few] = gaussian_sum(cell, heights, members[few] - members[many][0], width)
        # Both sums count the same pairs, shared among different numbers of central atoms.
        sums[few, many] = sums[many, few] * len(members[many]) / len(members[few])
    return sums
