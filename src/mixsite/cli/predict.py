import sys
from pathlib import Path
from typing import Annotated, Any

import typer


def command(
    model: Annotated[Path, typer.Argument(help="A file from `mixsite fit`.")],
    structures: Annotated[Path, typer.Argument(help="Any file that ASE reads, or our Parquet.")],
) -> None:
    """Print id,energy,std as CSV, in eV per cell; or id,NAME,std for another property."""
    from mixsite.cli.inputs import named
    from mixsite.models.cluster.estimator import ClusterModel
    from mixsite.models.registry import load_model
    from mixsite.orderings.structures import read_structures
    from mixsite.tables import write_csv

    estimator = load_model(model)
    dataset = read_structures(structures)
    name = estimator.posterior_.name if isinstance(estimator, ClusterModel) else "energy"
    with named(structures):
        X: Any = dataset.structures
        # Placing them is most of the work, so it is done once. It would hide which had no spins.
        if isinstance(estimator, ClusterModel) and not len(estimator.posterior_.space.spin_columns):
            X = estimator.place(X)
        values, std = estimator.predict(X, return_std=True)
        covered = estimator.covers(X)
    write_csv({"id": dataset.ids, name: values, "std": std}, sys.stdout)
    if isinstance(estimator, ClusterModel) and (potential := estimator.posterior_.potential):
        typer.echo(f"The model rests on relaxations with the potential {potential}.", err=True)
    unfixed = dataset.ids[~covered]
    if len(unfixed):
        typer.echo(
            f"The training data do not fix the {name} of {len(unfixed)} structures' compositions "
            f"(first: {unfixed[0]}), as their std shows. Fit on values at more compositions.",
            err=True,
        )
