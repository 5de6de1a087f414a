"""A Bayesian fit of a smooth function to noisy slopes, which a few stray runs do not move."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_triangular

FREEDOM = 4
"""Of the Student t distribution that the runs' errors are taken to have."""


class Fit(NamedTuple):
    mean: np.ndarray
    root: np.ndarray
    """Coefficients are `mean + root @ normal`."""


def regress(rows: np.ndarray, values: np.ndarray, priors: Iterable[np.ndarray]) -> Fit:
    """`rows @ coefficients` gives the `values`, which have been divided by their errors.

    Each of the `priors` gives every coefficient's standard deviation. The evidence picks one.
    """
    priors, weights = list(priors), np.ones(len(values))
    for _ in range(4):
        # Exact limits are far tighter than runs, so the normal equations would lose all digits.
        reduced = np.linalg.qr(np.c_[rows, values] * np.sqrt(weights)[:, None], "r")
        best, count = -np.inf, rows.shape[1]
        for prior in priors:
            both = np.vstack([reduced * np.append(prior, 1), np.eye(count + 1)[:-1]])
            upper, right = np.hsplit(np.linalg.qr(both, "r")[:count], [count])
            scaled = solve_triangular(upper, right[:, 0])
            misses = values - rows @ (prior * scaled)
            evidence = -(weights @ misses**2 + scaled @ scaled) / 2
            evidence -= np.log(np.abs(upper.diagonal())).sum()
            if evidence > best:
                best, chosen = evidence, (prior, scaled, upper, misses)
        prior, scaled, upper, misses = chosen
        # The runs' own errors are too small where they are correlated.
        spread = max(1.0, float(np.quantile(misses**2, 0.68))) if len(misses) else 1.0
        weights = (FREEDOM + 1) / (FREEDOM * spread + misses**2)
    return Fit(prior * scaled, prior[:, None] * solve_triangular(upper, np.eye(len(prior))))
