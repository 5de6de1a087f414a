"""A crystal's populations on the lattice of a model, which may have other axes and origin."""

from dataclasses import replace
from itertools import product

import numpy as np

from mixsite.crystal.distances import nearest
from mixsite.errors import MixsiteError
from mixsite.lattice.parent import ParentLattice
from mixsite.lattice.states import VACANCY, species_name, without_spins
from mixsite.lattice.union import same_shape
from mixsite.orderings.mixture import Mixture, Pool

TOLERANCE = 0.6
"""Å by which a site of the crystal may miss the model's."""


def _matrices(basis: np.ndarray, cell: np.ndarray, size: int) -> np.ndarray:
    """Every supercell of `basis` of this size that has the shape of `cell`, least turned first."""
    lengths = np.linalg.norm(cell, axis=1)
    reach = np.ceil(lengths.max() * np.linalg.norm(np.linalg.inv(basis), axis=0))
    steps = np.indices(2 * reach.astype(int) + 1).reshape(3, -1).T - reach
    norms = np.linalg.norm(steps @ basis, axis=1)
    rows = [steps[np.abs(norms / length - 1) < 0.07] for length in lengths]
    matrices = np.array(list(product(*rows))).reshape(-1, 3, 3)
    matrices = matrices[np.abs(np.linalg.det(matrices)).round() == size]
    matrices = matrices[same_shape(cell, matrices @ basis, TOLERANCE)]
    return matrices[np.argsort(np.linalg.norm(matrices @ basis - cell, axis=(1, 2)))]


def _placings(own: ParentLattice, parent: ParentLattice) -> list[np.ndarray]:
    """Each way to lay `own` on `parent`, as the parent's site of each site; the closest first."""
    if own.positions.shape == parent.positions.shape and all(
        np.allclose(a, b, atol=1e-6)
        for a, b in [(own.cell, parent.cell), (own.positions, parent.positions)]
    ):
        return [np.arange(len(own.positions))]
    ratio = abs(np.linalg.det(own.cell) / np.linalg.det(parent.cell))
    cells, found = max(1, round(len(own.positions) / len(parent.positions))), []
    if not 0.6 < ratio / cells < 1.6:
        return []
    for matrix in _matrices(parent.cell * (ratio / cells) ** (1 / 3), own.cell, cells):
        points = own.positions @ matrix
        shifts = parent.positions - points[0]
        sites, gaps = nearest(parent.cell, parent.positions, points + shifts[:, None])
        misses = np.linalg.norm(gaps - gaps.mean(axis=1, keepdims=True), axis=2).max(axis=1)
        found += [(round(miss, 2), row) for miss, row in zip(misses, sites, strict=True)]
    found.sort(key=lambda pair: pair[0])
    return [row for miss, row in found if miss < TOLERANCE and np.bincount(row).max() == cells]


def _unknown(mixture: Mixture, parent: ParentLattice, sites: np.ndarray) -> list[str]:
    """What the crystal needs and the model lacks, if it is laid on the model's `sites`."""
    known, own, missing = parent.admitted, mixture.parent, []
    for index, (site, home) in enumerate(zip(sites, mixture.homes, strict=True)):
        pool = mixture.pools[home] if home >= 0 else None
        needed = np.array(pool.species)[pool.high > 0] if pool else own.allowed[index][:1]
        missing += [
            f"{species_name(z)} on {own.labels[index]}" for z in needed if not known[site, z]
        ]
    for site in np.setdiff1d(range(len(known)), sites):
        if not known[site, VACANCY]:
            missing.append(f"an empty {parent.labels[site]}")
    return list(dict.fromkeys(missing))


def align(mixture: Mixture, parent: ParentLattice) -> tuple[Mixture, tuple[str, ...]]:
    """The mixture with `parent` as its lattice, and the crystal's label for each of its sites."""
    if mixture.parent is parent:
        return mixture, parent.labels
    placings = [(_unknown(mixture, parent, row), row) for row in _placings(mixture.parent, parent)]
    if not placings:
        raise MixsiteError(
            f"{mixture.source}: its sites are not those of the model's lattice. Give the crystal "
            "that the model was fitted for, or fit it again with this one as --parent."
        )
    missing, sites = min(placings, key=lambda pair: len(pair[0]))
    if missing:
        raise MixsiteError(
            f"{mixture.source}: the model has never seen {' or '.join(missing)}. Fit it on "
            "orderings that have this, or change what the sites may hold."
        )
    homes = np.full(len(parent.positions), -1)
    homes[sites] = mixture.homes
    held = np.zeros(len(homes), dtype=int)
    held[sites] = firsts = [states[0] for states in mixture.parent.allowed]
    if (homes[sites] != mixture.homes).any() or (held[sites] != firsts).any():
        raise MixsiteError(
            f"{mixture.source}: keeps sites apart that are alike to the model. Let them exchange "
            "their atoms, or give the disordered crystal."
        )
    pools = [
        replace(pool, sites=np.flatnonzero(homes == i)) for i, pool in enumerate(mixture.pools)
    ]
    # Where the model has a choice and the crystal has none, a pool of one species holds it fixed.
    choice = np.array([len(without_spins(states)) > 1 for states in parent.allowed])
    for z in np.unique(held[choice & (homes < 0)]).tolist():
        fixed = np.flatnonzero(choice & (homes < 0) & (held == z))
        pools.append(Pool(fixed, (z,), np.ones(1), np.ones(1), np.ones(1)))
    charges = None
    if mixture.charges is not None:
        charges = np.zeros((len(homes), mixture.charges.shape[1]))
        charges[sites] = mixture.charges
    labels = list(parent.labels)
    for site, label in reversed(list(zip(sites, mixture.parent.labels, strict=True))):
        labels[site] = label
    # Sites that the model's symmetry relates share a label.
    labels = [labels[site] for site in parent.site_images[0].min(axis=0)]
    return replace(mixture, parent=parent, pools=tuple(pools), charges=charges), tuple(labels)
