"""All the runs at one composition: a large cell, a small one, and the posterior's draws."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from mixsite.clusters.hamiltonian import Hamiltonian
from mixsite.lattice.configurations import Configurations
from mixsite.lattice.parent import Supercell
from mixsite.observables.neighbours import Neighbours
from mixsite.orderings.compositions import Composition
from mixsite.orderings.mixture import Mixture
from mixsite.sampling.annealing import cool, random_chain, thermal_range
from mixsite.sampling.chain import BOLTZMANN
from mixsite.sampling.system import System
from mixsite.thermo.bulk import cells
from mixsite.thermo.bulk.cost import attempts
from mixsite.thermo.bulk.entropy import hot_entropy
from mixsite.thermo.bulk.models import Models
from mixsite.thermo.bulk.scan import Scan, scan
from mixsite.thermo.bulk.transitions import Transition, find_transitions, refine
from mixsite.thermo.phases.region import Shares

SECONDS = 8.0
"""CPU time at an effort of 1: for the large cell, again for all draws, and for each transition."""
RUNS = 80
"""About how many runs of `sweeps` a scan takes where anything moves."""
MOST_SITES, MOST_EWALD_SITES = 4000, 1200
"""At an effort of 1."""
MOST_REFINED = 3
FAITHFUL = 0.05
"""How far a species' amount in a cell may be from that asked for, as a share of it."""
FEW_ATOMS = 8


@dataclass(frozen=True, eq=False)
class Job:
    """What every run of one call shares."""

    mixture: Mixture
    labels: tuple[str, ...]
    models: Models
    temperatures: np.ndarray
    shells: int
    seed: int

    @property
    def betas(self) -> np.ndarray:
        return 1 / (BOLTZMANN * self.temperatures)


@dataclass(frozen=True, eq=False)
class Run:
    system: System
    neighbours: Neighbours
    scan: Scan
    entropy_scale: float
    """The bulk's entropy over this cell's, when hot."""


@dataclass(frozen=True, eq=False)
class Canonical:
    large: Run
    small: Run
    draws: list[Run]
    transitions: list[Transition]
    motif: Configurations | None
    """The lowest ordering found in the small cells that have this composition, if any has."""

    @property
    def ground(self) -> Configurations:
        """The lowest ordering met in the large cell."""
        return self.large.system.configurations(self.large.scan.ground[None])


def stride(effort: float) -> float:
    """The `step` of a scan."""
    return float(np.clip(0.04 / effort**0.25, 0.015, 0.15))


def _ground_states(
    job: Job, shares: Shares, effort: float
) -> list[tuple[Composition, Configurations]]:
    """The lowest ordering of each small cell that has just this composition, the best first."""
    mixture, found = job.mixture, []
    for period in cells.periods(mixture.parent, cells.MOST_TRIAL_SITES * min(1, effort**0.25)):
        cell = cells.repeated(mixture.parent, period)
        counts = mixture.counts(cell.size, shares)
        if any(
            np.abs(np.array(atoms) - sum(atoms) * own).max() > min(0.1, 0.004 * sum(atoms))
            for atoms, own in zip(counts, shares, strict=True)
        ):
            continue
        try:
            chain = random_chain(System(job.models.fine, cell), mixture, counts, job.seed)
        except ValueError:
            continue  # The exclusions need a larger cell.
        betas, sweeps = thermal_range(chain), int(np.clip(200 * effort**0.5, 30, 2000))
        states = np.vstack([cool(chain, betas, sweeps) for _ in range(3)])
        energies = chain.load(states).energies / cell.size
        lowest = chain.system.configurations(states[[energies.argmin()]])
        found.append((round(energies.min(), 7), counts, lowest))
    return [row[1:] for row in sorted(found, key=lambda row: row[0])]


def sample_canonical(job: Job, shares: Shares, effort: float, each: Callable) -> Canonical:
    """`each` maps a function over a list, perhaps on several cores."""
    mixture, models, parent = job.mixture, job.models, job.mixture.parent
    grounds = _ground_states(job, shares, effort)
    period, motif = cells.periods(parent)[:2][-1], None
    if grounds:
        period = cells.repeats_of(parent.locate(grounds[0][1].geometry))
        # A composition such as 0.333 stands for the whole numbers nearby, but a trace stays.
        rounded = [np.array(atoms) / sum(atoms) for atoms in grounds[0][0]]
        if all(np.allclose(a, b, FAITHFUL, 1e-12) for a, b in zip(rounded, shares, strict=True)):
            shares, motif = rounded, grounds[0][1]
    budget = attempts(models.fine, SECONDS * effort)
    most = MOST_EWALD_SITES if models.fine.electrostatic.any() else MOST_SITES
    sites = np.clip(budget / 30_000, 100, most * np.clip(effort, 1, 25) ** 0.5)
    rarest = min(
        (own[own > 0].min() * len(p.sites) for own, p in zip(shares, mixture.pools, strict=True)),
        default=1,
    )
    if sites < (needed := FEW_ATOMS * len(parent.mixed) / rarest) < 2 * sites:
        sites = needed
    large, small = cells.two_cells(parent, period, sites)
    counts = {cell: mixture.counts(cell.size, shares) for cell in (large, small)}
    neighbours = {cell: Neighbours(cell, job.labels, job.shells) for cell in (large, small)}
    systems = [System(models.fine, large), System(models.fine, small)]
    chains = [partial(random_chain, one, mixture, counts[one.grid.cell]) for one in systems]
    entropies = {large: hot_entropy(chains[0](job.seed)), small: hot_entropy(chains[1](job.seed))}

    def run(task: tuple[int, tuple[Hamiltonian, Supercell, float]]) -> Run:
        number, (hamiltonian, cell, allowed) = task
        system = System(hamiltonian, cell) if number else systems[0]
        tiles = [
            cells.tiled(ordering, cell)
            for atoms, ordering in grounds
            if cells.fits(own := parent.locate(ordering.geometry), cell)
            and [[n * cell.size // own.size for n in row] for row in atoms]
            == [*map(list, counts[cell])]
        ]
        candidates = system.states(np.array(tiles, dtype=np.uint8).reshape(-1, system.sites))
        chain = random_chain(system, mixture, counts[cell], 1000 * job.seed + number)
        sweeps = int(np.clip(allowed / RUNS / system.sites, 16, 400 * max(effort, effort**0.5)))
        exact, bulk = entropies[cell]

        def measure(states: np.ndarray) -> np.ndarray:
            return neighbours[cell].samples(system.configurations(states))

        found = scan(chain, exact, job.betas, sweeps, stride(effort), candidates, measure)
        return Run(system, neighbours[cell], found, bulk / exact if exact > 1e-9 else 1.0)

    share = attempts(models.coarse, SECONDS * effort) / (1 + max(3, len(models.draws)))
    tasks = [
        (models.fine, large, budget),
        *((one, small, share) for one in (models.coarse, *models.draws)),
    ]
    first, second, *draws = each(run, list(enumerate(tasks)))
    scans = [first.scan, second.scan][: 1 + (small is not large)]
    seeded = [lambda n, make=make: make(1000 * job.seed + 100 + n) for make in chains]
    sweeps = int(np.clip(budget / 16 / systems[0].sites, 32, 10_000 * effort))
    transitions = find_transitions(first.scan)
    sweeps = max(32, sweeps * MOST_REFINED // max(MOST_REFINED, 2 * len(transitions)))
    transitions = [refine(one, scans, seeded, sweeps, each) for one in transitions]
    return Canonical(first, second, draws, transitions, motif)
