"""From the runs at one composition to rows of the tables, with their 90% bands."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from scipy.special import stdtrit

from mixsite.lattice.configurations import Configurations
from mixsite.lattice.orderings import Orderings
from mixsite.lattice.states import NUMBER_OF
from mixsite.models.cluster.posterior import Posterior
from mixsite.observables.neighbours import Neighbours
from mixsite.thermo.bulk.canonical import Canonical, Job, Run
from mixsite.thermo.bulk.order import MAGNETIC
from mixsite.thermo.bulk.scan import BATCHES, ENERGY, FIRST_SHARE, VARIANCE
from mixsite.thermo.bulk.transitions import Transition, find_transitions

Key = tuple[str, str, str | float]
"""A curve's table, and its two keys there."""
Curves = dict[Key, np.ndarray]
"""(value and standard error, temperatures)."""
LIMITS = {
    "occupancies": (0, 1),
    "long_range_order": (0, 1),
    "short_range_order": (-np.inf, 1),
    "energy": (0, np.inf),
    "free_energy": (-np.inf, 0),
    "entropy": (0, np.inf),
    "heat_capacity": (0, np.inf),
}
JUMP_SCATTER = 0.007
"""How far the fcc Ising antiferromagnet's jump moves between seeds, which no one run shows."""
NEARBY = 0.08
"""Temperatures that differ by this share have about the same errors."""


def limits_of(key: Key) -> tuple[float, float]:
    """What a curve can be at all."""
    return LIMITS.get(key[1] if key[0] == "functions" else key[0], (-np.inf, np.inf))


def half_width(model: np.ndarray, draws: int, sampling: np.ndarray) -> np.ndarray:
    """Of a 90% interval, from two variances that are themselves estimated from few values."""
    factors = stdtrit([max(1, draws), BATCHES - 1], 0.95) ** 2
    return np.sqrt(factors[0] * model + factors[1] * sampling)


def _pooled(job: Job, excess: np.ndarray) -> np.ndarray:
    """A variance at each temperature, from squared gaps less their noise at those near it."""
    logs = np.log(job.temperatures)
    weights = np.exp(-0.5 * ((logs[:, None] - logs) / NEARBY) ** 2)
    return np.maximum(0, weights @ np.nan_to_num(excess) / weights.sum(axis=1))


def design_of(posterior: Posterior, orderings: Configurations) -> np.ndarray:
    """A model without spins sees only the atoms."""
    if not posterior.parent.has_spins:
        orderings = replace(orderings, occupations=NUMBER_OF[orderings.occupations])
    return posterior.design(Orderings.of(posterior.parent, [orderings]))


def _atoms(run: Run) -> int:
    return max(1, int(run.system.configurations(run.scan.ground[None]).atom_counts[0]))


def _curves(job: Job, run: Run, orders: list[tuple[str, str]]) -> Curves:
    points, betas, atoms = run.scan.at(job.betas), job.betas, _atoms(run)
    both = np.array([[point.values, point.errors] for point in points]).transpose(2, 1, 0)
    energy = (both[ENERGY] - [[run.scan.ground_energy], [0]]) / atoms
    free_error = np.array([point.free_error for point in points]) / atoms
    entropy = np.array([max(0, point.entropy) for point in points]) * run.entropy_scale / atoms
    curves: Curves = {
        ("functions", "energy", "meV/atom"): 1000 * energy,
        ("functions", "free_energy", "meV/atom"): 1000
        * np.array([energy[0] - entropy / betas, free_error / betas]),
        ("functions", "entropy", "k_B/atom"): np.array(
            [entropy, np.hypot(free_error, betas * energy[1])]
        ),
        ("functions", "heat_capacity", "k_B/atom"): both[VARIANCE] * betas**2 / atoms,
    }
    keys: list[Key] = [("occupancies", *key) for key in run.neighbours.shares]
    keys += [("short_range_order", *key) for key in run.neighbours.pairs]
    curves |= zip(
        keys, np.array([point.measured for point in points]).transpose(2, 1, 0), strict=True
    )
    for kind, wavevector in orders:
        if (column := run.scan.waves.column(kind, wavevector)) is not None:
            share, error = both[FIRST_SHARE + column]
            # What a finite cell shows of a wave that is not ordered vanishes in the bulk.
            ordered = [kind in run.scan.waves.strongest(point.shares) for point in points]
            root = np.sqrt(share + 1e-12)
            curves["long_range_order", kind, wavevector] = (
                np.array([root, error / 2 / root]) * ordered
            )
    return curves


def _property(job: Job, run: Run, posterior: Posterior, snapshots: int) -> np.ndarray:
    """The mean, its standard error and the property model's own, at each temperature."""
    states = np.vstack([point.snapshots[:snapshots] for point in run.scan.at(job.betas)])
    design = design_of(posterior, run.system.configurations(states))
    design = design.reshape(len(job.betas), snapshots, -1) / (
        1 if posterior.intensive else _atoms(run)
    )
    values = design @ posterior.mean
    own = np.linalg.norm(design.mean(axis=1) @ posterior.root, axis=1)
    return np.array([values.mean(axis=1), values.std(axis=1, ddof=1) / snapshots**0.5, own])


def averages(
    job: Job, study: Canonical, properties: Mapping[str, Posterior]
) -> tuple[dict[Key, np.ndarray], np.ndarray]:
    """Each curve's (value, low, high, sampling error), and the temperatures at which the two cells
    disagree on the energy."""
    large, small = study.large, study.small
    seen = [o[:2] for point in large.scan.stable for o in point.orders(large.scan.waves).values()]
    orders = [one.order[:2] for one in study.transitions]
    orders += [one for one in dict.fromkeys(seen) if seen.count(one) > 2 and one not in orders]
    runs = [large, small, *study.draws]
    curves = [_curves(job, run, orders) for run in runs]
    own_errors: dict[Key, np.ndarray] = {}
    for name, posterior in properties.items():
        key: Key = ("properties", name, "" if posterior.intensive else "per atom")
        for run, found in zip(runs, curves, strict=True):
            estimate = _property(job, run, posterior, 4 if run is large else 2)
            found[key] = estimate[:2]
            own_errors.setdefault(key, estimate[2])
    # Away from a transition, what a cell misses falls as one over its size.
    beyond = small.system.sites / max(large.system.sites - small.system.sites, small.system.sites)
    estimates, differing = {}, np.zeros(len(job.betas), dtype=bool)
    for key, (value, error) in curves[0].items():
        reference, noise = curves[1].get(key, (value, 0 * error))
        gap = _pooled(job, (value - reference) ** 2 - error**2 - noise**2)
        draws = np.array([found[key] for found in curves[2:] if key in found]).reshape(
            -1, 2, len(value)
        )
        excess = np.nan_to_num((draws[:, 0] - reference) ** 2 - draws[:, 1] ** 2 - noise**2)
        model = _pooled(job, excess.sum(axis=0) / max(1, len(draws)))
        width = half_width(model, len(draws), error**2 + beyond**2 * gap)
        width = np.hypot(width, 1.645 * own_errors.get(key, 0))
        band = np.clip([value, value - width, value + width], *limits_of(key))
        if key[0] == "long_range_order":
            band = _within_transition(job, study, key[1], band)
        estimates[key] = np.vstack([band, error])
        if key[:2] == ("functions", "energy"):
            span = 1000 * (large.scan.stable[0].energy - large.scan.ground_energy) / _atoms(large)
            # Each cell's energies count from its own ground state, which may have an interface.
            zeros = [1000 * run.scan.ground_energy / _atoms(run) for run in (large, small)]
            gap = np.minimum(gap, (value + zeros[0] - reference - zeros[1]) ** 2)
            differing = np.sqrt(gap) > 0.05 * span + 3 * np.hypot(error, noise) + 1e-6
    keep_order_possible(large.neighbours, estimates)
    return estimates, job.temperatures[differing]


def keep_order_possible(neighbours: Neighbours, estimates: dict[Key, np.ndarray]) -> None:
    """Raise the bands of short-range order to the least that the occupancies allow."""
    rarest = np.column_stack([estimates["occupancies", *key][1] for key in neighbours.shares])
    for pair, least in zip(neighbours.pairs, neighbours.least_order(rarest).T, strict=True):
        band = estimates["short_range_order", *pair]
        band[1] = np.minimum(band[0], np.maximum(band[1], least.reshape(np.shape(band[0]))))


def _within_transition(job: Job, study: Canonical, kind: str, band: np.ndarray) -> np.ndarray:
    """An order parameter's value and band, given where this kind of order may set in."""
    alike = [one for one in study.transitions if one.order.kind == kind]
    if not alike:
        return band
    hottest = max(alike, key=lambda one: one.temperature)
    coldest, _ = transition_band(job, study, hottest)
    value, low, high = band
    return np.array(
        [value * (job.temperatures < hottest.temperature), low * (job.temperatures < coldest), high]
    )


def transition_band(job: Job, study: Canonical, transition: Transition) -> tuple[float, float]:
    """The draws' transitions are compared with the mean model's in the same cell.

    A draw without this transition has it at 0 K.
    """

    def counterpart(run: Run) -> float:
        alike = [
            one.temperature
            for one in find_transitions(run.scan)
            if (one.order.kind == MAGNETIC) == (transition.order.kind == MAGNETIC)
        ]
        return min(alike, key=lambda t: abs(t - transition.temperature), default=0.0)

    reference = counterpart(study.small) or transition.temperature
    shifts = np.array([counterpart(run) / reference - 1 for run in study.draws])
    model = np.square(shifts).sum() / max(1, len(shifts)) * transition.temperature**2
    rest = transition.error**2 + (job.models.relative_error * transition.temperature) ** 2
    rest += 0 if transition.continuous else (JUMP_SCATTER * transition.temperature) ** 2
    width = float(half_width(model, len(shifts), np.array(rest)))
    return max(0.0, transition.temperature - width), transition.temperature + width
