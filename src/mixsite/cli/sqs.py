"""`mixsite sqs`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from mixsite.cli import count as shared

if TYPE_CHECKING:
    from mixsite.sampling.sqs import Sqs


def command(
    cif: shared.Cif,
    output: Annotated[
        Path, Option("--output", "-o", help="A .cif, .extxyz, .vasp or other file that ASE writes.")
    ],
    supercell: Annotated[
        str | None,
        Option("--supercell", "-s", help="Repeats, as in 3x3x3, or a matrix by rows."),
    ] = None,
    sites: Annotated[
        int | None,
        Option(help="Find the best cell shape with this many mixed sites (default: 64 or more)."),
    ] = None,
    primitive: shared.Primitive = False,
    substitute: shared.Substitute = None,
    counts: shared.Counts = None,
    charges: shared.Charges = None,
    charge_balance: shared.ChargeBalance = None,
    occupancy_tolerance: shared.OccupancyTolerance = None,
    exclusion_distance: shared.ExclusionDistance = None,
    symmetry_tolerance: shared.SymmetryTolerance = None,
    block: shared.Block = None,
    audit: shared.Audit = True,
    cutoff: Annotated[
        float | None, Option(help="Match pairs up to this distance, in Å (default: three shells).")
    ] = None,
    effort: Annotated[float, Option(help="Search this many times as long.")] = 1.0,
    seed: Annotated[int, Option(help="Another seed gives another structure.")] = 0,
) -> None:
    """Make a special quasirandom structure: the ordering most like the random crystal."""
    crystal, settings = shared.from_options(locals())

    from mixsite.orderings.storage import output_kind, write_configurations
    from mixsite.sampling.sqs import sqs

    output_kind(output, 1)
    found = sqs(crystal, settings, sites=sites, cutoff=cutoff, effort=effort)
    write_configurations(found.configuration, output)
    print(describe(found))
    shared.print_notes(found.notes)
    print(f"\nWrote {output}")


def describe(found: "Sqs") -> str:
    """The cell, its mismatch, and each shell's share of that."""
    atoms = found.atoms
    lengths, angles = atoms.cell.lengths(), atoms.cell.angles()
    facts = {
        "formula": atoms.get_chemical_formula(),
        "mixed sites": len(found.configuration.geometry.mixed),
        "cell": "{:.3f} {:.3f} {:.3f} Å, {:.1f}° {:.1f}° {:.1f}°".format(*lengths, *angles),
        "mismatch": f"{found.mismatch:.4f} (whole bonds allow no less than {found.bound:.4f})",
    }
    lines = [f"{key:<16}{value}" for key, value in facts.items()]
    shells: dict[float, list[float]] = {}
    for pair in found.pairs:
        shells.setdefault(pair.distance, []).append(abs(pair.alpha))
    lines += ["", "distance (Å)  mean |α|  largest |α|"]
    lines += [
        f"{distance:>12.3f}{sum(sizes) / len(sizes):>10.4f}{max(sizes):>13.4f}"
        for distance, sizes in shells.items()
    ]
    return "\n".join(lines)
