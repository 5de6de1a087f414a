"""`mixsite sample`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, echo

from mixsite.cli import count as shared
from mixsite.errors import MixsiteError

if TYPE_CHECKING:
    from mixsite.crystal.crystal import Crystal
    from mixsite.lattice.parent import ParentLattice
    from mixsite.orderings.mixture import Mixture
    from mixsite.orderings.settings import OrderingSettings


def command(
    model: Annotated[Path, Argument(help="A cluster model of the energy, from `mixsite fit`.")],
    cif: shared.Cif,
    output: Annotated[Path, Option("--output", "-o", help="The folder for the tables.")],
    temperatures: Annotated[
        str | None, Option(help="In K, as in 300,600 (default 25, 50, and 100 to 3000).")
    ] = None,
    substitute: shared.Substitute = None,
    compositions: Annotated[
        list[str] | None,
        Option(help="Over a range: x, as in 0.25,0.5; or one composition, as in Au=0.2,Ag=0.3."),
    ] = None,
    sections: Annotated[
        str | None, Option(help="For three species: the sections' temperatures, as in 500,700.")
    ] = None,
    exchange: Annotated[
        bool | None,
        Option(help="Let species move between the mixed sites (default: if they share a species)."),
    ] = None,
    exchange_sites: shared.ExchangeSites = None,
    properties: Annotated[
        list[Path] | None,
        Option("--property", help="A model from `mixsite fit --property`, to average as well."),
    ] = None,
    charges: shared.Charges = None,
    charge_balance: shared.ChargeBalance = None,
    exclusion_distance: shared.ExclusionDistance = None,
    block: shared.Block = None,
    audit: shared.Audit = True,
    effort: Annotated[float, Option(help="Scales the time spent; 0.01 is rough and quick.")] = 1.0,
    seed: Annotated[int, Option(help="The seed of the Monte Carlo.")] = 0,
    cores: Annotated[int | None, Option(min=1, help="How many cores to use (default all).")] = None,
) -> None:
    """Bulk averages, transitions and phase diagrams, by Monte Carlo."""
    options = {**locals(), "counts": None}
    from mixsite.models.registry import load_model
    from mixsite.thermo.bulk.study import posterior_of, sample
    from mixsite.thermo.settings import ThermoSettings

    given: dict[str, object] = {"effort": effort, "seed": seed}
    given["compositions"] = [one for text in compositions or [] for one in _compositions(text)]
    for option, text in (("temperatures", temperatures), ("sections", sections)):
        if text is not None:
            given[option] = [_number(word, option) for word in text.split(",")]
    settings = ThermoSettings.of(given)
    if output.exists() and not output.is_dir():
        raise MixsiteError(f"{output}: is a file. Name a folder for the tables.")
    energy, *others = (posterior_of(load_model(p), str(p)) for p in [model, *(properties or [])])
    mixture = _mixture(*shared.from_options(options), energy.parent, exchange is None)
    bulk = sample(energy, mixture, settings, {one.name: one for one in others}, cores)
    bulk.write(output)
    for note in bulk.notes:
        echo(note, err=True)
    for row in bulk.transitions.itertuples():
        manner = "continuous" if row.continuous else "discontinuous"
        order = row.kind if not row.wavevector else f"{row.kind} order at {row.wavevector}"
        echo(
            f"{row.composition}: {order}, {manner}, at {row.temperature:.1f} K "
            f"({row.low:.1f} to {row.high:.1f})"
        )
    echo(f"Wrote {output}." if len(bulk.transitions) else f"No transition found. Wrote {output}.")


def _number(word: str, option: str) -> float:
    try:
        return float(word)
    except ValueError:
        raise MixsiteError(f"--{option}: {word!r} is not a number. Use commas between.") from None


def _compositions(text: str) -> list[float] | list[dict[str, float]]:
    if "=" not in text:
        return [_number(word, "compositions") for word in text.split(",")]
    pairs = [word.partition("=") for word in text.split(",")]
    return [{name.strip(): _number(share, "compositions") for name, _, share in pairs}]


def _mixture(
    crystal: "Crystal", settings: "OrderingSettings", parent: "ParentLattice", choose: bool
) -> "Mixture":
    """With `choose`, sites that share an element exchange, if the model knows the result."""
    from mixsite.orderings.mixture import build_mixture
    from mixsite.thermo.bulk.alignment import align

    mixture = build_mixture(crystal, settings)
    elements = [z for pool in mixture.pools for z in pool.species if z]
    if not choose or settings.exchange or len(set(elements)) == len(elements):
        return mixture
    try:
        free = build_mixture(crystal, settings.model_copy(update={"exchange": True}))
        align(free, parent)
    except MixsiteError as error:
        echo(f"Each site keeps its occupancies, since exchange fails: {error}", err=True)
        return mixture
    return free
