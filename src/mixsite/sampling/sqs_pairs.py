"""The pairs of sites by which an ordering is compared with the random crystal."""

from functools import cached_property

import numpy as np

from mixsite.crystal.distances import Bonds, bonds_within
from mixsite.errors import MixsiteError
from mixsite.lattice.parent import Supercell
from mixsite.lattice.states import VACANCY
from mixsite.orderings.compositions import Composition
from mixsite.orderings.mixture import Mixture
from mixsite.sampling.sqs_kernel import PARTNERS, Graph, anneal_pairs

SHELLS, NEIGHBOURS = 3, 18
"""By default a pool's pairs reach at least this many shells, and this many of its own sites."""
MAX_NEIGHBOURS = 500
_SAME = 1e-3
"""Å within which two distances are one shell."""
_TEMPERATURES = (1.5, 0.3)
"""The first and last of an annealing, in units of the typical cost of one wrong bond."""


class Shells:
    """The bonds between the parent's mixed sites, by distance. A kind is a species of one pool."""

    def __init__(self, mixture: Mixture, cutoff: float | None = None) -> None:
        self.mixture, parent = mixture, mixture.parent
        self.homes = mixture.homes[parent.mixed]
        self.species = np.concatenate([pool.species for pool in mixture.pools])
        self.pools = np.repeat(range(len(mixture.pools)), [len(p.species) for p in mixture.pools])
        if cutoff is None:
            reach = np.array([self._reach(pool.sites) for pool in mixture.pools])[self.homes]
        else:
            most = (MAX_NEIGHBOURS * self._volume(parent.mixed) / 4.19) ** (1 / 3)
            if not 0 < cutoff <= most:
                raise MixsiteError(
                    f"{mixture.source}: the cutoff must be above 0 and at most {most:.1f} Å, which "
                    f"takes in about {MAX_NEIGHBOURS} neighbours. Choose another."
                )
            reach = np.full(len(parent.mixed), cutoff)
        bonds = self._bonds(parent.mixed, reach.max())
        self.bonds = bonds.take(bonds.distances < np.minimum(reach[bonds.i], reach[bonds.j]))
        if not len(self.bonds.i):
            raise MixsiteError(
                f"{mixture.source}: no two mixed sites are within {cutoff} Å. Raise the cutoff."
            )
        self.bonds = self.bonds.take(np.argsort(self.bonds.i, kind="stable"))
        self.distances = _distinct(self.bonds.distances)
        self.shells = np.searchsorted(self.distances, self.bonds.distances, side="right") - 1

    @cached_property
    def triangles(self) -> np.ndarray:
        """(triangles, 2) bonds from one site, whose ends are bonded too: the most compact ones."""
        bonds = self.bonds
        for last in _distinct(bonds.distances) + _SAME:
            near = np.flatnonzero(bonds.distances < last)
            a, b = near[np.argwhere(bonds.i[near, None] == bonds.i[near]).T]
            sides = np.linalg.norm(bonds.vectors[a] - bonds.vectors[b], axis=1)
            if (closed := (sides > _SAME) & (sides < last)).any():
                break
        return np.column_stack([a, b])[closed]

    def _volume(self, sites: np.ndarray) -> float:
        return float(abs(np.linalg.det(self.mixture.parent.cell))) / len(sites)

    def _bonds(self, sites: np.ndarray, cutoff: float) -> Bonds:
        """Alternatives on one centre are no pair."""
        parent = self.mixture.parent
        bonds = bonds_within(parent.cell, parent.positions[sites], cutoff)
        return bonds.take(bonds.distances > _SAME)

    def _reach(self, sites: np.ndarray) -> float:
        radius = 2 * self._volume(sites) ** (1 / 3)
        while True:
            distances = np.sort(self._bonds(sites, radius).distances)
            shells = _distinct(distances)
            if len(shells) > SHELLS and len(distances) >= NEIGHBOURS * len(sites):
                last = max(shells[SHELLS - 1], distances[NEIGHBOURS * len(sites) - 1])
                if last < shells[-1]:
                    return float(shells[shells > last][0]) - _SAME / 2
            radius *= 1.3


def _distinct(distances: np.ndarray) -> np.ndarray:
    """The least distance of each shell."""
    ordered = np.sort(distances)
    return ordered[np.diff(ordered, prepend=-1) > _SAME]


class Pairs:
    """The bonds of one supercell. Tables of them are (kinds, shells, kinds), both ways round."""

    def __init__(self, shells: Shells, cell: Supercell) -> None:
        self.shells, self.cell, mixed = shells, cell, cell.parent.mixed
        basis, bonds = np.searchsorted(mixed, cell.basis[cell.mixed]), shells.bonds
        self.homes = shells.homes[basis]
        self.first, rows = np.nonzero(basis[:, None] == bonds.i)
        offsets = cell.offsets[cell.mixed][self.first] + bonds.offsets[rows]
        self.second = np.searchsorted(cell.mixed, cell.index(mixed[bonds.j[rows]], offsets))
        self.shell = shells.shells[rows]
        self._basis, self.exclusive = basis, bool(len(shells.mixture.exclusions(cell)))
        self.shape = (len(shells.species), len(shells.distances), len(shells.species))

    def kinds(self, row: np.ndarray) -> np.ndarray:
        """The kind on each site, for a row of occupations."""
        table = np.zeros((self.homes.max() + 1, 256), dtype=np.uint32)
        table[self.shells.pools, self.shells.species] = range(self.shape[0])
        return table[self.homes, row]

    def count(self, kinds: np.ndarray) -> np.ndarray:
        return _histogram((kinds[self.first], self.shell, kinds[self.second]), self.shape)

    def triangle_error(self, row: np.ndarray) -> float:
        """How far the most compact triangles are from holding their species independently."""
        kinds, starts = self.kinds(row), self.shells.bonds.i
        triangles, count = self.shells.triangles, self.shape[0]
        sites, rows = np.nonzero(self._basis[:, None] == starts[triangles[:, 0]])
        # The parent's bonds are sorted by site, and this cell's follow them.
        shift = np.searchsorted(self.first, sites) - np.searchsorted(starts, self._basis[sites])
        corners = (sites, *self.second[triangles[rows].T + shift])
        found = _histogram(tuple(kinds[corner] for corner in corners), (count,) * 3)
        pools, sizes = self.shells.pools, np.bincount(self.homes)
        shares = np.bincount(kinds, minlength=count) / sizes[pools]
        total = _histogram(tuple(self.homes[corner] for corner in corners), (len(sizes),) * 3)
        mean = total[np.ix_(pools, pools, pools)] * np.einsum("a,b,c", shares, shares, shares)
        return float(np.abs(found - mean).sum() / max(1, len(sites)))

    def random_count(self, counts: Composition) -> np.ndarray:
        """The bonds that this much of the infinite random crystal has on average."""
        pools = self.shells.pools
        if self.exclusive:
            return self._sampled_count(counts)
        shares = np.concatenate([np.array(atoms) / sum(atoms) for atoms in counts])
        ends = (self.homes[self.first], self.shell, self.homes[self.second])
        bonds = _histogram(ends, (len(counts), self.shape[1], len(counts)))
        return shares[:, None, None] * bonds[pools][:, :, pools] * shares

    def _sampled_count(self, counts: Composition) -> np.ndarray:
        """Exclusions correlate the sites, so the mean is taken over samples of a larger cell."""
        mixture = self.shells.mixture
        repeats = int(np.ceil((400 / len(self.homes)) ** (1 / 3)))
        large = Pairs(self.shells, mixture.parent.supercell(repeats * self.cell.matrix))
        atoms = tuple(tuple(repeats**3 * n for n in pool) for pool in counts)
        rows = mixture.random_orderings(large.cell, atoms, 1 + 30_000 // len(large.homes))
        return np.mean([large.count(large.kinds(row)) for row in rows.occupations], 0) / repeats**3

    def anneal(
        self,
        row: np.ndarray,
        target: np.ndarray,
        weights: np.ndarray,
        trials: float,
        random: np.random.Generator,
    ) -> np.ndarray:
        """Rearrange `row` to lower Σ weights |bonds - target|, each pair of kinds taken once."""
        graph, kinds = self._graph._replace(weights=weights), self.kinds(row)
        excess = self.count(kinds) - target
        sites = np.repeat(range(len(kinds)), np.diff(graph.starts))
        ends = (sites, graph.shells, kinds[graph.neighbours])
        around = _histogram(ends, (len(kinds), *self.shape[1:])).astype(np.int32)
        links = np.zeros(around.shape[:2], dtype=np.int32)
        floor = np.abs(target - target.round())
        enough = (weights * (floor - np.abs(excess))).sum() / 2 + 1e-10
        sweeps = max(8, round(trials / PARTNERS / len(kinds)))
        temperatures = np.geomspace(*_TEMPERATURES, sweeps) * np.median(weights[weights > 0])
        best, seed = kinds.copy(), random.integers(2**64, size=1, dtype=np.uint64)
        anneal_pairs(graph, kinds, excess, around, links, temperatures, enough, seed, best)
        return self.shells.species[best].astype(np.uint8)

    @cached_property
    def _graph(self) -> Graph:
        # A bond to a site's own image joins like kinds, which the mismatch does not count.
        apart, sites = self.first != self.second, np.arange(len(self.homes) + 1)
        pairs = self.shells.mixture.exclusions(self.cell)
        first, second = np.unique(np.vstack([pairs, pairs[:, ::-1]]), axis=0).T
        return Graph(
            starts=np.searchsorted(self.first[apart], sites).astype(np.uint32),
            neighbours=self.second[apart].astype(np.uint32),
            shells=self.shell[apart].astype(np.uint32),
            excluded_starts=np.searchsorted(first, sites),
            excluded=np.ascontiguousarray(second, dtype=np.int64),
            pools=self.homes.astype(np.uint32),
            members=np.argsort(self.homes, kind="stable"),
            bounds=np.cumsum([0, *np.bincount(self.homes)]),
            filled=self.shells.species != VACANCY,
            weights=np.zeros(self.shape),
        )


def _histogram(indices: tuple[np.ndarray, ...], shape: tuple[int, ...]) -> np.ndarray:
    flat = np.ravel_multi_index(indices, shape)
    return np.bincount(flat, minlength=int(np.prod(shape))).reshape(shape)
