"""Low orderings by simulated annealing, and orderings typical of a temperature."""

from collections.abc import Sequence

import numpy as np

from mixsite.clusters.hamiltonian import Hamiltonian
from mixsite.lattice.configurations import Configurations
from mixsite.lattice.geometry import Geometry
from mixsite.orderings.canonical import distinct
from mixsite.orderings.compositions import Composition
from mixsite.orderings.mixture import Mixture
from mixsite.sampling.chain import BOLTZMANN, Chain
from mixsite.sampling.moves import build_moves
from mixsite.sampling.pruning import for_searching
from mixsite.sampling.system import System

STAGES = 8
"""A run is cut into this many calls, between which the chain tunes itself."""


def random_chain(system: System, mixture: Mixture, counts: Composition, seed: int) -> Chain:
    """A canonical chain that starts from a random ordering with these counts per pool."""
    rng = np.random.default_rng(seed)
    start = mixture.random_orderings(system.geometry, counts, 1, seed).occupations[0]
    return Chain(system, build_moves(system, mixture), system.states(start), rng)


def thermal_range(chain: Chain) -> tuple[float, float]:
    """Values of β, in 1/eV, at which the chain is still disordered, and at which it has frozen.

    Cooling stops when fewer than one trial in a thousand is accepted, or the energy stands still.
    The chain is left cold.
    """
    sites = chain.system.sites
    sweeps = max(8, 2000 // sites)
    hot = chain.run(np.zeros(2 * sweeps))
    spread = float(np.std(hot.energies)) / np.sqrt(sites)
    if spread < 1e-9:
        return 1.0, 1.0
    trials, accepted = chain.trials
    free, first, beta = accepted / max(trials, 1), 0.1 / spread, 0.1 / spread
    for _ in range(24):
        series = chain.run(np.full(sweeps, beta))
        trials, accepted = chain.trials
        if accepted > 0.4 * free * trials:
            first = beta
        elif accepted < 1e-3 * free * trials or np.ptp(series.energies) < 1e-9:
            break
        beta *= 1.4
    return first, beta


class Lowest:
    """The first state met at each of the `keep` lowest energies, told apart to `decimals`."""

    def __init__(self, keep: int, decimals: int) -> None:
        self.keep, self.decimals, self.limit = keep, decimals, np.inf
        self.found: dict[float, np.ndarray] = {}

    def add(self, energies: np.ndarray, states: np.ndarray) -> None:
        energies = energies.round(self.decimals)
        rows = np.flatnonzero(energies < self.limit)
        for energy, row in zip(energies[rows].tolist(), rows.tolist(), strict=True):
            if energy not in self.found:
                self.found[energy] = states[row].copy()
        if len(self.found) > 2 * self.keep:
            self.found = {energy: self.found[energy] for energy in sorted(self.found)[: self.keep]}
            self.limit = max(self.found)

    @property
    def states(self) -> np.ndarray:
        """(at most `keep`, sites), the lowest first."""
        return np.array([self.found[energy] for energy in sorted(self.found)[: self.keep]])


def cool(chain: Chain, betas: tuple[float, float], sweeps: int, keep: int = 1) -> np.ndarray:
    """Anneal between two β and quench. Gives the states of the `keep` lowest energies met."""
    schedule = np.append(np.geomspace(*betas, sweeps), np.full(max(4, sweeps // 16), 30 * betas[1]))
    lowest = Lowest(keep, decimals=8)
    stages = max(STAGES, len(schedule) * chain.system.sites // 2**22)
    for part in np.array_split(schedule, min(stages, len(schedule))):
        series = chain.run(part, snapshots=len(part))
        lowest.add(series.energies, series.snapshots)
    return lowest.states


def anneal(
    hamiltonian: Hamiltonian,
    mixture: Mixture,
    supercell: Geometry,
    counts: Composition,
    seed: int = 0,
    runs: int = 4,
    sweeps: int = 300,
    keep: int = 10,
) -> Configurations:
    """The `keep` lowest distinct orderings that `runs` annealings find, lowest first.

    `counts` is per pool, as `Mixture.counts` gives it. The rows are canonical. The search and the
    order leave out the weakest clusters, so predict the energies with the model itself.
    """
    chain = random_chain(System(for_searching(hamiltonian), supercell), mixture, counts, seed)
    betas, found = thermal_range(chain), []
    for _ in range(runs):
        chain.run(np.zeros(4))
        found.append(cool(chain, betas, sweeps, keep))
    states = np.vstack(found)
    energies = chain.load(states).energies
    order = np.argsort(energies, kind="stable")[: 3 * keep]
    unique, first, _ = distinct(supercell, chain.system.configurations(states[order]).occupations)
    return unique[np.argsort(first)[:keep]]


def typical(
    hamiltonian: Hamiltonian,
    mixture: Mixture,
    supercell: Geometry,
    counts: Composition,
    temperatures: Sequence[float],
    seed: int = 0,
    sweeps: int = 100,
) -> Configurations:
    """One ordering drawn at each temperature, in K, in the order given and not made canonical.

    Repeat a temperature for more orderings.
    """
    chain = random_chain(System(for_searching(hamiltonian), supercell), mixture, counts, seed)
    states = np.empty((len(temperatures), chain.system.sites), dtype=np.uint8)
    beta = 0.0
    for row in np.argsort(temperatures)[::-1]:
        target = 1 / (BOLTZMANN * temperatures[row])
        chain.run(np.geomspace(beta or target / 10, target, sweeps))
        chain.run(np.full(sweeps, beta := target))
        states[row] = chain.states
    return chain.system.configurations(states)
