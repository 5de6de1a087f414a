"""The relaxer against ASE's optimisers, and our networks against their makers' code.

ASE's optimisers get two advantages that no user has: they are stopped at the first force call
within 0.1 meV/atom of the minimum, and BFGS has the two parameters that did best in a scan on the
first orderings. With its defaults, PreconLBFGS is the best of ASE's.
"""

import shutil
import sys
import tempfile
import time
import warnings
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
from ase.calculators.calculator import Calculator
from ase.filters import FrechetCellFilter
from ase.optimize import BFGS
from ase.optimize.precon import Exp, PreconLBFGS
from threadpoolctl import threadpool_limits

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from mixsite.calculators.potential import engines
from mixsite.calculators.potential.built_in import BEST, BUILT_IN
from mixsite.calculators.potential.optimiser import FINEST_GAIN, minimise
from mixsite.calculators.potential.relaxation import relax
from mixsite.calculators.potential.settings import PotentialSettings
from mixsite.calculators.potential.springs import Springs
from mixsite.calculators.potential.structure import Structure
from mixsite.calculators.potential.symmetry import reduce
from mixsite.calculators.potential.weights import fetch
from workflow_tests.potential.crystals import alloy, spinel
from workflow_tests.potential.makers import makers_python

ORDERINGS = 40
CUBE_OF_32 = 2 * (1 - 2 * np.eye(3, dtype=int))


class Arrived(Exception):
    pass


class Counter(Calculator):
    implemented_properties = ("energy", "free_energy", "forces", "stress")

    def __init__(self, engine, goal):
        super().__init__()
        self.engine, self.goal, self.calls = engine, goal, 0

    def calculate(self, atoms, properties, changes):
        super().calculate(atoms, properties, changes)
        self.calls += 1
        energy, forces, stress = self.engine(Structure.of(atoms))
        if energy < self.goal:
            raise Arrived
        voigt = stress.flat[[0, 4, 8, 5, 2, 1]]
        self.results = {"energy": energy, "free_energy": energy, "forces": forces, "stress": voigt}


def tuned_bfgs(atoms, alpha):
    return BFGS(FrechetCellFilter(atoms, exp_cell_factor=10), alpha=alpha, logfile=None)


def preconditioned(atoms):
    return PreconLBFGS(atoms, precon=Exp(A=3, solver="direct"), variable_cell=True, logfile=None)


def force_calls(optimiser, start, engine, minimum):
    atoms = start.copy()
    atoms.calc = Counter(engine, minimum + 1e-4 * len(atoms))
    with suppress(Arrived), warnings.catch_warnings(action="ignore"):
        optimiser(atoms).run(fmax=1e-5, steps=100)
    return atoms.calc.calls


def compare(title, starts, potential, alpha):
    results = relax(starts, potential)
    ours = np.mean([result.force_calls for result in results])
    with engines.start(PotentialSettings(name=potential)) as engine:
        springs, minima = Springs(starts[0].numbers), []
        for result in results:
            cell = reduce(Structure.of(result.atoms()))
            tight = minimise(cell.primitive, cell.symmetry, engine, springs, FINEST_GAIN, False)
            minima.append(tight.energy * cell.copies)
        errors = ([result.energy for result in results] - np.array(minima)) / len(starts[0])
        print(f"{title}: {ours:.2f} force calls, at most {1e3 * errors.max():.3f} meV/atom left")
        peers = {"PreconLBFGS": preconditioned, "tuned BFGS": partial(tuned_bfgs, alpha=alpha)}
        for name, peer in peers.items():
            cases = zip(starts, minima, strict=True)
            theirs = np.mean([force_calls(peer, start, engine, low) for start, low in cases])
            print(f"  {name}: {theirs:.2f}; ours is {ours / theirs:.2f} of that", flush=True)


def seconds_per_call(name, **makers):
    """Ours and the makers' in turn, so that both meet the same load."""
    atoms, seconds = spinel(0), []
    both = PotentialSettings(name=name), PotentialSettings(name=name, **makers)
    with engines.start(both[0]) as ours, engines.start(both[1]) as theirs:
        for seed in range(12):
            # Moves too small to add an edge, which would have JAX compile again.
            atoms.rattle(1e-5, seed=seed)
            for engine in ours, theirs:
                before = time.process_time() + engine.seconds_elsewhere()
                engine(Structure.of(atoms))
                seconds.append(time.process_time() + engine.seconds_elsewhere() - before)
    return np.median(np.reshape(seconds, (-1, 2))[3:], axis=0)  # the first calls compile


def force_calls_against_makers():
    # JAX pads its graph by a tenth unless told otherwise.
    nequix = [{"backend": "jax", "capacity_multiplier": 1.0}, {"backend": "torch"}]
    for name, arguments in [*((BEST, one) for one in nequix), ("sevennet-0", {})]:
        with tempfile.TemporaryDirectory() as folder:
            if name == BEST:  # its makers write a converted copy beside the weights
                arguments["model_path"] = shutil.copy(fetch(BUILT_IN[BEST].weights), folder)
            ours, theirs = seconds_per_call(name, python=makers_python(), arguments=arguments)
        peer = arguments.get("backend", "torch")
        print(f"{name}, 56 atoms: {ours:.3f} CPU s a call, 1/{theirs / ours:.0f} of {peer}'s")


def main():
    force_calls_against_makers()
    seeds = range(ORDERINGS)
    compare("Cu16Au16, EMT", [alloy(CUBE_OF_32, seed, a=3.85) for seed in seeds], "emt", 7)
    compare("Mg8Al16O32, SevenNet-0", [spinel(seed) for seed in seeds], "sevennet-0", 15)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
