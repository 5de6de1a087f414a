"""The cell whose orderings are listed and ranked, for a compound that names none."""

from collections.abc import Iterator

import numpy as np

from mixsite.crystal.crystal import Crystal
from mixsite.errors import MixsiteError
from mixsite.lattice.shapes import compact_shape
from mixsite.lattice.supercell import make_primitive
from mixsite.orderings.mixture import build_mixture
from mixsite.orderings.settings import OrderingSettings
from mixsite.orderings.space import Space, build_space

MOST_SITES = 100
"""A cell is enlarged past this only if no smaller one holds all the species."""
MOST_CELLS = 400
FEWEST_CONFIGURATIONS = 10
FEWEST_IN_A_RANGE = 8
"""Mixed sites, so that a range has compositions between its ends."""
MOST_LISTED = 50_000
SAMPLE = 2_000
"""Configurations drawn from a cell that has more than `MOST_LISTED`."""


def listed_space(crystal: Crystal, settings: OrderingSettings, *, keep_own: bool) -> Space:
    """The smallest compact cell with orderings to compare, if possible with nothing rounded.

    The file's own cell comes first. With `keep_own` it is taken whenever it holds every species.
    """
    errors = []
    spaces: list[Space] = []
    for candidate in _candidates(crystal, settings):
        try:
            space = build_space(crystal, candidate)
        except MixsiteError as error:
            errors.append(error)
            continue
        if (keep_own and candidate is settings) or not len(space.geometry.mixed):
            return space
        if spaces and len(space.geometry.positions) > MOST_SITES:
            break
        spaces.append(space)
        if not any(_shortcomings(space)):
            break
    if not spaces:
        raise errors[0]
    space = min(spaces, key=_shortcomings)
    if space.configurations <= MOST_LISTED or settings.selection != "all":
        return space
    keep = max(1, SAMPLE // len(space.compositions))
    return build_space(
        crystal, space.settings.model_copy(update={"selection": "random", "keep": keep})
    )


def _shortcomings(space: Space) -> tuple[int, bool, bool]:
    narrow = len(space.compositions) > 1 and len(space.geometry.mixed) < FEWEST_IN_A_RANGE
    return max(0, FEWEST_CONFIGURATIONS - space.configurations), bool(space.suggestions), narrow


def _candidates(crystal: Crystal, settings: OrderingSettings) -> Iterator[OrderingSettings]:
    yield settings
    mixture = build_mixture(crystal, settings)
    parent = mixture.parent
    to_primitive = parent.cell @ np.linalg.inv(make_primitive(crystal).cell)
    for size in range(1, MOST_CELLS + 1):
        # Laying out a cell costs far more than seeing that a species would have no atom in it.
        atoms = [pool.high[pool.high > 0].min() * size * len(pool.sites) for pool in mixture.pools]
        if min(atoms, default=1) < 0.5:
            continue
        matrix = compact_shape(parent, size) @ to_primitive
        if np.allclose(matrix, np.rint(matrix), atol=1e-3):
            rows = np.rint(matrix).astype(int).tolist()
            yield settings.model_copy(update={"supercell": rows, "primitive": True})
