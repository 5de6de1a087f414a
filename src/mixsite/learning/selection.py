"""The learner on a fixed list of orderings, with no potential: `select`, and replays."""

from contextlib import suppress
from typing import Any

import numpy as np

from mixsite.errors import MixsiteError
from mixsite.lattice.configurations import Configurations
from mixsite.lattice.mapping import NoSharedLattice, map_structures, occupations_on
from mixsite.lattice.observations import Observations
from mixsite.lattice.orderings import Orderings
from mixsite.lattice.structures import Structures, as_structures, atom_counts
from mixsite.learning.candidates import shortlist
from mixsite.learning.choice import Choice
from mixsite.learning.settings import LearningSettings
from mixsite.models.cluster.posterior import fit_posterior
from mixsite.models.cluster.settings import ClusterSettings
from mixsite.orderings.canonical import distinct
from mixsite.orderings.derivatives import reduced
from mixsite.thermo.landscape import least, lots


def select(
    candidates: Any,
    count: int,
    known: Any = None,
    energies: Any = (),
    *,
    parent: Any = None,
    seed: int = 0,
) -> np.ndarray:
    """Indices of up to `count` candidates to compute next, the most useful first.

    Structures are `Configurations`, or sequences of ASE or pymatgen structures. The `known` ones,
    with their `energies` in eV per cell, need not be among the candidates. No choice is equivalent
    by symmetry to another, or to a known structure. They may have any cells.
    """
    return select_with_choice(candidates, count, known, energies, parent, seed)[0]


def select_with_choice(
    candidates: Any, count: int, known: Any, energies: Any, parent: Any, seed: int
) -> tuple[np.ndarray, Choice]:
    """`select`, with what the choice rested on."""
    candidates = as_structures(candidates, "candidates")
    if isinstance(known, Orderings) and len(cells := list(known.by_cell())) == 1:
        known = cells[0][1]  # Groups of atoms have no other form that can be matched.
    known = [] if known is None or not len(known) else as_structures(known, "known structures")
    energies = np.asarray(energies, dtype=float)
    if energies.shape != (len(known),) or not np.isfinite(energies).all():
        raise MixsiteError(f"Give one finite energy for each of the {len(known)} known structures.")
    if count < 1:
        raise MixsiteError(f"Cannot choose {count} structures. Ask for at least 1.")
    listed, first, rows = _distinct(candidates, known, parent)
    # One ordering may come several times, and in cells of several sizes.
    own, atoms = rows[len(candidates) :], atom_counts(known) if len(known) else 1
    rows, which = np.unique(own, return_inverse=True)
    means = np.bincount(which, energies / atoms * listed.atom_counts[own]) / np.bincount(which)
    choice = _choice(listed, rows, means, seed)
    chosen = choice.to_compute(np.isnan(choice.dft), count).rows
    return first[listed.rows(choice.orderings.ids[chosen])], choice


def replay(
    listed: Orderings,
    energies: np.ndarray,
    settings: LearningSettings,
    model: ClusterSettings | None = None,
) -> np.ndarray:
    """The rows that the rounds compute, in order, with `energies` in place of DFT.

    A row whose energy is NaN is never chosen.
    """
    free, known = np.isfinite(energies), np.empty(0, dtype=np.int64)
    for size in settings.rounds(len(listed)):
        if settings.strategy != "active" or size >= len(listed):
            return by_lot(listed, size, settings.seed, free)
        choice = _choice(listed, known, energies[known], settings.seed, model)
        rows = listed.rows(choice.orderings.ids)
        open_ = free[rows] & np.isnan(choice.dft)
        known = np.r_[known, rows[choice.to_compute(open_, size, target=settings.target).rows]]
    return known


def by_lot(listed: Orderings, count: int, seed: int, free: np.ndarray) -> np.ndarray:
    """A random `count` of the `free` rows, or all of them in order if that is the whole list."""
    rows = np.flatnonzero(free)
    drawn = lots(listed, seed)[rows]
    return rows if count >= len(listed) else rows[least(drawn, drawn, count)]


def _choice(
    listed: Orderings,
    rows: np.ndarray,
    energies: np.ndarray,
    seed: int,
    model: ClusterSettings | None = None,
) -> Choice:
    # In an order of their own, so that the choice does not depend on how they were listed.
    known = Observations.of(listed[rows], energies, "DFT")[np.argsort(lots(listed[rows], seed))]
    posterior = fit_posterior(known, model)
    return Choice(shortlist(listed, posterior, rows, seed), known, posterior, seed)


def _distinct(
    candidates: Structures, known: Structures, parent: Any
) -> tuple[Orderings, np.ndarray, np.ndarray]:
    """The distinct orderings of both, the first structure that is each, and which each one is."""
    if isinstance(candidates, Configurations):
        # Ideal sites are known, so structures that have relaxed from them are welcome.
        with suppress(NoSharedLattice):
            geometry = candidates.geometry
            parts = [occupations_on(geometry, X) for X in (candidates, known) if len(X)]
            found, first, rows = distinct(geometry, np.vstack(parts))
            return Orderings.in_cell(found), first, rows
    orderings = reduced(map_structures([*candidates, *known], parent))
    _, first, rows = np.unique(orderings.ids, return_index=True, return_inverse=True)
    return orderings[first], first, rows
