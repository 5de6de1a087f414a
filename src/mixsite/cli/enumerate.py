"""`mixsite enumerate`."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

from typer import Option

from mixsite.cli import count as shared


def command(
    cif: shared.Cif,
    output: Annotated[
        Path,
        Option(
            "--output",
            "-o",
            help="A .parquet, .extxyz, .vasp or other ASE file, or a folder for CIFs.",
        ),
    ],
    supercell: shared.Supercell = "1x1x1",
    cells: shared.Cells = None,
    primitive: shared.Primitive = False,
    substitute: shared.Substitute = None,
    counts: shared.Counts = None,
    all_compositions: shared.AllCompositions = False,
    exchange: shared.Exchange = False,
    exchange_sites: shared.ExchangeSites = None,
    charges: shared.Charges = None,
    charge_balance: shared.ChargeBalance = None,
    occupancy_tolerance: shared.OccupancyTolerance = None,
    exclusion_distance: shared.ExclusionDistance = None,
    symmetry_tolerance: shared.SymmetryTolerance = None,
    block: shared.Block = None,
    audit: shared.Audit = True,
    selection: Annotated[
        str, Option(help="all, random, lowest_ewald, highest_ewald or highest_symmetry.")
    ] = "all",
    keep: Annotated[
        int | None, Option("--keep", "-n", help="How many the selection keeps per composition.")
    ] = None,
    seed: Annotated[int, Option(help="The seed of a random or annealed selection.")] = 0,
    budget: Annotated[
        int | None, Option(help="The most configurations to go through (default 20 million).")
    ] = None,
) -> None:
    """List the distinct orderings of a crystal, with their multiplicities."""
    crystal, settings = shared.from_options(locals())

    from mixsite.orderings.space import build_space
    from mixsite.sampling.lowest_ewald import write_configurations

    if cells is not None:
        from mixsite.cli.cells import write

        rows = write(crystal, settings, cells, output)
    else:
        space = build_space(crystal, settings)
        summary = space.summary()
        print(shared.describe(summary), flush=True)
        visited = space.visited
        shared.print_notes(summary["notes"])
        with _progress_bar(visited) as progress:
            rows = write_configurations(space, output, progress)
    print(f"\nWrote {rows:,} configuration{'s' * (rows != 1)} to {output}")


@contextmanager
def _progress_bar(total: int) -> Iterator[Callable[[int], None] | None]:
    if not sys.stderr.isatty():
        yield None
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("Enumerating", total=total)
        yield lambda rows: bar.advance(task, rows)
