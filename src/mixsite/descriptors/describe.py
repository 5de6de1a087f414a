"""Descriptor vectors by the fastest route that gives DScribe's numbers."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from mixsite.descriptors.counts import CHECKS, CountMap, chunks
from mixsite.descriptors.definition import (
    AGREEMENT,
    MODEL_AGREEMENT,
    SPECTRA,
    Definition,
    define,
    for_each,
)
from mixsite.descriptors.shared_sites import mbtr_vectors
from mixsite.descriptors.spectra import SpectrumMap
from mixsite.errors import MixsiteError
from mixsite.lattice.configurations import Configurations
from mixsite.lattice.geometry import Geometry
from mixsite.lattice.mapping import (
    NoSharedLattice,
    ideal_occupations,
    infer_configurations,
)
from mixsite.lattice.structures import Structures, as_structures, atom_counts, take

if TYPE_CHECKING:
    from ase import Atoms

EXACT = 1e-7
"""Å. Only positions this close count as the same site: extxyz keeps eight decimals."""
MOST_REMEMBERED = 2**26
"""Numbers kept from DScribe's answers: half a gigabyte."""
LARGEST_MATRIX = 2**30
"""Numbers in a matrix that `describe` returns: eight gigabytes."""


def describe(X: Any, name: str, settings: Any = None) -> np.ndarray:
    """A (structures, features) matrix of the descriptor `name`.

    Sine and Ewald give eigenvalues padded with zeros, MBTR its unnormalised terms, SOAP its mean
    over the atoms, and ACSF its sum over the atoms of each element. `settings` is that
    descriptor's settings, a dict of them, or a `DescriptorSettings`.
    """
    X = as_structures(X)
    matrix = Describer(define(name, X, settings), for_model=False).vectors(X)
    if name == "soap":
        matrix /= atom_counts(X)[:, None]
    return matrix


@dataclass(frozen=True, eq=False)
class Block:
    """The vectors of some structures: `weights @ basis`, or with no basis `weights` itself."""

    rows: np.ndarray
    weights: np.ndarray
    basis: np.ndarray | None = None

    @property
    def vectors(self) -> np.ndarray:
        return self.weights if self.basis is None else self.weights @ self.basis


class Describer:
    """Gives `Definition.vector` for many structures, and remembers what it asked DScribe.

    Where the sine matrix tells equivalent configurations apart, all get one's spectrum: for a
    model the canonical one's, and otherwise that of the first among those given.
    """

    def __init__(self, definition: Definition, for_model: bool = True) -> None:
        self.definition = definition
        self.for_model = for_model
        self._tolerance = MODEL_AGREEMENT if for_model else AGREEMENT
        self.map: CountMap | SpectrumMap | None = None
        self.remembered: dict[bytes, np.ndarray] = {}
        self._variants: dict[str, Describer] = {}

    def __sklearn_clone__(self) -> Self:
        """Clones of a model share it, so that cross-validation describes each structure once."""
        return self

    def variant(self, requested: Any) -> "Describer":
        """The describer for other settings of the same descriptor."""
        if requested == self.definition.requested:
            return self
        fresh = Describer(self.definition.varied(requested))
        return self._variants.setdefault(requested.model_dump_json(), fresh)

    def prepare(self, X: Structures) -> Self:
        """Ask DScribe now for all that X will need, or for as much as can be remembered."""
        shared = shared_geometry(X)
        self.map = None if shared is None else self.new_map(shared)
        for chunk in chunks(len(X), 1024):
            if self.map is None and self._has_room():
                self.reference(take(X, chunk))
        return self

    def vectors(self, X: Structures) -> np.ndarray:
        spectrum = self.definition.name in SPECTRA
        matrix = None
        for block in self.blocks(X):
            vectors = block.vectors
            if matrix is None:
                width = int(atom_counts(X).max() if spectrum else vectors.shape[1])
                if len(X) * width > LARGEST_MATRIX:
                    raise MixsiteError(
                        f"{len(X)} vectors of {width} numbers would take over 8 GB. Describe fewer "
                        "structures at a time; `mixsite predict` needs no such matrix."
                    )
                matrix = np.zeros((len(X), width))
            matrix[block.rows, : vectors.shape[1]] = vectors[:, :width]
        assert matrix is not None
        return matrix

    def blocks(self, X: Structures) -> Iterator[Block]:
        """Every structure's vector once, in pieces of bounded size and in no set order."""
        rest = np.arange(len(X))
        if self.map is not None:
            fits, known = _on_geometry(self.map.geometry, X)
            extended = (
                self.map.covering(known, self.reference, self._tolerance) if len(known) else None
            )
            if extended is not None:
                self.map = extended
                yield from self._mapped(extended, known, rest[fits])
            else:
                yield from self._direct(X, rest[fits])
            rest = rest[~fits]
        if not len(rest):
            return
        shared = shared_geometry(take(X, rest))
        fresh = None if shared is None else self.new_map(shared)
        if shared is None or fresh is None:
            yield from self._direct(X, rest)
        else:
            self.map = self.map or fresh
            yield from self._mapped(fresh, shared, rest)

    def new_map(self, X: Configurations) -> CountMap | SpectrumMap | None:
        """A checked map that covers X, if there is one that pays."""
        if self.definition.name in SPECTRA:
            return SpectrumMap(X.geometry, self.definition).covering(
                X, self.reference, self._tolerance
            )
        empty = CountMap.start(X) if len(X) > CHECKS + 1 else None
        return empty and empty.covering(X, self.reference, self._tolerance)

    def reference(self, X: Structures) -> list[np.ndarray]:
        """DScribe's own vectors."""
        frames = list(X)
        keys = [_key(atoms) for atoms in frames]
        missing = {k: x for k, x in zip(keys, frames, strict=True) if k not in self.remembered}
        if self.definition.name == "mbtr":
            vectors = mbtr_vectors(self.definition, list(missing.values()))
        else:
            vectors = for_each(self.definition.vector, list(missing.values()))
        found = dict(zip(missing, vectors, strict=True))
        if self._has_room():
            self.remembered.update(found)
        return [found[key] if key in found else self.remembered[key] for key in keys]

    def _has_room(self) -> bool:
        return sum(map(len, self.remembered.values())) < MOST_REMEMBERED

    def _direct(self, X: Structures, rows: np.ndarray) -> Iterator[Block]:
        for chunk in chunks(len(rows), 1024):
            vectors = self.reference(take(X, rows[chunk]))
            width = max(map(len, vectors))
            yield Block(rows[chunk], np.array([padded(vector, width) for vector in vectors]))

    def _mapped(
        self, route: CountMap | SpectrumMap, X: Configurations, rows: np.ndarray
    ) -> Iterator[Block]:
        if isinstance(route, SpectrumMap) and not route.symmetric:
            X = self._representatives(X)
        for chunk in chunks(len(X), 2048):
            if isinstance(route, SpectrumMap):
                yield Block(rows[chunk], route.spectra(X[chunk]))
            else:
                yield Block(rows[chunk], route.weights(X.occupations[chunk]), route.basis)

    def _representatives(self, X: Configurations) -> Configurations:
        from mixsite.orderings.canonical import canonical

        occupations, multiplicities = canonical(X.geometry, X.occupations)
        if self.for_model:
            return Configurations(X.geometry, occupations, multiplicities)
        _, first, inverse = np.unique(occupations, axis=0, return_index=True, return_inverse=True)
        return X[first[inverse.ravel()]]


def padded(vectors: np.ndarray, width: int) -> np.ndarray:
    """With zeros appended up to `width`, as spectra of smaller cells are."""
    missing = width - vectors.shape[-1]
    return (
        np.pad(vectors, [(0, 0)] * (vectors.ndim - 1) + [(0, missing)]) if missing > 0 else vectors
    )


def shared_geometry(X: Structures) -> Configurations | None:
    """X as configurations, if that moves no atom."""
    try:
        shared = infer_configurations(X, tolerance=EXACT)
    except NoSharedLattice:
        return None
    return shared if len(shared.geometry.mixed) and not shared.geometry.molecules else None


def _on_geometry(geometry: Geometry, X: Structures) -> tuple[np.ndarray, Configurations]:
    """Which structures lie exactly on the geometry, and those as its configurations."""
    occupations, fits = ideal_occupations(geometry, X, EXACT)
    occupations = occupations[fits]
    return fits, Configurations(geometry, occupations, np.ones(len(occupations), dtype=np.int8))


def _key(atoms: "Atoms") -> bytes:
    content = (atoms.cell.array, atoms.positions, atoms.numbers.astype(np.uint8))
    return hashlib.blake2b(b"".join(part.tobytes() for part in content), digest_size=16).digest()
