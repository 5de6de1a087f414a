"""Low orderings of a glassy energy, by annealing and then parallel tempering.

Chains at a ladder of temperatures trade places, so that one that is stuck melts and freezes again
(Hukushima and Nemoto, J. Phys. Soc. Jpn. 65, 1604 (1996)). In a garnet this goes 1 eV per cell
lower than repeated annealing does in the same time.
"""

import numpy as np

from mixsite.sampling.annealing import Lowest, cool, thermal_range
from mixsite.sampling.chain import Chain

SWEEPS = 32
"""Between two trades."""
MOST_CHAINS = 16


def temper(chain: Chain, sweeps: int, keep: int, random: np.random.Generator) -> np.ndarray:
    """The states of the `keep` lowest energies met in about `sweeps` sweeps of all chains."""
    hot, frozen = thermal_range(chain)
    betas = _ladder(chain, hot, frozen)
    chains, lowest = [], Lowest(keep, decimals=6)
    for beta in betas:
        # Each goes on from the last one's ordering, which saves a search for a tight packing.
        chain = Chain(chain.system, chain.moves, chain.states, random)
        chain.run(np.zeros(16))
        cool(chain, (hot, beta), max(16, sweeps // 4 // len(betas)))
        lowest.add(np.array([chain.energy]), chain.states[None])
        chains.append(chain)
    for turn in range(1 + sweeps * 3 // 4 // len(betas) // SWEEPS):
        for chain, beta in zip(chains, betas, strict=True):
            series = chain.run(np.full(SWEEPS, beta), snapshots=SWEEPS)
            lowest.add(series.energies, series.snapshots)
        for k in range(turn % 2, len(betas) - 1, 2):
            cost = (betas[k + 1] - betas[k]) * (chains[k].energy - chains[k + 1].energy)
            if cost < random.exponential():
                chains[k], chains[k + 1] = chains[k + 1], chains[k]
    # What is still loose at the foot of the ladder freezes here.
    for states in [lowest.states[0], *(one.states for one in chains[-3:])]:
        chain.load(states)
        cooled = cool(chain, (betas[-1], frozen), max(16, sweeps // 200), keep)
        lowest.add(chain.load(cooled).energies, cooled)
    return lowest.states


def _ladder(chain: Chain, hot: float, frozen: float) -> list[float]:
    """Values of β whose spreads of energy overlap, down to where little spread is left."""
    betas, spreads = [1.5 * hot], list[float]()
    chain.run(np.zeros(16))
    while len(betas) < MOST_CHAINS:
        spreads.append(float(chain.run(np.full(200, betas[-1])).energies[50:].std()))
        if betas[-1] > frozen or spreads[-1] <= 0.07 * spreads[0]:
            break
        step = 1 / (spreads[-1] * betas[-1])
        betas.append(betas[-1] * (1 + float(np.clip(step, 0.15, 0.4))))
    return betas
