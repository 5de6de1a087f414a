"""A binary range in the semi-grand ensemble, where a cell holds one phase and no interface."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from mixsite.lattice.parent import Supercell
from mixsite.lattice.states import NUMBER_OF
from mixsite.sampling.annealing import cool, thermal_range
from mixsite.sampling.chain import BOLTZMANN, Chain
from mixsite.sampling.moves import build_moves
from mixsite.sampling.system import System
from mixsite.thermo.bulk import cells
from mixsite.thermo.bulk.canonical import MOST_EWALD_SITES, Job, stride
from mixsite.thermo.bulk.cost import attempts
from mixsite.thermo.bulk.entropy import hot_entropy
from mixsite.thermo.bulk.ranges import Axis
from mixsite.thermo.bulk.scan import AMOUNT, Scan, scan

SECONDS = 60.0
"""CPU time at an effort of 1."""
LINES = 56
"""Chemical potentials, at an effort of 1."""
WIDENINGS = 5
"""How often the span of the chemical potentials may double."""
AT_ONCE = 4
"""Lines added in each round. It does not follow the cores, so that the answer does not."""


class Exchange:
    """Makes semi-grand chains in one cell. The amount is the number of atoms of x's species."""

    def __init__(self, job: Job, axis: Axis, cell: Supercell) -> None:
        mixture = job.mixture
        self.system = system = System(job.models.fine, cell)
        moves = build_moves(system, mixture, [axis.reaction])
        self.sites = len(mixture.pools[axis.pool].sites) * cell.size
        """Of which x is a share."""
        limits = axis.low * self.sites - 0.5, axis.high * self.sites + 0.5
        self._moves = moves._replace(limits=limits)
        known = np.arange(system.tables.codes.shape[1]) == np.take_along_axis(
            system.tables.state_of, system.tables.codes.astype(int), axis=1
        )
        self._weights = 1.0 * (known & (NUMBER_OF[system.tables.codes] == axis.species))
        self._weights[moves.pool != axis.pool] = 0
        # The reaction keeps whatever charge the start has, so the start lies on the axis exactly.
        wanted = np.linspace(axis.low, axis.high, 9)[[4, 3, 5, 2, 6, 1, 7]]
        options = [mixture.counts(cell.size, axis.shares(x)) for x in wanted]
        counts = min(options, key=lambda atoms: round(_off_axis(job, axis, atoms), 6))
        self._start = system.states(
            mixture.random_orderings(cell, counts, 1, job.seed).occupations[0]
        )

    def chain(self, mu: float, seed: int) -> Chain:
        rng = np.random.default_rng(seed)
        return Chain(self.system, self._moves, self._start, rng, self._weights, mu)

    def log_states(self) -> float:
        """ln Z at infinite temperature: the ways to have one amount, over that amount's chance."""
        chain = self.chain(0.0, 0)
        chain.run(np.zeros(100))
        series = chain.run(np.zeros(1000), 1000)
        amounts, first, times = np.unique(series.amounts, return_index=True, return_counts=True)
        middle = int(np.searchsorted(amounts, np.median(series.amounts)))
        chain.load(series.snapshots[first[middle]])
        return hot_entropy(chain)[0] - float(np.log(times[middle] / 1000))


def _off_axis(job: Job, axis: Axis, counts: tuple[tuple[int, ...], ...]) -> float:
    shares = [np.array(atoms) / sum(atoms) for atoms in counts]
    exact = axis.shares(axis.x(job.mixture, shares))
    return float(np.abs(np.concatenate(shares) - np.concatenate(exact)).sum())


@dataclass(frozen=True, eq=False)
class Lines:
    """Scans in temperature, by rising chemical potential."""

    exchange: Exchange
    mus: np.ndarray
    scans: list[Scan]


def sample_lines(
    job: Job,
    axis: Axis,
    grid: np.ndarray,
    period: np.ndarray,
    effort: float,
    each: Callable,
) -> Lines:
    """Start with chemical potentials that span the range, then halve the least known interval.

    The free energy between two lines is known to within Δx Δμ, so that is what is brought down.
    Every scan passes through the job's temperatures and those of the diagram's `grid`.
    """
    parent, drawn = job.mixture.parent, 1 / (BOLTZMANN * grid)
    betas = np.union1d(drawn, job.betas)
    count = int(np.clip(LINES * effort**0.3, 12, 200))
    budget = attempts(job.models.fine, SECONDS * effort) / count / (2.6 * (len(betas) + 15))
    most = MOST_EWALD_SITES / 2 if job.models.fine.electrostatic.any() else 2000
    sites = np.clip(budget / 60, 100, most * np.clip(effort, 1, 25) ** 0.5)
    cell = cells.two_cells(parent, period, sites)[0]
    exchange = Exchange(job, axis, cell)
    sweeps, entropy = int(np.clip(budget / exchange.system.sites, 16, 1000)), exchange.log_states()
    trials = []
    for repeats in cells.periods(parent, min(150, exchange.system.sites / 2)):
        small = cells.repeated(parent, repeats)
        if cells.fits(small, cell) and len(axis.reaction) == 1:
            try:
                trials.append(Exchange(job, axis, small))
            except ValueError:
                continue  # The exclusions need a larger cell.
    library = np.zeros((0, exchange.system.sites), dtype=np.uint8)
    scans: dict[float, Scan] = {}

    def line(task: tuple[int, float]) -> Scan:
        number, mu = task
        chain, tiles = exchange.chain(mu, 1000 * job.seed + number), [library]
        for trial in trials:
            small = trial.chain(mu, 1000 * job.seed + number)
            lowest = trial.system.configurations(cool(small, thermal_range(small), 2 * sweeps))
            tile = exchange.system.states(cells.tiled(lowest, cell)[None])
            if axis.low - 1e-9 <= chain.load(tile).amounts[0] / exchange.sites <= axis.high + 1e-9:
                tiles.append(tile)
        chain = exchange.chain(mu, 1000 * job.seed + number)
        chain.run(np.zeros(50))
        return scan(chain, entropy, betas, sweeps, 3 * stride(effort), np.vstack(tiles))

    def add(mus: list[float]) -> np.ndarray:
        nonlocal library
        scans.update(zip(mus, each(line, list(enumerate(mus, len(scans)))), strict=True))
        library = np.unique([one.ground for one in scans.values()], axis=0)
        amounts = [[p.values[AMOUNT] for p in scans[mu].at(drawn)] for mu in sorted(scans)]
        return np.array(amounts) / exchange.sites

    slopes, span = _slopes(job, axis, exchange), axis.high - axis.low
    width = 1 / drawn.min() + np.ptp(slopes) / 4
    xs = add([slopes.mean() + width * step for step in (-3, -1, 1, 3)])
    for turn in range(count):
        mus = np.array(sorted(scans))
        short = np.array([xs[0].max() - axis.low, axis.high - xs[-1].min()]) > 0.02 * span
        outer = (mus[[0, -1]] + np.array([-0.5, 0.5]) * np.ptp(mus))[short & (turn < WIDENINGS)]
        rises = np.abs(np.diff(xs, axis=0)) / span
        # Until its lines are about kT apart, a gap cannot be told from a steep solid solution.
        unclear = np.asarray(((rises > 0.3) & (np.outer(np.diff(mus), drawn) > 1)).any(axis=1))
        order = np.argsort(-rises.mean(axis=1) * np.diff(mus))
        order = order if len(scans) < count else order[unclear[order]]
        chosen = order[: AT_ONCE - len(outer)]
        if len(scans) >= 2 * count or not len(outer) + len(chosen):
            break
        xs = add([*outer.tolist(), *((mus[chosen] + mus[chosen + 1]) / 2).tolist()])
    return Lines(exchange, np.array(sorted(scans)), [scans[mu] for mu in sorted(scans)])


def _slopes(job: Job, axis: Axis, exchange: Exchange) -> np.ndarray:
    """The chemical potential along the range, among random orderings."""
    cell, mixture = exchange.system.grid.cell, job.mixture
    counts = [
        mixture.counts(cell.size, axis.shares(x)) for x in np.linspace(axis.low, axis.high, 5)
    ]
    rows = np.vstack([mixture.random_orderings(cell, one, 1).occupations for one in counts])
    series = exchange.chain(0.0, 0).load(exchange.system.states(rows))
    return np.diff(series.energies) / np.maximum(1, np.diff(series.amounts))
