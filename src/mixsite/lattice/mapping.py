"""Bare or relaxed structures as orderings: of a parent lattice, or of one cell that they share."""

from collections import defaultdict
from contextlib import suppress
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from mixsite.crystal.convert import as_crystal
from mixsite.crystal.crystal import Crystal
from mixsite.crystal.distances import nearest, squared_lengths, wrap
from mixsite.crystal.elements import NUMBERS
from mixsite.crystal.symmetry import TOLERANCE, space_group
from mixsite.errors import MixsiteError
from mixsite.files import PathLike
from mixsite.lattice.assignment import MAX_SHIFT, assign, cell_fault, spacing
from mixsite.lattice.configurations import Configurations
from mixsite.lattice.geometry import Geometry
from mixsite.lattice.orderings import Orderings
from mixsite.lattice.parent import ParentLattice, Supercell
from mixsite.lattice.states import VACANCY
from mixsite.lattice.structures import Structures, as_structures, ids_of, take
from mixsite.lattice.supercell import lay_out
from mixsite.lattice.union import NoSharedLattice, on_union, read_off, same_shape

if TYPE_CHECKING:
    from ase import Atoms


class Mapped(NamedTuple):
    orderings: Orderings
    kept: np.ndarray
    """For each of the orderings, the index of its frame."""
    rejected: dict[int, str]
    """By index, why each of the other frames is no ordering of the lattice."""


def map_structures(
    frames: Any, parent: ParentLattice | Crystal | PathLike | None = None
) -> Orderings:
    """The frames as orderings of one lattice, in order and with their ids.

    They may have any cell shape, orientation, origin and order of atoms, and may be relaxed.
    Without a `parent`, the lattice is inferred from them. A frame that does not fit is an error.
    """
    frames = frames if isinstance(frames, Orderings) else as_structures(frames)
    orderings, _, rejected = map_each(frames, parent)
    if rejected:
        index, cause = next(iter(rejected.items()))
        others = f" Nor are {len(rejected) - 1} more." if len(rejected) > 1 else ""
        name = frames.ids[index] if isinstance(frames, Orderings) else ids_of(frames)[index]
        raise NoSharedLattice(
            f"Structure {name} is not an ordering of the lattice: {cause}.{others} Remove it, or "
            "give the crystal that has all the sites and elements (--parent)."
        )
    return orderings


def map_each(frames: Any, parent: ParentLattice | Crystal | PathLike | None = None) -> Mapped:
    """As `map_structures`, but frames that do not fit are set apart with their causes."""
    from mixsite.lattice.inference import infer_parent
    from mixsite.lattice.mapper import Mapper

    frames = frames if isinstance(frames, Orderings) else as_structures(frames)
    if isinstance(frames, Configurations) and parent is None:
        frames = Orderings.in_cell(frames)
    if isinstance(frames, Orderings) and (parent is None or parent is frames.parent):
        return Mapped(frames, np.arange(len(frames)), {})
    lattice = infer_parent(list(frames)) if parent is None else parent_of(parent)
    if lattice.molecules:
        raise NoSharedLattice(
            "Bare structures cannot be mapped onto a crystal with disorder groups. Give their "
            "energies as a table of ids, or in the Parquet file that `mixsite enumerate` wrote."
        )
    names = frames.ids if isinstance(frames, Orderings) else ids_of(frames)
    mapper, rejected = Mapper(lattice), {}
    found: dict[Supercell, dict[int, np.ndarray]] = defaultdict(dict)
    for index, frame in enumerate(frames):
        placed = mapper.place(frame)
        if isinstance(placed, str):
            rejected[index] = placed
        else:
            found[placed[0]][index] = placed[1][placed[0].mixed]
    parts = []
    for cell, rows in found.items():
        occupations, ids = np.array(list(rows.values())), names[list(rows)]
        parts.append(
            Configurations(cell, occupations, _multiplicities(cell, occupations), names=ids)
        )
    kept = np.array([index for rows in found.values() for index in rows], dtype=np.int64)
    return Mapped(Orderings.of(lattice, parts)[np.argsort(kept)], np.sort(kept), rejected)


def settle(
    start: Configurations, relaxed: "Atoms", exclusions: np.ndarray | None = None
) -> Configurations | str:
    """The ordering that `relaxed` really is, or the cause if it has left the lattice.

    It was relaxed from the one row of `start`, with the same order of atoms and cell vectors. If
    no atom changed its site, the result is `start` itself; otherwise a row of the same geometry,
    not canonical. `exclusions` are pairs of columns that are never filled together.
    """
    geometry, row = start.geometry, start.occupations[0]
    numbers, ideal = geometry.atoms(row)
    if not np.array_equal(numbers, relaxed.numbers):
        return "its atoms are not those that it started with"
    if not (np.isfinite(relaxed.positions).all() and np.isfinite(relaxed.cell.array).all()):
        return "its coordinates are not finite"
    if fault := cell_fault(geometry.cell, relaxed.cell.array):
        return fault
    points = relaxed.get_scaled_positions(wrap=False)
    # The crystal may have drifted as a whole, and an atom that hopped must not count in that.
    drift = np.angle(np.exp(2j * np.pi * (points - ideal)).sum(axis=0)) / (2 * np.pi)
    gaps = wrap(points - ideal - drift)
    gaps -= (middle := np.median(gaps, axis=0))
    near = (
        squared_lengths(gaps, geometry.cell) < (MAX_SHIFT * spacing(geometry.cell, len(gaps))) ** 2
    )
    if geometry.molecules:
        return start if near.all() else "an atom or a disorder group left its place"
    points = points - drift - middle - gaps[near].sum(axis=0) / max(1, near.sum())
    sites = assign(geometry, points, numbers, exclusions)
    if isinstance(sites, str):
        return sites
    states = np.zeros(len(geometry.positions), dtype=np.uint8)
    states[sites] = geometry.numbers(row)[geometry.atom_sites(row)]
    rows = states[None, geometry.mixed]
    if (rows == row).all():
        return start
    return Configurations(geometry, rows, _multiplicities(geometry, rows))


def parent_of(crystal: ParentLattice | Crystal | PathLike) -> ParentLattice:
    """A crystal's lattice, on which each site takes the elements that the crystal lists for it."""
    if isinstance(crystal, ParentLattice):
        return crystal
    crystal, allowed = as_crystal(crystal), []
    for site in crystal.sites:
        numbers = {NUMBERS[occupant.element] for occupant in site.occupants}
        allowed.append(tuple(sorted(numbers | {VACANCY} if site.occupancy < 0.999 else numbers)))
    if all(len(numbers) == 1 for numbers in allowed):
        raise MixsiteError(
            f"{crystal.source}: has no mixed or partly empty site. Give the disordered crystal, "
            "or say what mixes with --substitute."
        )
    return ParentLattice.of(lay_out(crystal, allowed))


def _multiplicities(geometry: Geometry, occupations: np.ndarray) -> np.ndarray:
    if isinstance(geometry, Supercell):
        from mixsite.lattice.multiplicity import multiplicities

        return multiplicities(geometry, occupations)
    permutations = geometry.permutations
    fixing = np.zeros(len(occupations), dtype=np.int64)
    for permutation in permutations:
        fixing += (occupations[:, permutation] == occupations).all(axis=1)
    return len(permutations) // fixing


def infer_configurations(
    frames: Any, parent: Crystal | PathLike | None = None, tolerance: float = TOLERANCE
) -> Configurations:
    """The frames as occupations of one geometry, a row each, in order and with their ids.

    The sites are the union of the frames' positions to within `tolerance` Å, or else the
    parent's, from which the frames may have relaxed. Rows are not made canonical.
    """
    frames = as_structures(frames)
    if isinstance(frames, Configurations):
        return frames
    if parent:
        geometry, occupations = _in_own_cell(frames, as_crystal(parent))
    else:
        geometry, numbers = on_union(frames, tolerance)
        occupations = np.ascontiguousarray(numbers[:, geometry.mixed])
    return Configurations(
        geometry, occupations, _multiplicities(geometry, occupations), names=ids_of(frames)
    )


def occupations_on(geometry: Geometry, X: Any) -> np.ndarray:
    """(structures, mixed sites) occupations of one cell. The structures may have relaxed, and have
    any order of atoms, origin and axes."""
    X = as_structures(X)
    occupations, fits = ideal_occupations(geometry, X, TOLERANCE)
    others = np.flatnonzero(~fits)
    # A small first batch finds out early that a million structures do not fit.
    for rows in filter(len, np.split(others, [16])):
        from mixsite.lattice.unfolding import unfold  # Numba is loaded only if it is needed.

        parent = ParentLattice.of(geometry)
        found, kept, causes = map_each(list(take(X, rows)), parent)
        own = found.sizes == len(geometry.positions) // len(parent.positions)
        items, placed = unfold(found[own], geometry)
        occupations[rows[kept[own][items]]] = placed
        if len(lost := np.setdiff1d(range(len(rows)), kept[own][items])):
            raise NoSharedLattice(
                f"Structure {ids_of(X)[rows[lost[0]]]} is not an ordering of the lattice "
                f"({len(geometry.positions)} sites, of which {_mixed_sites(geometry)} are mixed): "
                f"{causes.get(lost[0], 'its cell is another')}. Remove it, or use a model that "
                "takes any structures, such as krr-mbtr with no --parent."
            )
    return occupations


def ideal_occupations(
    geometry: Geometry, X: Structures, tolerance: float
) -> tuple[np.ndarray, np.ndarray]:
    """Occupations, and which structures lie within `tolerance` Å of them as they stand."""
    if isinstance(X, Configurations) and (rows := _by_columns(geometry, X, tolerance)) is not None:
        return rows, np.ones(len(X), dtype=bool)
    batches = (list(X[start : start + 4096]) for start in range(0, len(X), 4096))
    occupations, fits = zip(*(read_off(geometry, one, tolerance) for one in batches), strict=True)
    return np.concatenate(occupations), np.concatenate(fits)


def describe_symmetry(geometry: Geometry) -> str:
    """One line for the user on the lattice and its symmetry."""
    types = np.unique(geometry.labels, return_inverse=True)[1]
    symbol, number = space_group(geometry.cell, geometry.positions, types)
    return (
        f"Shared lattice: {symbol} ({number}), {len(geometry.rotations)} operations, "
        f"{len(geometry.positions)} sites; mixed: {_mixed_sites(geometry)}."
    )


def _mixed_sites(geometry: Geometry) -> str:
    labels = [geometry.labels[site] for site in geometry.mixed]
    return ", ".join(f"{labels.count(label)} {label}" for label in dict.fromkeys(labels))


def _by_columns(geometry: Geometry, X: Configurations, tolerance: float) -> np.ndarray | None:
    """Without making Atoms, where the two geometries have the same sites."""
    theirs = X.geometry
    if theirs is geometry:
        return X.occupations
    if len(theirs.positions) != len(geometry.positions):
        return None
    sites, offsets = nearest(theirs.cell, theirs.positions, geometry.positions)
    if (
        not same_shape(geometry.cell, theirs.cell, tolerance)
        or np.linalg.norm(offsets, axis=1).max() > tolerance
        or len(set(sites)) < len(sites)
    ):
        return None
    numbers = theirs.numbers(X.occupations)
    for admitted, site in zip(geometry.admitted, sites, strict=True):
        if not admitted[list(theirs.allowed[site])].all() and not admitted[numbers[:, site]].all():
            return None
    return np.ascontiguousarray(numbers[:, sites[geometry.mixed]])


def _in_own_cell(frames: list["Atoms"], crystal: Crystal) -> tuple[Geometry, np.ndarray]:
    """The supercell of the crystal that all the frames have, in their axes, and the occupations."""
    from mixsite.lattice.mapper import Mapper

    found = map_structures(frames, crystal)
    # Two supercells may have one shape, and a later frame may be the first to tell them apart.
    for items, _ in found.by_cell() if np.ptp(found.sizes) == 0 else ():
        setting = Mapper(found.parent).setting(frames[items[0]])
        assert not isinstance(setting, str)
        geometry = found.parent.supercell(setting.matrix)
        with suppress(NoSharedLattice):
            return geometry, occupations_on(geometry, frames)
    other = ids_of(frames)[(found.part != found.part[0]).argmax()]
    raise NoSharedLattice(
        f"Structure {other} is in another supercell of {crystal.source} than the first. Give "
        "structures of one supercell, or use the cluster model, which takes any."
    )
