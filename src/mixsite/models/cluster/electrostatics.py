"""Keep the fitted Ewald terms physical in large cells.

In small cells a negative Ewald term is as good as any other weak, long-ranged interaction. But its
energy per atom falls as the square of a wave's length, so in a large cell it would pull any crystal
apart. Real charges repel their like, and ions of one valence carry none.
"""

import numpy as np

from mixsite.calculators.espresso.chemistry import usual_charges
from mixsite.lattice.states import VACANCY, species_name
from mixsite.models.cluster.posterior import Posterior


def for_bulk(posterior: Posterior, coefficients: np.ndarray | None = None) -> np.ndarray:
    """The coefficients, by default the mean, with the nearest Ewald terms that real charges have.

    The other terms take up the difference as the posterior says they must, so the known energies
    are still matched.
    """
    space = posterior.space
    coefficients = posterior.mean if coefficients is None else coefficients
    if not space.charges:
        return coefficients
    columns = space.ewald_columns
    a, b = np.transpose(space.charge_pairs)
    form = np.zeros((len(space.charges),) * 2)
    form[a, b] = form[b, a] = coefficients[columns]
    charged = [not _isovalent(one.species[: one.rank + 1]) for one in space.charges]
    strengths, vectors = np.linalg.eigh(form * np.outer(charged, charged))
    if all(charged) and strengths.min() >= 0:
        return coefficients
    wanted = ((vectors * strengths.clip(0)) @ vectors.T)[a, b]
    normal = np.linalg.lstsq(posterior.root[columns], wanted - coefficients[columns])[0]
    changed = coefficients + posterior.root @ normal
    changed[columns] = wanted
    return changed


def _isovalent(species: tuple[int, ...]) -> bool:
    spans = {(0,) if z == VACANCY else usual_charges(species_name(z)) for z in species}
    return len(spans) == 1 and len(set(*spans)) == 1
