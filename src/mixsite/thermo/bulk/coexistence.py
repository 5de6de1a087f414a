"""What a phase diagram says at one composition: where it separates, and its averages there."""

from collections.abc import Mapping
from functools import cached_property, partial

import numpy as np

from mixsite.lattice.configurations import Configurations
from mixsite.lattice.states import species_name
from mixsite.models.cluster.posterior import Posterior
from mixsite.observables.neighbours import Neighbours
from mixsite.sampling.chain import BOLTZMANN
from mixsite.thermo.bulk.bands import Key, design_of, keep_order_possible, limits_of
from mixsite.thermo.bulk.canonical import Job
from mixsite.thermo.phases.diagram import BAND, COLDEST, Equilibrium, PhaseDiagram
from mixsite.thermo.phases.free_energy import FreeEnergy, Phase

STEP = 0.03
"""Of the temperature, for the entropy and the heat capacity."""


def is_split(found: Equilibrium, temperature: float) -> bool:
    """Whether it has several phases, and they do not merely stand in for one that is missing."""
    first, *others = found.parts
    return bool(others) and not first.phase.unresolved(first, others[0], temperature)


class LeverRule:
    """Averages over the phases that coexist, with no interface between them."""

    def __init__(
        self, job: Job, diagram: PhaseDiagram, properties: Mapping[str, Posterior]
    ) -> None:
        self.job, self.diagram, self.properties = job, diagram, properties
        self._averages: dict[FreeEnergy, np.ndarray] = {}

    def averages(
        self, amounts: np.ndarray, temperature: float, found: Equilibrium
    ) -> dict[Key, np.ndarray]:
        """Each curve's value and band. `found` is the equilibrium there."""
        atoms = max(self.diagram.region.atoms(amounts).sum(), 1e-9)
        zero, cooler, here, warmer = (
            self.diagram.equilibrium(amounts, share * temperature, draws=False).values / atoms
            for share in (COLDEST / temperature, 1 - STEP, 1, 1 + STEP)
        )
        kt, free = BOLTZMANN * temperature, np.minimum(here - zero, 0)
        entropy = (cooler - warmer) / (2 * STEP * kt)
        curves: dict[Key, np.ndarray] = {
            ("functions", "energy", "meV/atom"): 1000 * (free + kt * entropy),
            ("functions", "free_energy", "meV/atom"): 1000 * free,
            ("functions", "entropy", "k_B/atom"): entropy,
            ("functions", "heat_capacity", "k_B/atom"): (2 * here - cooler - warmer) / STEP**2 / kt,
        }
        fractions = np.vstack([[part.fraction for part in found.parts], found.fractions])
        every = np.vstack([[[part.amounts for part in found.parts]], found.amounts])
        counted = [
            self._counted(part.phase, every[:, index], temperature)
            for index, part in enumerate(found.parts)
        ]
        mean, neighbours = np.einsum("dp,pdc->dc", fractions, counted), self._neighbours
        count = len(neighbours.shares) + len(neighbours.pairs)
        keys: list[Key] = [("occupancies", *key) for key in neighbours.shares]
        keys += [("short_range_order", *key) for key in neighbours.pairs]
        curves |= zip(keys, neighbours.order(mean[:, :count]).T, strict=True)
        for (name, model), column in zip(self.properties.items(), mean[:, count:].T, strict=True):
            unit, per = ("", 1) if model.intensive else ("per atom", atoms)
            curves["properties", name, unit] = column / per
        bands = {key: _band(key, draws) for key, draws in curves.items()}
        keep_order_possible(neighbours, bands)
        return bands

    def _counted(self, phase: Phase, amounts: np.ndarray, temperature: float) -> np.ndarray:
        """One phase's `Neighbours.count`, and then its properties per primitive cell."""
        assert isinstance(phase, FreeEnergy)
        if phase not in self._averages:
            own = Neighbours(phase.cell.cell, self.job.labels, self.job.shells)
            self._averages[phase] = phase.average(partial(self._measure, phase, own))
        found = phase.features(temperature, amounts) @ self._averages[phase]
        shares, pairs = len(self._neighbours.shares), len(self._neighbours.pairs)
        occupancies = ((1 + found[:, :shares]) * self._pool_shares(amounts)).clip(0, 1)
        bonds = (1 - found[:, shares : shares + pairs]).clip(0) * self._neighbours.random(
            occupancies
        )
        return np.hstack([occupancies, bonds, found[:, shares + pairs :]])

    def _measure(self, phase: FreeEnergy, own: Neighbours, orderings: Configurations) -> np.ndarray:
        """Relative to a random crystal, so that it also holds where a species is rare."""
        cell, shares = phase.cell, len(own.shares)
        found = own.order(own.count(orderings))
        random = self._pool_shares(cell.amounts(cell.system.states(orderings.occupations)))
        ratios = found[:, :shares] / np.where(random > 0, random, np.nan) - 1
        columns = dict(zip(own.pairs, found[:, shares:].T, strict=True))
        orders = [columns.get(pair, np.zeros(len(found))) for pair in self._neighbours.pairs]
        values = [
            design_of(model, orderings) @ model.mean / (1 if model.intensive else cell.size)
            for model in self.properties.values()
        ]
        return np.column_stack([ratios, *orders, *values])

    def _pool_shares(self, amounts: np.ndarray) -> np.ndarray:
        """(points, `Neighbours.shares`): each species' share of its site's whole pool."""
        region, homes = (
            self.diagram.region,
            dict(zip(self.job.labels, self.job.mixture.homes, strict=True)),
        )
        components = list(zip(region.pools, map(species_name, region.numbers), strict=True))
        wanted = [(homes[site], species) for site, species in self._neighbours.shares]
        columns = np.array([[one == other for other in wanted] for one in components])
        return amounts / region.sites @ columns + [home < 0 for home, _ in wanted]

    @cached_property
    def _neighbours(self) -> Neighbours:
        return Neighbours(self.diagram.solution.cell.cell, self.job.labels, self.job.shells)


def _band(key: Key, draws: np.ndarray) -> np.ndarray:
    """The value, its band, and no separate error of sampling. The first of `draws` is the mean."""
    low, high = np.quantile(draws[1:], BAND)
    band = np.clip([draws[0], min(low, draws[0]), max(high, draws[0])], *limits_of(key))
    return np.append(band, 0.0)
