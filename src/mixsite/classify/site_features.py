"""The paper's 33, 42, 150 and 163 features, and the table that holds what they are made of."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from mixsite.classify.geometry.sites import MAX_SITES, wyckoff_sites
from mixsite.classify.split import combination
from mixsite.crystal.convert import as_crystal
from mixsite.crystal.crystal import Crystal
from mixsite.errors import MixsiteError

SITE_PROPERTIES, LOCAL, DENSITY = "radii_and_electronegativities", "local_functions", "density"
BLOCKS = (SITE_PROPERTIES, "geometric_factors", "packing_factors", LOCAL, DENSITY)


def site_features(structure: Any, sites: int = 6, extra_features: bool = True) -> np.ndarray:
    """The paper's feature vector of a CIF, or of an ASE or pymatgen structure.

    Four sites give 33 features and six give 150; the extra features make that 42 and 163.
    """
    if sites not in (4, 6):
        raise MixsiteError(f"The site features are defined for 4 or 6 sites, not {sites!r}.")
    crystal = as_crystal(structure, audit=False, tolerance=None)
    row = site_row(crystal)
    if row["sites"] > sites:
        raise MixsiteError(
            f"{crystal.source}: has {row['sites']} occupied Wyckoff sites, and these features "
            f"take up to {sites}. `mixsite classify` takes any number."
        )
    blocks = feature_blocks({key: [value] for key, value in row.items()}, sites, extra_features)
    return np.hstack(list(blocks.values()))[0]


def site_row(crystal: Crystal) -> dict[str, Any]:
    """One row of the table of sites. Arrays are padded in front to six sites."""
    found = wyckoff_sites(crystal)
    composition = {name: atoms for name, atoms in crystal.composition.items() if atoms > 0}
    scale = found.atoms / len(crystal.positions)
    row = {
        "formula": " ".join(f"{name}{n * scale:.4g}" for name, n in sorted(composition.items())),
        "combination": combination(composition),
        "elements": len(composition),
        "atoms": found.atoms,
        "sites": len(found.letters),
        "space_group": found.space_group,
        "wyckoff": found.letters,
        **dict(zip("abc", found.lattice.tolist(), strict=True)),
        "density": found.density,
    }
    if found.local is not None:
        empty = MAX_SITES - len(found.letters)
        padded = np.zeros((MAX_SITES + 2, MAX_SITES))
        padded[:2, empty:] = found.radius, found.electronegativity
        padded[2 + empty :, empty:] = found.local
        row |= {"radius": padded[0], "electronegativity": padded[1], "local": padded[2:].ravel()}
    return row


def feature_blocks(
    table: Mapping[str, Any], sites: int, extra_features: bool
) -> dict[str, np.ndarray]:
    """The (compounds, features) matrix of each block, for rows with up to `sites` sites."""
    radius = np.stack(list(table["radius"]))[:, -sites:]
    electronegativity = np.stack(list(table["electronegativity"]))[:, -sites:]
    local = np.stack(list(table["local"])).reshape(-1, MAX_SITES, MAX_SITES)[:, -sites:, -sites:]
    first, second = np.triu_indices(sites, 1)
    matrices = (
        np.stack([electronegativity, radius], axis=2).reshape(len(radius), -1),
        _quotients(radius),
        _quotients(radius[:, first] + radius[:, second]),
        local[:, ~np.eye(sites, dtype=bool)],
        np.array(table["density"])[:, None],
    )
    return {
        name: matrix
        for name, matrix in zip(BLOCKS, matrices, strict=True)
        if extra_features or name not in (SITE_PROPERTIES, DENSITY)
    }


def _quotients(values: np.ndarray) -> np.ndarray:
    above, below = (values[:, pick] for pick in np.triu_indices(values.shape[1], 1))
    return np.divide(above, below, out=np.zeros_like(above), where=below != 0)
