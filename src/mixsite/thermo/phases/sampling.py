"""From a Hamiltonian to the free energies of its phases."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from mixsite.clusters.hamiltonian import Hamiltonian
from mixsite.lattice.configurations import Configurations
from mixsite.lattice.orderings import Orderings
from mixsite.lattice.shapes import shortest_vectors
from mixsite.lattice.states import NUMBER_OF
from mixsite.models.cluster.posterior import Posterior
from mixsite.orderings.derivatives import reduced
from mixsite.sampling.chain import Chain
from mixsite.sampling.moves import build_moves
from mixsite.sampling.system import System
from mixsite.thermo.bulk import cells
from mixsite.thermo.bulk.cost import attempts
from mixsite.thermo.bulk.order import CHEMICAL, waves_of
from mixsite.thermo.bulk.ranges import formula
from mixsite.thermo.phases.compound import RUNS, Compound
from mixsite.thermo.phases.defects import end_members
from mixsite.thermo.phases.free_energy import DISORDERED, FreeEnergy
from mixsite.thermo.phases.lever import FAR, Tangent
from mixsite.thermo.phases.region import Region
from mixsite.thermo.phases.runs import OpenCell
from mixsite.thermo.phases.solution import STEPS, Solution
from mixsite.thermo.small_cells import SmallCells, pool_shares

SECONDS = 40.0
"""CPU time for a binary solution at an effort of 1, and about half as much for its compounds. Each
further species doubles it, up to four times."""
LINES = 22
"""The compositions at which a binary solution is cooled. More species have four times as many."""
MOST_SITES, MOST_EWALD_SITES = 4000, 800
MOST_COMPOUNDS = 24
SIMPLE_CELLS = 4
"""Primitive cells in an ordering that may be a phase although it is no ground state."""
SEARCHED_SITES = 12
"""Mixed sites in the largest cells whose every ordering is tried as a compound."""


class GroundStates(NamedTuple):
    """The lowest orderings that were found, one for each composition, and then their rivals."""

    orderings: Orderings
    amounts: np.ndarray
    energies: np.ndarray
    """eV per primitive cell."""
    given: np.ndarray
    """Whether it is at the composition of one that the caller supplied."""
    rivals: np.ndarray
    """Whether it is only a simple ordering above the lowest, which heat may make stable."""


def ground_states(
    model: Posterior | Hamiltonian, region: Region, known: Sequence[Configurations]
) -> GroundStates:
    """Among those of the small cells and the `known` ones."""
    mixture, parent = region.mixture, region.mixture.parent
    small = SmallCells(mixture, max(SEARCHED_SITES // len(parent.mixed), 1) * len(parent.positions))
    orderings = small.enumerated + reduced(Orderings.of(parent, known))

    def energies_of(part: Configurations) -> np.ndarray:
        if isinstance(model, Posterior):
            return model.values(Orderings.of(parent, [part]))
        system = System(model, part.geometry)
        states = system.states(part.occupations)
        chain = Chain(system, build_moves(system, mixture), states[0], np.random.default_rng(0))
        return chain.load(states).energies

    energies = orderings.gather(energies_of) / orderings.sizes
    amounts = orderings.gather(lambda part: pool_shares(mixture, part)) * region.sites
    groups = np.unique(amounts.round(9), axis=0, return_inverse=True)[1].ravel()
    order = np.lexsort((orderings.sizes, energies.round(8), groups))
    rows = order[np.unique(groups[order], return_index=True)[1]]
    simple = np.flatnonzero(small.enumerated.sizes <= SIMPLE_CELLS)
    rivals = np.arange(len(rows) + len(others := np.setdiff1d(simple, rows))) >= len(rows)
    rows = np.r_[rows, others]
    rows, rivals = (one[region.obeys(amounts[rows])] for one in (rows, rivals))
    given = np.isin(groups[rows], groups[len(small.enumerated) :])
    return GroundStates(orderings[rows], amounts[rows], energies[rows], given, rivals)


def sample_phases(
    hamiltonian: Hamiltonian,
    region: Region,
    grounds: GroundStates,
    effort: float,
    seed: int,
    each: Callable,
) -> list[FreeEnergy]:
    """The solution, and then the compounds. `each` maps a function over a list."""
    parent, many = region.mixture.parent, region.dimensions > 1
    budget = attempts(hamiltonian, SECONDS * effort * min(2 ** (region.dimensions - 1), 4))
    lines = int(np.clip(LINES * effort**0.2, 10, 60)) * (4 if many else 1)
    each_run = budget / lines / (0.6 * STEPS) * 0.75
    most = MOST_EWALD_SITES if hamiltonian.electrostatic.any() else MOST_SITES
    sites = np.clip(each_run / 120, 250, most * np.clip(effort, 1, 25) ** 0.5)
    cell = OpenCell(
        hamiltonian, region, cells.two_cells(parent, cells.periods(parent)[:2][-1], sites)[0]
    )
    solution = Solution(cell, lines, seed)
    sweeps = int(np.clip(each_run / cell.system.sites, 24, 4000))
    solution.sample(sweeps, grounds.amounts, grounds.energies, each)

    members = cell.amounts(np.reshape(end_members(cell), (-1, cell.system.sites)).astype(np.uint8))
    ordered: list[tuple[int, np.ndarray]] = []
    waves: list[tuple[str, np.ndarray]] = []
    for row, mu, stable in _windows(region, grounds, solution):
        amounts = grounds.amounts[row]
        if np.isclose(members, amounts).all(1).any() or len(ordered) == MOST_COMPOUNDS:
            continue
        wave = _wave(grounds.orderings.one(row), region)
        # One that is not stable at 0 K must have an order that cooling met, and no other phase has.
        met = any(
            line.order == wave and _near(line.amounts, amounts, region) for line in solution.lines
        )
        taken = any(name == wave and _near(own, amounts, region) for name, own in waves)
        if stable or (grounds.given[row] and not grounds.rivals[row]) or (met and not taken):
            ordered.append((row, mu))
            waves.append((wave, amounts))
    phases: list[FreeEnergy] = [solution]
    for row, mu in ordered:
        each_run = budget / max(4, 2 * len(ordered)) / RUNS / (3 if many else 1) * 0.75
        ground = grounds.orderings.one(row)
        compound = _compound(hamiltonian, region, ground, np.clip(each_run / 100, 250, sites), mu)
        sweeps = int(np.clip(each_run / compound.cell.system.sites, 24, 1000))
        compound.sample(sweeps, solution.scale, seed + row, each)
        phases.append(compound)
    return phases


def _near(first: np.ndarray, second: np.ndarray, region: Region) -> bool:
    return bool((np.abs(first - second) / region.sites).max() < 0.09)


def _windows(
    region: Region, grounds: GroundStates, solution: Solution
) -> list[tuple[int, np.ndarray, bool]]:
    """Each ordering that may be stable, with the chemical potentials at which it may be, and
    whether it is at 0 K. The one deepest below the others comes first."""
    # Heat lowers one phase against another by a small share of kT.
    margin, found = 0.04 * solution.scale * len(region.mixture.parent.mixed), []
    lowest = grounds.energies + FAR / 100 * grounds.rivals
    hull = Tangent(region, grounds.amounts, lowest)
    for row, (amounts, energy) in enumerate(zip(grounds.amounts, grounds.energies, strict=True)):
        if not (rest := hull.at(amounts)) or energy > rest.value + margin:
            continue
        if not grounds.rivals[row]:
            without = lowest + FAR / 100 * (np.arange(len(lowest)) == row)
            rest = Tangent(region, grounds.amounts, without).at(amounts)
        depth = (rest.value if rest else np.inf) - energy
        found.append((-depth, row, rest.mu if rest and depth < 10 else solution.tilt))
    return [(row, mu, height < -1e-7) for height, row, mu in sorted(found, key=lambda one: one[:2])]


def _wave(ordering: Configurations, region: Region) -> str:
    """The wavevector of its strongest order, if it has any."""
    cell = region.mixture.parent.locate(ordering.geometry)
    waves, states = waves_of(cell), System(Hamiltonian(cell.parent, 0.0, ()), cell).states
    shares = waves.shares(states(cells.tiled(ordering, cell))[None])[0][0]
    shares = shares * (waves.kinds == CHEMICAL)
    return waves.name(int(shares.argmax())) if shares.max() > 1e-6 else ""


def _compound(
    hamiltonian: Hamiltonian, region: Region, ground: Configurations, sites: float, mu: np.ndarray
) -> Compound:
    """In a compact multiple of its own cell, with about this many mixed sites."""
    parent = region.mixture.parent
    small = parent.locate(ground.geometry)
    matrix = shortest_vectors(small.matrix[None], parent.cell)[0].astype(int)
    lengths = np.linalg.norm(matrix @ parent.cell, axis=1)
    edge = (sites / len(small.mixed) * lengths.prod()) ** (1 / 3)
    repeats = np.rint(edge / lengths).clip(1).astype(int) * np.sign(np.linalg.det(matrix)).astype(
        int
    )
    cell = OpenCell(hamiltonian, region, parent.supercell(repeats[:, None] * matrix))
    states, grid = cell.system.states(cells.tiled(ground, cell.cell)), cell.system.grid
    homes = small.index(parent.mixed[grid.basis], np.tile(grid.points, (len(parent.mixed), 1)))
    name = formula(region.mixture, region.shares(cell.amounts(states)), whole=True)
    if wave := _wave(ground, region):
        name += f" {wave}"
    elif (NUMBER_OF[ground.occupations] == NUMBER_OF[ground.occupations[0, 0]]).all():
        name = DISORDERED
    return Compound(name, cell, states, homes, mu)
