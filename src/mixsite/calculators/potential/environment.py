"""What must hold before a potential can run: it knows the elements, and it is installed."""

import os
import sys
from collections.abc import Iterable
from pathlib import Path

from pydantic import JsonValue

from mixsite.calculators import install as installer
from mixsite.calculators.potential.built_in import BUILT_IN, Weights
from mixsite.calculators.potential.settings import AUTO, PotentialSettings
from mixsite.calculators.potential.weights import best_available, fetch
from mixsite.crystal.elements import NUMBERS
from mixsite.errors import MixsiteError
from mixsite.files import packaged

ENVIRONMENT = "envs/potential.yaml"


def check_elements(settings: PotentialSettings, symbols: Iterable[str]) -> None:
    """Refuse elements that a built-in potential lacks. Other calculators speak for themselves."""
    if not settings.built_in:
        return
    numbers = {NUMBERS[symbol]: symbol for symbol in symbols if symbol in NUMBERS}
    if lacking := sorted(set(numbers) - settings.built_in.elements):
        able = [name for name, other in BUILT_IN.items() if other.elements >= set(numbers)]
        raise MixsiteError(
            f"The potential {settings.label} lacks {', '.join(numbers[z] for z in lacking)}. "
            f"Set `potential` to {able[0] if able else 'an ASE calculator that has it'}, or let "
            "DFT do without a potential: `dft: {geometry: ideal}`, with `calculation: vc-relax` "
            "for relaxed energies."
        )


def decided(settings: PotentialSettings) -> PotentialSettings:
    """The settings, with the best potential that can be had in place of `auto`."""
    return settings.named(best_available()) if settings.name == AUTO else settings


def install(settings: PotentialSettings) -> None:
    """Make a built-in potential ready, unless it is. Other potentials are the user's to install."""
    if weights := own_network(settings):
        fetch(weights)
    else:
        interpreter(settings)
        arguments(settings)


def own_network(settings: PotentialSettings) -> Weights | None:
    """The weights that mixsite evaluates itself; None where an ASE calculator is to run."""
    as_it_is = not (settings.python or settings.arguments)
    return settings.built_in.weights if settings.built_in and as_it_is else None


def interpreter(settings: PotentialSettings) -> list[str]:
    """The command that starts the ASE calculator's Python, which is installed first if need be."""
    if settings.python or not (settings.built_in and settings.built_in.in_environment):
        return [str(Path(settings.python or sys.executable).expanduser())]
    # -I keeps the user's own packages out of the environment that mixsite installs.
    return [str(installer.install(packaged(ENVIRONMENT)) / "bin" / "python"), "-I"]


def arguments(settings: PotentialSettings) -> dict[str, JsonValue]:
    """Those of the ASE calculator. Nequix's package has no weights, so it is given ours."""
    built_in = settings.built_in
    ours = dict(built_in.arguments) if built_in else {}
    if built_in and built_in.weights and built_in.weights.family == "nequix":
        ours["model_path"] = str(fetch(built_in.weights))
    return ours | settings.arguments


def one_thread() -> dict[str, str]:
    """Environment variables for the potential's process: separate processes use cores better."""
    threads = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS")
    return dict(os.environ) | dict.fromkeys(threads, "1")
