"""Unrelaxed structures of one cell, whose sites can be read off with no search."""

from typing import TYPE_CHECKING

import numpy as np

from mixsite.crystal.distances import close_pairs, nearest
from mixsite.crystal.elements import SYMBOLS
from mixsite.crystal.symmetry import find_symmetry
from mixsite.errors import MixsiteError
from mixsite.lattice.geometry import Geometry
from mixsite.lattice.states import VACANCY
from mixsite.lattice.structures import ids_of

if TYPE_CHECKING:
    from ase import Atoms

_CLOSEST_SITES = 0.3
"""Å. Positions closer than this are one site relaxed differently, not two sites."""
_MOST_SITES_PER_ATOM = 4
_FEWEST_HOST_SITES = 6
"""Fewer would take a small cell's own atoms for dopants, as the A of ABO3 among the oxygen."""


class NoSharedLattice(MixsiteError):
    """The structures are not orderings of one set of sites in one cell."""


def same_shape(cell: np.ndarray, others: np.ndarray, tolerance: float) -> np.ndarray:
    """Whether each of `others` is `cell`, perhaps rotated, to a tenth of `tolerance` per Å."""
    stretches = np.linalg.svd(np.linalg.inv(cell) @ others, compute_uv=False)
    return np.abs(stretches - 1).max(axis=-1) <= tolerance / 10


def read_off(
    geometry: Geometry, frames: list["Atoms"], tolerance: float
) -> tuple[np.ndarray, np.ndarray]:
    """(frames, mixed sites) occupations, and whether each frame is within `tolerance` Å of them."""
    owners, points, species = stack(frames)
    sites, offsets = nearest(geometry.cell, geometry.positions, points)
    numbers = np.zeros((len(frames), len(geometry.positions)), dtype=np.uint8)
    close = np.linalg.norm(offsets, axis=1) <= tolerance
    numbers[owners[close], sites[close]] = species[close]
    fits = (
        ((numbers > 0).sum(axis=1) == np.bincount(owners))
        & geometry.admitted[np.arange(numbers.shape[1]), numbers].all(axis=1)
        & same_shape(geometry.cell, np.array([frame.cell.array for frame in frames]), tolerance)
    )
    return np.ascontiguousarray(numbers[:, geometry.mixed]), fits


def on_union(frames: list["Atoms"], tolerance: float) -> tuple[Geometry, np.ndarray]:
    """The sites that the frames fill between them, and the (frames, sites) atomic numbers."""
    cell = frames[0].cell.array.copy()
    ids = ids_of(frames)
    alike = same_shape(cell, np.array([x.cell.array for x in frames]), tolerance)
    if not alike.all():
        raise _no_lattice(f"{ids[0]} and {ids[alike.argmin()]} have different cells")
    owners, points, species = stack(frames)
    most = _MOST_SITES_PER_ATOM * np.bincount(owners).max()
    positions, strays = points[owners == 0], np.arange(len(points))
    while True:
        offsets = nearest(cell, positions, points[strays])[1]
        strays = strays[np.linalg.norm(offsets, axis=1) > tolerance]
        if not len(strays):
            break
        frame = owners[strays[0]]
        new = strays[owners[strays] == frame]
        if len(new) == len(frames[frame]) > 1:
            raise _no_lattice(f"{ids[frame]} has another origin, or is relaxed")
        positions = np.vstack([positions, points[new]])
        if len(positions) > most or len(close_pairs(cell, positions, _CLOSEST_SITES)[0]):
            raise _no_lattice(f"the atoms of {ids[frame]} lie off the sites of those before it")
    positions = positions % 1 % 1
    numbers = np.zeros((len(frames), len(positions)), dtype=np.uint8)
    numbers[owners, nearest(cell, positions, points)[0]] = species
    doubled = (numbers > 0).sum(axis=1) < np.bincount(owners)
    if doubled.any():
        raise MixsiteError(
            f"Structure {ids[doubled.argmax()]} has two atoms in one place. Remove one."
        )
    if (numbers == numbers[0]).all():
        raise NoSharedLattice(
            "Every structure is the same ordering, so no site is seen to be mixed. "
            "Give several orderings, or the disordered crystal with --parent CIF."
        )

    # A site that happens to hold one species in every frame is no different from its
    # neighbours, so sites are typed by sublattice and not by what was seen on them.
    sublattice = np.arange(256)
    for column in numbers.T:
        joined = sublattice[np.unique(column[column != VACANCY])]
        sublattice[np.isin(sublattice, joined)] = joined.min()
    types = sublattice[numbers.max(axis=0)]
    symprec = max(tolerance, 1e-6)
    holey = np.isin(types, types[(numbers == VACANCY).any(axis=0)])
    positions, types = _with_empty_sites(cell, positions, types, holey, symprec)
    numbers = np.pad(numbers, ((0, 0), (0, len(positions) - numbers.shape[1])))

    types = _with_dopants(cell, positions, types, numbers, symprec)
    symmetry = find_symmetry(cell, positions, types, symprec)
    orbits = symmetry.equivalent_atoms
    allowed, labels = {}, {}
    for rank, orbit in enumerate(np.unique(orbits), start=1):
        allowed[orbit] = tuple(np.unique(numbers[:, orbits == orbit]).tolist())
        labels[orbit] = "/".join(f"{SYMBOLS[z]}{rank}" for z in allowed[orbit] if z)
    geometry = Geometry(
        cell,
        positions,
        tuple(allowed[orbit] for orbit in orbits),
        tuple(labels[orbit] for orbit in orbits),
        symmetry.rotations,
        symmetry.translations,
    )
    return geometry, numbers


def stack(frames: list["Atoms"]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Of every atom of every frame: the frame's index, fractional position and atomic number."""
    return (
        np.repeat(np.arange(len(frames)), [len(frame) for frame in frames]),
        np.concatenate([frame.positions @ np.linalg.inv(frame.cell.array) for frame in frames]),
        np.concatenate([frame.numbers for frame in frames]),
    )


def _with_dopants(
    cell: np.ndarray,
    positions: np.ndarray,
    types: np.ndarray,
    numbers: np.ndarray,
    tolerance: float,
) -> np.ndarray:
    """Join lone atoms to the mixed sublattice whose symmetry they complete.

    A list of distinct orderings has an element's only atom on the same site in every frame.
    """
    lone = np.bincount(types)[types] == 1
    for host in np.unique(types[(numbers != numbers[0]).any(axis=0) & ~lone]) if lone.any() else ():
        orbits = find_symmetry(
            cell, positions, np.where(lone, host, types), tolerance
        ).equivalent_atoms
        joins = lone & (np.bincount(orbits)[orbits] >= _FEWEST_HOST_SITES)
        types, lone = np.where(joins, host, types), lone & ~joins
    return types


def _with_empty_sites(
    cell: np.ndarray, positions: np.ndarray, types: np.ndarray, holey: np.ndarray, tolerance: float
) -> tuple[np.ndarray, np.ndarray]:
    """Add the sites that no frame fills, where the symmetry of the full sublattices shows them."""
    if holey.all() or not holey.any():
        return positions, types
    framework = find_symmetry(cell, positions[~holey], types[~holey], tolerance)
    sites, kinds = positions, types
    for rotation, translation in zip(framework.rotations, framework.translations, strict=True):
        images = (positions[holey] @ rotation.T + translation) % 1 % 1
        index, offsets = nearest(cell, sites, images)
        new = np.linalg.norm(offsets, axis=1) > 2 * tolerance
        sites, kinds = np.vstack([sites, images[new]]), np.append(kinds, types[holey][new])
        # The framework may be more symmetric than the crystal.
        if len(sites) - len(positions) > holey.sum() or (kinds[index] != types[holey])[~new].any():
            return positions, types
    crowded = close_pairs(cell, sites, 1.5)[1] >= len(positions)
    return (positions, types) if crowded.any() else (sites, kinds)


def _no_lattice(cause: str) -> NoSharedLattice:
    return NoSharedLattice(
        f"The structures are not orderings of one lattice: {cause}. For orderings of one "
        "supercell, give the disordered crystal with --parent CIF; otherwise use a model that "
        "takes any structures: krr-mbtr, krr-soap, krr-acsf, krr-sine, krr-ewald, hdnn or cgcnn."
    )
