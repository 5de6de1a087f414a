"""The `mixsite` command. Each command imports its heavy dependencies only when it runs."""

import sys
from collections.abc import Sequence
from importlib import import_module

import typer

from mixsite.errors import MixsiteError
from mixsite.process import collect_rarely, show_progress

COMMANDS = (
    "init", "run", "status", "count", "enumerate", "relax", "describe", "fit", "predict",
    "select", "sample", "sqs", "classify", "migrate",
)  # fmt: skip


def application(names: Sequence[str] = COMMANDS) -> typer.Typer:
    app = typer.Typer(
        help="Ground states and occupancies of crystals with mixed or partly empty sites.",
        add_completion=False,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        callback=lambda: None,
    )
    for name in names:
        # `run` hands the options it does not know to Snakemake.
        forwards = {"allow_extra_args": name == "run", "ignore_unknown_options": name == "run"}
        app.command(name, context_settings=forwards)(import_module(f"mixsite.cli.{name}").command)
    return app


def main() -> None:
    collect_rarely()
    show_progress()
    # Building the commands that were not asked for takes as long as a small enumeration.
    asked = [name for name in sys.argv[1:2] if name in COMMANDS]
    try:
        application(asked or COMMANDS)()
    except MixsiteError as error:
        sys.exit(f"Error: {error}")
