"""Derivative structures: the distinct orderings of a parent lattice, over cells of every shape.

Each crystal appears once, in its own smallest cell (Hart and Forcade, Phys. Rev. B 77, 224115
(2008)). Exchanging two species gives another structure; reversing every spin does not.
"""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from mixsite.errors import MixsiteError
from mixsite.lattice.configurations import Configurations
from mixsite.lattice.multiplicity import periods
from mixsite.lattice.orderings import Orderings
from mixsite.lattice.parent import Supercell
from mixsite.lattice.shapes import canonical_shape, distinct_shapes
from mixsite.lattice.states import REVERSED, SPIN_OF
from mixsite.lattice.supercell import hermite_form, lattice_points
from mixsite.orderings.canonical import canonical
from mixsite.orderings.derivative_counts import (
    Compositions,
    check_sizes,
    count_limits,
    count_size,
    quick_bound,
)
from mixsite.orderings.derivative_walk import Walk
from mixsite.orderings.mixture import Mixture
from mixsite.orderings.space import MAX_IMAGES, readable


def derivative_structures(
    mixture: Mixture, sizes: Iterable[int], compositions: Compositions | None = None
) -> Orderings:
    """Every distinct ordering whose smallest cell holds one of `sizes` primitive cells.

    `compositions(size)` lists the counts to take, per pool; by default those that the mixture
    allows. The result is in the order of size, the most compact shape first. A job past the
    settings' budget is refused before it starts.
    """
    parent, compositions = mixture.parent, compositions or mixture.compositions
    limits = {size: count_limits(compositions(size)) for size in check_sizes(mixture, sizes)}
    shapes, total, budget = {}, 0, mixture.settings.budget
    for size in (size for size in limits if limits[size]):
        shapes[size] = [parent.supercell(matrix) for matrix in distinct_shapes(parent, size)]
        most, exact = len(shapes[size]) * quick_bound(mixture, size, limits[size]), False
        if total + most > budget:
            *_, most, exact = count_size(mixture, size, limits[size])
        if (total := total + most) > budget:
            raise MixsiteError(
                f"{mixture.source}: cells of {size} have {'' if exact else 'up to '}"
                f"{readable(most)} structures, taking the total past the budget of {budget:,}. "
                "Choose smaller cells or fewer compositions, or raise the budget (--budget)."
            )
    parts = []
    for size, cells in shapes.items():
        walk = Walk(mixture, cells[0], limits[size])
        for cell in cells:
            rows, multiplicities = canonical(cell, walk.rows(cell, mixture.exclusions(cell)))
            if parent.has_spins:
                kept = (_spin_up(cell, rows) == rows).all(axis=1)
                rows, multiplicities = rows[kept], multiplicities[kept]
            if len(rows):
                parts.append(Configurations(cell, rows, multiplicities))
    return Orderings.of(parent, parts)


def reduced(orderings: Orderings) -> Orderings:
    """Each item in its own smallest cell, and in the form that `derivative_structures` gives it.

    Equal crystals thus get equal ids, whatever cell they came in. Ids of the user's are dropped.
    """
    parent = orderings.parent
    found: dict[Supercell, list[tuple[np.ndarray, np.ndarray]]] = defaultdict(list)
    for items, configurations in orderings.by_cell():
        cell = parent.locate(configurations.geometry)
        states = configurations.geometry.numbers(configurations.occupations)
        repeats = periods(cell, states[:, cell.mixed])
        patterns, kinds = np.unique(repeats, axis=0, return_inverse=True)
        for kind, pattern in enumerate(patterns):
            vectors = np.vstack([cell.hermite, lattice_points(cell.hermite)[pattern]])
            matrix, operation = canonical_shape(parent, hermite_form(vectors))
            small, rows = parent.supercell(matrix), kinds.ravel() == kind
            sites = cell.index(*parent.moved(operation, small.basis, small.offsets))
            found[small].append((items[rows], states[rows][:, sites[small.mixed]]))
    parts: list[Configurations] = []
    part, row = np.empty((2, len(orderings)), dtype=np.int64)
    for small, blocks in found.items():
        if len(small.operations) * small.size * len(small.mixed) > MAX_IMAGES:
            raise MixsiteError(
                f"A structure with {len(small.mixed):,} mixed sites is too large to compare with "
                f"others: sites times symmetry operations may be {MAX_IMAGES:,}. Leave it out."
            )
        items, rows = map(np.concatenate, zip(*blocks, strict=True))
        part[items], row[items] = len(parts), np.arange(len(items))
        rows, multiplicities = canonical(small, rows)
        if parent.has_spins:
            rows = _spin_up(small, rows)
        parts.append(Configurations(small, rows, multiplicities))
    return Orderings(parent, tuple(parts), part, row)


def _spin_up(cell: Supercell, rows: np.ndarray) -> np.ndarray:
    """Each canonical row or its spin reversal: the one with more spins up, or that sorts first."""
    magnetic = cell.parent.admitted[cell.basis[cell.mixed], REVERSED[rows]]
    turned = canonical(cell, np.where(magnetic, REVERSED[rows], rows))[0]
    excess = (SPIN_OF[turned] - SPIN_OF[rows]).sum(axis=1)
    first = np.arange(len(rows)), (turned != rows).argmax(axis=1)
    better = (excess > 0) | ((excess == 0) & (turned[first] < rows[first]))
    return np.where(better[:, None], turned, rows)
