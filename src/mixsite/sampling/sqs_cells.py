"""The cells in which a special quasirandom structure is sought, and the atoms that they hold."""

from math import ceil

import numpy as np

from mixsite.crystal.crystal import Crystal
from mixsite.errors import MixsiteError
from mixsite.lattice.parent import Supercell
from mixsite.lattice.shapes import MAX_SIZE, compact_shape, distinct_shapes
from mixsite.lattice.states import species_name
from mixsite.lattice.supercell import make_primitive
from mixsite.orderings.compositions import NEUTRAL, Composition
from mixsite.orderings.mixture import Mixture
from mixsite.orderings.settings import supercell_matrix

DEFAULT_SITES = 64
MAX_SITES = 20_000
SHAPES = 32
"""The most compact shapes are tried, up to this many."""


def candidate_cells(crystal: Crystal, mixture: Mixture, sites: int | None) -> list[Supercell]:
    """The settings' supercell, or shapes with `sites` mixed sites, the most compact first."""
    parent, settings, source = mixture.parent, mixture.settings, mixture.source
    each = len(parent.mixed)
    if "supercell" in settings.model_fields_set or settings.counts:
        if sites is not None:
            raise MixsiteError(
                f"{source}: a number of sites cannot go with a supercell, or with counts in one. "
                "Give one or the other; --substitute sets shares for any cell."
            )
        unit = make_primitive(crystal) if settings.primitive else crystal
        matrix = supercell_matrix(settings.supercell) @ unit.cell @ np.linalg.inv(parent.cell)
        _refuse_oversize(source, each * round(abs(np.linalg.det(matrix))))
        return [parent.supercell(np.rint(matrix))]
    if sites is None:
        least = ceil(DEFAULT_SITES / each)
        size = min(range(least, 2 * least + 1), key=lambda size: _rounding(mixture, size))
    elif not isinstance(sites, int | np.integer) or sites < 1 or sites % each:
        raise MixsiteError(
            f"{source}: no cell has {sites!r} mixed sites, as the primitive one has {each}. Ask "
            f"for a multiple of that, such as {each * ceil(DEFAULT_SITES / each)}."
        )
    else:
        _refuse_oversize(source, sites)
        size = int(sites) // each
    shapes = distinct_shapes(parent, size) if size <= MAX_SIZE else [compact_shape(parent, size)]
    return [parent.supercell(shape) for shape in shapes[:SHAPES]]


def whole_counts(mixture: Mixture, size: int) -> tuple[Composition, list[str]]:
    """The atoms in `size` primitive cells, and notes. Refuses what would be another compound."""
    counts, changes = mixture.counts(size), []
    for pool, atoms in zip(mixture.pools, counts, strict=True):
        for number, share, count in zip(pool.species, pool.shares, atoms, strict=True):
            site = f" on {mixture.parent.labels[pool.sites[0]]}" * (len(counts) > 1)
            error = abs(count / sum(atoms) - share)
            change = f"{species_name(number)}{site} from {share:.4g} to {count}/{sum(atoms)}"
            if error > mixture.settings.occupancy_tolerance or (share > 1e-6 and not count):
                raise MixsiteError(
                    f"{mixture.source}: whole atoms in this cell would take {change}. Choose a "
                    "larger cell, with --sites or --supercell."
                )
            if error > 5e-4:
                changes.append(change)
    notes = [f"The occupancies do not fit this cell. Rounded {', '.join(changes)}."] * bool(changes)
    required = mixture.settings.charge_balance == "require"
    charge = mixture.charge(size, counts) if required or mixture.charges is not None else 0
    if abs(charge) > NEUTRAL:
        notes.append(f"By its oxidation states the cell has a net charge of {charge:+.3g} e.")
        if required:
            raise MixsiteError(
                f"{mixture.source}: {notes[-1]} Choose another cell, or set charge_balance to try."
            )
    return counts, notes


def _rounding(mixture: Mixture, size: int) -> float:
    """The largest relative change of a share that whole atoms need; 0 within 1%."""
    atoms = np.concatenate([pool.shares * size * len(pool.sites) for pool in mixture.pools])
    error = float((np.abs(atoms - atoms.round()) / np.maximum(atoms, 1e-3)).max())
    return error if error > 0.0101 else 0.0


def _refuse_oversize(source: str, sites: int) -> None:
    if sites > MAX_SITES:
        raise MixsiteError(
            f"{source}: {sites:,} mixed sites are past the limit of {MAX_SITES:,} for a "
            "quasirandom structure. Choose a smaller cell."
        )
