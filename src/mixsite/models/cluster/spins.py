"""A model with exchange terms, for orderings whose spins are not given."""

from dataclasses import replace
from typing import Any

import numpy as np

from mixsite.lattice.configurations import Configurations
from mixsite.lattice.orderings import Orderings
from mixsite.lattice.structures import as_structures
from mixsite.models.cluster.posterior import Posterior


def paramagnet(posterior: Posterior) -> Posterior:
    """The model of the paramagnet, in which every exchange term averages to zero."""
    if not len(posterior.space.spin_columns):
        return posterior
    # An expansion's first entry is the potential's weight.
    kept = ~np.isin(range(len(posterior.expansion.mean)), posterior.space.spin_columns + 1)
    expansion = posterior.expansion
    mean, covariance = expansion.mean * kept, expansion.covariance * np.outer(kept, kept)
    expansion = replace(expansion, mean=mean, covariance=covariance, bias=expansion.bias * kept[1:])
    return replace(posterior, expansion=expansion)


def has_spins(X: Any) -> np.ndarray:
    """Per structure, whether it says which way its moments point."""
    if isinstance(X, Configurations):
        return np.full(len(X), X.geometry.has_spins)
    if isinstance(X, Orderings):
        return X.gather(has_spins)
    return np.array([atoms.get_initial_magnetic_moments().any() for atoms in as_structures(X)])
