"""The terms of a cluster expansion of the infinite lattice, and their sums in any supercell.

The method is that of Sanchez, Ducastelle and Gratias, Physica A 128, 334 (1984).
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import combinations_with_replacement

import numpy as np

from mixsite.clusters.binding import Binding
from mixsite.clusters.hamiltonian import Hamiltonian, Interaction
from mixsite.clusters.lattice_orbits import Orbit, find_orbits
from mixsite.clusters.orbits import MAX_ORDER, Clusters
from mixsite.clusters.variables import Variable, site_variables
from mixsite.lattice.coulomb import COULOMB
from mixsite.lattice.geometry import Geometry
from mixsite.lattice.orderings import Orderings
from mixsite.lattice.parent import ParentLattice
from mixsite.lattice.states import NUMBER_OF, without_spins

NON_METALS = frozenset({1, 6, 7, 8, 9, 15, 16, 17, 33, 34, 35, 51, 52, 53})
"""A crystal with one of these may be ionic, and gets Ewald terms."""
MOST_MEAN_FIELD = 60
"""The most mean-field terms of each degree."""
MEAN_FIELD_DEGREE = 4
MOST_BINDINGS = 1024
_CELLS_AT_ONCE = 2**13


@dataclass(frozen=True, eq=False)
class Term:
    """The sum over an orbit's clusters of a product of one variable per site."""

    orbit: Orbit
    products: tuple[tuple[Variable, ...], ...]
    """Those that the cluster's own symmetry makes alike. The term adds them all."""

    @property
    def spin(self) -> bool:
        return self.products[0][0].spin

    @property
    def count(self) -> int:
        """Products per primitive cell."""
        return len(self.orbit.sites) * len(self.products)


class ClusterSpace:
    """A parent lattice and its terms, with cutoffs of its own choosing.

    The columns of `design` are the number of each of `species` on the mixed sites, the `terms`,
    the Ewald sums of `charge_pairs`, and the `mean_field` products. All are extensive.
    """

    def __init__(
        self,
        parent: ParentLattice,
        order: int = MAX_ORDER,
        orbits: tuple[list[Orbit], list[Orbit]] | None = None,
    ) -> None:
        """`orbits`, the chemical ones and those of the spins, are given only by `from_arrays`."""
        self.parent = parent
        self.species = list(without_spins(parent.species))
        variables = site_variables(parent, spin=False), site_variables(parent, spin=True)
        if orbits is None:
            widths, spins = (np.array(list(map(len, kind))) for kind in variables)
            # Reversing all spins changes nothing, so they have no point terms.
            exchange = [orbit for orbit in find_orbits(parent, spins, 2) if orbit.order == 2]
            orbits = find_orbits(parent, widths, order), exchange
        self.orbits = orbits
        self.terms = [
            term
            for kind, members in zip(variables, orbits, strict=True)
            for orbit in members
            for term in _terms(orbit, [kind[site] for site in orbit.basis])
        ]
        self.points = [term for term in self.terms if term.orbit.order == 1]
        ionic = any(NON_METALS.intersection(states) for states in parent.allowed)
        self.charges = list(dict.fromkeys(term.products[0][0] for term in self.points if ionic))
        """Variables that act as charges: any oxidation states give a combination of them."""
        self.charge_pairs = list(combinations_with_replacement(range(len(self.charges)), 2))
        self.mean_field: list[tuple[int, ...]] = []
        """Products of `points`. A sublattice's composition acts on the whole crystal, through the
        Fermi level and the strain, so no short cluster captures it."""
        for degree in range(2, MEAN_FIELD_DEGREE + 1):
            products = list(combinations_with_replacement(range(len(self.points)), degree))
            if len(products) > MOST_MEAN_FIELD:
                break
            self.mean_field += products
        parts: tuple[list, ...] = self.species, self.terms, self.charge_pairs, self.mean_field
        self._ends = np.cumsum(list(map(len, parts)))
        self._bindings: dict[Geometry, Binding] = {}

    def __len__(self) -> int:
        return int(self._ends[-1])

    def split(self, columns: np.ndarray) -> list[np.ndarray]:
        """The last axis in four parts: species, terms, Ewald sums and mean-field products."""
        return np.split(columns, self._ends[:-1], axis=-1)

    @cached_property
    def spin_columns(self) -> np.ndarray:
        return len(self.species) + np.flatnonzero([term.spin for term in self.terms])

    @cached_property
    def ewald_columns(self) -> np.ndarray:
        return self.split(np.arange(len(self)))[2]

    def sizes(self, design: np.ndarray) -> np.ndarray:
        """The number of primitive cells behind each row of `design`."""
        return design[:, : len(self.species)].sum(axis=1) / len(self.parent.mixed)

    def design(self, X: Orderings) -> np.ndarray:
        """(orderings, columns) sums over each ordering's cell."""
        design = np.zeros((len(X), len(self)))
        counts, sums, ewald, mean_field = self.split(design)
        waiting: list[tuple[np.ndarray, np.ndarray]] = []
        for rows, binding, states in self._blocks(X):
            mixed = states[:, binding.sites]
            present = NUMBER_OF[mixed].reshape(len(rows), -1, 1) == self.species
            counts[rows] = present.sum(axis=1)
            if self.charges:
                sites = np.arange(len(self.parent.mixed))[:, None]
                charges = self._charges[:, self.parent.mixed][:, sites, mixed].swapaxes(0, 1)
                a, b = np.transpose(self.charge_pairs)
                ewald[rows] = binding.ewald(charges)[:, a, b] / (1 + (a == b))
            waiting.append((rows, states[:, binding.surroundings]))
            if sum(len(one) * one.shape[1] for _, one in waiting) >= _CELLS_AT_ONCE:
                self._add_sums(waiting, sums)
        self._add_sums(waiting, sums)
        sites = design[:, : len(self.species)].sum(axis=1, keepdims=True)
        shares = sums[:, : len(self.points)] / sites
        for column, product in enumerate(self.mean_field):
            mean_field[:, column] = sites[:, 0] * shares[:, product].prod(axis=1)
        return design

    def coherence(self, design: np.ndarray) -> np.ndarray:
        """How far each ordering's clusters are from random: 1 / primitive cells for a random cell,
        and more where symmetry makes them add up in step, as the omitted clusters will."""
        sums = self.split(design)[1] / self.sizes(design)[:, None]
        counts, factors, variances = self._random_limit
        points = len(self.points)
        means = np.column_stack([sums[:, :points] / counts[:points], sums[:, :2] * 0 + (0, 1)])
        random = counts * reduce(np.multiply, (means[:, column] for column in factors.T))
        return (np.square(sums - random) / variances)[:, points:].mean(axis=1)

    def hamiltonian(self, coefficients: np.ndarray) -> Hamiltonian:
        """The function that gives `design @ coefficients` in every supercell."""
        potentials, weights, ewald, mean_field = self.split(coefficients)
        parent = self.parent
        energies: dict[Orbit, np.ndarray] = {}
        for orbit in self._site_orbits:
            states = NUMBER_OF[np.array(parent.allowed[orbit.basis[0]])]
            energies[orbit] = potentials[np.searchsorted(self.species, states)]
        by_site = {orbit.sites[:, 0, 0].min(): orbit for orbit in energies}
        for term, weight in zip(self.terms, weights, strict=True):
            orbit = by_site[term.orbit.sites[:, 0, 0].min()] if term in self.points else term.orbit
            energies[orbit] = energies.get(orbit, 0) + weight * self.table(term)
        electrostatic = np.zeros((len(self.charges) + len(self.points),) * 2)
        for (a, b), value in zip(self.charge_pairs, ewald, strict=True):
            electrostatic[a, b] = electrostatic[b, a] = value / COULOMB
        points = np.zeros((len(self.points), len(parent.allowed), 256))
        for table, term in zip(points, self.points, strict=True):
            table[term.orbit.sites[:, 0, 0]] = term.products[0][0].values
        first, sites = len(self.charges), len(parent.mixed)
        return Hamiltonian(
            parent,
            0.0,
            tuple(Interaction(x.sites[..., 0], x.sites[..., 1:], e) for x, e in energies.items()),
            np.concatenate([self._charges, points]),
            electrostatic,
            tuple(
                (tuple(first + i for i in product), float(value) / sites ** (len(product) - 1))
                for product, value in zip(self.mean_field, mean_field, strict=True)
            ),
        )

    def table(self, term: Term) -> np.ndarray:
        """A term's value for one cluster, with an axis along each site's allowed states."""
        states = [list(self.parent.allowed[site]) for site in term.orbit.basis]
        factors = [[v.values[s] for v, s in zip(p, states, strict=True)] for p in term.products]
        return np.sum([reduce(np.multiply.outer, one) for one in factors], axis=0)

    def to_arrays(self) -> dict[str, np.ndarray]:
        """One cluster of each orbit, so that a stored model does not depend on the cutoffs."""
        rows = [
            (spin, number, *site)
            for spin, orbits in enumerate(self.orbits)
            for number, orbit in enumerate(orbits)
            for site in orbit.sites[0].tolist()
        ]
        return {"clusters": np.array(rows, dtype=np.int64)}

    @classmethod
    def from_arrays(cls, parent: ParentLattice, arrays: Mapping[str, np.ndarray]) -> "ClusterSpace":
        rows = arrays["clusters"]
        orbits: tuple[list[Orbit], list[Orbit]] = [], []
        for one in np.split(rows, np.flatnonzero(np.diff(rows[:, :2], axis=0).any(axis=1)) + 1):
            orbits[one[0, 0]].append(Orbit.of(parent, one[:, 2:]))
        return cls(parent, orbits=orbits)

    @cached_property
    def _site_orbits(self) -> list[Orbit]:
        distinct = np.unique(self.parent.site_images[0][:, self.parent.mixed].min(axis=0))
        return [Orbit.of(self.parent, np.array([[site, 0, 0, 0]])) for site in distinct]

    @cached_property
    def _charges(self) -> np.ndarray:
        """(charges, basis sites, 256)."""
        tables = np.zeros((len(self.charges), len(self.parent.allowed), 256))
        for term in self.points if self.charges else ():
            variable = term.products[0][0]
            tables[self.charges.index(variable), term.orbit.sites[:, 0, 0]] = variable.values
        return tables

    @cached_property
    def _random_limit(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Per term: its count, the points whose product it is in a random crystal (-2 for zero,
        -1 for one), and the variance of its sum over one primitive cell."""
        home = {
            (site, term.products[0][0]): index
            for index, term in enumerate(self.points)
            for site in term.orbit.sites[:, 0, 0].tolist()
        }
        counts = np.array([term.count for term in self.terms], dtype=float)
        factors, variances = np.full((len(counts), MAX_ORDER), -1), counts.copy()
        for index, term in enumerate(self.terms):
            for place, key in enumerate(zip(term.orbit.basis, term.products[0], strict=True)):
                factors[index, place] = home.get(key, -2)
                variances[index] *= (2 - term.spin) / len(key[1].species)
        return counts, factors, variances

    @cached_property
    def _local(self) -> tuple[np.ndarray, Clusters, np.ndarray, np.ndarray]:
        """The sites that one primitive cell's clusters reach, those clusters as products of
        variables on them, each variable's whole-number values, and each term's scale."""
        kinds = list(dict.fromkeys(v for term in self.terms for p in term.products for v in p))
        numbers = {variable: number for number, variable in enumerate(kinds)}
        orbits = [*self.orbits[0], *self.orbits[1]]
        sites = np.concatenate([orbit.sites.reshape(-1, 4) for orbit in orbits])
        keys = np.ravel_multi_index((sites - sites.min(axis=0)).T, np.ptp(sites, axis=0) + 1)
        _, first, inverse = np.unique(keys, return_index=True, return_inverse=True)
        ends = np.cumsum([orbit.sites[..., 0].size for orbit in orbits])
        places = dict(zip(orbits, np.split(inverse, ends[:-1]), strict=True))
        starts = np.cumsum([0, *(term.count for term in self.terms)])
        padding = len(first) * len(kinds)
        codes = np.full((starts[-1], MAX_ORDER), padding)
        for start, term in zip(starts, self.terms, strict=False):
            order, chosen = term.orbit.order, [[numbers[v] for v in p] for p in term.products]
            members = places[term.orbit].reshape(-1, 1, order) * len(kinds) + chosen
            codes[start : start + term.count, :order] = members.reshape(-1, order)
        used = np.unique(codes[codes < padding])
        columns, kind = np.divmod(used, len(kinds))
        members = np.searchsorted(used, codes).astype(np.int32)
        clusters = Clusters(columns, kind, members, starts, np.zeros(len(self.terms)), False)
        scales = [np.prod([v.scale for v in term.products[0]]) for term in self.terms]
        return sites[first], clusters, np.array([v.integers for v in kinds])[kind], np.array(scales)

    def _blocks(self, X: Orderings) -> Iterator[tuple[np.ndarray, Binding, np.ndarray]]:
        """A few rows of one cell at a time, with the states of all their sites."""
        for rows, part in X.by_cell():
            if part.geometry not in self._bindings:
                if len(self._bindings) >= MOST_BINDINGS:
                    self._bindings.clear()
                self._bindings[part.geometry] = Binding(self.parent, part.geometry, self._local[0])
            binding = self._bindings[part.geometry]
            step = -(-_CELLS_AT_ONCE // len(binding.cells))
            for i in range(0, len(rows), step):
                yield rows[i : i + step], binding, binding.states(part[i : i + step])

    def _add_sums(self, waiting: list[tuple[np.ndarray, np.ndarray]], sums: np.ndarray) -> None:
        """Empty `waiting`. Each primitive cell of each ordering is one row for the compiled loop,
        which so serves cells of every shape at once."""
        if waiting:
            points, clusters, values, scales = self._local
            local = np.concatenate([states.reshape(-1, len(points)) for _, states in waiting])
            per_cell, end = clusters.sums(local, values), 0
            for rows, states in waiting:
                block = per_cell[end : (end := end + len(rows) * states.shape[1])]
                sums[rows] = block.reshape(*states.shape[:2], -1).sum(axis=1, dtype=float) * scales
            waiting.clear()


def _terms(orbit: Orbit, variables: list[list[Variable]]) -> Iterator[Term]:
    for group in orbit.decorations([range(len(choices)) for choices in variables]):
        products = (tuple(v[i] for v, i in zip(variables, one, strict=True)) for one in group)
        yield Term(orbit, tuple(products))
