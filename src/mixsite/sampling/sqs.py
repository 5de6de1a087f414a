"""Special quasirandom structures: small cells whose pairs are those of the random crystal.

Zunger, Wei, Ferreira and Bernard, Phys. Rev. Lett. 65, 353 (1990). The mismatch is the mean size
of the Warren-Cowley parameter α = 1 - bonds / (bonds in the random crystal), over the shells and
the unlike pairs of species. One element on two sublattices counts as two species.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from mixsite.crystal.convert import as_crystal
from mixsite.crystal.crystal import Crystal
from mixsite.errors import MixsiteError
from mixsite.files import PathLike
from mixsite.lattice.configurations import Configurations
from mixsite.lattice.multiplicity import multiplicities
from mixsite.lattice.parent import Supercell
from mixsite.lattice.states import species_name
from mixsite.orderings.compositions import Composition
from mixsite.orderings.mixture import Mixture, build_mixture
from mixsite.orderings.settings import OrderingSettings
from mixsite.sampling.sqs_cells import candidate_cells, whole_counts
from mixsite.sampling.sqs_pairs import Pairs, Shells

if TYPE_CHECKING:
    from ase import Atoms

TRIALS = 2e7
"""Swaps tried at an effort of 1, or `TRIALS_PER_SITE` for each mixed site if that is more."""
TRIALS_PER_SITE = 5000
MAX_EFFORT = 1000


class PairOrder(NamedTuple):
    first: str
    second: str
    distance: float
    """In Å."""
    alpha: float
    """The Warren-Cowley parameter: 0 as in the random crystal, 1 with no such bonds."""


@dataclass(frozen=True, eq=False)
class Sqs:
    """A special quasirandom structure, and how near it comes to the random crystal."""

    configuration: Configurations
    """A set of one, as `write_configurations` takes it."""
    mismatch: float
    bound: float
    """Whole numbers of bonds allow no lower mismatch in this cell."""
    pairs: tuple[PairOrder, ...]
    notes: tuple[str, ...] = ()

    @property
    def atoms(self) -> "Atoms":
        atoms = self.configuration.atoms(0)
        atoms.info["mismatch"] = self.mismatch
        return atoms


def sqs(
    crystal: Crystal | PathLike,
    settings: OrderingSettings | Mapping[str, Any] | None = None,
    *,
    sites: int | None = None,
    cutoff: float | None = None,
    effort: float = 1.0,
    **options: object,
) -> Sqs:
    """The ordering of one cell that is most like the random crystal, found by annealing.

    `options` are ordering settings, such as `supercell`, `substitute` and `seed`. In place of a
    supercell, `sites` asks for the best shape with that many mixed sites. With neither, the cell
    has about 64. Pairs are matched up to `cutoff` Å, by default in at least three shells. The time
    is in proportion to `effort`.
    """
    given = OrderingSettings.of(settings).model_dump(exclude_unset=True)
    settings = OrderingSettings.of({**given, **options})
    crystal = as_crystal(crystal, tolerance=settings.symmetry_tolerance)
    if not 0 < effort <= MAX_EFFORT:
        raise MixsiteError(f"The effort must be above 0 and at most {MAX_EFFORT}, not {effort}.")
    mixture = _mixture(crystal, settings)
    cells = candidate_cells(crystal, mixture, sites)
    counts, notes = whole_counts(mixture, cells[0].size)
    shells, random = Shells(mixture, cutoff), np.random.default_rng(settings.seed)
    trials = effort * max(TRIALS, TRIALS_PER_SITE * len(cells[0].mixed))
    search = _best_shape(shells, cells, counts, trials, random)
    # Short runs suffice for few species, and then leave a choice of equally good orderings.
    runs = int(np.clip(trials / 4 // (500 * len(search.pairs.homes)), 1, 64))
    for _ in range(runs):
        search.run(trials / 4 / runs, random)
    for _ in range(0 if search.mismatch < search.bound + 1e-9 else 2):
        search.run(trials * 3 / 8, random)
    return replace(search.result(), notes=(*crystal.notes, *notes))


def _mixture(crystal: Crystal, settings: OrderingSettings) -> Mixture:
    if crystal.missing_hydrogen:
        raise MixsiteError(f"{crystal.source}: {crystal.missing_hydrogen}")
    # Only counts need the supercell built with its symmetry, which has a lower limit of size.
    small = settings if settings.counts else settings.model_copy(update={"supercell": "1x1x1"})
    mixture = replace(build_mixture(crystal, small), settings=settings)
    if mixture.ranged:
        raise MixsiteError(
            f"{crystal.source}: a quasirandom structure has one composition, not a range. Give "
            "one share or count, as in --substitute Au@Cu=0.25."
        )
    if all(np.count_nonzero(pool.shares) < 2 for pool in mixture.pools):
        raise MixsiteError(
            f"{crystal.source}: no site is mixed or partly empty, so nothing can be random. Mix "
            "one, as in --substitute Au@Cu=0.25."
        )
    return mixture


class _Search:
    """The best orderings found so far in one cell."""

    def __init__(self, pairs: Pairs, counts: Composition, target: np.ndarray) -> None:
        self.pairs, self.counts, self.target = pairs, counts, target
        self.counted = (target > 0) & ~np.eye(len(target), dtype=bool)[:, None]
        self.weights = self.counted / np.where(self.counted, target, 1)
        self.weights /= max(1, self.counted.sum() / 2)
        self.bound = self._mismatch(target.round())
        self.rows, self.mismatch = list[np.ndarray](), np.inf

    def _mismatch(self, bonds: np.ndarray) -> float:
        return float((self.weights * np.abs(bonds - self.target)).sum() / 2)

    def run(self, trials: float, random: np.random.Generator) -> None:
        pairs, seed = self.pairs, int(random.integers(2**63))
        if self.rows and pairs.exclusive:
            # A tight packing is slow to find again.
            row = self.rows[0]
        else:
            start = pairs.shells.mixture.random_orderings(pairs.cell, self.counts, 1, seed)
            row = start.occupations[0]
        if self.counted.any():
            row = pairs.anneal(row, self.target, self.weights, trials, random)
        mismatch = self._mismatch(pairs.count(pairs.kinds(row)))
        if mismatch < self.mismatch - 1e-9:
            self.rows, self.mismatch = [row], mismatch
        elif mismatch < self.mismatch + 1e-9:
            self.rows.append(row)

    def result(self) -> Sqs:
        pairs, shells = self.pairs, self.pairs.shells
        rows = min(self.rows, key=lambda row: round(pairs.triangle_error(row), 9))[None]
        bonds, names = pairs.count(pairs.kinds(rows[0])), _names(shells)
        orders = tuple(
            PairOrder(
                names[a],
                names[b],
                round(float(shells.distances[shell]), 4),
                round(float(1 - bonds[a, shell, b] / self.target[a, shell, b]), 12) + 0.0,
            )
            for shell, a, b in np.argwhere(self.counted.transpose(1, 0, 2))
            if a < b
        )
        found = Configurations(pairs.cell, rows, multiplicities(pairs.cell, rows))
        return Sqs(found, round(self.mismatch, 12), round(self.bound, 12), orders)


def _best_shape(
    shells: Shells,
    cells: list[Supercell],
    counts: Composition,
    trials: float,
    random: np.random.Generator,
) -> _Search:
    """The first of `cells` that a short run finds nearly as good as the best."""
    searches, refusals, target = list[_Search](), [], None
    for cell in cells:
        pairs = Pairs(shells, cell)
        try:
            target = pairs.random_count(counts) if target is None else target
            search = _Search(pairs, counts, target)
            search.run(trials / 64, random)
        except MixsiteError as no_room:
            refusals.append(no_room)
            if len(refusals) == 4:
                break
            continue
        searches.append(search)
        if search.mismatch < search.bound + 1e-9:
            break
    if not searches:
        raise refusals[0]
    lowest = min(search.mismatch for search in searches)
    slack = 1e-9 if lowest < searches[0].bound + 1e-9 else 0.1 * lowest
    return next(search for search in searches if search.mismatch <= lowest + slack)


def _names(shells: Shells) -> list[str]:
    """Each kind's species, and its site if there are several sublattices."""
    mixture = shells.mixture
    return [
        species_name(number) + f"@{mixture.parent.labels[pool.sites[0]]}" * (len(mixture.pools) > 1)
        for pool in mixture.pools
        for number in pool.species
    ]
