"""The orderings of a crystal in one supercell: defined and counted, but not yet listed."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from typing import Any

import numpy as np

from mixsite.crystal.convert import as_crystal
from mixsite.crystal.crystal import Crystal
from mixsite.crystal.rows import listing
from mixsite.errors import MixsiteError
from mixsite.files import PathLike
from mixsite.lattice.geometry import Geometry
from mixsite.lattice.parent import ParentLattice
from mixsite.lattice.states import species_name, species_order
from mixsite.lattice.supercell import compact_repeats, lay_out, make_primitive, make_supercell
from mixsite.orderings import counting
from mixsite.orderings.compositions import (
    NEUTRAL,
    Composition,
    exactly,
    list_compositions,
    net_charge,
    only_neutral,
    share_atoms,
    unknown_valences,
)
from mixsite.orderings.exclusions import Contacts, find_contacts, has_room, with_room
from mixsite.orderings.mixture import Mixture, mixture_on
from mixsite.orderings.rounding import Misfit, deviation, fitting_multiples, round_counts
from mixsite.orderings.settings import OrderingSettings, supercell_matrix
from mixsite.orderings.shares import Sublattice
from mixsite.orderings.sublattices import MAX_MIXED_SITES, find_sublattices
from mixsite.orderings.substitution import keeping_sites

MAX_IMAGES = 50_000_000
"""Mixed sites times symmetry operations."""
MAX_ANNEALED = 100_000
MAX_ANNEALED_COMPOSITIONS = 500

Progress = Callable[[int], None]
"""Told how many more of a space's configurations have been gone through."""


@dataclass(frozen=True, eq=False)
class _CellMixture(Mixture):
    """A mixture that is used in its parent's cell alone, where its exclusions are already known."""

    pairs: np.ndarray

    def exclusions(self, supercell: Geometry) -> np.ndarray:
        return self.pairs


@dataclass(frozen=True, eq=False)
class Space:
    """A crystal's mixture in one supercell, with whole numbers of atoms."""

    source: str
    settings: OrderingSettings
    geometry: Geometry
    sublattices: tuple[Sublattice, ...]
    """The mixed ones first."""
    homes: np.ndarray
    """Per site of the geometry, the index of its sublattice."""
    compositions: tuple[Composition, ...]
    exclusions: np.ndarray
    """(pairs, 2) columns that are never filled together."""
    ties: tuple[dict[str, int], ...] = ()
    """Counts that round the occupancies as well as those chosen."""
    suggestions: tuple[str, ...] = ()
    """The smallest supercells that the occupancies fit, if they do not fit this one."""
    notes: tuple[str, ...] = ()
    missing_hydrogen: str = ""
    torn_molecules: str = ""
    """Both the crystal's. With either, the space can be counted but not listed."""

    @property
    def mixed(self) -> tuple[Sublattice, ...]:
        return tuple(sublattice for sublattice in self.sublattices if sublattice.mixed)

    @cached_property
    def mixture(self) -> Mixture:
        """These populations, with the supercell and no symmetry as the parent lattice."""
        geometry = self.geometry
        sites = (geometry.cell, geometry.positions, geometry.allowed, geometry.labels)
        parent = ParentLattice(*sites, np.eye(3, dtype=int)[None], np.zeros((1, 3)))
        mixture = mixture_on(self.source, self.settings, parent, self.sublattices, self.homes)
        return _CellMixture(**vars(mixture), pairs=self.exclusions)

    @cached_property
    def count(self) -> counting.Count:
        alternatives = [tuple(sublattice.bounds for sublattice in self.mixed)]
        if self.settings.charge_balance == "require":
            alternatives = [exactly(composition) for composition in self.compositions]
        homes = self.homes[self.geometry.mixed]
        return counting.count(self.geometry.permutations, homes, alternatives, self.exclusions)

    @property
    def arrangements(self) -> int:
        """The ways to fill the mixed sites; an upper bound unless `count.exact`."""
        return self.count.arrangements

    @property
    def configurations(self) -> int:
        """The arrangements that symmetry does not relate; an upper bound unless `count.exact`."""
        return self.count.configurations

    @property
    def annealed(self) -> bool:
        """Whether the selection is by Ewald energy among too many configurations to list."""
        settings = self.settings
        return settings.selection.endswith("ewald") and self.configurations > settings.budget

    @property
    def selected(self) -> int:
        """The most rows that the selection yields. Refuses what `visited` does."""
        keep = self.settings.keep
        return self.visited if keep is None else min(self.visited, keep * len(self.compositions))

    @property
    def visited(self) -> int:
        """The most configurations that the selection goes through.

        Refuses a job past the budget, and structures that would lack hydrogen or be torn.
        """
        if self.missing_hydrogen:
            raise MixsiteError(
                f"{self.source}: {self.missing_hydrogen} For other uses than DFT, "
                "`mixsite enumerate --no-audit` lists the orderings without it."
            )
        if self.torn_molecules:
            raise MixsiteError(
                f"{self.source}: {self.torn_molecules} If fragments are what you want, "
                "`mixsite enumerate --no-audit` lists them."
            )
        settings, visited = self.settings, self.configurations
        if (settings.selection == "random" or self.annealed) and settings.keep:
            visited = min(visited, settings.keep * len(self.compositions))
        if self.annealed and (
            visited > MAX_ANNEALED or len(self.compositions) > MAX_ANNEALED_COMPOSITIONS
        ):
            raise MixsiteError(
                f"{self.source}: this space is past the budget of {settings.budget:,}, so it is "
                f"annealed, for at most {MAX_ANNEALED:,} configurations of "
                f"{MAX_ANNEALED_COMPOSITIONS} compositions. Keep fewer, narrow the range, or raise "
                "the budget (--budget)."
            )
        if visited > settings.budget and not self.annealed:
            bound = "" if self.count.exact else "up to "
            raise MixsiteError(
                f"{self.source}: {bound}{readable(visited)} configurations (of {bound}"
                f"{readable(self.arrangements)} arrangements) are past the budget of "
                f"{settings.budget:,}. Choose a smaller supercell or the primitive cell "
                "(--primitive), take a random sample (--selection random --keep 1000), or raise "
                "the budget (--budget). The config has keys of the same names."
            )
        return visited

    def layers(self, composition: Composition) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """What orderly generation places for one composition.

        Gives the species in canonical order, the (species, mixed sublattices) atoms to place, and
        each sublattice's commonest species, which fills what the others leave and is not placed.
        """
        species = np.array(self.geometry.species, dtype=np.uint8)
        counts = np.zeros((len(species), len(composition)), dtype=np.int64)
        for home, (sublattice, atoms) in enumerate(zip(self.mixed, composition, strict=True)):
            counts[np.searchsorted(species, sublattice.numbers), home] = atoms
        order = species_order(species, counts.sum(axis=1))
        species, counts = species[order], counts[order]
        fillers = np.array([np.flatnonzero(column)[-1] for column in counts.T], dtype=np.int64)
        counts[fillers, np.arange(len(fillers))] = 0
        placed = counts.any(axis=1)
        return species[placed], counts[placed], species[fillers]

    def summary(self) -> dict[str, Any]:
        """What was asked for, what the cell realises and how large the space is, as JSON."""
        atoms = np.array([share_atoms(self.sublattices, one) for one in self.compositions])
        shares = [(one, share) for one in self.sublattices for share in one.shares]
        numbers, contents = self.geometry.contents
        codes = [share.state.code for _, share in shares]
        held = zip(map(species_name, numbers), contents[codes].T, strict=True)
        elements = {
            name: {
                "requested": round(float(each @ [share.requested for _, share in shares]), 6),
                "realised": _span((atoms @ each).tolist()),
            }
            for name, each in sorted(held, key=lambda pair: pair[0])
        }
        formulas = {one.state: one.formula for one in self.geometry.molecules if one}
        charges = [round(net_charge(self.sublattices, one), 3) + 0.0 for one in self.compositions]
        charge = None if unknown_valences(self.sublattices) else _span(charges)
        notes = list(self.notes)
        if isinstance(charge, float) and abs(charge) > NEUTRAL:
            notes.append(f"By its oxidation states the cell has a net charge of {charge:+g} e.")
        if self.missing_hydrogen:
            notes.append("The count leaves that hydrogen out. Add it before you enumerate for DFT.")
        if self.annealed:
            notes.append(
                "There are too many configurations to go through, so the selection by Ewald energy "
                "is annealed, not exhaustive. Another seed may find a better one."
            )
        if not self.count.exact:
            notes.append("An exact count would take too long here, so only bounds are given.")
        sizes = {"arrangements": self.arrangements, "configurations": self.configurations}
        return {
            "source": self.source,
            "formula": " ".join(
                f"{name}{span_text(element['realised'])}"
                for name, element in elements.items()
                if element["realised"]
            ),
            **(sizes if self.count.exact else {**dict.fromkeys(sizes), "at_most": sizes}),
            "compositions": len(self.compositions),
            "supercell": supercell_matrix(self.settings.supercell),
            "mixed_sites": len(self.geometry.mixed),
            "operations": len(self.geometry.permutations),
            "sites": [
                {
                    "label": share.name,
                    "species": formulas.get(share.state.code) or share.state.species,
                    "positions": one.size,
                    "requested": round(share.requested, 6),
                    "realised": _span(atoms[:, column].tolist()),
                }
                for column, (one, share) in enumerate(shares)
                if one.mixed
            ],
            "elements": elements,
            "charge": charge,
            "ties": list(self.ties),
            "suggestions": list(self.suggestions),
            "notes": notes,
        }


def build_space(
    crystal: Crystal | PathLike, settings: OrderingSettings | Mapping[str, Any] | None = None
) -> Space:
    """Choose whole numbers of atoms for the supercell, and lay out its sites and symmetry.

    `crystal` is anything that `as_crystal` takes, such as a file's path.
    """
    settings = OrderingSettings.of(settings)
    crystal = as_crystal(crystal, tolerance=settings.symmetry_tolerance)
    source = crystal.source
    unit = make_primitive(crystal) if settings.primitive else crystal
    supercell = make_supercell(unit, supercell_matrix(settings.supercell))
    sublattices, notes = find_sublattices(supercell, settings)
    sublattices.sort(key=lambda sublattice: not sublattice.mixed)
    _refuse_oversize(supercell, sublattices)

    def fitting_cells() -> tuple[str, ...]:
        cells = len(supercell.sites[0].positions) // len(unit.sites[0].positions)
        return tuple(compact_repeats(unit.cell, n) for n in fitting_multiples(sublattices, cells))

    try:
        rounded, ties = round_counts(sublattices, settings)
    except Misfit as misfit:
        fitting = ", ".join(fitting_cells())
        advice = f" The smallest supercells that fit are {fitting}." if fitting else ""
        raise MixsiteError(f"{source}: {misfit}{advice}") from None
    changed = [
        f"{share.name} {share.requested:.4g} to {count}"
        for before, after in zip(sublattices, rounded, strict=True)
        for share, (count, _) in zip(before.shares, after.bounds, strict=True)
        if share.bounds is None and deviation(share.requested, count, before.size) > 1
    ]
    if changed:
        notes.append(f"The occupancies do not fit this cell. Rounded {', '.join(changed)} atoms.")

    home_of = {site: index for index, one in enumerate(rounded) for site in one.sites}
    homes = np.array([home_of[k] for k, site in enumerate(supercell.sites) for _ in site.positions])
    allowed = [rounded[home_of[site]].numbers for site in range(len(supercell.sites))]
    geometry = lay_out(supercell, allowed)
    if settings.substitute or settings.counts or isinstance(settings.exchange, list):
        geometry = keeping_sites(geometry, homes)
    kept, dropped = _contacts(source, geometry, homes, rounded, settings.exclusion_distance)
    kinds, spared = kept.kinds(geometry), dropped.kinds(geometry)
    close = listing(kinds)
    if kinds:
        notes.append(f"Never filled together: {close}.")
    if spared:
        notes.append(
            f"May be filled together, as no room was found to keep them apart: {listing(spared)}."
        )
    space = Space(
        source=source,
        settings=settings,
        geometry=geometry,
        sublattices=tuple(rounded),
        homes=homes,
        compositions=_compositions(source, rounded, settings),
        exclusions=kept.columns(geometry),
        ties=tuple(ties),
        suggestions=fitting_cells() if changed else (),
        notes=(*crystal.notes, *notes),
        missing_hydrogen=crystal.missing_hydrogen,
        torn_molecules=crystal.torn_molecules,
    )
    if kinds and space.arrangements == 0:
        raise MixsiteError(
            f"{source}: these counts cannot be placed without filling both of {close}. "
            "Give lower counts, correct the occupancies, or lower exclusion_distance."
        )
    return space


def readable(number: int) -> str:
    """A count in full, or to four figures if it is astronomical."""
    return f"{number:,}" if number < 10**18 else f"{Decimal(number):.3e}"


def span_text(span: float | list[float]) -> str:
    return "-".join(map(str, span)) if isinstance(span, list) else str(span)


def _span(values: list[float]) -> float | list[float]:
    """The one value, or the least and the greatest."""
    return values[0] if min(values) == max(values) else [min(values), max(values)]


def _contacts(
    source: str,
    geometry: Geometry,
    homes: np.ndarray,
    sublattices: list[Sublattice],
    distance: float | None,
) -> tuple[Contacts, Contacts]:
    """The close sites that are kept from being filled together, and those that cannot be."""
    contacts = find_contacts(source, geometry, distance)
    own = contacts.first == contacts.second
    if geometry.molecules and (own & ~contacts.optional).any():
        raise MixsiteError(
            f"{source}: {geometry.labels[contacts.first[own][0]]} overlaps its own image in the "
            "next cell. Choose a larger supercell."
        )
    contacts, homes = contacts.take(~own), homes[geometry.mixed]
    fullest = {home: one.size - one.bounds[0][0] for home, one in enumerate(sublattices)}
    kept = with_room(contacts, lambda some: has_room(homes, fullest, some.columns(geometry)))
    return contacts.take(kept), contacts.take(~kept)


def _refuse_oversize(supercell: Crystal, sublattices: list[Sublattice]) -> None:
    sites = sum(sublattice.size for sublattice in sublattices if sublattice.mixed)
    operations = len(supercell.rotations)
    if sites > MAX_MIXED_SITES or sites * operations > MAX_IMAGES:
        raise MixsiteError(
            f"{supercell.source}: this supercell has {sites:,} mixed sites and {operations:,} "
            f"symmetry operations. The limits are {MAX_MIXED_SITES:,} sites, and {MAX_IMAGES:,} "
            "for the product of the two. Choose a smaller supercell."
        )


def _compositions(
    source: str, sublattices: list[Sublattice], settings: OrderingSettings
) -> tuple[Composition, ...]:
    mixed = [one for one in sublattices if one.mixed]
    limits = tuple(one.bounds for one in mixed)
    found = list_compositions(source, [one.size for one in mixed], limits)
    if settings.charge_balance != "require":
        return tuple(found)
    if neutral := only_neutral(source, sublattices, found):
        return tuple(neutral)
    charge = min((net_charge(sublattices, one) for one in found), key=abs)
    raise MixsiteError(
        f"{source}: no neutral cell has these occupancies or counts; the charge is {charge:+.3g} "
        "e. Choose another supercell, give counts or charges, or set charge_balance to try."
    )
