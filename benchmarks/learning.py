"""How few DFT runs the cluster model needs, by replaying known energies through its selection.

    python benchmarks/learning.py [spinel] [ground] [inversion] [selenium] [planted] [large]

icet is the peer, if it is installed. It gets random training sets, and its figure is the best of
several cutoffs and fitting methods on the test set itself, which flatters it.
"""

import resource
import sys
import time
import warnings
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT))

from mixsite.lattice.mapping import infer_configurations  # noqa: E402
from mixsite.lattice.states import species_name  # noqa: E402
from mixsite.learning.selection import select  # noqa: E402
from mixsite.orderings.canonical import on_geometry  # noqa: E402
from mixsite.orderings.structures import read_structures  # noqa: E402
from mixsite.thermo.analysis import analyse  # noqa: E402
from mixsite.thermo.settings import ThermoSettings  # noqa: E402
from workflow_tests.models import planted as cases  # noqa: E402

ENERGIES = ROOT.parent / "shared" / "data" / "energies"
Z90 = 1.6449
NOISE = 0.002
"""eV per cell, added to the planted energies."""


@cache
def gesn2n4():
    """All 4222 configurations, then the rows, energies and frames of the 1013 known ones."""
    known = read_structures(ENERGIES / "GeSn2N4.extxyz.gz")
    space = cases.enumerated(ENERGIES / "GeSn2N4.parent.cif", exchange=True)
    rows = space.rows(on_geometry(space.geometry, known.structures).ids)
    return space, rows, known.known_energies(), known.structures


def tested(space, energies, training, test):
    """The test MAE in meV/atom, and the share of test energies inside their 90% intervals."""
    landscape = cases.survey(space, training, energies[training])
    errors = np.abs(landscape.energies - energies)[test]
    return 1000 * (errors / space.atom_counts[test]).mean(), (
        errors < Z90 * landscape.std[test]
    ).mean()


def icet_errors(space, energies, cutoffs):
    """A function from training and test rows to icet's MAE for each way of fitting."""
    if not find_spec("icet"):
        return lambda training, test: [np.nan]
    from icet import ClusterSpace
    from trainstation import fit

    symbols = [list(map(species_name, numbers)) for numbers in space.geometry.allowed]
    bases = [ClusterSpace(space.atoms(0), lengths, symbols, symprec=1e-3) for lengths in cutoffs]
    designs = [np.array([basis.get_cluster_vector(atoms) for atoms in space]) for basis in bases]
    y = 1000 * energies / space.atom_counts

    def errors(training, test):
        found = []
        for X in designs:
            X, mean = X - X[training].mean(axis=0), y[training].mean()
            X = X[:, X[training].std(axis=0) > 1e-9]
            for method in ("ardr", "bayesian-ridge", "least-squares"):
                with warnings.catch_warnings(action="ignore"):
                    weights = fit(X[training], y[training] - mean, method)["parameters"]
                found.append(np.abs(X[test] @ weights + mean - y[test]).mean())
        return found

    return errors


def curve(space, energies, splits, sizes, cutoffs):
    peer = icet_errors(space, energies, cutoffs)
    found = {size: [] for size in sizes}
    for pool, test in splits:
        most = max(size for size in sizes if size < len(pool))
        picked = pool[cases.chosen(space[pool], energies[pool], budget=most)]
        for size in sizes:
            own = tested(space, energies, picked[:size], test) if size <= most else [np.nan] * 2
            random = tested(space, energies, pool[:size], test)
            found[size].append([*own, *random, *peer(pool[:size], test)])
    print("energies  chosen MAE  in 90%  random MAE  in 90%  icet MAE   (meV/atom)")
    for size, rows in found.items():
        a, b, c, d, *icet = np.mean(rows, axis=0)
        print(f"{size:8} {a:11.4f} {b:7.1%} {c:11.4f} {d:7.1%} {min(icet):9.4f}", flush=True)


def spinel():
    """GeSn2N4, mean of the three standard splits."""
    _, _, energies, frames = gesn2n4()
    orders = [np.random.default_rng(seed).permutation(1013) for seed in range(3)]
    splits = [(order[203:], order[:203]) for order in orders]
    cutoffs = [[8.0, 4.0], [8.0, 7.0, 3.8], [8.7, 7.5, 6.3]]
    curve(infer_configurations(frames), energies, splits, [20, 40, 80, 160, 810], cutoffs)


def ground():
    """The lowest of GeSn2N4's 400 known configurations of inversion 5/8, in 80% subsets."""
    space, rows, energies, frames = gesn2n4()
    family = np.flatnonzero(np.isclose([atoms.info["inversion"] for atoms in frames], 5 / 8))
    runs = {"active": [], "random": []}
    for seed in range(10):
        subset = np.random.default_rng(seed).permutation(family)[: len(family) * 4 // 5]
        for strategy, needed in runs.items():
            order = cases.chosen(
                space[rows[subset]], energies[subset], budget=40, seed=seed, strategy=strategy
            )
            needed += (1 + np.flatnonzero(order == energies[subset].argmin())).tolist()
    for strategy, needed in runs.items():
        print(f"{strategy}: found within 40 runs in {len(needed)} of 10 trials, at runs {needed}")


def inversion():
    """GeSn2N4's inversion from 300 to 3000 K over all 4222: from 80 energies against 1013."""
    space, rows, energies, _ = gesn2n4()
    settings = ThermoSettings(temperatures=np.arange(300.0, 3001, 100).tolist())
    labels = pd.Series(np.array(space.geometry.labels)[space.geometry.mixed])

    def tin_on_tetrahedra(known):
        table = analyse(space, None, rows[known], energies[known], settings).occupancies
        site = labels.value_counts().idxmin()
        return table[(table["site"] == site) & (table["species"] == "Sn")]["value"].to_numpy()

    full = tin_on_tetrahedra(np.arange(len(rows)))
    print(f"From all: {full[0]:.3f} at 300 K, {full[-1]:.3f} at 3000 K")
    for strategy in ("active", "random"):
        known = [
            cases.chosen(space[rows], energies, budget=80, seed=seed, strategy=strategy)
            for seed in range(3)
        ]
        gaps = [np.abs(tin_on_tetrahedra(part) - full).max() for part in known]
        print(f"{strategy}: largest difference for three seeds", *(f"{gap:.4f}" for gap in gaps))


def selenium():
    """The 135 pw.x energies of examples/selenium; ten seeds, and ten 80/20 splits."""
    space, energies = cases.selenium()
    for strategy in ("active", "random"):
        orders = [
            cases.chosen(space, energies, budget=0.25, seed=seed, strategy=strategy)
            for seed in range(10)
        ]
        at = [1 + int(i) for order in orders for i in np.flatnonzero(order == energies.argmin())]
        print(f"{strategy}: ground state within a quarter in {len(at)} of 10, at runs {at}")
    orders = [np.random.default_rng(seed).permutation(len(space)) for seed in range(10)]
    splits = [(order[27:], order[:27]) for order in orders]
    print(f"Predicting the mean: {1000 * np.abs(energies - energies.mean()).mean() / 12:.3f}")
    curve(space, energies, splits, [10, 20, 34, 68, 108], [[4.0], [5.0, 3.9], [6.0, 4.6, 3.9]])


def planted():
    """Planted interactions plus noise: RMSE of the uncomputed energies over the noise."""
    for name in ("laves", "vacancies"):
        space = cases.space(name)
        budget = min(len(space) // 4, 150)
        ratios, found = [], np.zeros(2, dtype=int)
        for seed in range(5):
            energies = cases.planted(space, seed, NOISE)
            known = cases.chosen(space, energies, budget=budget, seed=seed)
            landscape = cases.survey(space, known, energies[known])
            errors = (landscape.energies - energies)[~landscape.computed]
            ratios.append(f"{np.sqrt(np.square(errors).mean()) / NOISE:.2f}")
            found += np.isin([cases.planted(space, seed).argmin(), energies.argmin()], known)
        print(f"{name}: {budget} of {len(space)}; ratios", *ratios)
        print(
            "  found the planted ground state in {} of 5, the lowest with noise in {}".format(
                *found
            )
        )


def large():
    """MgAlFeO4's 842,140 configurations, with 160 planted energies known."""
    space = cases.orderings("MgAlFeO4")
    known = np.random.default_rng(0).choice(len(space), 160, replace=False)
    energies = cases.planted(space[known], 0, NOISE)
    start = time.perf_counter()
    select(space, 160, space[known], energies)
    middle = time.perf_counter()
    analyse(space, None, known, energies)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    print(
        f"{middle - start:.0f} s to select 160, {time.perf_counter() - middle:.0f} s to predict "
        f"and average; peak {peak:.2f} GB"
    )


if __name__ == "__main__":
    for part in (large, planted, selenium, spinel, ground, inversion):
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            print(f"\n{part.__doc__}", flush=True)
            if ENERGIES.is_dir() or part in (large, planted, selenium):
                part()
            else:
                print("Skipped: needs the reference data in ../shared.")
