"""Point-charge energies of configurations: a quadratic form in the charges on the mixed sites."""

from typing import cast

import numpy as np

from mixsite.errors import MixsiteError
from mixsite.lattice.coulomb import coulomb_matrix
from mixsite.orderings.compositions import require_valences
from mixsite.orderings.space import Space


class PointCharges:
    """A space's Ewald energy: constant + linear·q + q·quadratic·q, for mixed sites' charges q."""

    def __init__(self, space: Space) -> None:
        require_valences(space.source, space.sublattices, "the Ewald energy")
        geometry = space.geometry
        if geometry.molecules:
            raise MixsiteError(
                f"{space.source}: point charges cannot rank the orientations of disorder groups. "
                "Choose another selection, such as random."
            )
        valences = [{share.state.valence for share in one.shares} for one in space.mixed]
        if valences and all(len(distinct) == 1 for distinct in valences):
            raise MixsiteError(
                f"{space.source}: the species that share a site have equal charges, so every "
                "ordering has the same Ewald energy. Give charges that differ, as in --charges "
                "Li=1,Fe=3,O=-2, or choose another selection."
            )
        self.table = table = cast(np.ndarray, space.mixture.charges)
        self.offsets = table.shape[1] * geometry.mixed
        fixed = table[range(len(table)), [numbers[0] for numbers in geometry.allowed]]
        fixed[geometry.mixed] = 0
        # The fixed charges have the crystal's full symmetry, so one site of each orbit will do.
        _, first, orbits = np.unique(geometry.labels, return_index=True, return_inverse=True)
        cell, positions = geometry.cell, geometry.positions
        potential = (coulomb_matrix(cell, positions[first], positions) @ fixed)[orbits]
        self.constant = fixed @ potential / 2
        self.linear = potential[geometry.mixed]
        mixed = positions[geometry.mixed]
        self.quadratic = coulomb_matrix(cell, mixed, mixed) / 2

    def charges(self, occupations: np.ndarray) -> np.ndarray:
        """The charge in e on each mixed site, for one row of occupations or a matrix."""
        return self.table.ravel()[occupations + self.offsets]

    def energies(self, occupations: np.ndarray) -> np.ndarray:
        """In eV per cell."""
        parts = []
        for rows in np.array_split(occupations, 1 + occupations.size // 2**16):
            charges = self.charges(rows)
            parts.append(np.einsum("ij,ij->i", charges @ self.quadratic + self.linear, charges))
        return self.constant + np.concatenate(parts)
