"""One layer of a network like NequIP, forwards and backwards.

Features are lists, by degree l, of arrays (atoms, 2l + 1, channels). Linear maps are lists of one
matrix per degree. Names that start with d_ are the energy's derivatives.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mixsite.calculators.potential.equivariant.convolution import (
    PATHS,
    Degrees,
    convolve,
    convolve_back,
)
from mixsite.calculators.potential.equivariant.edges import Edges
from mixsite.calculators.potential.equivariant.lanes import WIDTH

Features = list[np.ndarray]
Linear = list[np.ndarray]


class Path(NamedTuple):
    degrees: Degrees
    radial: np.ndarray
    """(knots, 4, channels), as `tabulate` gives them."""


class _Step(NamedTuple):
    """A path as the kernels take it."""

    degrees: Degrees
    number: int
    radial: np.ndarray
    offset: int


@dataclass(frozen=True)
class Tape:
    """What the way back needs of the way there."""

    sent: Features
    totals: list[np.ndarray]
    """What each path's `convolve` returned."""
    normed: Features
    """The features that are gated, before the norm's weights."""
    scale: np.ndarray | float
    """The factor by which the norm scaled each atom's features."""
    active: np.ndarray
    slope: np.ndarray
    """The activation of the scalars, and its derivative by them."""


class Layer:
    """Mixes channels, gathers from the neighbours, mixes again, adds its input, and gates."""

    def __init__(
        self,
        before: Linear,
        paths: Sequence[Path],
        after: Linear,
        skip: Linear,
        gain: float,
        norm: Sequence[np.ndarray] = (),
    ) -> None:
        """`after` takes the outputs of `paths`, in their order within each degree.

        `gain` scales the gate's SiLU. With a `norm`, a weight per degree and channel, each atom's
        features are divided by their root mean square before the gate.
        """
        self.before = _single(_padded(matrix, 1) for matrix in before)
        self.steps: list[_Step] = []
        rows: list[list[np.ndarray]] = [[] for _ in after]
        taken = [0] * len(after)
        for degrees, radial in paths:
            target, channels = degrees[2], radial.shape[2]
            blocks = _padded(radial, 2).reshape(len(radial), 4, -1, WIDTH).swapaxes(1, 2)
            offset = sum(map(len, rows[target]))
            self.steps.append(_Step(degrees, PATHS.index(degrees), _single([blocks])[0], offset))
            rows[target].append(_padded(after[target][taken[target] :][:channels], 0))
            taken[target] += channels
        self.after = _single(map(np.vstack, rows))
        self.skip, self.normalises = _single(skip), bool(norm)
        norm = norm or [np.ones(matrix.shape[1]) for matrix in after]
        gates = [matrix.shape[1] for matrix in after[1:]]
        passed = after[0].shape[1] - sum(gates)
        # A gate multiplies its channel, and so may as well carry that channel's weight.
        self.weights, self.gains = _single([norm[0], gain * np.r_[np.ones(passed), *norm[1:]]])
        ends = np.cumsum([0, passed, *gates]).tolist()
        self.parts = list(map(slice, ends[:-1], ends[1:]))
        """Of the scalars: those that go on as they are, then those that gate each degree."""

    def forward(self, x: Features, edges: Edges) -> tuple[Features, Tape]:
        sent = _mix(x, self.before)
        gathered = [
            np.zeros((len(x[0]), 2 * degree + 1, len(matrix)), np.float32)
            for degree, matrix in enumerate(self.after)
        ]
        totals = [
            convolve(number, edges.graphs[degree], radial, sent[source], gathered[target], offset)
            for (source, degree, target), number, radial, offset in self.steps
        ]
        normed = _add(_mix(gathered, self.after), _mix(x, self.skip))
        scale: np.ndarray | float = 1.0
        if self.normalises:
            shares = [_dot(part, part) * _balance(part, normed) for part in normed]
            scale = (np.sum(shares, axis=0) + 1e-12) ** -0.5
            normed = [part * scale for part in normed]
        scalars = normed[0] * self.weights
        sigmoid = 1 / (1 + np.exp(np.minimum(-scalars, 80)))
        silu = scalars * sigmoid
        active = silu * self.gains
        slope = (sigmoid + silu * (1 - sigmoid)) * (self.gains * self.weights)
        scalars, *gates = (active[..., part] for part in self.parts)
        out = [scalars, *map(np.multiply, gates, normed[1:])]
        return out, Tape(sent, totals, normed, scale, active, slope)

    def backward(self, d_out: Features, tape: Tape, edges: Edges) -> Features:
        d_gates = [
            part.sum(1, keepdims=True) for part in map(np.multiply, d_out[1:], tape.normed[1:])
        ]
        d_summed = [np.concatenate([d_out[0], *d_gates], axis=2) * (tape.slope * tape.scale)]
        gates = tape.active * tape.scale
        d_summed += map(np.multiply, (gates[..., part] for part in self.parts[1:]), d_out[1:])
        if self.normalises:
            pull = -np.sum(list(map(_dot, d_summed, tape.normed)), axis=0)
            _add(d_summed, [part * (pull * _balance(part, tape.normed)) for part in tape.normed])
        d_gathered = _mix(d_summed, [matrix.T for matrix in self.after])
        d_sent = [np.zeros_like(part) for part in tape.sent]
        for step, totals in zip(self.steps, tape.totals, strict=True):
            (source, degree, target), number, radial, offset = step
            inputs = number, edges.graphs[degree], radial, tape.sent[source], d_gathered[target]
            convolve_back(*inputs, offset, totals, d_sent[source], edges.derivatives[degree])
        d_x = _mix(d_sent, [matrix.T for matrix in self.before])
        return _add(d_x, _mix(d_summed, [matrix.T for matrix in self.skip]))


def _mix(features: Features, matrices: Linear) -> Features:
    """Each degree's channels times its matrix, for the degrees that have one."""
    return [
        (part.reshape(-1, len(matrix)) @ matrix).reshape(*part.shape[:2], -1)
        for part, matrix in zip(features, matrices, strict=False)
    ]


def _add(features: Features, others: Features) -> Features:
    """In place, for the degrees that `others` has."""
    for part, other in zip(features, others, strict=False):
        part += other
    return features


def _dot(part: np.ndarray, other: np.ndarray) -> np.ndarray:
    """(atoms, 1, 1), over one degree's components and channels."""
    return part.reshape(len(part), 1, -1) @ other.reshape(len(part), -1, 1)


def _balance(part: np.ndarray, features: Features) -> float:
    """The weight of one degree's squares in Nequix's norm."""
    return 1 / (part.shape[1] ** 2 * len(features))


def _padded(array: np.ndarray, axis: int) -> np.ndarray:
    """With zeros after the channels along this axis, to fill the last block of lanes."""
    widths = [(0, -size % WIDTH * (index == axis)) for index, size in enumerate(array.shape)]
    return np.pad(array, widths) if widths[axis][1] else array


def _single(arrays: Iterable[np.ndarray]) -> list[np.ndarray]:
    return [np.ascontiguousarray(array, np.float32) for array in arrays]
