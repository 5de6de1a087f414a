"""Hold an expanded cell against what its file says, and against how close atoms can be."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import gemmi
import numpy as np

from mixsite.crystal.crystal import Crystal
from mixsite.crystal.distances import close_pairs, contact_limit, neighbours
from mixsite.crystal.elements import GRAMS_PER_CM3
from mixsite.crystal.expansion import FULL, Expansion
from mixsite.crystal.rows import Row, listing
from mixsite.errors import MixsiteError

MISSING_HYDROGEN = "hydrogen without positions"

_SPLIT_FULL = 1.1
"""The most to which the freely refined occupancies of one split atom may add up."""
_ROUNDING_STRAIN = 1e-3
_MAX_VOLUME = 1e4
"""Å³ per atom. Even a molecule in a box of vacuum has less."""


class Finding(NamedTuple):
    kind: str
    cause: str
    remedy: str = ""
    """Empty for a difference too small to matter, which becomes a note."""


class AuditError(MixsiteError):
    """The file contradicts itself or chemistry, so that DFT on its cell would be wrong."""

    kind = ""


@dataclass(frozen=True)
class Claims:
    """What a file says besides its cell, symmetry and positions."""

    rows: list[Row]
    formula: dict[str, float] = field(default_factory=dict)
    formula_units: float | None = None
    density: float | None = None
    unplaced: dict[str, str] = field(default_factory=dict)
    """The type symbols, by label, of the rows that have no position."""


def refuse(findings: list[Finding], source: str) -> None:
    """Raise for the first finding that matters."""
    for kind, cause, remedy in findings:
        if remedy:
            error = AuditError(f"{source}: {cause}. {remedy}.")
            error.kind = kind
            raise error


def check_contents(expansion: Expansion, claims: Claims) -> list[Finding]:
    """The findings of every check but that of distances, the likeliest root cause first."""
    findings = []
    if expansion.overfull:
        sums = listing([f"{label} ({total:.4g})" for label, total in expansion.overfull.items()])
        cause = f"occupancies add up to more than 1 on {sums}"
        findings.append(Finding("overfull site", cause, "Correct them, or remove a repeated row"))
    if expansion.strain > _ROUNDING_STRAIN:
        cause = f"the cell misses the shape that its symmetry demands by {expansion.strain:.2%}"
        findings.append(Finding("cell shape", cause, "Check its lengths and angles"))
    if expansion.doubtful:
        cause = (
            f"the rows {listing(expansion.doubtful)} repeat others on the same site, and could "
            "be copies or further shares of it"
        )
        remedy = "Keep one row for each, with the whole occupancy"
        findings.append(Finding("repeated rows", cause, remedy))
    wrong = _wrong_multiplicities(expansion, claims.rows)
    if wrong:
        cause = f"the symmetry gives other multiplicities than the file states: {listing(wrong)}"
        remedy = "Check the origin choice and these coordinates"
        findings.append(Finding("multiplicity", cause, remedy))
    if claims.unplaced:
        cause = f"no position is given for {listing(claims.unplaced)}"
        remedy = "DFT needs every atom: add the coordinates, or use another refinement"
        names = [symbol or label for label, symbol in claims.unplaced.items()]
        only_hydrogen = all(re.match("[HD](?![A-Za-z])", name) for name in names)
        kind = MISSING_HYDROGEN if only_hydrogen else "atoms without positions"
        findings.append(Finding(kind, cause, remedy))
    composition = expansion.crystal.composition
    hydrogens = expansion.hydrogens
    if claims.formula:
        units = _formula_units(composition, claims)
        stated = {element: amount * units for element, amount in claims.formula.items()}
        findings += _compare(composition, stated, units)
        findings += _check_formula_units(expansion, claims, units, confirmed=wrong == [])
        hydrogens = max(stated.get("H", 0), hydrogens)
    placed = composition.get("H", 0)
    if hydrogens - placed > _slack(hydrogens, composition):
        sites = listing([row.occupant.label for row in claims.rows if row.hydrogens])
        named = hydrogens == expansion.hydrogens
        origin = f"the sites {sites} imply" if named else "the formula has"
        cause = (
            f"hydrogen without positions: {origin} {hydrogens:.4g} H in the cell, and "
            f"{placed:.4g} are listed"
        )
        remedy = "DFT needs every atom: add the hydrogen, or use a refinement that located it"
        if named and "H" not in claims.formula:
            remedy += "; rename those sites if they have none"
        findings.append(Finding(MISSING_HYDROGEN, cause, remedy))
    confirmed = claims.formula and not any(f.remedy for f in findings if f.kind != MISSING_HYDROGEN)
    if not confirmed and _holds_site_fractions(expansion):
        cause = (
            "the occupancies seem to be multiplied by each site's share of the general "
            "multiplicity, as SHELX and FullProf keep them"
        )
        remedy = (
            f"Multiply each by {len(expansion.group)} over its site's multiplicity, so that a full "
            "site has 1; if they are right, add a _chemical_formula_sum that agrees"
        )
        findings.insert(0, Finding("site fractions", cause, remedy))
    return findings


def _holds_site_fractions(expansion: Expansion) -> bool:
    """Whether the sites would be full if their occupancies were divided by their multiplicities."""
    sites = expansion.crystal.sites
    occupancies = np.array([site.occupancy for site in sites])
    shares = np.array([len(site.positions) for site in sites]) / len(expansion.group)
    special, fillings = shares < 1, occupancies / shares
    if not special.any() or fillings.max() > FULL:
        return False
    full = fillings[special] > 0.97
    return bool(full.any() if occupancies.max() < 0.97 else full.sum() > 1 and full.all())


def check_distances(crystal: Crystal) -> list[Finding]:
    """Find atoms that are too close to coexist, and too often present to avoid each other."""
    volume = abs(np.linalg.det(crystal.cell)) / len(crystal.positions)
    if not 0.5 < volume < _MAX_VOLUME:
        cause = f"the cell has {volume:.3g} Å³ per atom position"
        return [Finding("cell size", cause, "Check that its lengths are in Å")]
    for crowd in crowds(crystal):
        split = all(crystal.sites[site].occupancy < 1 for site in crowd.sites)
        if crowd.filling > (_SPLIT_FULL if split else FULL):
            first, *names = (crystal.sites[site].label for site in crowd.sites)
            cause = (
                f"{first} is only {crowd.distance:.2f} Å from {listing(names)}, and with "
                f"occupancies that add up to {crowd.filling:.3g} they cannot avoid each other"
            )
            remedy = "Check their coordinates and occupancies, and the origin choice"
            return [Finding("atoms too close", cause, remedy)]
    return []


class Crowd(NamedTuple):
    """Positions that are all too close to each other, and hold more than one atom on average."""

    sites: list[int]
    """The index of each position's site."""
    filling: float
    """The sum of the occupancies."""
    distance: float
    """The longest distance from the first position, in Å."""


def crowds(crystal: Crystal) -> Iterator[Crowd]:
    """The crowds about the first position of each site."""
    sites, positions, owners = crystal.sites, crystal.positions, crystal.site_indices
    # A shared site is judged by its smallest element, so that no possible ordering is refused.
    smallest = [
        min((o.element for o in site.occupants), key=lambda name: contact_limit(name, "C"))
        for site in sites
    ]
    elements, kinds = np.unique(smallest, return_inverse=True)
    limits = np.array([[contact_limit(a, b) for a in elements] for b in elements])
    kinds = kinds[owners]
    filling = np.array([site.occupancy for site in sites])[owners]

    firsts = np.searchsorted(owners, np.arange(len(sites)))
    i, j, distances = neighbours(crystal.cell, positions[firsts], positions, limits.max())
    i = firsts[i]
    clash = (i != j) & (distances < limits[kinds[i], kinds[j]])
    rivals = defaultdict(list)
    for index in np.flatnonzero(clash)[np.argsort(-filling[j[clash]], kind="stable")]:
        rivals[i[index]].append(index)
    for atom, indices in rivals.items():
        # At most one of a set of mutually close positions is filled. Grow such a set greedily.
        others = j[indices[:50]]
        a, b, apart = close_pairs(crystal.cell, positions[others], limits.max())
        close = np.zeros((len(others), len(others)), dtype=bool)
        close[a, b] = apart < limits[kinds[others[a]], kinds[others[b]]]
        chosen: list[int] = []
        for candidate in range(len(others)):
            if close[chosen, candidate].all():
                chosen.append(candidate)
        total = filling[atom] + filling[others[chosen]].sum()
        if total > 1 + 1e-6:
            members = owners[[atom, *others[chosen]]].tolist()
            yield Crowd(members, float(total), distances[np.array(indices)[chosen]].max())


def _wrong_multiplicities(expansion: Expansion, rows: list[Row]) -> list[str] | None:
    """The rows whose stated multiplicity is not the real one; None if the file states none."""
    pairs = [
        (row.occupant.label, row.multiplicity, found)
        for row, found in zip(rows, expansion.multiplicities, strict=True)
        if row.multiplicity
    ]
    if all(stated == 1 for _, stated, _ in pairs):
        return None  # Many programs write 1 whatever the site.
    # SHELXL-97 writes the order of the site's symmetry under this tag.
    if all(stated * found == len(expansion.group) for _, stated, found in pairs):
        return []
    # A primitive cell is often given the conventional cell's multiplicities.
    if any(all(stated == n * found for _, stated, found in pairs) for n in (2, 3, 4)):
        return None
    return [f"{label} {found} for {stated}" for label, stated, found in pairs if stated != found]


def _formula_units(composition: dict[str, float], claims: Claims) -> float:
    """How often the cell holds the formula: the number that most elements agree with."""
    formula = claims.formula
    shared = [element for element in formula if element in composition]
    shared = [element for element in shared if element != "H"] or shared
    ratios = [composition[e] / formula[e] for e in sorted(shared, key=lambda e: -formula[e])]
    whole = [round(ratio) for ratio in ratios if abs(ratio - round(ratio)) < 0.02 * ratio]

    def misfits(units: float) -> int:
        amounts = ((composition[e], formula[e] * units) for e in shared)
        return sum(abs(have - want) > _slack(want, composition) for have, want in amounts)

    # On a tie the first wins: Z, a whole number, then the most abundant element's ratio.
    return min(dict.fromkeys(filter(None, [claims.formula_units, *whole, *ratios, 1])), key=misfits)


def _slack(amount: float, composition: dict[str, float]) -> float:
    """Atoms per cell by which a refinement may differ from a nominal or rounded formula."""
    return 0.02 * amount + min(0.005 * sum(composition.values()), 0.5)


def _compare(found: dict[str, float], stated: dict[str, float], units: float) -> list[Finding]:
    """Differences between the cell and the formula, other than a lack of hydrogen."""
    large, small = [], []
    for element in {**stated, **found}:
        have, want = found.get(element, 0), stated.get(element, 0)
        if abs(have - want) > _slack(want, found):
            if element != "H" or have > want:
                large.append(element)
        elif abs(have - want) > 0.006 * units or not (have and want):
            small.append(element)
    if not large and not small:
        return []
    amounts = [
        f"{e} {found.get(e, 0) / units:.4g} for {stated.get(e, 0) / units:.4g}"
        for e in large or small
    ]
    cause = f"per formula unit, the sites give other amounts than the formula: {listing(amounts)}"
    if not large:
        return [Finding("small difference", cause)]
    if any(element not in found for element in large):
        kind = "element without a site"
    elif any(element not in stated for element in large):
        kind = "element not in the formula"
    else:
        kind = "other amounts"
    remedy = (
        "Check the atoms, occupancies and origin choice; if they are right, correct "
        "_chemical_formula_sum"
    )
    return [Finding(kind, cause, remedy)]


def _check_formula_units(
    expansion: Expansion, claims: Claims, units: float, confirmed: bool
) -> list[Finding]:
    stated = claims.formula_units
    if not stated or units == stated:
        return []
    # pymatgen writes the whole cell's contents as the formula, and its common factor as Z.
    if units == 1 and all((amount / stated).is_integer() for amount in claims.formula.values()):
        return []
    cause = f"the cell holds {units:.4g} formula units, but the file says Z = {stated:g}"
    mass = sum(gemmi.Element(name).weight * amount for name, amount in claims.formula.items())
    density = GRAMS_PER_CM3 * mass * units / abs(np.linalg.det(expansion.crystal.cell))
    if confirmed or (claims.density and abs(density / claims.density - 1) < 0.03):
        return [Finding("Z misstated", cause)]
    remedy = "Check the space group and its origin; if they are right, correct Z"
    return [Finding("other Z", cause, f"{remedy} (_cell_formula_units_Z)")]
