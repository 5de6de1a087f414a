"""Several lattices, and ordered crystals, in one phase diagram.

Each phase keeps its own primitive cell. It is restated per primitive cell of one of the lattices,
the host, by the amounts of its elements.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from mixsite.errors import MixsiteError
from mixsite.lattice.states import species_name
from mixsite.thermo.phases.diagram import PhaseDiagram
from mixsite.thermo.phases.free_energy import DISORDERED, DRAWS, Part, Phase, Points, mirrored
from mixsite.thermo.phases.region import Region


class Ordered(NamedTuple):
    """A crystal of one composition, with no entropy."""

    atoms: dict[int, float]
    """By atomic number."""
    energy: float
    """Of those atoms, in eV."""
    error: float


def joined(
    lattices: Mapping[str, PhaseDiagram], ordered: Mapping[str, Ordered], seed: int = 0
) -> PhaseDiagram:
    """The equilibria between all their phases. Their energies must be on one scale."""
    host_name = max(lattices, key=lambda name: lattices[name].region.dimensions)
    host = lattices[host_name].region
    atoms = {name: one.region.atoms(one.region.corners) for name, one in lattices.items()}
    for name, crystal in ordered.items():
        atoms[name] = np.zeros((1, atoms[host_name].shape[1]))
        atoms[name][0, list(crystal.atoms)] = list(crystal.atoms.values())
    placed = {name: _placed(host, rows) for name, rows in atoms.items()}
    for name, (amounts, cells) in placed.items():
        if not (np.isfinite(cells) & (amounts > -1e-9).all(axis=1)).all():
            elements = ", ".join(map(species_name, np.flatnonzero(atoms[name].any(0)).tolist()))
            raise MixsiteError(
                f"{name}: its composition ({elements}) does not follow from filling the sites of "
                f"{host_name} in one way. A diagram's compounds must lie on one line or plane."
            )
    ends = np.vstack([amounts for amounts, _ in placed.values()]).round(10)
    bounds = zip(host.mixture.pools, *map(host.shares, (ends.min(0), ends.max(0))), strict=True)
    pools = tuple(replace(pool, low=low, high=high) for pool, low, high in bounds)
    region, rng = Region(replace(host.mixture, pools=pools)), np.random.default_rng(seed)
    phases: list[Phase] = [
        OnLattice(name, phase, one.region, region)
        for name, one in lattices.items()
        for phase in one.phases
    ]
    for name, crystal in ordered.items():
        (amounts,), (cells,) = placed[name]
        values = crystal.energy + crystal.error * np.r_[0, mirrored(rng, 1)[0]]
        phases.append(LineCompound(name, amounts.clip(0), values / cells))
    return PhaseDiagram(region, phases)


def _placed(region: Region, atoms: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For rows of atoms by atomic number: the region's amounts, and how many primitive cells they
    fill. That is NaN where there is not just one way."""
    fixed = region.atoms(np.zeros(len(region.numbers)))
    each = region.atoms(np.eye(len(region.numbers))) - fixed
    used = each.any(axis=0) | atoms.any(axis=0) | (fixed != 0)
    # The unknowns are each component's atoms in all the cells, and the number of cells.
    matrix = np.block(
        [[each.T[used], fixed[used, None]], [region.constraints, -region.totals[:, None]]]
    )
    wanted = np.pad(atoms[:, used], ((0, 0), (0, len(region.totals))))
    found, _, rank, _ = np.linalg.lstsq(matrix, wanted.T)
    solved = (np.abs(matrix @ found - wanted.T).max(axis=0) < 1e-7) & (found[-1] > 1e-9)
    cells = np.where(solved & (rank == len(found)), found[-1], np.nan)
    return (found[:-1] / cells).T, cells


class OnLattice(Phase):
    """A phase of the `own` region, as the `host` region counts it."""

    def __init__(self, lattice: str, phase: Phase, own: Region, host: Region) -> None:
        self.lattice, self.phase, self.own, self.host = lattice, phase, own, host
        self.name = lattice if phase.name == DISORDERED else f"{lattice}: {phase.name}"

    def points(self, temperature: float, amounts: np.ndarray | None = None) -> Points:
        if amounts is None:
            found = self.phase.points(temperature)
            placed, cells = _placed(self.host, self.own.atoms(found.amounts))
            return Points(
                placed.clip(0), found.values / cells[:, None], found.noise / cells[:, None]
            )
        own, cells = _placed(self.own, self.host.atoms(amounts))
        inside = ((own > self.own.low - 1e-9) & (own < self.own.high + 1e-9)).all(axis=1)
        own[~inside], cells[~inside] = self.own.corners.mean(axis=0), 1
        found = self.phase.points(temperature, own.clip(0))
        values = np.where(inside[:, None], found.values * cells[:, None], np.inf)
        return Points(amounts, values, found.noise * cells[:, None])

    def order(self, amounts: np.ndarray, temperature: float) -> float:
        return self.phase.order(self._own(amounts), temperature)

    def unresolved(self, first: Part, second: Part, temperature: float) -> str:
        if second.phase is not self:
            return ""
        a, b = (Part(self.phase, one.fraction, self._own(one.amounts)) for one in (first, second))
        name = self.phase.unresolved(a, b, temperature)
        return name and f"{self.lattice}: {name}"

    def _own(self, amounts: np.ndarray) -> np.ndarray:
        return _placed(self.own, self.host.atoms(amounts[None]))[0][0]


class LineCompound(Phase):
    def __init__(self, name: str, amounts: np.ndarray, values: np.ndarray) -> None:
        self.name = self.lattice = name
        self.amounts, self.values = amounts, values

    def points(self, temperature: float, amounts: np.ndarray | None = None) -> Points:
        amounts = self.amounts[None] if amounts is None else amounts
        own = np.abs(amounts - self.amounts).max(axis=1, keepdims=True) < 1e-9
        return Points(amounts, np.where(own, self.values, np.inf), np.zeros((len(amounts), DRAWS)))
