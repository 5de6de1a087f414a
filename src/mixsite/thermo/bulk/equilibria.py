"""A crystal's phase diagram from its model, and whether a single composition needs one."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from mixsite.clusters.hamiltonian import Hamiltonian
from mixsite.lattice.configurations import Configurations
from mixsite.models.cluster.electrostatics import for_bulk
from mixsite.models.cluster.posterior import Posterior
from mixsite.orderings.mixture import Mixture
from mixsite.thermo.bulk.bands import design_of
from mixsite.thermo.bulk.models import prepare
from mixsite.thermo.phases.diagram import PhaseDiagram
from mixsite.thermo.phases.free_energy import mirrored
from mixsite.thermo.phases.lever import Tangent
from mixsite.thermo.phases.region import MOST_DIMENSIONS, Region
from mixsite.thermo.phases.runs import OpenCell
from mixsite.thermo.phases.sampling import GroundStates, ground_states, sample_phases
from mixsite.thermo.settings import ThermoSettings
from mixsite.thermo.small_cells import pool_shares

KNOWN = 0.025
"""eV per mixed site, or kT at room temperature: the most that a known mixing energy may err."""
ABOVE_HULL = 1e-4
"""eV per mixed site by which a ground state must lie above the hull to count as unstable."""


def can_be_sampled(region: Region) -> bool:
    return bool(
        0 < region.dimensions <= MOST_DIMENSIONS
        and len(region.corners) > region.dimensions
        and region.reactions
    )


def opened(mixture: Mixture, model: Posterior | Hamiltonian, separates: bool) -> Region | None:
    """The compositions into which a crystal of one composition could separate.

    They are neutral where the charges are known. The model must have learnt from compositions in
    each of their directions, unless there is just one and a cell formed domains: `separates`.
    """
    parent = mixture.parent
    if len(mixture.exclusions(parent.supercell(np.eye(3, dtype=int)))):
        return None  # Such sites cannot all be filled.
    pools = tuple(
        replace(one, low=0 * one.shares, high=1.0 * (one.shares > 0)) for one in mixture.pools
    )
    whole = replace(mixture, pools=pools)
    own = np.concatenate([np.empty(0), *(pool.shares for pool in pools)])
    if mixture.charges is not None and not separates:
        neutral = replace(
            whole, settings=mixture.settings.model_copy(update={"charge_balance": "require"})
        )
        region = Region(neutral)
        whole = neutral if region.obeys(own * region.sites) else whole
    region = Region(whole)
    if not can_be_sampled(region):
        return None
    if isinstance(model, Hamiltonian) or (separates and region.dimensions == 1):
        return region
    return region if _knows_mixing(model, region) else None


def _knows_mixing(model: Posterior, region: Region) -> bool:
    """Whether it has learnt the mixing energy, and does not just extrapolate to the end members."""
    # DFT at one composition leaves only the slope unknown, which does not matter here.
    learnt = replace(model, expansion=model.of_potential or model.expansion, of_potential=None)
    changes = np.equal.outer(model.space.species, region.numbers) @ region.directions
    if np.abs(learnt.expansion.unfixed @ changes).max() > 1e-6:
        return False
    mixture, cell = region.mixture, region.mixture.parent.supercell(3 * np.eye(3, dtype=int))
    crystals = [
        mixture.random_orderings(cell, mixture.counts(cell.size, region.shares(one)), 1)
        for one in (region.corners.mean(axis=0), *region.corners)
    ]
    shares = np.vstack([pool_shares(mixture, one) for one in crystals])
    design = np.vstack([design_of(model, one) for one in crystals])
    mixing = design[0] - np.linalg.lstsq(shares[1:].T, shares[0])[0] @ design[1:]
    return bool(np.linalg.norm(mixing @ learnt.root) < KNOWN * len(cell.mixed))


def is_unstable(region: Region, grounds: GroundStates, ordering: Configurations | None) -> bool:
    """Whether, at 0 K, a mixture of other orderings lies below the lowest of some composition.

    It does if no small cell has that composition, so that there is no such `ordering`.
    """
    if ordering is None:
        return True
    own = pool_shares(region.mixture, ordering)[0] * region.sites
    found = Tangent(region, grounds.amounts, grounds.energies).at(own)
    lowest = grounds.energies[np.abs(grounds.amounts - own).sum(axis=1).argmin()]
    return bool(found and lowest - found.value > ABOVE_HULL * len(region.mixture.parent.mixed))


def over_range(
    model: Posterior | Hamiltonian,
    mixture: Mixture,
    known: Sequence[Configurations],
    settings: ThermoSettings,
    each: Callable,
    sampled: Hamiltonian | None = None,
) -> PhaseDiagram | None:
    """The diagram of a range, if it can be sampled. The `known` orderings may be its compounds."""
    if not can_be_sampled(region := Region(mixture)):
        return None
    grounds = ground_states(model, region, known)
    return phase_diagram(model, region, grounds, settings, each, sampled)


def phase_diagram(
    model: Posterior | Hamiltonian,
    region: Region,
    grounds: GroundStates,
    settings: ThermoSettings,
    each: Callable,
    sampled: Hamiltonian | None = None,
) -> PhaseDiagram:
    """`sampled` stands in for the model, and must do so over the whole region."""
    sampled = sampled or prepare(model, region.mixture, settings).fine
    phases = sample_phases(sampled, region, grounds, settings.effort, settings.seed, each)
    if isinstance(model, Posterior):
        rng = np.random.default_rng([settings.seed, 1])
        shifts, biases = model.root @ mirrored(rng, len(model.mean)), mirrored(rng, 2)
        drawn = np.transpose([for_bulk(model, model.mean + one) for one in [0, *shifts.T]])
        for phase in phases:
            missed = partial(_missed, model, drawn, np.pad(biases, ((0, 0), (1, 0))), phase.cell)
            phase.model_errors = phase.average(missed)
    return PhaseDiagram(region, phases)


def _missed(
    model: Posterior,
    drawn: np.ndarray,
    biases: np.ndarray,
    cell: OpenCell,
    orderings: Configurations,
) -> np.ndarray:
    """The energies with each column of `drawn` coefficients and of the model's `biases`, less the
    sampled ones, per primitive cell."""
    states, design = cell.system.states(orderings.occupations), design_of(model, orderings)
    sampled, own = cell.chain(states[0], [0]).load(states).energies, model.biases(design)
    return (design @ drawn + own @ biases[: own.shape[1]] - sampled[:, None]) / cell.size
