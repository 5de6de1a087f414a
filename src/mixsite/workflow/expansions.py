"""Fit the cluster model of the energy, and one of each other property."""

from dataclasses import replace
from pathlib import Path

from mixsite.config import safe_name
from mixsite.files import PathLike
from mixsite.models.cluster.estimator import ClusterModel
from mixsite.models.cluster.inspection import COLUMNS, interactions
from mixsite.models.cluster.posterior import Posterior, fit_posterior
from mixsite.models.cluster.settings import ClusterSettings
from mixsite.models.registry import load_model
from mixsite.tables import write_csv
from mixsite.workflow.known import Known


def fit_expansions(
    known: Known, settings: ClusterSettings, folder: PathLike, table: PathLike
) -> None:
    """Writes NAME.npz for each property that has values of more than one ordering."""
    Path(folder).mkdir(parents=True, exist_ok=True)
    write_csv(dict.fromkeys(COLUMNS, ()), table)
    for observations in known.energies, *known.properties.values():
        if len(set(observations.orderings.ids)) > 1:
            posterior = replace(fit_posterior(observations, settings), potential=known.potential)
            model = ClusterModel.from_posterior(posterior, settings)
            model.save(Path(folder) / f"{safe_name(observations.name)}.npz")
            if observations is known.energies:
                write_csv(interactions(posterior), table)


def read_expansions(folder: PathLike) -> dict[str, Posterior]:
    """By the property's name. They share one parent lattice."""
    posteriors = [load_model(path).posterior_ for path in sorted(Path(folder).glob("*.npz"))]
    return {posterior.name: posterior for posterior in posteriors}
