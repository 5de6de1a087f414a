"""Fit the cluster model of the energy, and one of each other property."""

from dataclasses import replace

import pandas as pd

from mixsite.files import safe_name
from mixsite.learning.training_data import TrainingData
from mixsite.models.cluster.estimator import ClusterModel
from mixsite.models.cluster.inspection import COLUMNS, interactions
from mixsite.models.cluster.posterior import fit_posterior
from mixsite.models.cluster.settings import ClusterSettings
from mixsite.outputs import Files


def fit_expansions(data: TrainingData, settings: ClusterSettings) -> Files:
    """A model for each property that has values of more than one ordering."""
    files: Files = {"interactions.csv": pd.DataFrame(columns=COLUMNS)}
    for observations in data.energies, *data.properties:
        if len(set(observations.orderings.ids)) > 1:
            posterior = replace(fit_posterior(observations, settings), potential=data.potential)
            model = ClusterModel.from_posterior(posterior, settings)
            files[f"expansions/{safe_name(observations.name)}.npz"] = model
            if observations is data.energies:
                files["interactions.csv"] = interactions(posterior)
    return files
