"""The cluster expansion across cells: accuracy, cost, other properties, two sources, and speed.

    python benchmarks/clusters.py [alloys] [chosen] [gap] [potential] [cost] [features]

icet is the peer, if it is installed. Times are CPU seconds on one thread.
"""

import sys
import time
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import ase.io
import numpy as np
from ase.build import bulk
from threadpoolctl import threadpool_limits

from mixsite.calculators.potential.relaxation import relax
from mixsite.clusters.space import ClusterSpace
from mixsite.crystal.convert import as_crystal
from mixsite.lattice.mapping import map_structures
from mixsite.lattice.observations import Observations
from mixsite.lattice.orderings import Orderings
from mixsite.learning.design import Design
from mixsite.learning.selection import replay
from mixsite.learning.settings import LearningSettings
from mixsite.models.cluster.posterior import fit_posterior
from mixsite.orderings.derivatives import derivative_structures
from mixsite.orderings.mixture import build_mixture

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
Z90 = 1.6449
CUBE = np.array([[-1, 1, 1], [1, -1, 1], [1, 1, -1]])


@cache
def reference(name):
    """Orderings, energies and frames."""
    frames = ase.io.read(DATA / "energies" / f"{name}.extxyz.gz", ":")
    parent = "energies/GeSn2N4.parent.cif" if name == "GeSn2N4" else f"lattices/{name}.cif"
    energies = np.array([atoms.get_potential_energy() for atoms in frames])
    return map_structures(frames, DATA / parent), energies, frames


def order(count, seed):
    return np.random.default_rng(seed).permutation(count)


def tested(known, X, y, potential=None):
    """The MAE in thousandths, per atom unless intensive, and the share inside 90% intervals."""
    values, std = fit_posterior(known).predict(X, potential)
    errors = np.abs(values - y)
    return 1000 * np.mean(errors / (1 if known.intensive else X.atom_counts)), np.mean(
        errors < Z90 * std
    )


def report(label, trials):
    error, inside = np.mean(trials, axis=0)
    print(f"{label:42} MAE {error:7.4f}   in 90%: {inside:.0%}", flush=True)


def alloys():
    """Random training sets, ten splits, tested on the rest; meV/atom."""
    for name in ("AgPd", "CuAgAu", "SrCuOx"):
        X, y, _ = reference(name)
        for size in (30, 60):
            splits = [np.split(order(len(y), seed), [size]) for seed in range(10)]
            trials = [tested(Observations.of(X[a], y[a], "file"), X[b], y[b]) for a, b in splits]
            report(f"{name}, {size} random", trials)


def chosen():
    """Structures chosen in two rounds of 12, ten seeds, tested on the rest; meV/atom."""
    for name in ("AgPd", "CuAgAu", "SrCuOx"):
        (X, y, _), trials = reference(name), []
        for seed in range(10):
            # Each seed sees another four fifths, or all would choose alike.
            seen = np.where(order(len(y), seed) < 0.8 * len(y), y, np.nan)
            known = replay(X, seen, LearningSettings(budget=24, batch=12, seed=seed))
            rest = np.setdiff1d(range(len(y)), known)
            trials.append(tested(Observations.of(X[known], y[known], "file"), X[rest], y[rest]))
        report(f"{name}, 24 chosen", trials)


def gap():
    """GeSn2N4's band gap in meV, three standard splits."""
    X, _, frames = reference("GeSn2N4")
    y = np.array([atoms.info["bandgap"] for atoms in frames])
    gaps = Observations.of(X, y, "file", name="bandgap", intensive=True)
    splits = [np.split(order(len(y), seed), [203]) for seed in range(3)]
    for size in (80, 810):
        report(f"{size} gaps", [tested(gaps[pool[:size]], X[b], y[b]) for b, pool in splits])


def potential(energies=None):
    """GeSn2N4 from 20 DFT energies and SevenNet-0's, relaxed, of 400 orderings; meV/atom."""
    X, y, frames = reference("GeSn2N4")
    splits = [np.split(order(len(y), seed), [203]) for seed in range(3)]
    if energies is None:
        rows = [*(row for _, pool in splits for row in pool[:20]), *order(len(y), 99)]
        rows = list(dict.fromkeys(rows))[:400]
        energies = np.full(len(y), np.nan)
        energies[rows] = [
            result.energy for result in relax([frames[row] for row in rows], "sevennet-0")
        ]
    rows = np.flatnonzero(np.isfinite(energies))
    cheap, dft = Observations.of(X[rows], energies[rows], "potential"), Observations.of(X, y, "DFT")
    others = [np.split(np.random.default_rng(seed).permutation(rows), [20]) for seed in range(20)]
    for label, pairs in (
        ("standard splits", [(pool[:20], test) for test, pool in splits]),
        ("20 more splits", [(a, np.setdiff1d(range(len(y)), a)) for a, _ in others]),
    ):
        report(f"{label}, DFT alone", [tested(dft[a], X[b], y[b]) for a, b in pairs])
        trials = [tested(dft[a] + cheap, X[b], y[b], energies[b]) for a, b in pairs]
        report(f"{label}, with the potential", trials)


def cost():
    """Cu-Au with EMT as the truth, tested on 15 relaxed random cells of 108 atoms; meV/atom."""
    mixture = build_mixture(as_crystal(bulk("Cu")), {"substitute": {"Au@Cu": [0, 1]}})
    parent = mixture.parent

    def drawn(repeats, shares, number):
        cell = parent.supercell(repeats * CUBE)
        counts = [mixture.counts(cell.size, [np.array([1 - x, x])]) for x in shares]
        parts = [mixture.random_orderings(cell, one, number, i) for i, one in enumerate(counts)]
        return Orderings.of(parent, parts)

    def emt(X):
        return np.array([result.energy for result in relax(list(X), "emt")])

    test, typical = drawn(3, np.linspace(0.1, 0.9, 15), 1), drawn(4, np.linspace(0, 1, 33), 1)
    truth = emt(test)
    small = derivative_structures(mixture, range(1, 9))
    large = drawn(2, np.linspace(0, 1, 33), 8)
    plans = {
        "up to 8 atoms": (small, [5] * 4 + [20] * 4),
        "32 atoms": (large, [4] + [1] * 6),
    }
    for label, (X, rounds) in plans.items():
        known = Observations.of(X[:0], [], "DFT")
        free, costs = np.ones(len(X), dtype=bool), X.atom_counts**2.0
        for size in rounds:
            posterior = fit_posterior(known)
            belief, targets = posterior.belief(X), posterior.belief(typical).loadings / 256
            design = Design(belief.loadings, belief.noise, targets, costs)
            design.open &= free
            batch = [design.add(design.best()) for _ in range(size)]
            free[batch] = False
            known += Observations.of(X[batch], emt(X[batch]), "DFT")
            spent = f"{label}: {len(known)} runs, cost {costs[~free].sum():.0f}"
            report(spent, [tested(known, test, truth)])


def features():
    """Cluster sums for 1000 fcc structures of up to 10 atoms, set-up included."""
    mixture = build_mixture(as_crystal(bulk("Ag")), {"substitute": {"Pd@Ag": [0, 1]}})
    every = derivative_structures(mixture, range(1, 11))
    frames = list(every[order(len(every), 0)[:1000]])
    ClusterSpace(mixture.parent).design(map_structures(frames, mixture.parent))  # Loads Numba.
    start = time.process_time()
    X = map_structures(frames, mixture.parent.with_spins([]))
    middle = time.process_time()
    space = ClusterSpace(X.parent)
    space.design(X)
    ours = time.process_time() - start
    print(f"mixsite: {len(space.terms)} terms in {ours:.2f} s, {middle - start:.2f} of it mapping")
    if find_spec("icet"):
        import icet

        # The longest cutoffs within which mixsite has every orbit, which favours icet.
        cutoffs = [
            max(term.orbit.edges.max() for term in space.terms if term.orbit.order == size)
            + (0.01 if size == 2 else -0.01)
            for size in (2, 3, 4)
        ]
        start = time.process_time()
        peer = icet.ClusterSpace(bulk("Ag"), cutoffs, ["Ag", "Pd"])
        for atoms in frames:
            peer.get_cluster_vector(atoms)
        theirs = time.process_time() - start
        print(f"icet: {len(peer) - 1} terms in {theirs:.2f} s; ratio {theirs / ours:.0f}")
        print(
            f"Ratio from orderings, which need no mapping: {theirs / (ours - middle + start):.0f}"
        )


if __name__ == "__main__":
    threadpool_limits(1)
    for part in (features, cost, alloys, chosen, gap, potential):
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            print(f"\n{part.__doc__}", flush=True)
            if DATA.is_dir() or part in (features, cost):
                part()
            else:
                print("Skipped: needs the reference data in ../shared.")
