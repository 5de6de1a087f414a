"""`mixsite count`, and the options that `mixsite enumerate` shares with it."""

import json
import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from mixsite.cli.notes import print_notes
from mixsite.errors import MixsiteError

if TYPE_CHECKING:
    from mixsite.crystal.crystal import Crystal
    from mixsite.orderings.settings import OrderingSettings

Cif = Annotated[
    Path, Argument(metavar="CIF", help="A CIF, a POSCAR or any other structure that ASE reads.")
]
Substitute = Annotated[
    list[str] | None,
    Option(help="Fractions of an element's or a label's sites: I@Br=0.25, vacancy@Li=0:1."),
]
Cells = Annotated[
    str | None,
    Option(help="Every cell shape of this many primitive cells, as in 8 or 1:12, not one cell."),
]
SymmetryTolerance = Annotated[
    float | None,
    Option(help="How far an atom may miss its symmetric position, in Å (default: by the noise)."),
]
Supercell = Annotated[
    str, Option("--supercell", "-s", help="Repeats, or a matrix by rows: 1,1,0,-1,1,0,0,0,1.")
]
Primitive = Annotated[bool, Option("--primitive", help="Start from the primitive cell.")]
Counts = Annotated[
    list[str] | None,
    Option(help="Atoms in the supercell by label: Pb1=8,Sn1=24. A range is Pb1=0:8."),
]
AllCompositions = Annotated[
    bool, Option("--all-compositions", help="Every composition, end members included.")
]
Exchange = Annotated[
    bool, Option("--exchange", help="Let species move between the mixed sites, keeping the totals.")
]
ExchangeSites = Annotated[
    str | None, Option(help="Exchange between these sites only, mixed or not: Mg1,Al1.")
]
Charges = Annotated[
    list[str] | None, Option(help="Oxidation states by label or element: Fe=3,O=-2.")
]
ChargeBalance = Annotated[
    str | None, Option(help="Round to a neutral cell: try (the default), require or ignore.")
]
OccupancyTolerance = Annotated[
    float | None, Option(help="The most that rounding may change an occupancy (default 0.125).")
]
ExclusionDistance = Annotated[
    float | None,
    Option(help="Never fill two partly empty sites closer than this, in Å (default: by element)."),
]
Block = Annotated[str | None, Option(help="The data block to read, if the CIF has several.")]
Audit = Annotated[
    bool, Option(help="Refuse a CIF that contradicts its own formula, or has atoms too close.")
]


def command(
    cif: Cif,
    supercell: Supercell = "1x1x1",
    cells: Cells = None,
    primitive: Primitive = False,
    substitute: Substitute = None,
    counts: Counts = None,
    all_compositions: AllCompositions = False,
    exchange: Exchange = False,
    exchange_sites: ExchangeSites = None,
    charges: Charges = None,
    charge_balance: ChargeBalance = None,
    occupancy_tolerance: OccupancyTolerance = None,
    exclusion_distance: ExclusionDistance = None,
    symmetry_tolerance: SymmetryTolerance = None,
    block: Block = None,
    audit: Audit = True,
    as_json: Annotated[bool, Option("--json", help="Print JSON.")] = False,
) -> None:
    """Count the distinct orderings of a crystal without listing them."""
    crystal, settings = from_options(locals())
    if cells is not None:
        from mixsite.cli import cells as shapes

        summary = shapes.count(crystal, settings, cells)[1]
        print(json.dumps(summary, indent=1) if as_json else shapes.describe(summary))
    else:
        from mixsite.orderings.space import build_space

        summary = build_space(crystal, settings).summary()
        print(json.dumps(summary, indent=1) if as_json else describe(summary))
    print_notes(summary["notes"])


def from_options(options: dict[str, Any]) -> tuple["Crystal", "OrderingSettings"]:
    """The crystal and settings that a command's arguments give. Refuses to overwrite the input."""
    from pydantic import ValidationError

    from mixsite.crystal.convert import as_crystal
    from mixsite.orderings.settings import OrderingSettings

    given = {key: options.get(key) for key in OrderingSettings.model_fields}
    count, charge = r"[0-9]{1,9}(:[0-9]{1,9})?", r"[-+]?[0-9]*\.?[0-9]+"
    given["counts"] = _by_name("counts", given["counts"], int, count, "Pb1=8,Sn1=0:4")
    given["charges"] = _by_name("charges", given["charges"], float, charge, "Fe=3,O=-2")
    given["substitute"] = parse_substitute(given["substitute"])
    if options.get("exchange_sites"):
        given["exchange"] = [label.strip() for label in options["exchange_sites"].split(",")]
    try:
        settings = OrderingSettings.model_validate(
            {k: v for k, v in given.items() if v is not None}
        )
    except ValidationError as error:
        problem = error.errors()[0]
        option = "".join(f"--{key}: ".replace("_", "-") for key in problem["loc"][:1])
        raise MixsiteError(f"{option}{problem['msg'].removeprefix('Value error, ')}.") from None
    crystal = as_crystal(
        options["cif"],
        options["block"],
        audit=options["audit"],
        tolerance=settings.symmetry_tolerance,
    )
    if (output := options.get("output")) and output.exists() and output.samefile(options["cif"]):
        raise MixsiteError(f"{output}: is the input, and would be overwritten. Name another file.")
    return crystal, settings


def parse_substitute(words: list[str] | None) -> dict[str, float | list[float]]:
    """The values of `--substitute`, as the setting of that name has them."""
    number, example = r"([0-9]+\.?[0-9]*|\.[0-9]+)([eE]-[0-9]+)?", "I@Br=0.25 or Au@Cu=0:1"
    return _by_name("substitute", words, float, f"{number}(:{number})?", example)


def describe(summary: dict[str, Any]) -> str:
    """A space's summary for a person."""
    from mixsite.orderings.space import readable, span_text

    sizes, bound = summary.get("at_most", summary), "at most " * ("at_most" in summary)
    facts = {
        "formula": summary["formula"],
        "mixed sites": f"{summary['mixed_sites']}, with {summary['operations']} permutations",
        **({"compositions": summary["compositions"]} if summary["compositions"] > 1 else {}),
        **{key: bound + readable(sizes[key]) for key in ("arrangements", "configurations")},
    }
    lines = [f"{key:<16}{value}" for key, value in facts.items()]
    if summary["sites"]:
        width = max(16, *(len(site["label"]) + 2 for site in summary["sites"]))
        lines += ["", f"{'site':<{width}}positions  requested   realised"]
        lines += [
            f"{site['label']:<{width}}{site['positions']:>9}{site['requested']:>11.5g}"
            f"{span_text(site['realised']):>11}"
            for site in summary["sites"]
        ]
    advice = [
        "Equally near: --counts " + ",".join(f"{label}={count}" for label, count in tie.items())
        for tie in summary["ties"]
    ]
    if summary["suggestions"]:
        advice.append(f"Smallest supercells that fit: {', '.join(summary['suggestions'])}")
    return "\n".join([*lines, "", *advice]).rstrip()


def _by_name(
    option: str, words: list[str] | None, number: type, pattern: str, example: str
) -> dict[str, Any]:
    """An option's NAME=VALUE items, each value as a `number`, or as a list for LOW:HIGH."""
    values: dict[str, Any] = {}
    for item in filter(str.strip, ",".join(words or []).split(",")):
        name, _, value = (part.strip() for part in item.rpartition("="))
        if not name or name in values or not re.fullmatch(pattern, value):
            raise MixsiteError(f"--{option}: cannot use {item!r}. Name each once, as in {example}.")
        values[name] = [number(end) for end in value.split(":")] if ":" in value else number(value)
    return values
