"""Experimental design: the energies that most lower the total variance of others."""

import numpy as np
from scipy.linalg.blas import dger

from mixsite.models.cluster.posterior import Belief

SWEEPS = 6
MOST_EXCHANGED = 100
"""A larger batch gains too little from exchanges to repay them."""


class Design:
    """The variance to be lowered is that of `targets @ normal`, in the `candidates`' variables.

    It does not depend on the energies that will be found, so a whole batch is planned without them.
    """

    def __init__(self, candidates: Belief, targets: np.ndarray, costs: np.ndarray) -> None:
        self.loadings, self.noise, self.costs = candidates.loadings, candidates.noise, costs
        # Targets matter only through the triangular factor of their loadings.
        self.targets = np.asarray(np.linalg.qr(targets, mode="r"))
        self.variances = np.square(self.loadings).sum(axis=1)
        self.shared = self.targets @ self.loadings.T
        self.covariance = np.eye(self.loadings.shape[1])
        self.open = np.ones(len(costs), dtype=bool)

    def best(self) -> int:
        """The open candidate that lowers the variance most for its cost."""
        gains = np.einsum("ij,ij->j", self.shared, self.shared) / self.costs
        gains = np.where(self.open, gains / (self.variances + self.noise), -np.inf)
        # Gains equal but for rounding go to the first, so that every machine chooses alike.
        return int((gains >= (1 - 1e-4) * gains.max()).argmax())

    def add(self, index: int) -> int:
        """Condition on one candidate's energy, and return its index."""
        self._update(index, 1)
        return index

    def best_batch(self, given: list[int], count: int) -> list[int]:
        """`given`, and the others that make the best `count`, for candidates of equal cost.

        They are added one by one, and then each is exchanged for the best given the rest.
        """
        fixed = [self.add(index) for index in given]
        batch = [self.add(self.best()) for _ in range(min(count - len(fixed), self.open.sum()))]
        for _ in range(SWEEPS if count <= MOST_EXCHANGED else 0):
            before = batch.copy()
            for slot, index in enumerate(batch):
                # One that alone fixes a direction stays: taking it out would be all rounding.
                if self.variances[index] < (1 - 1e-3) * self.noise[index]:
                    self._update(index, -1)
                    batch[slot] = self.add(self.best())
            if batch == before:
                break
        return fixed + batch

    def _update(self, index: int, sign: int) -> None:
        """Condition on one energy, or with a sign of -1 forget it again."""
        step = self.covariance @ self.loadings[index]
        step /= np.sqrt(self.noise[index] + sign * self.variances[index])
        shifts = self.loadings @ step
        self.covariance -= sign * np.outer(step, step)
        self.variances = (self.variances - sign * np.square(shifts)).clip(0)
        self.shared = dger(-sign, shifts, self.targets @ step, a=self.shared.T, overwrite_a=True).T
        self.open[index] = sign < 0
