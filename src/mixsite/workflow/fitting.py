"""Fit one model to a compound's energies, measure its error, and predict every configuration."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mixsite.config import ModelSettings
from mixsite.descriptors.settings import settings_for
from mixsite.files import atomic_path
from mixsite.lattice.configurations import Configurations
from mixsite.lattice.orderings import Orderings
from mixsite.models.evaluation import ConstantModel, Evaluation, evaluate
from mixsite.models.registry import load_model, make_model
from mixsite.orderings.storage import read_configurations
from mixsite.tables import write_csv
from mixsite.workflow.job import RuleFiles
from mixsite.workflow.known import Known
from mixsite.workflow.recorded import load


def fit_model(name: str, inputs: RuleFiles, output: RuleFiles) -> None:
    configurations = read_configurations(inputs.configurations)
    known, energies = _training_set(configurations, inputs.known)
    settings, family = ModelSettings(**load(inputs.settings)), name.partition("-")[0]
    options: dict[str, Any] = {}
    if family == "krr":
        options["prepared"] = inputs.descriptor
    if family == "hdnn":
        options["descriptor_settings"] = settings_for("acsf", load(inputs.descriptor))
    if family in ("hdnn", "cgcnn"):
        # No rule declares this folder, so it outlives a job that ran out of time.
        options["checkpoint"] = Path(output.model).with_name("checkpoints")
    model = make_model(name, settings.of_model(name), **options)

    evaluation = evaluate(
        model, known, energies, folds=settings.folds, curve=settings.learning_curves
    )
    _write_tables([evaluation], output)
    if family == "cluster":  # It learns from the potential too.
        model = load_model(Path(inputs.descriptor) / "energy.npz")
    else:
        model.fit(known, energies)
    model.save(output.model)
    predicted, std = model.predict(configurations, return_std=True)
    with atomic_path(output.predictions) as scratch:
        pd.DataFrame({"id": configurations.ids, "energy": predicted, "std": std}).to_parquet(
            scratch
        )
    print(evaluation.errors.to_string(index=False))


def compare_models(inputs: RuleFiles, output: RuleFiles) -> None:
    """Put the models' tables together, after those of a predictor that ignores the ordering."""
    configurations = read_configurations(inputs.configurations)
    known, energies = _training_set(configurations, inputs.known)
    settings = ModelSettings(**load(inputs.settings))
    constant = evaluate(
        ConstantModel(), known, energies, folds=settings.folds, curve=settings.learning_curves
    )
    others = [
        Evaluation(*(pd.read_csv(path, float_precision="round_trip") for path in paths))
        for paths in zip(inputs.errors, inputs.held_out, inputs.curve, strict=True)
    ]
    _write_tables([constant, *others], output)


def _write_tables(evaluations: list[Evaluation], output: RuleFiles) -> None:
    write_csv(pd.concat([one.errors for one in evaluations]), output.errors)
    write_csv(pd.concat([one.predictions for one in evaluations]), output.held_out)
    write_csv(pd.concat([one.curve for one in evaluations]), output.curve)


def _training_set(
    configurations: Configurations, path: str
) -> tuple[Configurations | Orderings, np.ndarray]:
    """The orderings whose energies are from DFT or, if none is, from the potential."""
    known = Known.read(path).primary
    rows = configurations.rows(known.orderings.ids, missing_ok=True)
    if (rows < 0).any():
        return known.orderings, known.values
    return configurations[np.sort(rows)], known.values[np.argsort(rows)]
