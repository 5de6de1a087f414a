"""What the rules of the classification branch do. The Snakefile imports this, so it is light."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TextIO

from mixsite.classify.networks.results import COLUMNS
from mixsite.classify.settings import (
    DEFAULT_NETWORK,
    OTHER,
    ClassificationSettings,
    DefaultNetwork,
    Limits,
    SiteNetwork,
    Split,
)
from mixsite.errors import MixsiteError
from mixsite.files import PathLike, file_digest, read_json, write_json

RESULT = "classification-result", 1
TABLES = tuple(COLUMNS)


def collection_state(settings: ClassificationSettings) -> dict[str, str | None]:
    """Changes whenever a CIF does; Snakemake alone would miss a change deep inside a folder."""
    from mixsite.classify.collection import fingerprint

    path = settings.collection
    return {"path": path, "files": fingerprint(path) if path else None}


def label_settings(settings: ClassificationSettings) -> dict[str, object]:
    """What the labels depend on. Faulty definitions are refused here, before any job."""
    from mixsite.classify.rules.definitions import Definitions

    path = settings.definitions
    known = Definitions(path).names
    for name, network in settings.networks.items():
        if unknown := sorted(set(network.types) - {*known, OTHER}):
            raise MixsiteError(
                f"classification.networks.{name}.types: nothing defines {unknown[0]!r}. Choose "
                f"from {', '.join(known)}, or add it to the file classification.definitions."
            )
    digest = file_digest(path) if path else None
    return {"definitions": path, "digest": digest, "limits": settings.limits.model_dump()}


def network_settings(settings: ClassificationSettings) -> dict[str, dict[str, object]]:
    """Each network's name, and all that its training depends on besides the features."""
    networks = {**settings.networks, DEFAULT_NETWORK: settings.default_network}
    return {
        name: {"network": network.model_dump(), "split": settings.split.model_dump()}
        for name, network in networks.items()
        if network is not None
    }


def terminal() -> TextIO:
    """A stream for the progress bar, which stays on the terminal when stderr goes to the log."""
    return os.fdopen(os.dup(2), "w")


def write_labels(
    sites: PathLike,
    frameworks: PathLike,
    settings: Mapping[str, Any],
    table: PathLike,
    listing: PathLike,
    skipped: PathLike,
) -> None:
    """Label the compounds of the two scans. `settings` comes from `label_settings`."""
    from mixsite.classify.rules.labels import label_compounds, write_compounds
    from mixsite.tables import write_csv

    limits = Limits.of(settings["limits"])
    compounds, unreadable = label_compounds(sites, frameworks, settings["definitions"], limits)
    write_csv(unreadable, skipped)
    if compounds.empty:
        reason = f" ({unreadable['error'].iloc[0]})" if len(unreadable) else ""
        raise MixsiteError(
            f"The collection has no readable CIF within classification.limits{reason}. "
            "Check the files, or raise the limits."
        )
    write_compounds(compounds, table)
    write_csv(compounds.drop(columns=["radius", "electronegativity", "local"]), listing)
    print(f"{len(compounds):,} compounds; {len(unreadable):,} unreadable files")


def train(
    name: str, features: PathLike, settings: Mapping[str, Any], folder: PathLike, result: PathLike
) -> None:
    """Train one network and save it in `folder`. `settings` comes from `network_settings`."""
    Path(folder).mkdir(parents=True, exist_ok=True)
    network, split = settings["network"], Split.of(settings["split"])
    if name == DEFAULT_NETWORK:
        from mixsite.classify.networks.default_network import train_default_network
        from mixsite.classify.networks.examples import read_examples

        examples = read_examples(features)
        classifier, found = train_default_network(examples, DefaultNetwork.of(network), split)
        classifier.save(Path(folder, "network.npz"))
    else:
        from mixsite.classify.networks.site_networks import train_site_network
        from mixsite.classify.rules.labels import read_compounds

        compounds = read_compounds(features)
        model, found = train_site_network(name, compounds, SiteNetwork.of(network), split)
        model.save(Path(folder, "network.keras"))
    write_json(result, *RESULT, {"network": name, **found})


def tabulate(results: list[str], summary: PathLike, demonstration: bool) -> None:
    from mixsite.classify.networks.result_tables import write_tables

    found = [read_json(path, *RESULT) for path in results]
    write_tables({result["network"]: result for result in found}, summary, demonstration)
