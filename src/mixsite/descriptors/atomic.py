"""Symmetry functions of each atom, for the networks.

On one geometry DScribe is called once, with every mixed site as an element of its own. Adding up
those functions by the elements that the sites really hold gives any configuration's.
"""

from dataclasses import replace

import numpy as np

from mixsite.descriptors.counts import chunks
from mixsite.descriptors.definition import MOST_ELEMENTS, Definition, agrees, for_each
from mixsite.descriptors.describe import shared_geometry
from mixsite.descriptors.shared_sites import pair_weights
from mixsite.lattice.configurations import Configurations
from mixsite.lattice.geometry import Geometry
from mixsite.lattice.states import VACANCY
from mixsite.lattice.structures import Structures, atom_counts

_FEWEST = 8
"""Structures below which calling DScribe on each is as quick."""


class AtomicAcsf:
    def __init__(self, definition: Definition) -> None:
        self.definition = definition
        self._geometry: Geometry | None = None
        self._by_site: np.ndarray | None = None

    def __call__(self, X: Structures) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For all atoms, structure after structure: features, structure index, atomic number."""
        owners = np.repeat(np.arange(len(X)), atom_counts(X))
        shared = shared_geometry(X) if len(X) >= _FEWEST else None
        if shared is not None and shared.geometry is not self._geometry:
            self._prepare(shared)
        if shared is None or self._by_site is None:
            frames = list(X)
            features = np.vstack(for_each(self.definition.per_atom, frames))
            return features, owners, np.concatenate([atoms.numbers for atoms in frames])
        numbers = shared.geometry.numbers(shared.occupations)
        features = np.vstack([self._sum(numbers[chunk]) for chunk in chunks(len(X), 64)])
        return features, owners, numbers[numbers != VACANCY].astype(int)

    def _prepare(self, X: Configurations) -> None:
        from ase import Atoms

        self._geometry, self._by_site = X.geometry, None
        kinds = np.array([numbers[0] for numbers in X.geometry.allowed])
        kinds[X.geometry.mixed] = 256 + X.geometry.mixed
        _, self._sites, labels = np.unique(kinds, return_index=True, return_inverse=True)
        if len(self._sites) > MOST_ELEMENTS:
            return
        labelled = Atoms(
            labels + 1, scaled_positions=X.geometry.positions, cell=X.geometry.cell, pbc=True
        )
        elements = tuple(range(1, len(self._sites) + 1))
        self._by_site = replace(self.definition, elements=elements).per_atom(labelled)
        fast = self._sum(X.geometry.numbers(X.occupations[-1:]))
        if not agrees(fast, self.definition.per_atom(X.atoms(len(X) - 1))):
            self._by_site = None

    def _sum(self, numbers: np.ndarray) -> np.ndarray:
        assert self._by_site is not None
        settings, elements = self.definition.settings, np.array(self.definition.elements)
        sites, labels = len(self._by_site), len(self._sites)
        # DScribe lists the radial functions by element, then the angular ones by pair of elements.
        split = labels * (1 + len(settings.g2) + len(settings.g3))
        holds = (numbers[:, None, self._sites] == elements[:, None]).astype(float)
        pairs = pair_weights(holds, np.tril_indices)
        parts = []
        for weights, functions in zip(
            (holds, pairs), np.split(self._by_site, [split], axis=1), strict=True
        ):
            by_label = functions.reshape(sites, weights.shape[2], -1)
            summed = np.tensordot(weights, by_label, (2, 1)).transpose(0, 2, 1, 3)
            parts.append(summed.reshape(len(numbers), sites, -1))
        return np.concatenate(parts, axis=2)[numbers != VACANCY]
