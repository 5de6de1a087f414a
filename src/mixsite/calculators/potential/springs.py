"""A Hessian for any cell, from springs between atoms whose stiffness is learned on the way.

Each pair of atoms has one spring along its bond and one across it. Both depend on the two
elements and on the distance, so what one ordering teaches holds for the next, whatever its cell.
A change of gradient over a step is linear in the stiffnesses (the midpoint rule), which makes
learning them a Bayesian linear regression. The prior is a bond that softens as a power of its
length, as in Badger's rule and the preconditioner of Packwood et al., doi:10.1063/1.4947024.
"""

from collections.abc import Collection

import gemmi
import numpy as np
from scipy import sparse
from scipy.linalg import cho_factor, cho_solve

from mixsite.calculators.potential.structure import STRAINS, Structure

CUTOFF = 5.5
KNOTS = np.geomspace(0.7, CUTOFF, 36)
"""Å. Stiffness is linear in the logarithm of the distance between these, and 0 at the last."""
NOISE = 0.7
"""eV/Å²: how far real force constants lie from any springs'."""


class Pairs:
    """The pairs of a structure, each once, and how a step changes them."""

    def __init__(self, structure: Structure) -> None:
        self.structure = structure
        self.bonds = bonds = structure.bonds(CUTOFF)
        elements, kinds = np.unique(structure.numbers, return_inverse=True)
        index = np.zeros((len(elements),) * 2, int)
        rows, columns = np.triu_indices(len(elements))
        index[rows, columns] = index[columns, rows] = np.arange(len(rows))
        self.kinds = index[kinds[bonds.i], kinds[bonds.j]]

        count, size = len(bonds.i), 3 * len(structure)
        columns = np.empty((count, 3, 8), np.int32)
        columns[..., 0] = 3 * bonds.i[:, None] + np.arange(3)
        columns[..., 1] = 3 * bonds.j[:, None] + np.arange(3)
        columns[..., 2:] = size + np.arange(6)
        values = np.empty((count, 3, 8))
        values[..., :2] = -1, 1
        self.strains = np.tensordot(bonds.vectors, STRAINS.T, 1) / structure.strain_length
        values[..., 2:] = self.strains
        starts = np.arange(0, values.size + 1, 8)
        self.jacobian = sparse.csr_array(
            (values.ravel(), columns.ravel(), starts), shape=(3 * count, size + 6)
        )
        """Takes a step to the change in each pair's vector."""

    def midway(self, step: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Halfway through a step: each pair's direction, its knot, and the next knot's share."""
        vectors = self.bonds.vectors + (self.jacobian @ step).reshape(-1, 3) / 2
        lengths = np.linalg.norm(vectors, axis=1)
        place = np.log(lengths / KNOTS[0]) / np.log(KNOTS[1] / KNOTS[0])
        knots, shares = np.divmod(np.clip(place, 0, len(KNOTS) - 1 - 1e-9), 1)
        return vectors / lengths[:, None], self.kinds * len(KNOTS) + knots.astype(int), shares

    def hessian(self, stiffness: np.ndarray, step: np.ndarray) -> np.ndarray:
        """The Hessian halfway through a step, for a table (pairs of elements × knots, 2)."""
        directions, knots, shares = self.midway(step)
        along, across = (1 - shares) * stiffness[knots].T + shares * stiffness[knots + 1].T
        blocks = (along - across)[:, None, None] * directions[:, :, None] * directions[:, None]
        blocks += across[:, None, None] * np.eye(3)
        atoms = len(self.structure)
        places = 9 * (atoms * self.bonds.i + self.bonds.j)[:, None] + np.arange(9)
        coupled = np.bincount(places.ravel(), blocks.ravel(), 9 * atoms**2)
        coupled = coupled.reshape(atoms, atoms, 3, 3)
        coupled = coupled + coupled.swapaxes(0, 1)
        coupled[np.diag_indices(atoms)] -= coupled.sum(axis=1)
        # A stiffness against a shift of the whole crystal keeps the matrix invertible.
        among_atoms = (np.eye(3) / atoms - coupled).swapaxes(1, 2).reshape(3 * atoms, -1)
        by_strain = self.jacobian.T @ (blocks @ self.strains).reshape(-1, 6)
        return np.block([[among_atoms, by_strain[:-6]], [by_strain.T]])

    def response(self, step: np.ndarray, knot_count: int) -> np.ndarray:
        """The matrix that takes a flattened table of stiffness to a step's change of gradient."""
        directions, knots, shares = self.midway(step)
        change = (self.jacobian @ step).reshape(-1, 3)
        along = directions * (directions * change).sum(axis=1, keepdims=True)
        return self._summed(np.stack([along, change - along], axis=2), knots, shares, knot_count)

    def pull(self, knot_count: int) -> np.ndarray:
        """The matrix that takes a table of tension along the bonds to the gradient."""
        directions, knots, shares = self.midway(np.zeros(self.jacobian.shape[1]))
        return self._summed(directions[..., None], knots, shares, knot_count)

    def _summed(
        self, parts: np.ndarray, knots: np.ndarray, shares: np.ndarray, knot_count: int
    ) -> np.ndarray:
        """The gradient per table entry, from each pair's (3, columns) force per unit entry."""
        width, shares = parts.shape[2], shares[:, None, None]
        values = np.concatenate([parts * (1 - shares), parts * shares], axis=2)
        columns = np.repeat(width * knots, 3)[:, None] + np.arange(2 * width)
        forces = sparse.csr_array(
            (values.ravel(), columns.ravel(), np.arange(0, values.size + 1, 2 * width)),
            shape=(3 * len(parts), width * knot_count),
        )
        return (self.jacobian.T @ forces).toarray()


def prior_stiffness(numbers: Collection[int]) -> np.ndarray:
    """The table of stiffness in eV/Å² before anything is learned about these elements."""
    radii = np.array([gemmi.Element(int(z)).covalent_r for z in sorted(set(numbers))])
    rows, columns = np.triu_indices(len(radii))
    bonds = np.maximum(radii[rows] + radii[columns], 1.0)[:, None]
    along = 2.0 * np.minimum(bonds / KNOTS, 1.6) ** 7 + 0.5 * np.minimum(2.5 / KNOTS, 1.5) ** 6
    along *= 1 - (KNOTS / CUTOFF) ** 4
    return np.outer(along, [1, 0.04])


class Table:
    """Values at the knots, learned by Bayesian linear regression.

    They are `prior` plus the columns of `modes`, each with a standard normal weight.
    """

    def __init__(self, prior: np.ndarray, modes: list[np.ndarray]) -> None:
        self.prior = self.values = prior
        self.modes = sparse.csr_array(sparse.block_diag(modes))
        self.precision, self.evidence = np.eye(self.modes.shape[1]), np.zeros(self.modes.shape[1])

    def learn(self, design: np.ndarray, observed: np.ndarray, noise: float) -> None:
        """Take in that `design` times the flattened values gave `observed`."""
        scaled = design @ self.modes / noise
        self.precision += scaled.T @ scaled
        self.evidence += scaled.T @ (observed - design @ self.prior.ravel()) / noise
        weights = cho_solve(cho_factor(self.precision, check_finite=False), self.evidence)
        self.values = self.prior + (self.modes @ weights).reshape(self.prior.shape)


class Springs:
    """What has been learned about the springs among one set of elements."""

    def __init__(self, numbers: Collection[int]) -> None:
        prior = prior_stiffness(numbers)
        logs = np.log(KNOTS)
        covariance = 0.5 + 0.5 * np.exp(-0.5 * ((logs[:, None] - logs) / 0.12) ** 2)
        values, vectors = np.linalg.eigh(covariance)
        shapes = (vectors * np.sqrt(np.abs(values)))[:, values > 0.02]
        spreads = 0.6 * prior[:, 0].reshape(-1, len(KNOTS)) + 0.1 * (1 - KNOTS / CUTOFF)
        modes = [spread[:, None] * shapes for spread in spreads]
        self.stiffness = Table(prior, [np.kron(mode, np.diag([1, 0.25])) for mode in modes])
        self.tension = Table(np.zeros(len(prior)), modes)
        """eV/Å: the pull of each bond at the start that would lead to where relaxations ended."""
        self._miss = 1.0

    @property
    def foresees(self) -> bool:
        """Whether the tension has lately foreseen most of each relaxation."""
        return self._miss < 0.4

    def score(self, guess: np.ndarray, path: np.ndarray) -> None:
        """Take in that a relaxation went along `path` where the tension foresaw `guess`."""
        miss = float(np.linalg.norm(path - guess) / np.linalg.norm(path))
        self._miss = (self._miss + min(miss, 1)) / 2
