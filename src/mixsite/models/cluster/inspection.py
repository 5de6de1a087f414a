"""A fitted model's effective cluster interactions, as a table."""

import numpy as np
import pandas as pd

from mixsite.clusters.variables import Variable
from mixsite.lattice.states import species_name
from mixsite.models.cluster.posterior import Posterior

COLUMNS = ("kind", "order", "diameter", "multiplicity", "sites", "variables", "eci", "std")
_KINDS = {1: "point", 2: "pair", 3: "triplet", 4: "quadruplet"}


def interactions(posterior: Posterior) -> pd.DataFrame:
    """One row per term: `eci` and `std` per cluster, in meV for energies, and `diameter` in Å.

    `multiplicity` counts the clusters per primitive cell. A variable such as `Au-Cu` is +1 for Au
    and -1 for Cu, so a positive pair interaction of two such favours unlike neighbours. Ewald and
    mean-field terms are not listed.
    """
    space, unit = posterior.space, 1000 if posterior.name == "energy" else 1
    values = space.split(posterior.mean)[1]
    errors = space.split(np.linalg.norm(posterior.root, axis=1))[1]
    rows = [
        (
            "exchange" if term.spin else _KINDS[term.orbit.order],
            term.orbit.order,
            round(float(term.orbit.edges.max(initial=0)), 3),
            term.count,
            " ".join(space.parent.labels[site] for site in term.orbit.basis),
            " ".join(map(_name, term.products[0])),
            unit * value,
            unit * error,
        )
        for term, value, error in zip(space.terms, values, errors, strict=True)
    ]
    return pd.DataFrame(rows, columns=COLUMNS)


def _name(variable: Variable) -> str:
    names = [species_name(number) for number in variable.species]
    own = names[variable.rank]
    return f"spin({own})" if variable.spin else f"{own}-{'/'.join(names[: variable.rank])}"
