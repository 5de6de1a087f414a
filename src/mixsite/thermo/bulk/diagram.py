"""The phase diagram and the chemical potentials of a binary range, from the semi-grand scans."""

from dataclasses import dataclass
from fractions import Fraction
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from mixsite.models.cluster.posterior import Posterior
from mixsite.orderings.mixture import Mixture
from mixsite.sampling.chain import BOLTZMANN
from mixsite.thermo.bulk.bands import design_of
from mixsite.thermo.bulk.order import CHEMICAL, MAGNETIC, Order
from mixsite.thermo.bulk.ranges import Axis, formula
from mixsite.thermo.bulk.scan import AMOUNT, AMOUNT_VARIANCE, Point
from mixsite.thermo.bulk.semigrand import Lines

TWO_PHASES = "two phases"
Phase = tuple[Order | None, Order | None]
"""Its chemical and its magnetic order."""


class Node(NamedTuple):
    """One line at one temperature. Energies are in eV per site of x's pool."""

    mu: float
    x: float
    error: float
    spread: float
    slope: float
    """dx/dμ, from the fluctuations."""
    grand: float
    """The free energy minus μ x."""
    phase: Phase
    point: Point


class Field(NamedTuple):
    """The stretch of x that one phase, or two together, take at one temperature."""

    phase: str
    x_from: float
    x_to: float
    from_error: float
    to_error: float


@dataclass(frozen=True, eq=False)
class Isotherm:
    fields: list[Field]
    curve: np.ndarray
    """Rows of x, μ, its sampling error and the free energy per site, with both ends of each gap."""
    nodes: list[Node]

    def splits(self, x: float) -> bool:
        """Whether this composition lies clearly within a field of two phases."""
        return any(
            f.phase == TWO_PHASES and f.x_from + 0.02 < x < f.x_to - 0.02 for f in self.fields
        )


def _node(lines: Lines, index: int, point: Point) -> Node:
    sites, orders = lines.exchange.sites, point.orders(lines.scans[index].waves)
    magnetic = orders.get(MAGNETIC)
    return Node(
        lines.mus[index],
        point.values[AMOUNT] / sites,
        point.errors[AMOUNT] / sites,
        np.sqrt(point.values[AMOUNT_VARIANCE]) / sites,
        point.beta * point.values[AMOUNT_VARIANCE] / sites,
        point.free / point.beta / sites,
        (orders.get(CHEMICAL), magnetic._replace(arms=0) if magnetic else None),
        point,
    )


def _name(phase: Phase, x: float, compounds: list[Node], mixture: Mixture, axis: Axis) -> str:
    """An ordered phase is named after the nearest ground state with its order."""
    chemical, magnetic = phase
    name = "disordered"
    if chemical:
        alike = [node.x for node in compounds if node.phase[0] == chemical]
        near = min(alike, key=lambda own: abs(own - x), default=np.inf)
        name = (
            formula(mixture, axis.shares(near), whole=True) if abs(near - x) < 0.15 else "ordered"
        )
        name += f" {chemical.wavevector}"
    return name + (f", magnetic {magnetic.wavevector}" if magnetic else "")


def _boundary(a: Node, b: Node, beta: float) -> tuple[float, float, float, float, float] | None:
    """Where two phases meet between these lines: μ, and each side's x and its error."""
    step, rise = b.mu - a.mu, b.x - a.x
    # Within one phase x cannot rise much faster than at either line, or than in an ideal solution.
    smooth = max(1.5 * a.slope, 1.5 * b.slope, 0.3 * beta * (a.phase == b.phase)) * step
    # With no change of order to show for it, a jump must also stand out from the fluctuations.
    noise = 2 * np.hypot(a.error, b.error) + 2 * (a.spread + b.spread) * (a.phase == b.phase)
    if rise <= smooth + noise + 0.01:
        if a.phase == b.phase:
            return None
        error = np.hypot(rise / 3, max(a.error, b.error))
        return (a.mu + b.mu) / 2, (a.x + b.x) / 2, error, (a.x + b.x) / 2, error
    mu = float(np.clip((b.grand - a.grand + b.mu * b.x - a.mu * a.x) / rise, a.mu, b.mu))
    left, right = min(a.slope * (mu - a.mu), rise / 2), min(b.slope * (b.mu - mu), rise / 2)
    errors = np.hypot([a.error, b.error], [a.slope * step / 3, b.slope * step / 3])
    return mu, a.x + left, errors[0], b.x - right, errors[1]


def isotherm(lines: Lines, temperature: float, mixture: Mixture, axis: Axis) -> Isotherm:
    beta = 1 / (BOLTZMANN * temperature)
    nodes = [_node(lines, i, one.at(np.array([beta]))[0]) for i, one in enumerate(lines.scans)]
    # A cell that went back and forth between two phases describes neither.
    nodes = [node for node in nodes if node.slope < 8 * beta] or nodes
    # Lines within the noise of a jump may have ended on its wrong side.
    mus, nodes = [node.mu for node in nodes], sorted(nodes, key=lambda node: round(node.x, 9))
    nodes = [
        node._replace(mu=mu, grand=node.grand - (mu - node.mu) * node.x)
        for mu, node in zip(mus, nodes, strict=True)
    ]
    coldest = [_node(lines, i, one.stable[-1]) for i, one in enumerate(lines.scans)]
    compounds = [n for n in coldest if abs(Fraction(n.x).limit_denominator(12) - n.x) < 1e-3]
    compounds = [n._replace(x=float(Fraction(n.x).limit_denominator(12))) for n in compounds]
    fields: list[Field] = []
    start, start_error = axis.low, 0.0

    def close(phase: Phase | None, end: float, error: float) -> None:
        nonlocal start, start_error
        name = (
            TWO_PHASES
            if phase is None
            else _name(phase, (start + end) / 2, compounds, mixture, axis)
        )
        if fields and fields[-1].phase == name:
            *_, start, _, start_error, _ = fields.pop()
        end = float(np.clip(end, start, axis.high))
        fields.append(Field(name, start, end, start_error, error))
        start, start_error = end, error

    # A frozen line gives one of the many μ that its composition has, with no error.
    curve = [(n.x, n.mu, n.error / n.slope if n.slope else 0, n.grand + n.mu * n.x) for n in nodes]
    for a, b in pairwise(nodes):
        if (found := _boundary(a, b, beta)) is None:
            continue
        mu, left, left_error, right, right_error = found
        close(a.phase, left, left_error)
        if right > left:
            close(None, right, right_error)
            noise = np.hypot(a.point.free_error, b.point.free_error) / beta / lines.exchange.sites
            error = min(noise / (right - left), (b.mu - a.mu) / 2)
            for node, x in (a, left), (b, right):
                free = node.grand + node.mu * node.x + (x - node.x) * (mu + node.mu) / 2
                curve.append((x, mu, error, free))
    close(nodes[-1].phase, axis.high, 0.0)
    return Isotherm(fields, np.array(sorted(curve, key=lambda row: (row[1], row[0]))), nodes)


def _slope_errors(
    lines: Lines, found: Isotherm, posterior: Posterior, points: int
) -> tuple[np.ndarray, np.ndarray]:
    """Between up to `points` compositions: x, and how μ follows the posterior's normal variables.

    To first order, a free energy errs as the energy does.
    """
    xs = np.array([node.x for node in found.nodes])
    picks = np.unique(np.abs(xs - np.linspace(xs[0], xs[-1], points)[:, None]).argmin(axis=1))
    states = np.array([found.nodes[pick].point.snapshots[0] for pick in picks])
    amounts, rows = np.unique(lines.exchange.chain(0.0, 0).load(states).amounts, return_index=True)
    design = design_of(posterior, lines.exchange.system.configurations(states[rows]))
    slopes = np.diff(design, axis=0) @ posterior.root / np.diff(amounts)[:, None]
    return (amounts[1:] + amounts[:-1]) / 2 / lines.exchange.sites, slopes


def model_error(lines: Lines, found: Isotherm, posterior: Posterior) -> np.ndarray:
    """Of μ at each row of the curve."""
    xs, slopes = _slope_errors(lines, found, posterior, 6)
    if not len(xs):
        return np.zeros(len(found.curve))
    return np.interp(found.curve[:, 0], xs, np.linalg.norm(slopes, axis=1))


def gap_error(lines: Lines, hot: Isotherm, posterior: Posterior) -> float:
    """The model's error of a gap's temperature, as in a regular solution: kT = -(dμ/dx) / 4."""
    xs, slopes = _slope_errors(lines, hot, posterior, 3)
    if len(xs) < 2:
        return 0.0
    return float(np.linalg.norm(slopes[1] - slopes[0]) / (xs[1] - xs[0]) / 4 / BOLTZMANN)


def solvus(isotherms: dict[float, Isotherm], x: float) -> tuple[float, float] | None:
    """Where a disordered crystal, on cooling, enters a gap between two disordered phases: the
    temperature and its error."""
    hotter = None
    for temperature in sorted(isotherms, reverse=True):
        fields = isotherms[temperature].fields
        index = next(i for i, field in enumerate(fields) if x <= field.x_to or field is fields[-1])
        if fields[index].phase == TWO_PHASES and fields[index].x_from < x < fields[index].x_to:
            sides = [field.phase for field in fields[index - 1 : index + 2 : 2]]
            if hotter is None or not all(side.startswith("disordered") for side in sides):
                return None
            step, gap = hotter - temperature, fields[index]
            above = [one for one in isotherms[hotter].fields if one.phase == TWO_PHASES]
            for one in above:
                if gap.x_from <= one.x_to and one.x_from <= gap.x_to:
                    cold, hot = (
                        (gap.x_from, one.x_from) if x <= one.x_from else (gap.x_to, one.x_to)
                    )
                    return temperature + step * (x - cold) / (hot - cold), step / 2
            # The gap closes within this step. Its top is about a cubic parabola.
            aside = abs(2 * x - gap.x_from - gap.x_to) / (gap.x_to - gap.x_from)
            return temperature + step * (1 - aside**3) / 2, step
        hotter = temperature
    return None
