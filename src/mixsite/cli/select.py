"""`mixsite select`: the structures to compute next."""

from pathlib import Path
from typing import Annotated

import typer

from mixsite.cli.count import Substitute
from mixsite.cli.fit import Accept, Parent


def command(
    structures: Annotated[
        Path, typer.Argument(help="The candidates: anything ASE reads, or mixsite's Parquet.")
    ],
    count: Annotated[int, typer.Option("-n", "--count", min=1, help="How many to choose.")],
    known: Annotated[
        Path | None,
        typer.Option(
            help="Energies so far, in any form that `fit` takes. They need not be among the "
            "candidates, unless they are a table of ids."
        ),
    ] = None,
    parent: Parent = None,
    substitute: Substitute = None,
    accept: Accept = None,
    seed: Annotated[int, typer.Option(min=0, help="Another seed gives another choice.")] = 0,
) -> None:
    """Print the ids of the structures to compute next, the most useful first."""
    from mixsite.calculators.imports.external import is_table_or_runs
    from mixsite.cli.inputs import named, read_known, read_listed, read_parent
    from mixsite.lattice.mapping import describe_symmetry, map_structures
    from mixsite.learning.selection import select_with_choice
    from mixsite.orderings.structures import read_structures

    pool, lattice = read_structures(structures), read_parent(parent, substitute)
    data = None
    if known:
        if is_table_or_runs(known):
            data = read_known(known, read_listed(structures, lattice), lattice, accept)
        else:
            # Only together may the two files show every site that is mixed.
            X = pool.structures
            with named(structures):
                both = [*X, *read_structures(known).structures] if isinstance(X, list) else X
                lattice = lattice or map_structures(both).parent
            # In the candidates' own cell, they need no structure to be built and matched.
            data = read_known(known, None if isinstance(X, list) else X, lattice, accept)
    with named(structures):
        rows, choice = select_with_choice(
            pool.structures,
            count,
            data and data.orderings,
            data.values if data else (),
            lattice,
            seed,
        )
    typer.echo(describe_symmetry(choice.posterior.parent), err=True)
    if len(choice.known) > 1 and len(rows):
        typer.echo(
            f"From {len(choice.known)} known energies, the expected mean absolute error of "
            f"the others is {choice.error:.2g} meV/atom.",
            err=True,
        )
    if len(rows) < count:
        typer.echo(
            f"Only {len(rows)} candidates are distinct by symmetry and not yet known.", err=True
        )
    for name in pool.ids[rows]:
        typer.echo(name)
