"""Reads SevenNet (Park et al., doi:10.1021/acs.jctc.4c00190) from its makers' checkpoint."""

import re
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from mixsite.calculators.potential.equivariant.checkpoint import read_checkpoint
from mixsite.calculators.potential.equivariant.harmonics import coupling
from mixsite.calculators.potential.equivariant.layer import Layer, Linear, Path
from mixsite.calculators.potential.equivariant.network import (
    Network,
    paths_between,
    polynomial_envelope,
    radial_paths,
)

GAIN = 1.6791767923989418
"""e3nn scales its SiLU by this, to a mean square of 1 on a fixed sample of normal inputs."""


def read_sevennet(content: bytes) -> Network:
    checkpoint = read_checkpoint(content)
    config = checkpoint["config"]
    arrays = {name: array.astype(float) for name, array in checkpoint["model_state_dict"].items()}
    channels = [list(map(int, re.findall(r"(\d+)x", text))) for text in config["irreps_manual"]]

    def single(name: str, rows: int) -> np.ndarray:
        return arrays[f"{name}.linear.weight"].reshape(rows, -1) / rows**0.5

    hidden = single("reduce_input_to_hidden", channels[-1][0])
    readout = hidden @ single("reduce_hidden_to_energy", hidden.shape[1])
    return Network(
        config["cutoff"],
        elements=config["_type_map"],
        embedding=single("onehot_to_feature_x", len(config["_type_map"])),
        readout=np.outer(arrays["rescale_atomic_energy.scale"], readout),
        shift=arrays["rescale_atomic_energy.shift"],
        layers=[
            _layer(config, arrays, index, *channels[index : index + 2])
            for index in range(config["num_convolution_layer"])
        ],
    )


def _layer(
    config: dict[str, Any],
    arrays: dict[str, np.ndarray],
    index: int,
    inputs: list[int],
    outputs: list[int],
) -> Layer:
    def linear(name: str, rows: Sequence[int], columns: Sequence[int]) -> Linear:
        """The matrices of all degrees are stored as one flat array."""
        shapes = list(zip(rows, columns, strict=False))
        flat = np.split(arrays[f"{index}_{name}.linear.weight"], np.prod(shapes, 1).cumsum()[:-1])
        return [
            one.reshape(shape) / shape[0] ** 0.5 for one, shape in zip(flat, shapes, strict=True)
        ]

    name, cutoff, shape = f"{index}_convolution", config["cutoff"], config["cutoff_function"]
    envelope = partial(polynomial_envelope, cutoff=cutoff, power=shape["poly_cut_p_value"])
    if shape["cutoff_function_name"] == "XPLOR":
        envelope = partial(_xplor_envelope, cutoff=cutoff, onset=shape["cutoff_on"])
    depth = len(config["weight_nn_hidden_neurons"]) + 1
    stored = [arrays[f"{name}.weight_nn.layer{level}.weight"] for level in range(depth)]
    matrices = [one / len(one) ** 0.5 * (GAIN if level else 1) for level, one in enumerate(stored)]
    degrees = paths_between(len(inputs), config["lmax"] + 1, len(outputs))
    frequencies = arrays["edge_embedding.basis_function.coeffs"]
    paths = []
    for path, radial in radial_paths(degrees, inputs, cutoff, frequencies, envelope, matrices):
        # The sign of a coupling has changed between versions of e3nn, so the file has its own.
        key = f"{name}.convolution._compiled_main_left_right._w3j_{'_'.join(map(str, path))}"
        sign = np.sign(np.vdot(arrays[key], coupling(*path))) if key in arrays else 1
        paths.append(Path(path, sign * radial))
    gathered = np.bincount([path[2] for path in degrees], [inputs[path[0]] for path in degrees])
    gated = [sum(outputs), *outputs[1:]]
    after = linear("self_interaction_2", gathered.astype(int).tolist(), gated)
    return Layer(
        before=linear("self_interaction_1", inputs, inputs),
        paths=paths,
        after=[matrix / arrays[f"{name}.denominator"] for matrix in after],
        skip=linear("self_connection_intro", inputs, gated),
        gain=GAIN,
    )


def _xplor_envelope(lengths: np.ndarray, cutoff: float, onset: float) -> np.ndarray:
    """1 up to the onset, and from there a cubic in the squared length, down to 0."""
    x = (lengths**2 - onset**2) / (cutoff**2 - onset**2)
    return np.where(lengths.real < onset, 1, (1 - x) ** 2 * (1 + 2 * x))
