"""Reads Nequix (Koker et al., arXiv:2508.16067) from its makers' file.

That is a line of JSON, and then every array in NumPy's format, in the order in which it is used.
"""

import io
import json
import re
from collections.abc import Iterator
from functools import partial

import numpy as np

from mixsite.calculators.potential.equivariant.layer import Layer, Linear
from mixsite.calculators.potential.equivariant.network import (
    Network,
    paths_between,
    polynomial_envelope,
    radial_paths,
)

GAIN = 1.6765648
"""e3nn-jax scales its SiLU by this, to a mean square of 1 on normal inputs."""


def read_nequix(content: bytes) -> Network:
    file = io.BytesIO(content)
    config = json.loads(file.readline())

    def arrays(count: int) -> Iterator[np.ndarray]:
        return (np.load(file, allow_pickle=False).astype(float) for _ in range(count))

    def linear(degrees: int, factor: float = 1) -> Linear:
        return [factor * matrix / len(matrix) ** 0.5 for matrix in arrays(degrees)]

    cutoff, numbers = config["cutoff"], sorted(config["atomic_numbers"])
    hidden = list(map(int, re.findall(r"(\d+)x", config["hidden_irreps"])))
    frequencies = np.pi / cutoff * np.arange(1, config["radial_basis_size"] + 1)
    envelope = partial(polynomial_envelope, cutoff=cutoff, power=config["radial_polynomial_p"])
    (atom_energies,) = arrays(1)
    layers, inputs = [], [len(numbers)]
    for outputs in [hidden] * (config["n_layers"] - 1) + [hidden[:1]]:
        every = paths_between(len(inputs), config["lmax"] + 1, len(outputs))
        # Its features have a parity, which only these paths keep.
        degrees = sorted((path for path in every if sum(path) % 2 == 0), key=lambda path: path[2])
        matrices = list(arrays(config["radial_mlp_layers"] + 1))
        layers.append(
            Layer(
                paths=radial_paths(degrees, inputs, cutoff, frequencies, envelope, matrices),
                before=linear(len(inputs)),
                after=linear(len(outputs), config["avg_n_neighbors"] ** -0.5),
                skip=linear(min(len(inputs), len(outputs))),
                norm=list(arrays(len(outputs))),
                gain=GAIN,
            )
        )
        inputs = outputs
    (readout,) = linear(1, config["scale"])
    return Network(
        cutoff,
        elements={number: row for row, number in enumerate(numbers)},
        embedding=np.eye(len(numbers)),
        readout=np.tile(readout.T, (len(numbers), 1)),
        shift=atom_energies + config["shift"],
        layers=layers,
    )
