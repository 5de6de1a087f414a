"""The paper's networks on Wyckoff-site features, and the experiments of its tables 2 to 5."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from sklearn.linear_model import RidgeCV
from sklearn.metrics import mean_squared_error

from mixsite.accelerator import load_keras
from mixsite.classify.networks.results import COLUMNS, Cell, Result
from mixsite.classify.networks.training import (
    confusion,
    fit,
    require_compounds,
    scores,
    split_masks,
    standardisation,
)
from mixsite.classify.rules.labels import matched_sample
from mixsite.classify.settings import OTHER, SiteNetwork, Split
from mixsite.classify.site_features import DENSITY, LOCAL, feature_blocks

if TYPE_CHECKING:
    from keras import Model

# Table 4: the type, its space group, and the independent lattice parameters.
LATTICES = {
    "simple cubic perovskite": ("perovskite", 221, "a"),
    "double cubic perovskite": ("perovskite", 225, "a"),
    "garnet": ("garnet", 230, "a"),
    "spinel": ("spinel", 227, "a"),
    "orthorhombic perovskite": ("perovskite", 62, "abc"),
    "trigonal perovskite": ("perovskite", 167, "ac"),
    "tetragonal Ruddlesden-Popper": ("layered_perovskite", 139, "ac"),
}
FEWEST_TO_REGRESS = 5


def train_site_network(
    name: str, compounds: pd.DataFrame, settings: SiteNetwork, split: Split
) -> tuple["Model", Result]:
    """A Keras model from raw features to logits, and its results.

    `compounds` is the table of `labels.label_compounds`.
    """
    types = [*sorted(set(settings.types) - {OTHER}), OTHER]
    table = compounds[compounds["sites"] <= settings.sites]
    labels = table[settings.labels].where(table[settings.labels].isin(types), OTHER)
    used = matched_sample(table, labels).to_numpy()
    sides = split_masks(table["combination"].tolist(), split)
    training, validation, test = masks = [used & mask for mask in sides]
    require_compounds(masks, name)

    blocks = feature_blocks(table, settings.sites, settings.extra_features)
    features = np.hstack(list(blocks.values())).astype(np.float32)
    block_of = np.repeat(list(blocks), [block.shape[1] for block in blocks.values()])
    targets = labels.map(types.index).to_numpy()
    mean, scale = standardisation(features[training], floor=0.01)
    model = _build(len(types), mean, scale, settings)
    epochs = fit(model, features, targets, masks, settings)

    def without(*hidden: str) -> np.ndarray:
        """Hidden features are zero after standardisation."""
        return np.where(np.isin(block_of, hidden), mean, features).astype(np.float32)

    def tested(inputs: np.ndarray) -> np.ndarray:
        answers = _apply(model, inputs[test]).argmax(axis=1)
        return confusion(targets[test], answers, len(types))

    probabilities = _apply(lambda x: load_keras().ops.softmax(model(x)), features)
    answers = np.array(types)[probabilities.argmax(axis=1)]
    unseen = ~table["combination"].isin(table["combination"][training | validation]).to_numpy()
    table = table.assign(label=labels, answer=answers, probability=probabilities.max(axis=1))
    retrieved = table[unseen & (labels == OTHER) & (answers != OTHER)]
    recalled = (table["answer"] == OTHER)[unseen & ~used].groupby(table["sites"])
    last_hidden = load_keras().Model(model.inputs[0], model.layers[-1].input)
    return model, {
        "types": types,
        "epochs": epochs,
        "training_compounds": int(training.sum()),
        "confusion": tested(features).tolist(),
        "unused_others": [
            {"sites": int(sites), "compounds": len(group), "recall": float(group.mean())}
            for sites, group in recalled
        ],
        "retrieved": retrieved[COLUMNS["retrieved"]].to_dict("records"),
        "lattices": _regress_lattices(
            table, without(LOCAL, DENSITY), last_hidden, training | validation, test
        ),
        "ablation": [
            {"hidden": block, "precision": np.nanmean(scores(tested(without(block)))["precision"])}
            for block in ["nothing", *blocks]
        ],
    }


def _build(outputs: int, mean: np.ndarray, scale: np.ndarray, settings: SiteNetwork) -> "Model":
    keras = load_keras()
    keras.utils.set_random_seed(settings.seed)
    features = keras.Input(mean.shape)
    hidden = keras.layers.Normalization(mean=mean, variance=scale**2)(features)
    for width in settings.hidden:
        hidden = keras.layers.Dense(width, activation="tanh")(hidden)
        hidden = keras.layers.Dropout(settings.dropout)(hidden)
    return keras.Model(features, keras.layers.Dense(outputs)(hidden))


def _apply(model: "Model", inputs: np.ndarray) -> np.ndarray:
    """Called directly, since `predict` traces a new graph for every shape."""
    batches = np.array_split(inputs, len(inputs) // 4096 + 1)
    return np.vstack([load_keras().ops.convert_to_numpy(model(batch)) for batch in batches])


def _regress_lattices(
    table: pd.DataFrame, inputs: np.ndarray, layer: "Model", fitted: np.ndarray, test: np.ndarray
) -> list[dict[str, Cell]]:
    """Lattice parameters as linear functions of the last hidden layer. No outlier is dropped."""
    rows: list[dict[str, Cell]] = []
    for name, (label, group, axes) in LATTICES.items():
        family = ((table["label"] == label) & (table["space_group"] == group)).to_numpy()
        known, unknown = family & fitted, family & test
        if known.sum() < FEWEST_TO_REGRESS or not unknown.any():
            continue
        (x, y), (test_x, test_y) = (
            (_apply(layer, inputs[mask]).astype(float), table.loc[mask, list(axes)].to_numpy())
            for mask in (known, unknown)
        )
        # With more nodes than compounds, least squares interpolates and predicts wildly: the
        # paper's outliers. The ridge, chosen on the fitted compounds alone, prevents that.
        line = RidgeCV(np.logspace(-2, 3, 11)).fit(x, y)
        rows.append(
            {
                "structure": name,
                "parameters": " ".join(axes),
                "fitted": len(y),
                "tested": len(test_y),
                "r2_fit": float(line.score(x, y)),
                "mse_fit": float(mean_squared_error(y, line.predict(x))),
                "mse_test": float(mean_squared_error(test_y, line.predict(test_x))),
                "mse_test_of_mean": float(np.mean((y.mean(axis=0) - test_y) ** 2)),
            }
        )
    return rows
