"""Defaults for the descriptors' lengths, scaled to the structures at hand."""

from typing import Any, NamedTuple

import numpy as np

from mixsite.crystal.distances import close_pairs
from mixsite.descriptors.settings import AcsfSettings, MbtrGrid, MbtrSettings, SoapSettings
from mixsite.errors import MixsiteError
from mixsite.lattice.configurations import Configurations
from mixsite.lattice.structures import Structures, atom_counts, take
from mixsite.lattice.union import same_shape, stack
from mixsite.settings import Settings


class Scales(NamedTuple):
    spacing: float
    """(V/N)^(1/3) in Å, which fixes how many neighbours a cutoff takes in."""
    bond: float
    """The shortest distance in Å."""
    one_lattice: bool
    """Whether the structures have one cell, and their atoms one set of sites."""


def fill_defaults(settings: Any, elements: tuple[int, ...], scales: Scales) -> Any:
    """The settings with no length left open."""
    if not isinstance(settings, SoapSettings | AcsfSettings | MbtrSettings):
        return settings
    spacing, bond, one_lattice = scales
    if isinstance(settings, SoapSettings):
        return _fill(settings, r_cut=min(2.6 * spacing, 20), sigma=min(0.2 * spacing, 3))
    if isinstance(settings, AcsfSettings):
        r_cut = settings.r_cut or min(2.6 * spacing, 20)
        centres, step = np.linspace(min(bond, r_cut / 2), r_cut, 8, endpoint=False, retstep=True)
        shapes = [(zeta, sign) for zeta in (1, 4) for sign in (-1, 1)]
        return _fill(
            settings,
            r_cut=r_cut,
            g2=[[1 / step**2, centre] for centre in centres],
            g4=[[0.25 / r_cut**2, *shape] for shape in shapes],
            g5=[[eta / r_cut**2, *shape] for eta in (0.25, 3.6) for shape in shapes],
        )
    # Triples cost the sixth power of their reach, which only a shared geometry makes affordable.
    decays = (1.8, 0.95) if one_lattice else (2.1, 1.3)
    pairs = _fill(settings.k2, scale=np.clip(decays[0] / spacing, 0.1, 10))
    triples = _fill(settings.k3, scale=np.clip(decays[1] / spacing, 0.1, 10))
    reach = -np.log(pairs.threshold) / pairs.scale
    ranges = {
        "inverse_distance": (0, 1.25 / bond),
        "distance": (0.8 * min(bond, reach), 1.05 * reach),
        "cosine": (-1.1, 1.1),
        "angle": (-9, 189),
    }
    grids = {
        "k1": _grid(settings.k1, 0, 1.1 * max(elements)),
        "k2": _grid(pairs, *ranges[pairs.function]),
        "k3": _grid(triples, *ranges[triples.function]),
    }
    return settings.model_copy(update=grids)


def measure(X: Structures) -> Scales:
    """Of the densest structures, rounded so that sets of one material usually get the same."""
    cells = (
        X.geometry.cell[None] if isinstance(X, Configurations) else np.array([x.cell for x in X])
    )
    spacings = np.cbrt(np.abs(np.linalg.det(cells)) / atom_counts(X))
    spacing = float(spacings.min())
    # No packing keeps atoms further apart than the close one does: 2^(1/6) spacings.
    bond = 1.123 * spacing
    for atoms in take(X, np.argsort(spacings, kind="stable")[:3]):
        distances = close_pairs(atoms.cell.array, atoms.get_scaled_positions(), bond)[2]
        bond = distances.min(initial=bond)
    if spacing < 0.8 or bond < 0.3:
        raise MixsiteError(
            f"The structures have atoms only {bond:.2f} Å apart. "
            "Check that lengths are in Å and that no atom is listed twice."
        )
    one_lattice = bool(same_shape(cells[0], cells, 1e-3).all())
    if one_lattice and not isinstance(X, Configurations):
        sites = np.unique(np.rint(1000 * stack(X[:200])[1]) % 1000, axis=0)
        one_lattice = bool(len(sites) <= 4 * atom_counts(X).max())
    return Scales(round(spacing, 1), round(float(bond), 1), one_lattice)


def _grid(grid: MbtrGrid, low: float, high: float) -> MbtrGrid:
    grid = _fill(grid, min=low, max=high)
    assert grid.min is not None and grid.max is not None
    return _fill(grid, sigma=0.02 * (grid.max - grid.min))


def _fill(settings: Settings, **defaults: Any) -> Any:
    values = settings.model_dump()
    for key, default in defaults.items():
        if values[key] is None:
            values[key] = np.round(np.array(default, dtype=float), 4).tolist()
    return settings.model_validate(values)
