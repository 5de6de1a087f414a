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
from types import SimpleNamespace

import pandas as pd

from mixsite.learning.selection import survey
from mixsite.models.cluster.posterior import fit_posterior
from mixsite.orderings.derivatives import derivative_structures
from mixsite.thermo.ground_states import composition_summary
from mixsite.workflow.answers import ACROSS_CELLS, analyse_compound
from mixsite.workflow.known import Known
from mixsite.workflow.learnt import Learnt
from workflow_tests.models.planted import chosen, planted, space
from workflow_tests.workflow.magnets import play
from workflow_tests.workflow.planted_magnet import Planted

FILES = ("ranking", "ground_states", "cifs", "lowest", "answer", "compositions", "spectrum", "hull")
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
    study, _, evidence = play(seed, learning, "Au", hidden=1.0)
    known = Known(evidence.observations, any_cell=True, max_atoms=MOST_ATOMS, seed=seed)
    learnt = Learnt(study.listed, study.mixture, known, {"energy": fit_posterior(known.energies)})
    analyse_compound(learnt, 1, SimpleNamespace(**{name: name for name in FILES}))
    lowest, truth = pd.read_csv("ground_states").iloc[0], Planted(seed, hidden=1.0)
    every = derivative_structures(study.mixture, range(2, MOST_ATOMS + 1, 2))
    least = min(truth.get_potential_energy(atoms) / len(atoms) for atoms in every)
    wrong = lowest["energy"] / lowest["atoms"] > least + ACROSS_CELLS["metallic"]
    return pd.read_csv("compositions")["confirmed"].item(), wrong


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
