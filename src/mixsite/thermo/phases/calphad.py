"""Free energies in the forms of CALPHAD, and a TDB file of them.

A solution becomes a Redlich-Kister polynomial, with a ternary term for three species. An ordered
phase becomes a line compound. Energies are in eV per primitive cell until they are written.
"""

import re
from collections.abc import Iterable, Mapping
from itertools import combinations
from textwrap import wrap
from typing import NamedTuple

import numpy as np
from ase.data import atomic_masses, atomic_numbers
from numpy.polynomial import Polynomial
from scipy.constants import value as constant
from scipy.spatial import ConvexHull

from mixsite.lattice.states import VACANCY, species_name
from mixsite.sampling.chain import BOLTZMANN
from mixsite.thermo.phases.compound import Compound
from mixsite.thermo.phases.diagram import PhaseDiagram
from mixsite.thermo.phases.lattices import Ordered
from mixsite.thermo.phases.region import Region

JOULES = constant("Faraday constant")
"""Per mole, in one eV."""
ORDERS = {2: 9, 3: 5}
"""Of Redlich and Kister's polynomial, by the number of species."""
SHARES = np.r_[np.linspace(0.1, 0.7, 7), np.linspace(0.78, 1.15, 9), 1.3, 1.6, 2, 3, 5]
"""The temperatures of the fit, over that of the hottest transition."""
Piece = tuple[float, dict[int, float]]
"""Up to a temperature, a coefficient for each power of it."""


class Model(NamedTuple):
    """One phase of a TDB file."""

    name: str
    sublattices: list[tuple[float, list[str]]]
    """The sites of each, and its species."""
    parameters: dict[tuple[tuple[str, ...], int], list[Piece]]
    """By the species on the first sublattice, and the order."""


class Assessment(NamedTuple):
    models: list[Model]
    rms: float
    """Of the equilibrium's free energy, in meV per mixed site."""
    largest: float
    temperatures: tuple[float, float]
    """Between which those were measured."""


def assess(diagram: PhaseDiagram, name: str = "solution") -> Assessment | None:
    """None unless two or three elements, or vacancies, share one sublattice in all proportions."""
    region, (solution, *compounds) = diagram.region, diagram.phases
    if (sublattices := _sublattices(region)) is None:
        return None
    mesh = region.mesh[:: 1 + len(region.mesh) // 500]
    mesh = np.vstack([region.corners, mesh])
    species, temperatures = sublattices[0][1], SHARES * diagram.hottest
    columns = [[_symbol(z) for z in region.numbers].index(one) for one in species]
    keys, in_x = _redlich_kister(species, (mesh / region.sites)[:, columns])
    forms, entropy = _forms(diagram.hottest / 2), region.ideal_entropy(mesh)
    rows, values, weights, hulls = [], [], [], []
    for temperature in temperatures:
        kt, points = BOLTZMANN * temperature, diagram.points(temperature)[1]
        hulls.append(_envelope(region, points.amounts, points.values[:, 0], mesh))
        free = solution.points(temperature, mesh).values[:, 0]
        rows.append(np.kron(in_x, [_value(form, temperature) for form in forms]))
        values.append(free + kt * entropy)
        # Where the solution is not stable, it need only stay above what is.
        weights.append(1 / (2e-3 * kt * region.sites[0] + (free - hulls[-1]).clip(0)))
    scale = np.concatenate(weights)
    fit = np.linalg.lstsq(np.vstack(rows) * scale[:, None], np.concatenate(values) * scale, 1e-9)[0]
    sums = (_sum(forms, own) for own in fit.reshape(len(keys), -1))
    models = [Model(name, sublattices, dict(zip(keys, sums, strict=True)))]
    lines = []
    for phase in compounds:
        assert isinstance(phase, Compound)
        if pieces := _line(phase, temperatures[-1]):
            atoms = dict(enumerate(region.atoms(phase.amounts).tolist()))
            models.append(_compound(phase.name, atoms, pieces))
            lines.append((phase.amounts, pieces))
    misses, places = [], np.vstack([mesh, *(amounts for amounts, _ in lines)])
    for temperature, basis, hull in zip(temperatures, rows, hulls, strict=True):
        free = basis @ fit - BOLTZMANN * temperature * entropy
        free = np.r_[free, [_value(pieces, temperature) for _, pieces in lines]]
        misses.append(1000 * (_envelope(region, places, free, mesh) - hull) / region.sites[0])
    rms, largest = np.sqrt(np.square(misses).mean()), np.abs(misses).max()
    return Assessment(models, float(rms), float(largest), (temperatures[0], temperatures[-1]))


def tdb(
    assessments: Mapping[str, Assessment], basis: str, ordered: Mapping[str, Ordered] = {}
) -> str:
    """The file's text. `basis` is a sentence on what the energies rest on."""
    models = [model for one in assessments.values() for model in one.models]
    for name, one in ordered.items():
        models.append(_compound(name, one.atoms, [(np.inf, {0: one.energy})]))
    notes = [
        "Written by mixsite. There is no liquid, and there are no vibrations.",
        "Energies are total energies, not those from the elements' standard states.",
        basis,
        *(fit_note(name, one) for name, one in assessments.items()),
    ]
    lines = [f"$ {part}" for note in notes for part in _wrapped(note)]
    lines += ["", "ELEMENT /- ELECTRON_GAS 0 0 0 !", "ELEMENT VA VACUUM 0 0 0 !"]
    held = {one for model in models for _, species in model.sublattices for one in species}
    for element in sorted(held - {"VA"}):
        mass = atomic_masses[atomic_numbers[element.title()]]
        lines.append(f"ELEMENT {element} UNKNOWN {mass:.4f} 0 0 !")
    lines.append("TYPE_DEFINITION % SEQ * !")
    names: list[str] = []
    for model in models:
        name = re.sub(r"^(?=[^A-Z])", "P", "_".join(re.findall("[A-Z0-9]+", model.name.upper())))[
            :20
        ]
        names.append(name if name not in names else f"{name}_{len(names)}")
        lines += ["", *_phase_lines(names[-1], model)]
    return "\n".join([*lines, ""])


def fit_note(name: str, one: Assessment) -> str:
    return (
        f"The TDB file's fit of {name} misses the equilibrium's free energy by {one.rms:.2g} meV "
        f"per mixed site (rms), and at most {one.largest:.2g}, from {one.temperatures[0]:.0f} to "
        f"{one.temperatures[1]:.0f} K."
        + " Its ordered phases are line compounds."
        * (len(one.models) > 1)
    )


def _wrapped(text: str) -> list[str]:
    # A "!" ends a command even within a comment, for some readers.
    return wrap(text.replace("!", "").encode("ascii", "replace").decode(), 76)


def _phase_lines(name: str, model: Model) -> Iterable[str]:
    sites = " ".join(f"{count:.8g}" for count, _ in model.sublattices)
    yield f"PHASE {name} % {len(model.sublattices)} {sites} !"
    yield f"CONSTITUENT {name} :{':'.join(','.join(own) for _, own in model.sublattices)}: !"
    for (species, order), pieces in model.parameters.items():
        held = ":".join([",".join(species), *(own[0] for _, own in model.sublattices[1:])])
        yield f"PARAMETER G({name},{held};{order}) 0.01"
        for top, terms in pieces:
            for power, size in terms.items():
                factor = {0: "", 1: "*T"}.get(power, f"*T**({power})")
                yield f"  {JOULES * size:+.12E}{factor}"
            yield f"  ; {top:.3f} Y" if top < np.inf else "  ; 100000 N !"


def _symbol(number: int) -> str:
    return "VA" if number == VACANCY else species_name(number).upper()


def _sublattices(region: Region) -> list[tuple[float, list[str]]] | None:
    count, fixed = len(region.numbers), region.atoms(np.zeros(len(region.numbers)))
    whole = len(region.corners) == count and np.allclose(region.corners.max(axis=0), region.sites)
    plain = all(
        species_name(z) in atomic_numbers or (z == VACANCY and fixed.any()) for z in region.numbers
    )
    if count not in ORDERS or region.pools.any() or not (whole and plain):
        return None
    others = [(float(fixed[z]), [_symbol(z)]) for z in np.flatnonzero(fixed).tolist()]
    return [(float(region.sites[0]), sorted(map(_symbol, region.numbers))), *others]


def _redlich_kister(
    species: list[str], shares: np.ndarray
) -> tuple[list[tuple[tuple[str, ...], int]], np.ndarray]:
    """The parameters' keys, and (points, parameters) what multiplies them."""
    y = dict(zip(species, shares.T, strict=True))
    terms: dict[tuple[tuple[str, ...], int], np.ndarray] = {((a,), 0): y[a] for a in species}
    for a, b in combinations(species, 2):
        for order in range(ORDERS[len(species)]):
            terms[(a, b), order] = y[a] * y[b] * (y[a] - y[b]) ** order
    if len(species) == 3:
        terms |= {(tuple(species), n): shares.prod(axis=1) * y[a] for n, a in enumerate(species)}
    return list(terms), np.column_stack(list(terms.values()))


def _forms(knee: float) -> list[list[Piece]]:
    """Functions of temperature: a series in 1/T above the `knee`, and a parabola below it."""
    forms = [
        [(knee, {0: 1.0 - power, 1: power / knee}), (np.inf, {power: knee**-power})]
        for power in (0, 1, -1, -2, -3, -4)
    ]
    return [*forms, [(knee, {0: 1.0, 1: -2 / knee, 2: knee**-2}), (np.inf, {})]]


def _sum(forms: list[list[Piece]], weights: np.ndarray) -> list[Piece]:
    found = []
    for pieces in zip(*forms, strict=True):
        terms: dict[int, float] = {}
        for (_, own), weight in zip(pieces, weights.tolist(), strict=True):
            terms |= {power: terms.get(power, 0) + weight * size for power, size in own.items()}
        found.append((pieces[0][0], terms))
    return found


def _value(pieces: list[Piece], temperature: float) -> float:
    terms = next(terms for top, terms in pieces if temperature <= top)
    return sum(size * temperature**power for power, size in terms.items())


def _line(phase: Compound, top: float) -> list[Piece]:
    """G at its own composition, going on straight from where it ends. Empty if it never exists."""
    temperatures = np.geomspace(top / 500, top, 80)
    free = np.array([phase.points(one, phase.amounts[None]).values[0, 0] for one in temperatures])
    temperatures, free = temperatures[np.isfinite(free)], free[np.isfinite(free)]
    if len(free) < 6:
        return []
    curve, end = Polynomial.fit(temperatures, free, 5).convert(), temperatures[-1]
    slope = curve.deriv()(end)
    beyond = {0: curve(end) - slope * end, 1: slope}
    return [(end, dict(enumerate(curve.coef.tolist()))), (np.inf, beyond)]


def _compound(name: str, atoms: Mapping[int, float], pieces: list[Piece]) -> Model:
    sublattices = [(float(count), [_symbol(z)]) for z, count in atoms.items() if count]
    return Model(name, sublattices, {(tuple(sublattices[0][1]), 0): pieces})


def _envelope(
    region: Region, amounts: np.ndarray, values: np.ndarray, wanted: np.ndarray
) -> np.ndarray:
    """The lower convex hull of some points, at the `wanted` amounts."""
    tilt = np.linalg.lstsq(amounts, values.clip(max=np.median(values) + 50))[0]
    heights = values - amounts @ tilt
    points = np.c_[region.coordinates(amounts), heights.clip(max=heights.min() + 100)]
    lid = np.append(points[:, :-1].mean(axis=0), points[:, -1].max() + 1)
    planes = ConvexHull(np.vstack([points, lid]), qhull_options="QJ").equations
    planes = planes[planes[:, -2] < -1e-3]
    below = -(region.coordinates(wanted) @ planes[:, :-2].T + planes[:, -1]) / planes[:, -2]
    return below.max(axis=1) + wanted @ tilt
