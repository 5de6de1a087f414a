"""The central value: one geometry and a matrix of occupations."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from mixsite.errors import MixsiteError
from mixsite.lattice.geometry import Geometry
from mixsite.lattice.ids import BLOCK, Naming, unknown_id
from mixsite.lattice.states import VACANCY

if TYPE_CHECKING:
    from ase import Atoms


@dataclass(frozen=True, eq=False)
class Configurations:
    geometry: Geometry
    occupations: np.ndarray
    """(configurations, mixed sites) uint8 `SiteState` codes: atomic numbers, 0 for a vacancy."""
    multiplicities: np.ndarray
    """How many arrangements are equivalent to each configuration."""
    weights: np.ndarray | None = None
    """For a random sample, how many of the space's arrangements each configuration stands for."""
    complete: bool = False
    """Whether these are all the configurations of their space."""
    names: np.ndarray | None = None
    """Ids that came with the structures, in place of those derived from the occupations."""
    ewald_energies: np.ndarray | None = None
    """Point-charge energies in eV per cell, where the selection was made by them."""
    weight_exponent: int = 0
    """`weights` are in units of 10 to this power. It is 0 below 1e300 arrangements."""
    released: bool = False
    """Whether these came from a file of version 1, and so keep the ids that it gave them."""

    def __len__(self) -> int:
        return len(self.occupations)

    def __getitem__(self, rows: int | np.ndarray | slice | list[int]) -> "Configurations":
        """The set of these rows. One number gives a set of one; `atoms` gives a structure."""
        rows = [int(rows)] if isinstance(rows, int | np.integer) else rows
        return Configurations(
            self.geometry,
            self.occupations[rows],
            self.multiplicities[rows],
            names=None if self.names is None else self.names[rows],
            ewald_energies=None if self.ewald_energies is None else self.ewald_energies[rows],
            released=self.released,
        )

    @property
    def extras(self) -> dict[str, np.ndarray]:
        """The optional columns that this set has, under the names that files give them."""
        columns = {"weight": self.weights, "ewald_energy": self.ewald_energies}
        return {name: values for name, values in columns.items() if values is not None}

    def blocks(self) -> Iterator["Configurations"]:
        """Consecutive parts of modest size, at least one, with their weights."""
        step = max(1, 32 * BLOCK // max(32, self.occupations.shape[1]))
        for start in range(0, max(1, len(self)), step):
            rows = slice(start, start + step)
            weights = None if self.weights is None else self.weights[rows]
            yield replace(self[rows], weights=weights, weight_exponent=self.weight_exponent)

    def __iter__(self) -> Iterator["Atoms"]:
        return (self.atoms(row) for row in range(len(self)))

    @cached_property
    def ids(self) -> np.ndarray:
        """Names that depend on the ordering and its cell, not on its row or its selection."""
        return self.naming.ids(self.occupations) if self.names is None else self.names

    @property
    def naming(self) -> Naming:
        return Naming.of(self.geometry, self.released)

    def rows(self, ids: Iterable[str], *, missing_ok: bool = False) -> np.ndarray:
        """The row of each id. An unknown id is an error, or -1 with `missing_ok`."""
        ids = [str(name) for name in ids]
        if self.names is not None:
            known = {str(name): row for row, name in enumerate(self.names)}
            rows = np.array([known.get(name, -1) for name in ids], dtype=np.int64)
        else:
            rows = Naming.of(self.geometry).rows(self.occupations, ids)
            if self.released:
                rows = np.maximum(rows, self.naming.rows(self.occupations, ids))
        if not missing_ok and (rows < 0).any():
            raise MixsiteError(unknown_id(ids[rows.argmin()], self.geometry))
        return rows

    @cached_property
    def compositions(self) -> tuple[np.ndarray, np.ndarray]:
        """The elements' sorted atomic numbers, and (configurations, elements) atoms per cell."""
        elements, table = self.geometry.contents
        fixed = [states[0] for states in self.geometry.allowed if len(states) == 1]
        counts = np.tile(table[fixed].sum(axis=0, dtype=np.int32), (len(self), 1))
        for state in set(self.geometry.species) - {VACANCY}:
            counts += self.sites_holding(state)[:, None].astype(np.int32) * table[state]
        return elements, counts

    def sites_holding(self, number: int) -> np.ndarray:
        """How many mixed sites hold this species in each configuration."""
        counts = np.zeros(len(self), dtype=np.int64)
        if number in self.geometry.species:
            for start in range(0, len(self), BLOCK):
                block = slice(start, start + BLOCK)
                counts[block] = (self.occupations[block] == number).sum(axis=1, dtype=np.int32)
        return counts

    @cached_property
    def atom_counts(self) -> np.ndarray:
        """Atoms per cell, vacancies left out."""
        return self.compositions[1].sum(axis=1)

    def space_group(self, row: int) -> tuple[str, int]:
        """The Hermann-Mauguin symbol and number of the ordered structure."""
        from mixsite.crystal.symmetry import space_group

        numbers, positions = self.geometry.atoms(self.occupations[row])
        return space_group(self.geometry.cell, positions, numbers)

    def atoms(self, row: int) -> "Atoms":
        from ase import Atoms

        numbers, positions = self.geometry.atoms(self.occupations[row])
        return Atoms(
            numbers=numbers,
            scaled_positions=positions,
            cell=self.geometry.cell,
            pbc=True,
            info={"id": str(self[[row]].ids[0]), "multiplicity": int(self.multiplicities[row])},
        )


def concatenate(
    geometry: Geometry, blocks: Iterable[Configurations], most: int | None = None
) -> Configurations:
    """The blocks' rows in one set. Given the `most` rows they have, only one is held at a time."""
    if most is None:
        blocks = list(blocks)
        most = sum(map(len, blocks))
    occupations = np.empty((most, len(geometry.mixed)), dtype=np.uint8)
    multiplicities = np.empty(most, dtype=np.int64)
    weights, energies, end = [], [], 0
    for block in blocks:
        rows = slice(end, end := end + len(block))
        occupations[rows], multiplicities[rows] = block.occupations, block.multiplicities
        weights += [] if block.weights is None else [block.weights]
        energies += [] if block.ewald_energies is None else [block.ewald_energies]
    return Configurations(
        geometry,
        occupations[:end],
        multiplicities[:end],
        weights=np.concatenate(weights) if weights else None,
        ewald_energies=np.concatenate(energies) if energies else None,
    )
