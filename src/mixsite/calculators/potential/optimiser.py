"""Relaxes atoms and cell in few force calls: a quasi-Newton method on top of learned springs."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.linalg import eigh
from scipy.sparse import csr_array

from mixsite.calculators.potential.springs import NOISE, Pairs, Springs
from mixsite.calculators.potential.structure import Forces, Structure
from mixsite.calculators.potential.symmetry import Symmetry
from mixsite.crystal.distances import contact_limit
from mixsite.crystal.elements import SYMBOLS

Potential = Callable[[Structure], Forces]

GAIN = 5e-5
"""eV per atom. A relaxation ends when the next step promises less."""
FINEST_GAIN = 1e-7
BLUR = 2e-6
"""eV per atom: about how much single precision blurs a potential's energies."""
MAX_CALLS = 400
MAX_MOVE, MAX_STRAIN = 0.25, 0.06
"""The longest step: in Å for an atom, and as a strain. Longer ones can jump over a barrier."""
SOFTEST = 0.3
"""eV/Å². The springs are not trusted with softer modes; only measured curvature is."""
FLATTEST = 1e-4
"""eV/Å². Each damped step softens a mode fivefold, so many would end in a singular matrix."""
MEMORY = 40
"""How many past steps correct the springs."""
VOLUME_FACTOR = 3


@dataclass(frozen=True, eq=False)
class Minimum:
    structure: Structure
    energy: float
    problem: str
    force_calls: int
    steps: np.ndarray
    """The last steps, as rows."""
    surprises: np.ndarray
    """The change of gradient over each, less what the springs expect."""


def corrected(hessian: np.ndarray, steps: np.ndarray, surprises: np.ndarray) -> np.ndarray:
    """The springs' Hessian, made positive, and updated with the curvature met along past steps.

    The update is BFGS with Powell's damping (Nocedal and Wright, Numerical Optimization, 18.3).
    """
    changes = steps @ hessian + surprises
    hessian, damped = _stiffened(hessian, SOFTEST), False
    for step, change in zip(steps, changes, strict=True):
        expected = hessian @ step
        assumed, measured = step @ expected, step @ change
        if measured < 0.2 * assumed:
            share, damped = 0.8 * assumed / (assumed - measured), True
            change, measured = share * change + (1 - share) * expected, 0.2 * assumed
        hessian += np.transpose([change / measured, -expected / assumed]) @ [change, expected]
    return _stiffened(hessian, FLATTEST) if damped else hessian


def _stiffened(hessian: np.ndarray, least: float) -> np.ndarray:
    """A copy with each negative curvature turned positive, and none below `least`."""
    try:
        np.linalg.cholesky(hessian - least * np.eye(len(hessian)))  # the quick test
    except np.linalg.LinAlgError:
        values, vectors = eigh(hessian, subset_by_value=(-np.inf, least))
        return hessian + (vectors * (np.maximum(-values, least) - values)) @ vectors.T
    return hessian.copy()


class _Point(NamedTuple):
    pairs: Pairs
    energy: float
    gradient: np.ndarray


class _Descent:
    """One relaxation. Its steps and gradients are in the coordinates of `basis`."""

    def __init__(self, basis: csr_array, potential: Potential, springs: Springs) -> None:
        self.basis, self.potential, self.springs = basis, potential, springs
        self.calls = 0
        self.history: list[tuple[np.ndarray, np.ndarray, np.ndarray]] = []
        """Each step, its change of gradient, and the matrix by which springs would give that."""

    def evaluate(self, structure: Structure) -> _Point:
        self.calls += 1
        energy, forces, stress = self.potential(structure)
        return _Point(Pairs(structure), energy, structure.gradient(forces, stress) @ self.basis)

    def memory(self) -> tuple[np.ndarray, np.ndarray]:
        """The past steps and their surprises."""
        table = self.springs.stiffness.values.ravel()
        shape = len(self.history), self.basis.shape[1]
        steps = [step for step, _, _ in self.history]
        surprises = [change - response @ table for _, change, response in self.history]
        return np.reshape(steps, shape), np.reshape(surprises, shape)

    def newton(
        self, pairs: Pairs, gradient: np.ndarray, reach: float = 1
    ) -> tuple[np.ndarray, float]:
        """The step to the expected minimum, and its length as a share of the longest allowed.

        No more than the share `reach` will be taken.
        """
        step, length = np.zeros_like(gradient), 0.0
        for _ in range(2):  # springs stiffen as they shorten, so look again from halfway
            taken = self.basis @ step * reach / max(length, reach)
            hessian = (
                self.basis.T @ pairs.hessian(self.springs.stiffness.values, taken) @ self.basis
            )
            step = -np.linalg.solve(corrected(hessian, *self.memory()), gradient)
            displacements, strain = pairs.structure.split(self.basis @ step)
            farthest = np.linalg.norm(displacements, axis=1).max()
            length = float(max(farthest / MAX_MOVE, np.linalg.norm(strain, 2) / MAX_STRAIN))
            if length < 0.1:
                break
        return step, length

    def response(self, pairs: Pairs, step: np.ndarray) -> np.ndarray:
        return self.basis.T @ pairs.response(self.basis @ step, len(self.springs.stiffness.values))

    def advance(self, point: _Point, step: np.ndarray) -> _Point:
        """Take a step, and learn from it."""
        new = self.evaluate(point.pairs.structure.moved(self.basis @ step))
        change, response = new.gradient - point.gradient, self.response(point.pairs, step)
        self.springs.stiffness.learn(response, change, _noise(step))
        self.history = [*self.history[1 - MEMORY :], (step, change, response)]
        return new

    def leap(self, start: Structure, guess: np.ndarray) -> _Point | None:
        """The point that a guessed step leads to, unless the forces there belie the guess."""
        point = self.evaluate(start.moved(self.basis @ guess))
        correction, _ = self.newton(point.pairs, point.gradient)
        return point if np.linalg.norm(correction) < np.linalg.norm(guess) / 2 else None

    def run(self, point: _Point, gain: float) -> tuple[_Point, np.ndarray, str]:
        """The lowest point, the sum of the steps that lead there, and any problem."""
        start, reach, path = point.pairs.structure, 1.0, np.zeros_like(point.gradient)
        while self.calls < MAX_CALLS:
            step, length = self.newton(point.pairs, point.gradient, reach)
            # A long descent has soft modes, in which the promise is too low.
            caution = np.clip((self.calls / 3) ** 2, 1, 100) if self.history else np.inf
            if -point.gradient @ step / 2 < max(gain / caution, FINEST_GAIN) * len(start):
                return point, path, ""
            step *= reach / max(length, reach)
            new = self.advance(point, step)
            if new.energy > point.energy + BLUR * len(start):
                reach = max(min(length, reach) / 2, 1e-3)
                continue
            point, path, reach = new, path + step, min(2 * reach, 1.0)
            if problem := _lost_volume(point.pairs.structure, start):
                return point, path, problem
        return point, path, f"not converged after {self.calls} force calls"


def minimise(
    start: Structure,
    symmetry: Symmetry,
    potential: Potential,
    springs: Springs,
    gain: float = GAIN,
    foresee: bool = True,
) -> Minimum:
    """Go downhill from `start`, keeping its symmetry, until less than `gain` eV per atom is left.

    `springs` learns from every step. With `foresee`, it also learns where relaxations end, and
    once it has foreseen that well, the first force call is made there and not at the start.
    """
    descent, pairs = _Descent(symmetry.basis, potential, springs), Pairs(start)
    pull = symmetry.basis.T @ pairs.pull(len(springs.tension.values))
    guess, length = descent.newton(pairs, pull @ springs.tension.values)
    point = descent.leap(start, guess) if foresee and springs.foresees and length < 2 else None
    first = guess * (point is not None)
    point, path, problem = descent.run(point or descent.evaluate(start), gain)
    path += first
    if foresee and not problem and path.any():
        gradient = -descent.response(pairs, path) @ springs.stiffness.values.ravel()
        springs.tension.learn(pull, gradient, _noise(path))
        springs.score(guess, path)
    problem = _collision(point.pairs) or problem
    steps, surprises = (part @ symmetry.basis.T for part in descent.memory())
    return Minimum(point.pairs.structure, point.energy, problem, descent.calls, steps, surprises)


def _noise(step: np.ndarray) -> float:
    return NOISE * float(np.sqrt(np.mean(step**2))) + 1e-4


def _lost_volume(structure: Structure, start: Structure) -> str:
    if structure.volume < start.volume / VOLUME_FACTOR:
        return f"collapsed to less than 1/{VOLUME_FACTOR} of its volume"
    if structure.volume > start.volume * VOLUME_FACTOR:
        return f"swelled to more than {VOLUME_FACTOR} times its volume"
    return ""


def _collision(pairs: Pairs) -> str:
    close, numbers = pairs.bonds.take(pairs.bonds.distances < 2), pairs.structure.numbers
    for i, j, distance in zip(close.i, close.j, close.distances, strict=True):
        one, other = SYMBOLS[numbers[i]], SYMBOLS[numbers[j]]
        if distance < contact_limit(one, other):
            return f"collapsed: {one} and {other} are {distance:.2f} Å apart"
    return ""
