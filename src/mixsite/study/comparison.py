"""Fit each model to a compound's energies, measure its error, and predict every configuration."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mixsite.lattice.configurations import Configurations
from mixsite.lattice.orderings import Orderings
from mixsite.models.base import EnergyModel
from mixsite.models.cluster.estimator import ClusterModel
from mixsite.models.evaluation import ConstantModel, Evaluation, evaluate
from mixsite.models.registry import make_model
from mixsite.outputs import Files
from mixsite.report.results import Results
from mixsite.study.setup import Setup


def descriptor_file(setup: Setup, name: str) -> Files:
    from mixsite.descriptors.storage import write_descriptor

    settings = vars(setup.outline.settings.descriptors)[name]
    return {f"descriptors/{name}.npz": partial(write_descriptor, setup.listed, name, settings)}


def fit_model(setup: Setup, results: Results, name: str) -> Files:
    settings, (family, _, descriptor) = setup.outline.settings, name.partition("-")
    options: dict[str, Any] = {}
    if family == "krr" and results.folder:
        options["prepared"] = str(results.folder / f"descriptors/{descriptor}.npz")
    elif family in ("krr", "hdnn"):
        options["descriptor_settings"] = vars(settings.descriptors)[descriptor or "acsf"]
    if family in ("hdnn", "cgcnn") and results.folder:
        # No rule declares this folder, so it outlives a job that ran out of time.
        options["checkpoint"] = Path(results.folder, "models", name, "checkpoints")
    model = make_model(name, settings.models.of_model(name), **options)
    evaluation = _evaluate(model, setup, results)
    if family == "cluster":  # It learns from the potential too.
        model = ClusterModel.from_posterior(results.expansions()["energy"], settings.models.cluster)
    else:
        model.fit(*_training_set(setup.listed, results))
    energies, std = model.predict(setup.listed, return_std=True)
    files: Files = {
        "model.npz": model,
        "predictions.parquet": pd.DataFrame(
            {"id": setup.listed.ids, "energy": energies, "std": std}
        ),
        "errors.csv": evaluation.errors,
        "held_out.csv": evaluation.predictions,
        "learning_curve.csv": evaluation.curve,
    }
    return {f"models/{name}/{file}": content for file, content in files.items()}


def compare_models(setup: Setup, results: Results) -> Files:
    """Put the models' tables together, after those of a predictor that ignores the ordering."""
    constant = _evaluate(ConstantModel(), setup, results)

    def together(first: pd.DataFrame, table: str) -> pd.DataFrame:
        others = (results.table(f"models/{name}/{table}") for name in setup.outline.models)
        return pd.concat([first, *others], ignore_index=True)

    return {
        "model_errors.csv": together(constant.errors, "errors"),
        "models/held_out.csv": together(constant.predictions, "held_out"),
        "models/learning_curves.csv": together(constant.curve, "learning_curve"),
    }


def _evaluate(model: EnergyModel, setup: Setup, results: Results) -> Evaluation:
    settings, (known, energies) = (
        setup.outline.settings.models,
        _training_set(setup.listed, results),
    )
    return evaluate(model, known, energies, folds=settings.folds, curve=settings.learning_curves)


def _training_set(
    listed: Configurations, results: Results
) -> tuple[Configurations | Orderings, np.ndarray]:
    """The orderings whose energies are from DFT or, if none is, from the potential."""
    known = results.data.best_energies
    rows = listed.rows(known.orderings.ids, missing_ok=True)
    if (rows < 0).any():
        return known.orderings, known.values
    return listed[np.sort(rows)], known.values[np.argsort(rows)]
