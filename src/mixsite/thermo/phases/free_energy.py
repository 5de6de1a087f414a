"""One phase's G(x, T): a reference with the exact limits, plus a smooth fit to Monte Carlo runs.

A run gives two slopes of G: the chemical potentials along x, and the energy along 1/T. The
reference fixes the value, so nothing is integrated along a path.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.polynomial.chebyshev import chebvander

from mixsite.lattice.configurations import Configurations
from mixsite.sampling.chain import BOLTZMANN
from mixsite.thermo.phases.regression import regress
from mixsite.thermo.phases.runs import OpenCell, Run

DRAWS = 60
DISORDERED = "disordered"
STEP = 1e-4
"""Of finite differences, relative to what changes."""
Measure = Callable[[Configurations], np.ndarray]
"""Gives a row for each of some orderings of one cell."""


class Points(NamedTuple):
    """States of one phase at one temperature. Energies are in eV per primitive cell."""

    amounts: np.ndarray
    """(points, components)."""
    values: np.ndarray
    """(points, 1 + `DRAWS`): the free energy, and then its draws. Infinite where there is none."""
    noise: np.ndarray
    """(points, `DRAWS`): the part of each draw's error that comes from sampling."""


class Terms(NamedTuple):
    """What a phase's form gives at some points: G is `reference + basis @ coefficients`."""

    reference: np.ndarray
    mu: np.ndarray
    """(points, components): the reference's slopes."""
    energy: np.ndarray
    """The reference's."""
    basis: np.ndarray
    features: np.ndarray
    """(points, features), in which the phase's thermal averages are linear."""


class Phase(ABC):
    """What a phase diagram needs of a phase."""

    name: str
    lattice = ""
    """Its name, in a diagram of several."""

    @abstractmethod
    def points(self, temperature: float, amounts: np.ndarray | None = None) -> Points:
        """The phase at some compositions, by default enough to trace it, stable there or not."""

    def order(self, amounts: np.ndarray, temperature: float) -> float:
        """Its long-range order, from 0 to 1."""
        return 1.0

    def unresolved(self, first: "Part", second: "Part", temperature: float) -> str:
        """The name of an ordered phase that was seen between two parts, but has no free energy."""
        return ""


class Part(NamedTuple):
    """One of the phases that coexist."""

    phase: Phase
    fraction: float
    amounts: np.ndarray


class FreeEnergy(Phase):
    def __init__(self, name: str, cell: OpenCell) -> None:
        self.name, self.cell, self.region = name, cell, cell.region
        self.runs: list[Run] = []
        self.mesh = cell.region.mesh
        """The compositions that `points` takes by default."""
        self.model_errors: np.ndarray | None = None
        """(features, 1 + `DRAWS`): the thermal mean of the whole model's energy, and of each
        draw's, less that which was sampled. To first order, the free energy changes as much."""

    def points(self, temperature: float, amounts: np.ndarray | None = None) -> Points:
        amounts, kt = self.mesh if amounts is None else amounts, BOLTZMANN * temperature
        # Colder than its runs, the phase keeps their energy and entropy. That is an upper bound
        # on G, so it makes no phase stable that is not.
        kts = np.maximum(kt, self._coldest(amounts))
        terms, frozen = self._terms(amounts, kts), kts > kt
        fitted, reference = terms.basis @ self._coefficients, terms.reference
        if frozen.any():
            warmer = self._terms(amounts[frozen], kts[frozen] * (1 + STEP))
            steps = (kt / kts[frozen] - 1) / STEP
            fitted[frozen] += steps[:, None] * (warmer.basis @ self._coefficients - fitted[frozen])
            reference[frozen] += steps * (warmer.reference - reference[frozen])
        errors = np.sqrt(np.square(fitted[:, 1:]).mean(axis=1))
        # No phase may be stable where no run has found it. This term is negligible where there
        # were runs, and outgrows every draw where the fit only extrapolates.
        caution = np.where(self._exists(amounts, kt), errors**2 / (8 * self._typical), np.inf)
        values = np.pad(fitted[:, 1:], ((0, 0), (1, 0)))
        if self.model_errors is not None:
            values += terms.features @ self.model_errors
        values += (reference + fitted[:, 0] + caution)[:, None]
        return Points(amounts, values, fitted[:, 1:])

    def features(self, temperature: float, amounts: np.ndarray) -> np.ndarray:
        """(points, features), in which the phase's thermal averages are linear."""
        kts = np.maximum(BOLTZMANN * temperature, self._coldest(amounts))
        return self._terms(amounts, kts).features

    @abstractmethod
    def average(self, measure: Measure) -> np.ndarray:
        """(features, columns), which takes `features` to the thermal means of `measure`."""

    @abstractmethod
    def _terms(self, amounts: np.ndarray, kts: np.ndarray) -> Terms: ...

    def _coldest(self, amounts: np.ndarray) -> np.ndarray:
        """The least kT at which the fit holds."""
        return np.zeros(len(amounts))

    def _exists(self, amounts: np.ndarray, kt: float) -> np.ndarray | bool:
        return True

    def _fit(
        self,
        priors: Iterable[np.ndarray],
        scale: float,
        seed: int,
        exact: Iterable[tuple[np.ndarray, np.ndarray]] = (),
    ) -> None:
        """To the runs, and to more rows of the basis with their values, over their errors.

        `scale` is a typical kT of ordering, in eV.
        """
        priors = list(priors)
        nothing = np.empty((0, len(priors[0]))), np.empty(0)
        observed = self._observations(scale) if self.runs else []
        rows, values = map(np.concatenate, zip(nothing, *observed, *exact, strict=True))
        mean, root = regress(rows, values, priors)
        draws = root @ mirrored(np.random.default_rng(seed), len(mean))
        self._coefficients, self._typical = np.column_stack([mean, draws]), 1e-5 * scale
        if self.runs:
            basis = self._terms(*self._places()).basis
            self._typical += float(np.quantile(np.linalg.norm(basis @ root, axis=1), 0.9))

    def _places(self) -> tuple[np.ndarray, np.ndarray]:
        """The runs' amounts and kT."""
        return np.array([run.amounts for run in self.runs]), np.array([run.kt for run in self.runs])

    def _observations(self, scale: float) -> list[tuple[np.ndarray, np.ndarray]]:
        runs, directions, (amounts, kts) = self.runs, self.region.directions, self._places()
        samples = np.array([run.samples for run in runs])
        # A single run's count of samples is itself noisy.
        samples = np.sqrt(samples * np.minimum(samples, np.median(samples, axis=0)))
        terms, step = self._terms(amounts, kts), STEP * amounts[amounts > 0].min(initial=1)

        def change(shift: np.ndarray | float, warming: float) -> np.ndarray:
            ahead, behind = (
                self._terms(amounts + s * shift, kts * (1 + s * warming)) for s in (1, -1)
            )
            return (ahead.basis - behind.basis) / 2

        slopes = np.stack([change(step * one, 0) / step for one in directions.T], axis=1)
        excess = (np.array([run.mu for run in runs]) - terms.mu) @ directions
        # The error of μ / kT is that of the mean amounts, times the inverse of their covariance.
        spread, axes = np.linalg.eigh([run.covariance for run in runs])
        whitening = (
            axes.mT * np.sqrt(spread.clip(0) * samples[:, :1])[..., None] / kts[:, None, None]
        )
        variances = np.array([run.variance for run in runs]) + scale**2
        errors = np.sqrt(variances / samples[:, 1]) / self.cell.size
        heat = terms.basis - change(0, STEP) / STEP  # E = G - T dG/dT
        energies = np.array([run.energy for run in runs]) - terms.energy
        return [
            (
                (whitening @ slopes).reshape(-1, heat.shape[1]),
                (whitening @ excess[..., None]).ravel(),
            ),
            (heat / errors[:, None], energies / errors),
        ]


def mirrored(rng: np.random.Generator, count: int) -> np.ndarray:
    """(count, `DRAWS`) standard normal numbers, in pairs of opposite sign."""
    half = rng.standard_normal((count, DRAWS // 2))
    return np.hstack([half, -half])


def powers(dimensions: int, degree: int) -> np.ndarray:
    """(terms, dimensions) of all polynomials up to this degree, the lowest first."""
    every = product(range(degree + 1), repeat=dimensions)
    return np.array(sorted((one for one in every if sum(one) <= degree), key=sum))


def chebyshev(points: np.ndarray, terms: np.ndarray) -> np.ndarray:
    """(points, terms) products of Chebyshev polynomials, whose `powers` are `terms`."""
    return chebvander(points, terms.max())[:, np.arange(terms.shape[1]), terms].prod(axis=2)
