"""Which moves a chain tries: swaps, hops between split sites, spin flips and reactions."""

from collections.abc import Sequence

import numpy as np

from mixsite.lattice.states import SPIN_OF
from mixsite.orderings.mixture import Mixture
from mixsite.sampling.layout import DOUBLE_SWAP, HOP, PLAIN_SWAP, REACTION, SPIN_FLIP, SWAP, Moves
from mixsite.sampling.system import System

Reaction = Sequence[tuple[int, int, int]]
"""Changes of composition that are made together, each as (pool, species, its replacement)."""


def build_moves(system: System, mixture: Mixture, reactions: Sequence[Reaction] = ()) -> Moves:
    """The moves of the canonical ensemble, and with `reactions` of the semi-grand one."""
    basis = system.grid.basis
    homes = mixture.homes[system.hamiltonian.parent.mixed]
    excluded = _excluded(system, mixture)
    lists = [np.flatnonzero(homes[basis] == pool) for pool in range(len(mixture.pools))]
    partner_homes = np.append(homes[basis], [-1, -1])[excluded]
    # Local changes of composition do nearly all that swaps do, at half the cost.
    swapping = 0.15 if any(len(reaction) == 1 for reaction in reactions) else 1.0
    moves = []
    for pool, sites in enumerate(lists):
        partners = partner_homes[sites]
        codes, variables = (
            system.tables.codes[homes == pool],
            system.tables.variables[homes == pool],
        )
        alike = (codes == codes[0]).all() and (variables == variables[0]).all()
        plain = alike and SPIN_OF[codes].min() > 0 and (partners < 0).all() and not reactions
        if len(mixture.pools[pool].species) > 1:
            moves.append((PLAIN_SWAP if plain else SWAP, pool, swapping * len(sites)))
        if (partners == pool).any():
            moves.append((HOP, pool, len(sites)))
        if ((partners != pool) & (partners >= 0)).any():
            moves.append((DOUBLE_SWAP, pool, len(sites)))
    magnetic = np.flatnonzero(SPIN_OF[system.tables.codes].min(axis=1)[basis] < 0)
    if len(magnetic):
        moves.append((SPIN_FLIP, len(lists), len(magnetic)))
        lists.append(magnetic)
    legs = np.full((len(reactions), max(map(len, reactions), default=1), 3), -1)
    for number, reaction in enumerate(reactions):
        legs[number, : len(reaction)] = reaction
        moves.append((REACTION, number, len(lists[reaction[0][0]])))
    moves = moves or [(SWAP, 0, 1)]
    rates = np.cumsum([rate for _, _, rate in moves])
    return Moves(
        kinds=np.array([move[:2] for move in moves], dtype=np.int64),
        cumulative=rates / rates[-1],
        sites=np.concatenate(lists).astype(np.uint32),
        bounds=np.cumsum([0, *map(len, lists)]),
        pool=homes.astype(np.int64),
        legs=legs,
        excluded=excluded,
        spins=bool(len(magnetic)),
    )


def _excluded(system: System, mixture: Mixture) -> np.ndarray:
    pairs = np.argsort(system.grid.columns)[mixture.exclusions(system.geometry)]
    pairs = np.unique(np.vstack([pairs, pairs[:, ::-1]]), axis=0)
    slots = np.arange(len(pairs)) - np.searchsorted(pairs[:, 0], pairs[:, 0])
    table = np.full((system.sites, slots.max(initial=-1) + 1), system.sites + 1, dtype=np.uint32)
    table[pairs[:, 0], slots] = pairs[:, 1]
    return table
