"""Cool a crystal from infinite temperature, heat it from its ground state, and keep the better.

βF is the integral of the energy over β, from the known entropy at either end. A run that lags
behind, undercooled or stuck with defects, can only overestimate F. So at each temperature the
branch with the lower free energy is the equilibrium one, and where the two cross, the crystal
jumps (van de Walle and Asta, Modelling Simul. Mater. Sci. Eng. 10, 521, 2002).
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from mixsite.sampling.chain import BOLTZMANN, Chain
from mixsite.thermo.bulk.cost import lengthening
from mixsite.thermo.bulk.order import Order, Waves, waves_of

BATCHES = 8
SNAPSHOTS = 16
COLDEST = 10.0
"""K. Unless colder is asked for, a scan ends here or where nothing moves any more."""
VARIANTS = 3.0
"""About the ln of the number of an ordered crystal's variants, which only cooling counts."""
ENERGY, VARIANCE, FIRST_SHARE = range(3)
"""Columns of `Point.values`. The energy is per cell. The waves' shares follow."""

Measure = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True, eq=False)
class Point:
    """A run at one temperature."""

    beta: float
    values: np.ndarray
    errors: np.ndarray
    """One standard error, from the means of consecutive batches."""
    arms: np.ndarray
    measured: np.ndarray | None
    """At the temperatures asked for, what `measure` gives: its means, and their errors."""
    snapshots: np.ndarray
    settled: bool
    free: float = np.nan
    """βF per cell."""
    free_error: float = 0.0

    @property
    def energy(self) -> float:
        return float(self.values[ENERGY])

    @property
    def shares(self) -> np.ndarray:
        return self.values[FIRST_SHARE:]

    @property
    def entropy(self) -> float:
        return self.beta * self.energy - self.free

    @property
    def temperature(self) -> float:
        return 1 / (BOLTZMANN * self.beta) if self.beta else np.inf

    def orders(self, waves: Waves) -> dict[str, Order]:
        return {
            kind: Order(kind, waves.name(column), round(self.arms[column]))
            for kind, column in waves.strongest(self.shares).items()
        }


@dataclass(frozen=True, eq=False)
class Scan:
    """Three lists of points at the same temperatures, from infinite to the coldest."""

    waves: Waves
    cooling: list[Point]
    heating: list[Point]
    """Where heating was not needed, the point of `cooling`."""
    stable: list[Point]
    ground: np.ndarray
    ground_energy: float

    def at(self, betas: np.ndarray) -> list[Point]:
        by_beta = {point.beta: point for point in self.stable}
        return [by_beta[beta] for beta in betas.tolist()]


def _estimate(rows: np.ndarray) -> np.ndarray:
    """The mean of the rows, and its standard error."""
    batches = min(BATCHES, len(rows))
    means = rows[len(rows) % batches :].reshape(batches, -1, rows.shape[1]).mean(axis=1)
    mean = means.mean(axis=0)
    return np.array([mean, np.sqrt(np.square(means - mean).sum(axis=0) / (batches**2 - batches))])


def run_point(chain: Chain, beta: float, sweeps: int, measure: Measure | None = None) -> Point:
    """Equilibrate and average, for about as long as `sweeps` take in a disordered crystal.

    While the energy drifts, the run is repeated, twice at most.
    """
    trial = sweeps // 4
    chain.run(np.full(trial, beta))
    sweeps = round(sweeps * lengthening(chain, trial))
    if sweeps // 4 > trial:
        chain.run(np.full(sweeps // 4 - trial, beta))
    count = SNAPSHOTS * (4 if measure else 1)
    for _ in range(3):
        series = chain.run(np.full(sweeps, beta), min(count, max(BATCHES, sweeps // 4)))
        energies = series.energies
        first, second = energies[: sweeps // 2], energies[sweeps // 2 :]
        drift = abs(first.mean() - second.mean())
        if settled := bool(drift <= 1.5 * second.std() or beta * drift < 1):
            break
    columns = energies, (energies - energies.mean()) ** 2
    shares, arms = waves_of(chain.system.grid.cell).shares(series.snapshots)
    values, errors = np.hstack([_estimate(np.column_stack(columns)), _estimate(shares)])
    measured = _estimate(measure(series.snapshots)) if measure else None
    kept = series.snapshots[:: -max(1, len(series.snapshots) // 4)][:4].copy()
    return Point(beta, values, errors, arms, measured, kept, settled)


def _after(previous: Point, point: Point) -> Point:
    """`point` with its free energy, by the trapezoid rule with the end correction of the slopes."""
    step, fall = point.beta - previous.beta, abs(point.energy - previous.energy)
    bend = step * (point.values[VARIANCE] - previous.values[VARIANCE]) / 12
    mean = (point.energy + previous.energy) / 2 + np.clip(bend, -fall / 4, fall / 4)
    error = np.hypot(previous.free_error, step * point.errors[ENERGY])
    return replace(point, free=previous.free + step * mean, free_error=error)


def agree(a: Point, b: Point) -> bool:
    """Whether two runs at one temperature are in the same state."""
    width = np.sqrt(min(a.values[VARIANCE], b.values[VARIANCE]))
    return bool(abs(a.energy - b.energy) <= 2 * width + 0.5 / max(a.beta, 1e-9))


def _stable(cooled: Point, heated: Point) -> Point:
    lower = min(cooled, heated, key=lambda point: point.free)
    if cooled is heated or not agree(cooled, heated):
        return lower
    if abs(cooled.free - heated.free) < VARIANTS + 2 * np.hypot(
        cooled.free_error, heated.free_error
    ):
        lower = min(cooled, heated, key=lambda point: point.free_error)

    def pooled(a: np.ndarray, b: np.ndarray) -> np.ndarray:
        # Batches miss what changes more slowly than a run; the gap between two runs shows it.
        error = np.maximum(np.hypot(a[1], b[1]), np.abs(a[0] - b[0])) / 2
        return np.array(
            [np.where(np.isnan(a[0]), b[0], np.nan_to_num(b[0] - a[0]) / 2 + a[0]), error]
        )

    values, errors = pooled(*(np.array([p.values, p.errors]) for p in (cooled, heated)))
    measured = lower.measured
    if cooled.measured is not None and heated.measured is not None:
        measured = pooled(cooled.measured, heated.measured)
    return replace(lower, values=values, errors=errors, measured=measured)


def scan(
    chain: Chain,
    hot_entropy: float,
    wanted: np.ndarray,
    sweeps: int,
    step: float,
    candidates: np.ndarray,
    measure: Measure | None = None,
) -> Scan:
    """Both branches, through every β in `wanted`, with `sweeps` at each temperature.

    A step in β is `step` over the energy's spread per root site, so steps are short where much
    happens. Heating starts from the lowest of the cooled crystal and the rows of `candidates`.
    """
    chosen, root = set(wanted.tolist()), np.sqrt(chain.system.sites)

    def run(beta: float) -> Point:
        return run_point(chain, beta, sweeps, measure if beta in chosen else None)

    cooling = [replace(run(0.0), free=-hot_entropy)]
    hot = np.sqrt(cooling[0].values[VARIANCE])
    while True:
        beta, spread = cooling[-1].beta, np.sqrt(cooling[-1].values[VARIANCE])
        frozen = spread <= 0.003 * hot + 1e-7
        if beta >= wanted.max() and (frozen or beta * BOLTZMANN * COLDEST >= 1):
            break
        stride = step * root / max(spread, 1e-9)
        if beta and hot > 1e-7:
            stride = np.clip(stride, 0.4 * step * beta, (30 if frozen else 6) * step * beta)
        following = wanted[wanted > beta].min(initial=np.inf)
        target = following if following < beta + 1.3 * stride else beta + stride
        cooling.append(_after(cooling[-1], run(float(target))))

    chain.run(np.geomspace(1, 100, 8) * cooling[-1].beta)
    states = np.vstack([candidates, chain.states])
    energies = chain.load(states).energies
    lowest = int(energies.round(7).argmin())
    chain.load(states[lowest])
    start = run(cooling[-1].beta)
    heating = [replace(start, free=start.beta * start.energy)]
    for cooled in cooling[-2::-1]:
        last = cooling[-len(heating)]
        molten = last.entropy > 0.85 * hot_entropy and agree(last, heating[-1])
        heating.append(
            cooled if molten or not cooled.beta else _after(heating[-1], run(cooled.beta))
        )
        if heating[-1] is cooled:
            break
    heating = cooling[: len(cooling) - len(heating)] + heating[::-1]
    stable = [_stable(*pair) for pair in zip(cooling, heating, strict=True)]
    ground_energy = min(energies[lowest], *(point.energy for point in stable))
    waves = waves_of(chain.system.grid.cell)
    return Scan(waves, cooling, heating, stable, states[lowest], float(ground_energy))
