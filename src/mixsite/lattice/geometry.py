"""The cell and sites that a set of configurations shares."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from mixsite.crystal.distances import nearest
from mixsite.crystal.molecule import GROUP_STATES, Molecule, Molecules, marks
from mixsite.crystal.symmetry import find_symmetry
from mixsite.lattice.states import NUMBER_OF, VACANCY, SiteState, without_spins


def grid_keys(points: np.ndarray) -> np.ndarray:
    """One integer per fractional position, modulo the lattice, that sorts by x, y, then z."""
    # The offset keeps simple fractions and short decimals away from the edges of the bins.
    bins = np.floor(points * 2**16 + 0.4142136).astype(np.int64) % 2**16
    return bins @ np.array([2**32, 2**16, 1])


def _nearest(cell: np.ndarray, sites: np.ndarray, points: np.ndarray) -> np.ndarray:
    """The index in `sites` of the one nearest to each of `points`, (..., 3)."""
    keys, wanted = grid_keys(sites), grid_keys(points)
    order = np.argsort(keys)
    found = np.asarray(order[np.searchsorted(keys[order], wanted) % len(keys)])
    # Only positions that are not exactly symmetric need the distances.
    missed = keys[found] != wanted
    if missed.any():
        found[missed] = nearest(cell, sites, points[missed])[0]
    return found.astype(np.int32)


@dataclass(frozen=True, eq=False)
class Geometry:
    cell: np.ndarray
    """(3, 3) lattice vectors as rows, in Å."""
    positions: np.ndarray
    """(sites, 3) fractional coordinates of every site, fixed or mixed."""
    allowed: tuple[tuple[int, ...], ...]
    """Per site, the sorted codes of its possible `SiteState`s. A site with several is mixed."""
    labels: tuple[str, ...]
    """Per site, the name of its crystallographic site (`Site.label`)."""
    rotations: np.ndarray
    """(operations, 3, 3) integers. With `translations`, the symmetry x -> R x + t under which
    configurations are equivalent, the supercell's inner translations included."""
    translations: np.ndarray
    spins: np.ndarray | None = None
    """Per site, +1 or -1: a spin pattern that the operations keep or flip as a whole."""
    molecules: Molecules = ()
    """Per site, the disorder group that it holds when it is not empty. Empty if there are none."""

    def molecules_at(self, sites: np.ndarray) -> Molecules:
        """`molecules` for a geometry that is made of these sites, in the same Cartesian axes."""
        return tuple(self.molecules[site] for site in sites) if self.molecules else ()

    @cached_property
    def marks(self) -> np.ndarray:
        """`positions`, but distinct even where disorder groups share a centroid."""
        return marks(self.cell, self.positions, self.molecules)

    @cached_property
    def contents(self) -> tuple[np.ndarray, np.ndarray]:
        """The elements' sorted atomic numbers, and (256, elements) atoms in each state."""
        held = {
            state: [SiteState.of(state).number]
            for states in set(self.allowed)
            for state in states
            if state
        }
        held |= {one.state: one.numbers.tolist() for one in self.molecules if one}
        elements = sorted({number for numbers in held.values() for number in numbers})
        table = np.zeros((256, len(elements)), dtype=np.int32)
        for state, numbers in held.items():
            table[state] = [numbers.count(element) for element in elements]
        return np.array(elements), table

    @cached_property
    def mixed(self) -> np.ndarray:
        """Indices of the mixed sites, in the order of the occupation matrix's columns."""
        return np.flatnonzero([len(numbers) > 1 for numbers in self.allowed])

    @cached_property
    def species(self) -> tuple[int, ...]:
        """The sorted codes of the states that the mixed sites may hold."""
        return tuple(sorted({number for site in self.mixed for number in self.allowed[site]}))

    @cached_property
    def admitted(self) -> np.ndarray:
        """(sites, 256): whether each site may take each state."""
        table = np.zeros((len(self.allowed), 256), dtype=bool)
        for row, states in zip(table, self.allowed, strict=True):
            row[list(states)] = True
        return table

    @cached_property
    def has_spins(self) -> bool:
        """Whether some site may point up or down."""
        return self.species != without_spins(self.species)

    @cached_property
    def permutations(self) -> np.ndarray:
        """(group order, mixed sites): the distinct permutations of the columns, identity first."""
        images = self.images(self.mixed)
        if not images.size:
            return images[:1]
        # Big-endian bytes sort as the numbers do, and much faster than rows of numbers.
        rows = images.astype(">u4" if len(self.mixed) > 2**16 else ">u2", order="C")
        return images[np.unique(rows.view(f"V{rows[0].nbytes}"), return_index=True)[1]]

    def nearest_sites(self, points: np.ndarray) -> np.ndarray:
        """The site nearest to each fractional point, (..., 3). Groups go by their `marks`."""
        return _nearest(self.cell, self.marks, points)

    def images(self, sites: np.ndarray) -> np.ndarray:
        """(operations, len(sites)): where in `sites`, a closed set, each operation sends each."""
        points, molecules = self.marks[sites], self.molecules_at(sites)
        images = np.empty((len(self.rotations), len(points)), dtype=np.int32)
        if not len(points):
            return images
        # Each operation is the first one with its rotation, followed by a pure translation.
        shifts = self.translations[(self.rotations == np.eye(3)).all(axis=(1, 2))]
        shifted = np.array([_nearest(self.cell, points, points + shift) for shift in shifts])
        rotations, kinds = np.unique(self.rotations, axis=0, return_inverse=True)
        for kind, rotation in enumerate(rotations):
            members = np.flatnonzero(kinds.ravel() == kind)
            first = self.translations[members[0]]
            moved = marks(self.cell, self.positions[sites], molecules, rotation)
            turned = _nearest(self.cell, points, moved + first)
            rest = _nearest(self.cell, shifts, self.translations[members] - first)
            images[members] = shifted[rest][:, turned]
        return images

    def numbers(self, occupations: np.ndarray) -> np.ndarray:
        """The state of every site, for one row of occupations or a matrix. See also `atoms`."""
        fixed = np.array([numbers[0] for numbers in self.allowed], dtype=np.uint8)
        numbers = np.tile(fixed, (*occupations.shape[:-1], 1))
        numbers[..., self.mixed] = occupations
        return numbers

    def atom_sites(self, occupations: np.ndarray) -> np.ndarray:
        """The site that each of the `atoms` belongs to."""
        sites = np.flatnonzero(self.numbers(occupations) != VACANCY)
        sizes = [len(one.numbers) if one else 1 for one in self.molecules_at(sites)]
        return np.repeat(sites, sizes or 1)

    def atoms(self, occupations: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The atomic numbers and fractional positions of the atoms, for one row of occupations.

        They come in the order of the sites. A vacancy gives none, and a disorder group several.
        """
        sites = self.atom_sites(occupations)
        numbers, positions = NUMBER_OF[self.numbers(occupations)[sites]], self.positions[sites]
        if self.molecules:
            grouped = numbers >= GROUP_STATES.start
            present = [one for one in self.molecules_at(np.unique(sites)) if one]
            if present:
                numbers[grouped] = np.concatenate([one.numbers for one in present])
                offsets = np.concatenate([one.offsets for one in present])
                moved = positions[grouped] + offsets @ np.linalg.inv(self.cell)
                positions[grouped] = (moved % 1).round(12) % 1
        return numbers, positions

    def to_json(self) -> dict[str, Any]:
        """Plain lists, from which `from_json` restores every number exactly."""
        molecules = [one and one.to_json() for one in self.molecules]
        return {
            "cell": self.cell.tolist(),
            "positions": self.positions.tolist(),
            "allowed": [[int(number) for number in numbers] for numbers in self.allowed],
            "labels": list(self.labels),
            "rotations": self.rotations.tolist(),
            "translations": self.translations.tolist(),
            "spins": None if self.spins is None else self.spins.tolist(),
            **({"molecules": molecules} if molecules else {}),
        }

    @classmethod
    def from_json(cls, content: dict[str, Any]) -> Self:
        return cls(
            cell=np.array(content["cell"], dtype=float),
            positions=np.array(content["positions"], dtype=float),
            allowed=tuple(tuple(numbers) for numbers in content["allowed"]),
            labels=tuple(content["labels"]),
            rotations=np.array(content["rotations"], dtype=int),
            translations=np.array(content["translations"], dtype=float),
            spins=None if content["spins"] is None else np.array(content["spins"]),
            molecules=tuple(
                one and Molecule.from_json(one) for one in content.get("molecules", ())
            ),
        )


def site_symmetry(
    cell: np.ndarray,
    positions: np.ndarray,
    types: np.ndarray,
    molecules: Molecules,
    tolerance: float,
) -> tuple[np.ndarray, np.ndarray]:
    """The rotations and translations that map the sites, and their groups, onto their like."""
    if not molecules:
        found = find_symmetry(cell, positions, types, tolerance)
        return found.rotations.astype(np.int64), found.translations
    # spglib sees one point for the groups that share a centroid, so it may find too much.
    _, first, spots = np.unique(grid_keys(positions), return_index=True, return_inverse=True)
    least = np.full(len(first), types.max())
    np.minimum.at(least, spots, types)
    found = find_symmetry(cell, positions[first], least, tolerance)
    points, kept = marks(cell, positions, molecules), []
    for rotation, translation in zip(found.rotations, found.translations, strict=True):
        moved = marks(cell, positions, molecules, rotation) + translation
        images = _nearest(cell, points, moved)
        gaps = moved - points[images]
        misses = np.abs((gaps - np.rint(gaps)) @ cell).max()
        kept.append(misses < tolerance / 10 and (types[images] == types).all())
    return found.rotations[kept].astype(np.int64), found.translations[kept]
