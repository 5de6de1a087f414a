"""How much sampling fits in a CPU time. No clock is read, so answers repeat."""

from functools import lru_cache

import numpy as np

from mixsite.clusters.hamiltonian import Hamiltonian
from mixsite.sampling.chain import Chain
from mixsite.sampling.terms import site_terms

HOT_ACCEPTANCE = 0.2
"""The share of attempts that succeed in a disordered crystal."""
LONGEST = 10
"""How many times as many sweeps a sluggish chain may be given."""


def attempts(hamiltonian: Hamiltonian, seconds: float) -> float:
    """About how many attempts fit in this CPU time, in a disordered crystal."""
    return 1e9 * seconds / sum(_nanoseconds(hamiltonian))


def lengthening(chain: Chain, sweeps: int) -> float:
    """How many sweeps cost as much as a disordered crystal's one, given the chain's last `sweeps`.

    Refused attempts are cheap, and a chain that refuses most needs more of them to forget its past.
    """
    acceptance = chain.trials[1] / (sweeps * chain.system.sites)
    always, moving = _nanoseconds(chain.system.hamiltonian)
    factor = (always + moving) / (always + moving * acceptance / HOT_ACCEPTANCE)
    return float(np.clip(factor, 1, LONGEST)) if acceptance else 1.0


@lru_cache(maxsize=16)
def _nanoseconds(hamiltonian: Hamiltonian) -> tuple[float, float]:
    """Per attempt: what each costs, and what those that succeed add in a disordered crystal."""
    terms = site_terms(hamiltonian)
    count, width = terms.points.shape
    pairs = len(np.unique(np.column_stack([terms.pair_sites, terms.pair_places]), axis=0))
    ewald = (
        np.linalg.matrix_rank(hamiltonian.electrostatic) if hamiltonian.electrostatic.any() else 0
    )
    moving = (0.25 * pairs * (width - 1) + 0.8 * len(terms.members)) / count
    return 15 + len(hamiltonian.mean_field) + 20 * ewald, moving + 20 * ewald
