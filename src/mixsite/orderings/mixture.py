"""The infinite crystal's populations: what may sit on each site, and in what shares."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import ceil, floor

import numpy as np

from mixsite.crystal.convert import as_crystal
from mixsite.crystal.crystal import Crystal
from mixsite.errors import MixsiteError
from mixsite.lattice.configurations import Configurations
from mixsite.lattice.geometry import Geometry
from mixsite.lattice.parent import ParentLattice, Supercell
from mixsite.lattice.states import REVERSED, VACANCY, SiteState
from mixsite.lattice.supercell import lay_out, make_primitive, make_supercell
from mixsite.orderings.compositions import (
    Composition,
    list_compositions,
    nearly_neutral,
    net_charge,
    only_neutral,
    require_valences,
    unknown_valences,
)
from mixsite.orderings.exclusions import Contacts, find_contacts, has_room, with_room
from mixsite.orderings.rounding import round_counts
from mixsite.orderings.settings import OrderingSettings, supercell_matrix
from mixsite.orderings.shares import Share, Sublattice
from mixsite.orderings.sublattices import ROUNDING, find_sublattices

_TRIAL_SITES = 300
"""Mixed sites in the cell that shows whether the bulk crystal has room for its atoms."""


@dataclass(frozen=True, eq=False)
class Pool:
    """Sites of the parent among which atoms move freely."""

    sites: np.ndarray
    species: tuple[int, ...]
    """Sorted atomic numbers, 0 for a vacancy."""
    shares: np.ndarray
    """Of each species, as the crystal has it, with no rounding. They add up to 1."""
    low: np.ndarray
    high: np.ndarray
    """The ends of each share's range. Both equal `shares` where no range was asked for."""


@dataclass(frozen=True, eq=False)
class Mixture:
    """A lattice, with the share of each species on each pool of its sites."""

    source: str
    settings: OrderingSettings
    parent: ParentLattice
    pools: tuple[Pool, ...]
    """Every mixed site is in one."""
    charges: np.ndarray | None
    """(parent's sites, 256) oxidation states by the state's code; None unless all are known."""

    @property
    def ranged(self) -> bool:
        return any((pool.low < pool.high).any() for pool in self.pools)

    @cached_property
    def homes(self) -> np.ndarray:
        """Per site of the parent, the index of its pool, or -1."""
        homes = np.full(len(self.parent.positions), -1)
        for index, pool in enumerate(self.pools):
            homes[pool.sites] = index
        return homes

    def with_spins(self, elements: Sequence[int]) -> "Mixture":
        """The same crystal, where these elements may point up or down. Pools count elements."""
        return replace(self, parent=self.parent.with_spins(elements))

    def counts(self, size: int, shares: Sequence[np.ndarray] | None = None) -> Composition:
        """Per pool, whole atoms of each species in `size` primitive cells.

        They are the nearest to `shares`, by default the pools' own. Where those are neutral by the
        oxidation states, so are the counts, if any nearby are. A rare species may get none.
        """
        sublattices = self._sublattices(size, shares)
        requested = [[share.requested for share in one.shares] for one in sublattices]
        neutral = nearly_neutral(sublattices, requested)
        balance = neutral and self.settings.charge_balance != "ignore"
        settings = OrderingSettings(
            occupancy_tolerance=1.0, charge_balance="require" if balance else "ignore"
        )
        rounded = round_counts(sublattices, settings)[0][: len(self.pools)]
        return tuple(tuple(atoms for atoms, _ in one.bounds) for one in rounded)

    def compositions(self, size: int) -> list[Composition]:
        """The counts in `size` primitive cells that are within every range, or at every share.

        A share fits to its written digits, so 0.33 is a third. There may be none.
        """
        sizes, limits = [size * len(pool.sites) for pool in self.pools], []
        for sites, pool in zip(sizes, self.pools, strict=True):
            slack = np.where(pool.low < pool.high, 1e-4, np.minimum(ROUNDING, 0.02 * pool.shares))
            ends = zip((pool.low - slack) * sites, (pool.high + slack) * sites, strict=True)
            limits.append(tuple((max(0, ceil(a - 1e-9)), floor(b + 1e-9)) for a, b in ends))
        found = list_compositions(self.source, sizes, tuple(limits))
        if found and self.settings.charge_balance == "require":
            return only_neutral(self.source, self._sublattices(size), found)
        return found

    def charge(self, size: int, counts: Composition) -> float:
        """The net charge in e of `size` primitive cells with these counts."""
        sublattices = self._sublattices(size)
        require_valences(self.source, sublattices, "balancing charge")
        return net_charge(sublattices, counts)

    def column_homes(self, cell: Supercell) -> np.ndarray:
        """Per column of the cell's occupations, the index of its pool, or -1."""
        return self.homes[cell.basis[cell.mixed]]

    def exclusions(self, supercell: Geometry) -> np.ndarray:
        """(pairs, 2) columns of the supercell's occupations that are never filled together.

        A site that is too close to its own periodic image is paired with itself.
        """
        if not len(self._contacts.first):
            return np.empty((0, 2), dtype=np.int64)
        cell = self.parent.locate(supercell)
        return self._contacts.repeated(cell).columns(cell)

    def random_orderings(
        self, supercell: Geometry, counts: Composition, number: int, seed: int = 0
    ) -> Configurations:
        """`number` random orderings with these counts, which honour the exclusions.

        Rows are as drawn: not canonical, and in a small cell not all distinct. Spins are random.
        """
        from mixsite.lattice.multiplicity import multiplicities
        from mixsite.orderings.packing import shuffled

        cell, random = self.parent.locate(supercell), np.random.default_rng(seed)
        homes = self.column_homes(cell)
        contents = [np.repeat(p.species, n) for p, n in zip(self.pools, counts, strict=True)]
        rows = shuffled(contents, homes, self.exclusions(cell), number, random)
        if rows is None:
            raise MixsiteError(
                f"{self.source}: no way was found to place these counts in {cell.size} primitive "
                "cells without filling sites that exclude each other. Give lower counts, choose "
                "another cell, or lower exclusion_distance."
            )
        rows[:, homes < 0] = [cell.allowed[site][0] for site in cell.mixed[homes < 0]]
        if cell.has_spins:
            magnetic = self.parent.admitted[cell.basis[cell.mixed], REVERSED[rows]]
            rows = np.where(magnetic & (random.random(rows.shape) < 0.5), REVERSED[rows], rows)
        return Configurations(supercell, rows, multiplicities(cell, rows))

    @cached_property
    def _contacts(self) -> Contacts:
        """The parent's sites that exclude each other, as far as the fullest crystal has room."""

        def fits(some: Contacts) -> bool:
            repeats = max(2, round((_TRIAL_SITES / len(self.parent.mixed)) ** (1 / 3)))
            cell = self.parent.supercell(repeats * np.eye(3))
            atoms = {
                home: round((1 - pool.low[0]) * len(pool.sites) * cell.size)
                for home, pool in enumerate(self.pools)
                if pool.species[0] == VACANCY
            }
            return has_room(self.column_homes(cell), atoms, some.repeated(cell).columns(cell))

        contacts = find_contacts(self.source, self.parent, self.settings.exclusion_distance)
        return contacts.take(with_room(contacts, fits))

    def _sublattices(
        self, size: int, shares: Sequence[np.ndarray] | None = None
    ) -> list[Sublattice]:
        """Those of `size` primitive cells: one for each pool, and then for each ordered site."""
        shares = [pool.shares for pool in self.pools] if shares is None else shares
        fixed = np.flatnonzero(self.homes < 0).tolist()
        pools = [(p.sites, p.species, row) for p, row in zip(self.pools, shares, strict=True)]
        pools += [(np.array([site]), self.parent.allowed[site][:1], np.ones(1)) for site in fixed]
        return [self._sublattice(size, *pool) for pool in pools]

    def _sublattice(
        self, size: int, sites: np.ndarray, species: tuple[int, ...], shares: np.ndarray
    ) -> Sublattice:
        """A pool in `size` primitive cells. Species too rare for one atom get a count of 0."""
        positions = size * len(sites)
        atoms = np.asarray(shares, dtype=float) / np.sum(shares) * positions
        kept = (atoms >= 0.5) | (np.arange(len(atoms)) == atoms.argmax())
        for rarest in np.argsort(atoms, kind="stable")[:-1]:
            targets = (atoms[kept] * positions / atoms[kept].sum()).round(9)
            if np.maximum(1, np.floor(targets)).sum() > positions:
                kept[rarest] = False
        parts = []
        for z, amount, present in zip(species, atoms.tolist(), kept.tolist(), strict=True):
            charge = None if self.charges is None else float(self.charges[sites[0], z])
            state = SiteState(z, valence=0.0 if z == VACANCY else charge)
            given = (positions, positions) if len(species) == 1 else None if present else (0, 0)
            parts.append(Share(state, (state.species,), amount, given))
        return Sublattice((), "", positions, tuple(parts))


def build_mixture(crystal: Crystal, settings: OrderingSettings | None = None) -> Mixture:
    """The bulk crystal. The supercell of `settings` serves only as the cell of its `counts`."""
    settings = OrderingSettings.of(settings)
    crystal = as_crystal(crystal, tolerance=settings.symmetry_tolerance).with_groups_as_sites()
    if crystal.torn_molecules:
        raise MixsiteError(f"{crystal.source}: {crystal.torn_molecules}")
    unit = make_primitive(crystal) if settings.primitive else crystal
    counted = make_supercell(unit, supercell_matrix(settings.supercell))
    sublattices, _ = find_sublattices(counted, settings, bulk=True)
    home = {site: index for index, one in enumerate(sublattices) for site in one.sites}
    allowed = [sublattices[home[site]].numbers for site in range(len(crystal.sites))]
    parent = ParentLattice.of(lay_out(crystal, allowed))
    by_label = {site.label: home[index] for index, site in enumerate(crystal.sites)}
    homes = np.array([by_label[label] for label in parent.labels])
    return mixture_on(crystal.source, settings, parent, sublattices, homes)


def mixture_on(
    source: str,
    settings: OrderingSettings,
    parent: ParentLattice,
    sublattices: Sequence[Sublattice],
    homes: np.ndarray,
) -> Mixture:
    """The mixture in which site i of `parent` is populated as `sublattices[homes[i]]` is."""
    pools, charges = [], np.zeros((len(sublattices), 256))
    for home, one in enumerate(sublattices):
        charges[home, list(one.numbers)] = [share.state.valence or 0 for share in one.shares]
        if one.mixed:
            pools.append(_pool(one, np.flatnonzero(homes == home)))
    known = not unknown_valences(sublattices)
    return Mixture(source, settings, parent, tuple(pools), charges[homes] if known else None)


def _pool(sublattice: Sublattice, sites: np.ndarray) -> Pool:
    """A sublattice's atoms and bounds as shares of its sites."""
    requested = np.array([share.requested for share in sublattice.shares], dtype=float)
    bounds = np.array([s.bounds or s.span or (np.nan,) * 2 for s in sublattice.shares], dtype=float)
    # Species without a count divide what the others leave, in the crystal's proportions.
    free = np.isnan(bounds[:, 0])
    if any(share.span and not share.bounds for share in sublattice.shares):
        bounds[free] = requested[free, None]
    elif free.any():
        weights = requested[free] if requested[free].any() else np.ones(free.sum())
        left = sublattice.size - bounds[~free, 0].sum()
        bounds[free] = (left * weights / weights.sum())[:, None]
    low, high = bounds.T / sublattice.size
    shares = (requested / sublattice.size).clip(low, high)
    room = high - shares if shares.sum() < 1 else shares - low
    if room.any():
        shares += (1 - shares.sum()) * room / room.sum()
    return Pool(sites, sublattice.numbers, shares, low, high)
