"""A parent's mixed sites in one supercell: who neighbours whom, and the Ewald sums."""

from functools import cached_property

import numpy as np

from mixsite.errors import MixsiteError
from mixsite.lattice.configurations import Configurations
from mixsite.lattice.coulomb import COULOMB, coulomb_matrix
from mixsite.lattice.geometry import Geometry
from mixsite.lattice.parent import ParentLattice
from mixsite.lattice.supercell import lattice_points

_PAIRS_AT_ONCE = 2**22


class Binding:
    def __init__(self, parent: ParentLattice, geometry: Geometry, points: np.ndarray) -> None:
        """`points`, (points, 4), are the sites that the clusters of one primitive cell reach."""
        self.parent, self.supercell = parent, parent.locate(geometry)
        self.cells = lattice_points(self.supercell.hermite)
        self.sites = self.supercell.index(parent.mixed[:, None], self.cells)
        """(the parent's mixed sites, primitive cells) sites of the geometry."""
        self.surroundings = self.supercell.index(points[:, 0], self.cells[:, None] + points[:, 1:])
        """(primitive cells, points) sites of the geometry."""

    def states(self, configurations: Configurations) -> np.ndarray:
        """(configurations, sites) states of every site."""
        states = configurations.geometry.numbers(configurations.occupations)
        if not self.supercell.parent.admitted[self.supercell.basis, states].all():
            raise MixsiteError(
                "An ordering has a species on a site where the model's parent lattice has none. "
                "Fit the model with a parent that allows it."
            )
        return states

    def ewald(self, charges: np.ndarray) -> np.ndarray:
        """(configurations, k, k) Σ u_i C_ij v_j in 1/Å, for (configurations, k, *sites.shape)."""
        flat = charges.reshape(-1, self.sites.size)
        step = max(1, _PAIRS_AT_ONCE // (self.sites.size * len(self.sites)))
        if step >= len(self.cells):
            potentials = flat @ self._matrix
        else:
            blocks = [self.cells[i : i + step] for i in range(0, len(self.cells), step)]
            parts = [np.tensordot(flat, self._columns(block), 1) for block in blocks]
            potentials = np.concatenate(parts, axis=2)
        shape = (*charges.shape[:2], self.sites.size)
        return flat.reshape(shape) @ potentials.reshape(shape).swapaxes(1, 2)

    @cached_property
    def _matrix(self) -> np.ndarray:
        return self._columns(self.cells).reshape(self.sites.size, -1)

    def _columns(self, cells: np.ndarray) -> np.ndarray:
        """(sites, the parent's mixed sites, cells): every cell has the first one's potentials."""
        apart = self.supercell.cell_index(self.cells[:, None] - cells)
        columns = self._first_cell[:, apart].transpose(0, 1, 3, 2)
        return columns.reshape(self.sites.size, len(self.sites), len(cells))

    @cached_property
    def _first_cell(self) -> np.ndarray:
        points = self.supercell.positions[self.sites]
        potentials = coulomb_matrix(self.supercell.cell, points.reshape(-1, 3), points[:, 0])
        return potentials.reshape(*self.sites.shape, -1) / COULOMB
