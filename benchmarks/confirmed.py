"""How often a confirmed ground state is wrong, over planted models.

python -m benchmarks.confirmed [MODELS]

In one cell: maghemite's 1x2x2, with a quarter of the energies chosen or random, and noise of 2 meV.
In any cell: the default rounds for a half-and-half fcc alloy of up to 8 atoms, in which "DFT" has
terms that the potential lacks. The truth is the lowest of all orderings, by brute force.
"""

import contextlib
import io
import sys
import tempfile

from mixsite.orderings.derivatives import derivative_structures
from mixsite.thermo.ground_states import composition_summary
from mixsite.thermo.landscape import ACROSS_CELLS
from workflow_tests.models.planted import chosen, planted, space, survey
from workflow_tests.workflow.magnets import play
from workflow_tests.workflow.planted_magnet import Planted

MOST_ATOMS = 8


def in_one_cell(seed, strategy):
    """Whether the ground state is confirmed, and whether it is wrong."""
    X = space("vacancies")
    y = planted(X, seed, 0.002)
    known = chosen(X, y, budget=0.25, seed=seed, strategy=strategy)
    landscape = survey(X, known, y[known])
    wrong = y[landscape.lowest[0]] > y.min() + landscape.precision * X.atom_counts[0]
    return composition_summary(landscape)["confirmed"].item(), wrong


def in_any_cell(seed):
    learning = {"relaxations": 32, "max_atoms": MOST_ATOMS, "seed": seed}
    study, truth = play(seed, learning, "Au", hidden=1.0), Planted(seed, hidden=1.0)
    lowest = study.steps.results.table("ground_states").iloc[0]
    every = derivative_structures(study.outline.mixture, range(2, MOST_ATOMS + 1, 2))
    least = min(truth.get_potential_energy(atoms) / len(atoms) for atoms in every)
    wrong = lowest["energy"] / lowest["atoms"] > least + ACROSS_CELLS["metallic"]
    return study.steps.results.table("thermodynamics/compositions")["confirmed"].item(), wrong


def main(models=40):
    cases = {
        "one cell, chosen": lambda seed: in_one_cell(seed, "active"),
        "one cell, random": lambda seed: in_one_cell(seed, "random"),
        "any cell": in_any_cell,
    }
    for name, case in cases.items():
        wrong = []
        for seed in range(100, 100 + models):
            with (
                tempfile.TemporaryDirectory() as folder,
                contextlib.chdir(folder),
                contextlib.redirect_stdout(io.StringIO()),
            ):
                confirmed, missed = case(seed)
            wrong += [missed] * confirmed
        print(f"{name}: {len(wrong)} of {models} confirmed, {sum(wrong)} wrongly", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
