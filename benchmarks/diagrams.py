"""Transitions of planted binaries, and how often their 90% bands hold the truth.

python -m benchmarks.diagrams [MODELS] [EFFORT] [STEP BETWEEN SEEDS]

Each model is fcc, with random pairs in four shells, a triplet and a tetrahedron. Even seeds
separate. Their truth is a solvus point from plain runs at fixed chemical potentials, whose grand
potentials are integrated from either end. Odd seeds order. Their truth is a five times longer run
at x = 1/2. The planted model itself gives the errors, and a fit to 40 noisy energies of it the
bands.
"""

import sys
from dataclasses import replace
from functools import reduce

import numpy as np
import pandas as pd
from scipy.integrate import cumulative_trapezoid

from mixsite.lattice.observations import Observations
from mixsite.models.cluster.posterior import fit_posterior
from mixsite.orderings.derivatives import derivative_structures
from mixsite.sampling.chain import BOLTZMANN
from mixsite.thermo.bulk.study import sample
from mixsite.thermo.phases.region import Region
from mixsite.thermo.phases.runs import OpenCell
from workflow_tests.sampling import planted

NOISE = 0.002
"""eV per root atom."""


def planted_model(parent, rng, separates):
    first, second = (-0.006, -0.001) if separates else (0.014, -0.004)
    couplings = rng.normal([first, second, 0, 0], [1e-3, 1e-3, 2e-4, 2e-4])
    pairs = planted.ising(parent, *couplings)
    tables = [rng.normal(0, 4e-4) * reduce(np.multiply.outer, [planted.SPIN] * n) for n in (3, 4)]
    larger = [planted.orbit(parent, 1, table) for table in tables]
    mean_field = abs(couplings @ [12, 6, 24, 12]) / BOLTZMANN
    return replace(pairs, interactions=(*pairs.interactions, *larger)), mean_field


def solvus(truth, whole, temperature):
    """The poor phase's x, where the grand potentials of the two branches cross."""
    cell = OpenCell(truth, Region(whole), whole.parent.supercell(np.diag([12] * 3)))
    kt, branches = BOLTZMANN * temperature, []
    chains = [cell.chain(np.full(cell.size, state, "u1"), [state]) for state in (0, 1)]
    ends = [chain.energy / cell.size for chain in chains]
    steps = np.r_[np.linspace(-6, -1, 16), np.linspace(-0.9, 0.3, 25)]
    for state, (chain, sign) in enumerate(zip(chains, (1, -1), strict=True)):
        mus = ends[1] - ends[0] + sign * kt * steps
        solute = np.array([cell.run(chain, kt, np.r_[0, mu], 200).amounts[1 - state] for mu in mus])
        free = (
            ends[state]
            - state * mus
            - kt * (solute[0] + cumulative_trapezoid(solute, steps, initial=0))
        )
        held = solute < 0.4
        branches.append((mus[held][::sign], free[held][::sign], solute[held][::sign]))
    (a, free_a, x), (b, free_b, _) = branches
    both = np.linspace(b[0], a[-1], 500)
    gap = np.interp(both, a, free_a) - np.interp(both, b, free_b)
    assert gap[0] < 0 < gap[-1], "the branches do not cross"
    return np.interp(np.interp(0, gap, both), a, x)


def main(models=20, effort=1.0, step=1):
    whole, rows = planted.alloy("fcc", ranged=True), []
    pool = derivative_structures(whole, range(1, 8))
    for seed in range(0, int(models), int(step)):
        rng, separates = np.random.default_rng(seed), seed % 2 == 0
        truth, mean_field = planted_model(whole.parent, rng, separates)
        settings = {"temperatures": [1000.0], "seed": seed, "effort": effort}
        known = pool[np.r_[0, 1, rng.permutation(np.arange(2, len(pool)))[:38]]]
        values = known.gather(lambda p: planted.energies_of(truth, p.geometry, p.occupations))  # noqa: B023
        values += NOISE * np.sqrt(known.sizes) * rng.normal(size=len(known))
        learnt = fit_posterior(Observations.of(known, values, "file"))
        if separates:
            exact = rng.uniform(0.55, 0.72) * mean_field
            x = solvus(truth, whole, exact)
            mixture = planted.mixture_of(whole.parent, (["M1"], [1 - x, x]))
        else:
            mixture = planted.mixture_of(whole.parent, (["M1"], [0.5, 0.5]))
            longer = {**settings, "effort": 5 * effort, "seed": 1000 + seed}
            exact = sample(truth, mixture, longer, cores=1).transitions["temperature"].max()
        own, fitted = (
            sample(one, mixture, settings, cores=1).transitions for one in (truth, learnt)
        )
        kind = "phase separation" if separates else "chemical"
        rows.append(
            {
                "kind": kind,
                "truth": exact,
                "off_percent": 100 * (own["temperature"].max() / exact - 1),
                "invented": len(own) - min(1, (own["kind"] == kind).sum()),
                "low": fitted["low"].max(),
                "high": fitted["high"].max(),
            }
        )
        print(seed, rows[-1], flush=True)
    table = pd.DataFrame(rows)
    print(table.round(1).to_string())
    print(f"Held by the bands: {table['truth'].between(table['low'], table['high']).mean():.0%}")


if __name__ == "__main__":
    main(*map(float, sys.argv[1:]))
