"""The Hamiltonians that are sampled: the posterior's mean and its draws, shortened."""

from dataclasses import dataclass

import numpy as np

from mixsite.clusters.hamiltonian import Hamiltonian
from mixsite.lattice.configurations import Configurations
from mixsite.lattice.orderings import Orderings
from mixsite.models.cluster.electrostatics import for_bulk
from mixsite.models.cluster.posterior import Posterior
from mixsite.orderings.mixture import Mixture
from mixsite.sampling.annealing import typical
from mixsite.sampling.pruning import prune
from mixsite.thermo.bulk.cells import periods, two_cells
from mixsite.thermo.bulk.shortening import any_shares, shortening, small_orderings
from mixsite.thermo.settings import ThermoSettings

TOLERANCE = 0.01
"""Of the energy's spread, the share that shortening may always leave out."""
MOST_CLUSTERS = 500
"""Of three or more sites, around each site. The draws keep half as many."""
DRAWS = 10
NEGLIGIBLE = 0.002
"""A relative error of the model's ordering energies that is not worth any draws."""


@dataclass(frozen=True, eq=False)
class Models:
    fine: Hamiltonian
    """The posterior's mean, for the large cell."""
    coarse: Hamiltonian
    """The same, shortened as the draws are, for the small cell."""
    draws: tuple[Hamiltonian, ...]
    loss: float
    """Of `fine`, relative to the spread of the energies."""
    relative_error: float
    """Of the ordering energies, where it is too small for draws."""


def prepare(model: Posterior | Hamiltonian, mixture: Mixture, settings: ThermoSettings) -> Models:
    """A Hamiltonian is taken whole. A posterior is shortened, to match it on ordered crystals, on
    random ones, and on those typical of the temperatures asked for."""
    if isinstance(model, Hamiltonian):
        whole = prune(model, 0)[0]
        return Models(whole, whole, (), 0.0, 0.0)
    rng, most = np.random.default_rng(settings.seed), MOST_CLUSTERS * settings.effort**0.5
    mean = for_bulk(model)
    cell = two_cells(model.parent, periods(model.parent)[0], 150)[0]
    counts = [mixture.counts(cell.size, any_shares(mixture, rng)) for _ in range(8)]
    random = [mixture.random_orderings(cell, one, 3, seed) for seed, one in enumerate(counts)]

    def design_of(parts: list[Configurations]) -> np.ndarray:
        return model.design(Orderings.of(model.parent, parts))

    design = design_of(small_orderings(mixture, settings.seed) + random)

    def sampled(coefficients: np.ndarray) -> Hamiltonian:
        return prune(model.hamiltonian(coefficients), TOLERANCE / 10)[0]

    rough = sampled(shortening(model.space, mean, design, TOLERANCE, most / 2)[0] @ mean)
    temperatures = np.quantile(settings.temperatures, np.linspace(0, 1, 12) ** 2).tolist()
    thermal = [
        typical(rough, mixture, cell, counts[n], temperatures, n, sweeps=20) for n in range(4)
    ]
    design = np.vstack([design, design_of(thermal)])
    matrix, loss = shortening(model.space, mean, design, TOLERANCE, most)
    fine = sampled(matrix @ mean)
    changes = np.diff(design_of([random[0], thermal[0]]), axis=0)
    error = np.linalg.norm(changes @ model.root) / (np.linalg.norm(changes @ mean) + 1e-12)
    if error < NEGLIGIBLE:
        return Models(fine, fine, (), loss, float(error))
    count = int(np.clip(DRAWS * settings.effort**0.25, 3, 40))
    matrix = shortening(model.space, mean, design, 0, most / 2)[0]
    shifts = [0, *(model.root @ one for one in rng.normal(size=(count, model.root.shape[1])))]
    coarse, *draws = (sampled(matrix @ for_bulk(model, mean + shift)) for shift in shifts)
    return Models(fine, coarse, tuple(draws), loss, 0.0)
