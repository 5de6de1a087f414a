"""The orderings among which a round chooses: those of one supercell, or of cells of any shape."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mixsite.calculators.espresso.chemistry import bonding
from mixsite.lattice.configurations import Configurations
from mixsite.lattice.entries import Entry, orderings_from_json, orderings_to_json
from mixsite.lattice.orderings import Orderings
from mixsite.lattice.parent import ParentLattice
from mixsite.models.cluster.electrostatics import for_bulk
from mixsite.models.cluster.posterior import Posterior
from mixsite.orderings.canonical import canonical
from mixsite.orderings.derivatives import reduced
from mixsite.thermo.hull import Compositions
from mixsite.thermo.landscape import ACROSS_CELLS, PRECISION, least, lots
from mixsite.thermo.search import Search

SHORTLIST = 1500
"""A long list offers this many orderings at random, and as many that may lie low."""


class Candidates(NamedTuple):
    """The masks go by the rows of `orderings`."""

    orderings: Orderings
    targets: Orderings
    """Those whose energies the answers need."""
    wanted: np.ndarray
    """Whether a ground state is sought at its composition."""
    affordable: np.ndarray
    """Whether its cell is small enough for DFT."""
    snapshots: np.ndarray
    """Whether it is a snapshot of the bulk crystal, for the potential alone."""
    precision: float = PRECISION
    """eV per atom within which DFT cannot tell two of them apart."""


def shortlist(listed: Orderings, posterior: Posterior, known: np.ndarray, seed: int) -> Candidates:
    """The `known` rows of a list and the others worth a look. The targets are a random sample."""
    drawn = lots(listed, seed)
    rows = [least(drawn, drawn, SHORTLIST), known]
    if len(listed) > SHORTLIST and len(known):
        values, std = posterior.predict(listed)
        members = Compositions.of(listed).members
        most = -(-SHORTLIST // len(members) // 2)
        for levels in (np.array([values, values - 2 * std]) / listed.sizes).round(7):
            rows += [own[least(levels[own], drawn[own], most)] for own in members]
    orderings = listed[np.unique(np.concatenate(rows))]
    every = np.ones(len(orderings), dtype=bool)
    return Candidates(orderings, listed[rows[0]], every, every, ~every)


@dataclass(frozen=True, eq=False)
class OneCell:
    """The listed configurations of one supercell."""

    parent: ParentLattice
    listed: Configurations
    seed: int

    def named(self, names: Sequence[str], entries: Mapping[str, Entry]) -> Orderings:
        """The orderings with these ids."""
        return Orderings.of(self.parent, [self.listed[self.listed.rows(names)]])

    def entries(self, orderings: Orderings) -> dict[str, Entry]:
        """What `named` needs to find them again: here, nothing."""
        return {}

    def standard(self, orderings: Orderings) -> Orderings:
        """Each in the one form that is relaxed and computed, and that its id names."""
        geometry = self.listed.geometry
        if not len(orderings):
            return orderings
        rows = orderings.gather(lambda part: part.occupations)
        return Orderings.of(self.parent, [Configurations(geometry, *canonical(geometry, rows))])

    def candidates(
        self, posterior: Posterior, known: Orderings, *, snapshots: bool, patterns: bool
    ) -> Candidates:
        rows = self.listed.rows(known.ids, missing_ok=True)
        listed = Orderings.of(self.parent, [self.listed])
        return shortlist(listed, posterior, rows[rows >= 0], self.seed)


@dataclass(frozen=True, eq=False)
class AnyCell:
    """What a search finds in cells of any shape. Its methods are those of `OneCell`."""

    parent: ParentLattice
    search: Search

    def named(self, names: Sequence[str], entries: Mapping[str, Entry]) -> Orderings:
        return orderings_from_json(self.parent, [entries[name] for name in names], list(names))

    def entries(self, orderings: Orderings) -> dict[str, Entry]:
        return dict(zip(orderings.ids.tolist(), orderings_to_json(orderings), strict=True))

    def standard(self, orderings: Orderings) -> Orderings:
        return reduced(orderings)

    def candidates(
        self, posterior: Posterior, known: Orderings, *, snapshots: bool, patterns: bool
    ) -> Candidates:
        """They include `snapshots` of the bulk, and `patterns` of reversed spins, if asked for."""
        search, hamiltonian = self.search, posterior.hamiltonian() if len(known) else None
        targets = search.targets(hamiltonian and posterior.hamiltonian(for_bulk(posterior)))
        large = search.to_relax(targets if snapshots else targets[:0])
        found = search.orderings(hamiltonian, reduced(known) + large, patterns)
        return Candidates(
            found,
            targets,
            search.wanted(found),
            found.sizes <= search.small_cells.largest,
            np.isin(found.ids, large.ids),
            ACROSS_CELLS[bonding(self.parent)],
        )
