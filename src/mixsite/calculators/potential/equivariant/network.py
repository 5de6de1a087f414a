"""A network's energy, forces and stress, and the parts from which both makers build theirs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from mixsite.calculators.potential.equivariant.convolution import PATHS, Degrees
from mixsite.calculators.potential.equivariant.edges import Edges, tabulate
from mixsite.calculators.potential.equivariant.layer import Layer, Path
from mixsite.calculators.potential.structure import Forces, Structure


@dataclass(frozen=True, eq=False)
class Network:
    cutoff: float
    """In Å."""
    elements: dict[int, int]
    """By atomic number, the element's row in the next three arrays."""
    embedding: np.ndarray
    """(elements, channels): an atom's first features."""
    readout: np.ndarray
    """(elements, channels): eV per unit of its last features."""
    shift: np.ndarray
    """(elements,) in eV."""
    layers: list[Layer]

    def __call__(self, structure: Structure) -> Forces:
        rows = [self.elements[number] for number in structure.numbers.tolist()]
        edges = Edges(structure, self.cutoff)
        x, tapes = [self.embedding[rows, None].astype(np.float32)], []
        for layer in self.layers:
            x, tape = layer.forward(x, edges)
            tapes.append(tape)
        readout = self.readout[rows, None]
        energy = (x[0] * readout).sum(dtype=float) + self.shift[rows].sum(dtype=float)
        d_x = [readout.astype(np.float32)]
        for layer in reversed(self.layers):
            d_x = layer.backward(d_x, tapes.pop(), edges)
        return Forces(float(energy), *edges.forces_and_stress())


def paths_between(inputs: int, harmonics: int, outputs: int) -> list[Degrees]:
    """The paths among so many degrees of each kind, by input, then harmonic, then output."""
    return [path for path in PATHS if np.less(path, (inputs, harmonics, outputs)).all()]


def polynomial_envelope(lengths: np.ndarray, cutoff: float, power: float) -> np.ndarray:
    """Falls smoothly from 1 to 0 at the cutoff (Gasteiger et al., arXiv:2003.03123)."""
    x, p = lengths / cutoff, power
    return 1 - x**p * ((p + 1) * (p + 2) / 2 - p * (p + 2) * x + p * (p + 1) / 2 * x**2)


def radial_paths(
    degrees: Sequence[Degrees],
    channels: Sequence[int],
    cutoff: float,
    frequencies: np.ndarray,
    envelope: Callable[[np.ndarray], np.ndarray],
    matrices: Sequence[np.ndarray],
) -> list[Path]:
    """Paths whose radial weights are a perceptron's outputs, taken in the order of `degrees`.

    Its inputs are Bessel functions of these frequencies in 1/Å, times the envelope. `matrices` are
    its weights, with a SiLU between them. `channels` are those of the features, by degree.
    """

    def hidden(lengths: np.ndarray) -> np.ndarray:
        scales = 2 / cutoff * envelope(lengths) / lengths
        values = np.sin(np.outer(lengths, frequencies)) * scales[:, None]
        for matrix in matrices[:-1]:
            values = values @ matrix
            values = values * (1 + np.tanh(values / 2)) / 2
        return values

    cubics = tabulate(hidden, cutoff)
    weights = (cubics.reshape(-1, cubics.shape[2]) @ matrices[-1]).reshape(len(cubics), 4, -1)
    ends = np.cumsum([channels[path[0]] for path in degrees])
    return list(map(Path, degrees, np.split(weights, ends[:-1], axis=2)))
