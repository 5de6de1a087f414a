"""Tables of a phase diagram: a binary's fields, a ternary's tie lines, the phases at a point."""

from collections.abc import Iterator, Sequence
from itertools import combinations_with_replacement

import numpy as np

from mixsite.thermo.bulk.ranges import Axis, find_axis
from mixsite.thermo.phases.diagram import BAND, Equilibrium, PhaseDiagram
from mixsite.thermo.phases.isotherms import Isotherm
from mixsite.thermo.phases.region import Region
from mixsite.thermo.settings import ThermoSettings

ISOTHERMS = 80
POTENTIALS = 50
"""The compositions at which a chemical potential is listed, besides the ends of each gap."""
TRACES = np.geomspace(1e-6, 10**-2.5, 8)
"""More of them, by their distance from either end of the range."""
CUTS = 13
"""A section is cut at the points of a triangular mesh with this many to a side."""
Rows = list[tuple]


def diagram_rows(diagram: PhaseDiagram, settings: ThermoSettings, top: float) -> dict[str, Rows]:
    """By table: a binary's fields and chemical potentials, or a ternary's tie lines.

    `top` is about the temperature of the hottest transition.
    """
    if diagram.region.dimensions > 2:
        return {}
    if axis := find_axis(diagram.region):
        fields, potentials = binary(diagram, axis, np.unique(settings.temperatures), 1.2 * top)
        return {"phase_diagram": fields, "chemical_potentials": potentials}
    chosen = settings.sections or [float(f"{share * top:.2g}") for share in (0.85, 0.65, 0.45)]
    return {"tie_lines": tie_lines(diagram, chosen)}


def binary(
    diagram: PhaseDiagram, axis: Axis, temperatures: np.ndarray, top: float
) -> tuple[Rows, Rows]:
    """The rows of `phase_diagram` from 0 K to the `top`, and of `chemical_potentials`."""
    fields: Rows = []
    potentials: Rows = []
    for temperature in np.union1d(np.linspace(0, top, ISOTHERMS + 1).round(3), temperatures):
        isotherm = Isotherm(diagram, axis, float(temperature))
        found = isotherm.fields()
        for one in found:
            errors = (one.from_high - one.from_low) / 3.29, (one.to_high - one.to_low) / 3.29
            fields.append((temperature, *one[:3], *errors, *one[3:]))
        if temperature in temperatures:
            shares = np.r_[TRACES, (np.arange(POTENTIALS) + 0.5) / POTENTIALS, 1 - TRACES]
            ends = [
                (one.x_from + 1e-9, one.x_to - 1e-9)
                for one in found
                if one.x_to - one.x_from > 0.01
            ]
            x = np.union1d(axis.low + shares * (axis.high - axis.low), np.ravel(ends))
            x = x[(x > axis.low + 1e-8) & (x < axis.high - 1e-8)]
            rows = np.c_[np.full(len(x), temperature), x, isotherm.chemical_potentials(x)]
            potentials += map(tuple, rows.tolist())
    return fields, potentials


def tie_lines(diagram: PhaseDiagram, temperatures: Sequence[float]) -> Rows:
    """For three species: the phases at a mesh of compositions, each tie line or triangle once."""
    corners, rows = diagram.region.corners, []
    picks = combinations_with_replacement(range(len(corners)), CUTS if len(corners) == 3 else 6)
    # Not quite on the edges, where the third species' potential is infinite.
    weights = np.array([np.bincount(one, minlength=len(corners)) for one in picks]) + 0.1
    for temperature in temperatures:
        seen: list[np.ndarray] = []
        for amounts in weights / weights.sum(axis=1, keepdims=True) @ corners:
            if not diagram.covers(amounts, temperature):
                continue
            parts = diagram.equilibrium(amounts, temperature, draws=False).parts
            ends = np.sort([part.amounts / diagram.region.sites for part in parts], axis=None)
            place = np.r_[len(parts), np.resize(ends, 3 * len(amounts))]
            place = np.r_[
                place, np.mean([part.amounts for part in parts], axis=0) / diagram.region.sites
            ]
            if any(np.abs(place - other).max() < 0.02 for other in seen):
                continue
            seen.append(place)
            found = diagram.equilibrium(amounts, temperature)
            rows += [
                (temperature, len(seen), *row)
                for row in phase_rows(diagram.region, found)
                if row[1] != "fraction"
            ]
    return rows


def phase_rows(region: Region, found: Equilibrium) -> Iterator[tuple]:
    """Each phase's name with its fraction, and then with each species' share, and their bands."""
    names = [part.phase.name for part in found.parts]
    for index, part in enumerate(found.parts):
        number = names[: index + 1].count(part.phase.name)
        name = part.phase.name + (f" #{number}" if number > 1 else "")
        values = np.r_[part.fraction, part.amounts / region.sites].clip(0, 1)
        drawn = np.c_[found.fractions[:, index], found.amounts[:, index] / region.sites].clip(0, 1)
        low, high = np.quantile(drawn, BAND, axis=0)
        rows = np.c_[values, np.minimum(low, values), np.maximum(high, values)].tolist()
        for quantity, row in zip(["fraction", *region.names], rows, strict=True):
            yield name, quantity, *row
