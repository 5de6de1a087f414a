"""`mixsite relax`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, echo

from mixsite.errors import MixsiteError

if TYPE_CHECKING:
    from ase import Atoms

    from mixsite.calculators.potential.record import Relaxation
    from mixsite.calculators.potential.settings import PotentialSettings

BLOCK = 200
"""Structures per core between two lines of progress, and so in memory."""


def command(
    structures: Annotated[Path, Argument(help="Any file that ASE reads, or our Parquet.")],
    output: Annotated[Path, Option("--output", "-o", help="The .extxyz file to write.")],
    potential: Annotated[
        str,
        Option(help="A built-in name such as sevennet-0, or an ASE calculator's import path."),
    ] = "auto",
    arguments: Annotated[
        str, Option(help='The calculator\'s keyword arguments in JSON: \'{"model": "my.pt"}\'.')
    ] = "{}",
    python: Annotated[
        str | None, Option(help="The interpreter of another environment that has the calculator.")
    ] = None,
    probe: Annotated[
        bool, Option("--probe", help="Also look for a lower state behind each symmetry.")
    ] = False,
    store: Annotated[
        Path | None, Option(help="A folder that keeps each result as it ends, for a later run.")
    ] = None,
    cores: Annotated[int | None, Option(min=1, help="How many to use; by default all.")] = None,
) -> None:
    """Relax atoms and cells with an interatomic potential. Its energies are not DFT's."""
    import ase.io
    import numpy as np
    from joblib import cpu_count

    from mixsite.calculators.potential.environment import decided
    from mixsite.calculators.potential.relaxation import check_structures, relax
    from mixsite.cli.inputs import named, protect
    from mixsite.files import atomic_path
    from mixsite.lattice.structures import take
    from mixsite.orderings.structures import read_structures

    settings = _settings(potential, arguments, python)
    protect(output, structures)
    if output.suffix.lower() not in (".extxyz", ".xyz"):
        raise MixsiteError(f"{output}: relaxed structures are extended XYZ. Name a .extxyz file.")
    dataset = read_structures(structures)
    settings = decided(settings)
    with named(structures):
        check_structures(dataset.structures, settings)

    total, written, cores = len(dataset.ids), 0, cores or cpu_count()
    with atomic_path(output) as scratch, scratch.open("w", encoding="utf-8") as file:
        for rows in np.array_split(np.arange(total), max(1, total // (BLOCK * cores))):
            echo(f"Relaxing {rows[0] + 1:,} to {rows[-1] + 1:,} of {total:,}", err=True)
            starts = list(take(dataset.structures, rows))
            results = relax(starts, settings, store, probe, cores)
            for name, start, result in zip(dataset.ids[rows], starts, results, strict=True):
                if result.problem:
                    echo(f"Left out {name}: {result.problem}", err=True)
                else:
                    ase.io.write(file, _frame(str(name), start, result), format="extxyz")
                    written += 1
        if not written:
            raise MixsiteError(f"{structures}: none relaxed. Check them, or try another potential.")
    echo(f"Wrote {written:,} of {total:,} to {output}, with the energies of {settings.label}")


def _settings(name: str, arguments: str, python: str | None) -> "PotentialSettings":
    import json

    from mixsite.calculators.potential.settings import PotentialSettings
    from mixsite.validation import validate

    try:
        content = {"name": name, "arguments": json.loads(arguments), "python": python}
    except ValueError as error:
        raise MixsiteError(
            f'--arguments: not JSON ({error}). Write them like \'{{"model": "my.pt"}}\'.'
        ) from None
    return validate(PotentialSettings, content, "--potential")


def _frame(name: str, start: "Atoms", result: "Relaxation") -> "Atoms":
    """Of what the start carried, only what still holds: no energy, force or band gap."""
    from ase.calculators.singlepoint import SinglePointCalculator

    atoms = result.atoms()
    atoms.info = {"id": name, "potential": result.potential}
    if "multiplicity" in start.info:
        atoms.info["multiplicity"] = start.info["multiplicity"]
    if start.has("initial_magmoms"):
        atoms.set_initial_magnetic_moments(start.get_initial_magnetic_moments())
    atoms.calc = SinglePointCalculator(atoms, energy=result.energy)
    return atoms
