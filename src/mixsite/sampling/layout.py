"""The arrays that the compiled loop works on.

Numba's cache does not notice a change here unless kernel.py changes too.
"""

from typing import NamedTuple

import numpy as np

SWAP, HOP, DOUBLE_SWAP, SPIN_FLIP, REACTION, LOAD, PLAIN_SWAP = range(7)
FORBIDDEN = 255
"""In `Tables.state_of`, a state that the site cannot take."""
MOST_LEGS = 16
"""The most sites that one move changes."""


class Tables(NamedTuple):
    """A Hamiltonian in one supercell. Site `b * cells + c` is mixed basis site b in cell c."""

    basis: np.ndarray
    codes: np.ndarray
    """(basis sites, states): each state's byte. `state_of` is the inverse, (basis sites, 256)."""
    state_of: np.ndarray
    pattern: np.ndarray
    """Per site, its row of `neighbours` and `surroundings`. These hold steps from the site, modulo
    2³², so that all sites away from the cell's faces share a row."""
    neighbours: np.ndarray
    """(patterns, slots): the other ends of each site's pairs, of which `slots[b]` are used."""
    slots: np.ndarray
    pairs: np.ndarray
    """(basis sites, own state, neighbour's state, slots), relative to the two first states."""
    forward: np.ndarray
    """`cell_sums[backward[i] + forward[j]]` is the cell of site j as seen from site i."""
    backward: np.ndarray
    cell_sums: np.ndarray
    slot_of: np.ndarray
    """(basis of i, basis of j, cell of j from i): j's slot among i's neighbours, or -1."""
    surroundings: np.ndarray
    """(patterns, places): the sites that share a larger cluster; `places[b]` are used."""
    places: np.ndarray
    members: np.ndarray
    """(clusters, highest order - 1): the places of each cluster's other sites."""
    starts: np.ndarray
    """(basis sites, orders): a site's clusters with n other sites start at `starts[b, n - 2]`."""
    table_starts: np.ndarray
    cluster_energies: np.ndarray
    """Flat tables, each with an axis per member and last the site's own."""
    coulomb: np.ndarray
    charges: np.ndarray
    """(channels, basis sites, states). A channel's energy is ½ `strengths` q·C·q."""
    strengths: np.ndarray
    variables: np.ndarray
    """(basis sites, states, variables), per primitive cell."""
    factors: np.ndarray
    """(terms, degree) variables of each mean-field term, padded with one that is always 1."""
    coefficients: np.ndarray


class Moves(NamedTuple):
    """What a chain may try."""

    kinds: np.ndarray
    """(moves, 2): each move's kind, and the list of sites, or the reaction, that it acts on."""
    cumulative: np.ndarray
    sites: np.ndarray
    """Lists of sites, list k from `bounds[k]` to `bounds[k + 1]`. The pools come first."""
    bounds: np.ndarray
    pool: np.ndarray
    """Per basis site."""
    legs: np.ndarray
    """(reactions, legs, 3): a pool and two species that replace each other; padded with -1."""
    excluded: np.ndarray
    """(sites, partners), padded with a site that is always empty."""
    spins: bool


class Reservoir(NamedTuple):
    """What reactions exchange atoms with. n atoms of a component cost `stiffness n² / 2 - mu n`."""

    components: np.ndarray
    """(basis sites, states): the component that each state counts as."""
    mu: np.ndarray
    stiffness: np.ndarray


class State(NamedTuple):
    """All that a chain changes."""

    states: np.ndarray
    """Per site, and for two more: the changing site's new state, and an empty site."""
    fields: np.ndarray
    """(states, sites): point and pair energies, relative to the first state."""
    potentials: np.ndarray
    """(channels, sites), times the strengths."""
    sums: np.ndarray
    totals: np.ndarray
    """Energy; trials; accepted trials; sums of larger clusters, and their squares."""
    amounts: np.ndarray
    """The atoms of each of the reservoir's components."""
    random: np.ndarray
    sites: np.ndarray
    """This and the rest are scratch space."""
    old: np.ndarray
    new: np.ndarray
    around: np.ndarray
    new_sums: np.ndarray
