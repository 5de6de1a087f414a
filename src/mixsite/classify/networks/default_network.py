"""Train and calibrate the network that `classifier` runs."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax

from mixsite.accelerator import load_keras
from mixsite.classify.classifier import POOLING_FLOOR, Classifier
from mixsite.classify.geometry.elements import element_data
from mixsite.classify.networks.examples import Examples
from mixsite.classify.networks.novelty import fit_familiar
from mixsite.classify.networks.results import Result
from mixsite.classify.networks.training import (
    confusion,
    fit,
    require_compounds,
    split_masks,
    standardisation,
)
from mixsite.classify.settings import DEFAULT_NETWORK, DefaultNetwork, Split
from mixsite.errors import MixsiteError

if TYPE_CHECKING:
    from keras import Model

WEIGHT_DECAY = 0.05
LABEL_SMOOTHING = 0.02
"""The rules mislabel a few borderline crystals, which would otherwise decide when to stop."""


def train_default_network(
    examples: Examples, settings: DefaultNetwork, split: Split
) -> tuple[Classifier, Result]:
    """The calibrated network, and its results on the test compounds."""
    training, validation, test = masks = split_masks(examples.combinations, split)
    require_compounds(masks, DEFAULT_NETWORK)
    types, targets = np.unique(examples.labels, return_inverse=True)
    # The slots hold the same kinds of atom in turn, so a few of them describe all.
    sample = examples.atoms[training, :4].reshape(-1, examples.atoms.shape[2])
    mean, scale = standardisation(sample, floor=0.1)
    inputs = [examples.atoms, examples.shares]
    start = Classifier.load(settings.start) if settings.start else None
    if start and (list(start.types), start.weights[1].shape[1]) != (list(types), settings.width):
        raise MixsiteError(
            f"{settings.start}: has other types or another width than the network to be trained. "
            "Remove classification.default_network.start."
        )
    members: list[list[np.ndarray]] = []
    epochs = []
    for seed in range(settings.seed, settings.seed + settings.members):
        load_keras().utils.set_random_seed(seed)
        model = _build(examples.atoms.shape[1:], len(types), mean, scale, settings)
        if start is not None:
            kernel, bias, *rest = (w[len(members) % len(w)] for w in start.weights)
            unfolded = [kernel * scale[:, None], bias + mean @ kernel, *rest]
            for variable, value in zip(model.trainable_weights, unfolded, strict=True):
                variable.assign(value.astype(np.float32))
        epochs.append(fit(model, inputs, targets, masks, settings, WEIGHT_DECAY, LABEL_SMOOTHING))
        kernel, bias, *rest = (np.array(array.numpy()) for array in model.trainable_weights)
        members.append([kernel / scale[:, None], bias - mean / scale @ kernel, *rest])
    weights = [np.stack(layer) for layer in zip(*members, strict=True)]
    raw = Classifier(types.tolist(), element_data().electronegativity, weights)

    def logits(mask: np.ndarray) -> np.ndarray:
        batches = np.array_split(np.flatnonzero(mask), mask.sum() // 1024 + 1)
        return np.vstack([raw.logits(examples.atoms[b], examples.shares[b]) for b in batches])

    held_out = validation & examples.original
    temperature = _temperature(logits(held_out), targets[held_out])
    tested = test & examples.original
    result: Result = {
        "types": list(raw.types),
        "epochs": epochs,
        "training_compounds": int((training & examples.original).sum()),
        "temperature": temperature,
        "confusion": confusion(targets[tested], logits(tested).argmax(axis=1), len(types)).tolist(),
    }
    calibrated = [*weights[:-2], *(array / temperature for array in weights[-2:])]
    familiar = fit_familiar(
        examples.atoms[training], examples.atoms[held_out], examples.shares[held_out], scale
    )
    return replace(raw, weights=calibrated, familiar=familiar), result


def _build(
    shape: tuple[int, ...],
    outputs: int,
    mean: np.ndarray,
    scale: np.ndarray,
    settings: DefaultNetwork,
) -> "Model":
    """The Keras form of one member of `Classifier`."""
    keras = load_keras()
    layers, ops = keras.layers, keras.ops
    atoms, shares = keras.Input(shape), keras.Input(shape[:1])
    hidden = layers.Normalization(mean=mean, variance=scale**2)(atoms)
    for _ in range(2):
        hidden = layers.Dense(settings.width, activation="silu")(hidden)
    weighted = hidden * ops.expand_dims(shares, -1)
    rms = ops.sqrt(ops.sum(weighted * hidden, axis=1) + POOLING_FLOOR)
    pooled = layers.Dropout(settings.dropout)(ops.concatenate([ops.sum(weighted, axis=1), rms], 1))
    logits = layers.Dense(outputs)(layers.Dense(settings.width, activation="silu")(pooled))
    return keras.Model([atoms, shares], logits)


def _temperature(logits: np.ndarray, targets: np.ndarray) -> float:
    """The divisor of the logits that makes the held-out labels likeliest.

    The targets are softened by one pseudo-error, so that a small validation set with no mistakes
    does not make the network certain of everything.
    """
    doubt = 1 / (len(targets) + 2)
    wanted = (1 - doubt) * np.eye(logits.shape[1])[targets] + doubt / logits.shape[1]
    best = minimize_scalar(
        lambda t: -(wanted * log_softmax(logits / t, axis=1)).sum(), bounds=(0.25, 10)
    )
    return float(best.x)
