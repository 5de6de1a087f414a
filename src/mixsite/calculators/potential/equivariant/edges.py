"""The bonds along which a network's atoms send messages, and the forces that these give."""

from collections.abc import Callable

import numpy as np

from mixsite.calculators.potential.equivariant.harmonics import DEGREES, harmonics
from mixsite.calculators.potential.equivariant.lanes import WIDTH
from mixsite.calculators.potential.structure import Structure

Graph = tuple[np.ndarray, np.ndarray, np.ndarray]
"""The pairs (two atoms and the range of their edges), each edge's knot, and a row for each edge:
its harmonics of one degree, and then its place between that knot and the next."""
SPACING = 0.025
"""Å between the knots of the radial splines. SevenNet-0's kink at 4.5 Å falls on one."""
NEAREST = 0.2
"""Å: the first knot. No relaxation goes so close."""
_HERMITE = np.array([[1, 0, 0, 0], [0, 1, 0, 0], [-3, -2, 3, -1], [2, 1, -2, 1]])
"""Takes the value and slope at two knots to the coefficients of the cubic between them."""


def tabulate(function: Callable[[np.ndarray], np.ndarray], cutoff: float) -> np.ndarray:
    """(knots, 4, outputs): cubics that follow a function of the distance up to the cutoff."""
    knots = NEAREST + SPACING * np.arange(round((cutoff - NEAREST) / SPACING) + 2)
    # A tiny imaginary step gives the slope to full precision.
    both = function(knots + 1e-20j * SPACING)
    values, slopes = both.real, both.imag / 1e-20
    return _HERMITE @ np.stack([values[:-1], slopes[:-1], values[1:], slopes[1:]], axis=1)


class Edges:
    """Each bond once, grouped by its pair of atoms. Lists go by the degree of the harmonics."""

    def __init__(self, structure: Structure, cutoff: float) -> None:
        bonds, self.structure = structure.bonds(cutoff), structure
        names = bonds.i * len(structure) + bonds.j
        order = np.argsort(names, kind="stable")
        self.bonds = bonds = bonds.take(order)
        bounds = np.flatnonzero(np.diff(names[order], prepend=-1, append=-1))
        firsts, ends = bounds[:-1], bounds[1:]
        pairs = np.column_stack([bonds.i[firsts], bonds.j[firsts], firsts, ends])
        # With equal numbers of images in a row, the processor foresees each loop's end.
        pairs = pairs[np.argsort(ends - firsts, kind="stable")]

        knots, place = np.divmod(np.maximum(bonds.distances - NEAREST, 0) / SPACING, 1)
        self.directions = np.array(bonds.vectors.T / bonds.distances, np.float32, order="C")
        y, self.gradients = harmonics(self.directions)
        tables = [
            np.vstack([y[degree**2 : (degree + 1) ** 2], place], dtype=np.float32).T.copy()
            for degree in DEGREES
        ]
        self.graphs = [(pairs, knots.astype(np.int64), table) for table in tables]
        self.derivatives = [np.zeros((*table.shape, WIDTH), np.float32) for table in tables]
        """The energy's by the graphs' rows, as the convolutions add them up, lane by lane."""

    def forces_and_stress(self) -> tuple[np.ndarray, np.ndarray]:
        """Once every convolution has added its derivatives."""
        ones = np.ones(WIDTH, np.float32)
        d_rows = [
            (part.reshape(-1, WIDTH) @ ones).reshape(part.shape[:2]) for part in self.derivatives
        ]
        d_y = np.vstack([part.T[:-1] for part in d_rows])
        d_lengths = np.sum([part.T[-1] for part in d_rows], axis=0, dtype=float) / SPACING
        across = np.einsum("ane,ne->ae", self.gradients, np.ascontiguousarray(d_y))
        across = across / self.bonds.distances
        along = d_lengths - (across * self.directions).sum(axis=0)
        d_vectors = across + along * self.directions
        atoms = len(self.structure)
        forces = [
            np.bincount(self.bonds.i, axis, atoms) - np.bincount(self.bonds.j, axis, atoms)
            for axis in d_vectors
        ]
        virial = d_vectors @ self.bonds.vectors
        return np.transpose(forces).astype(float), (virial + virial.T) / 2 / self.structure.volume
