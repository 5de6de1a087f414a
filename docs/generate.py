"""Write the pages that come from the code: `python docs/generate.py`. A test checks them."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import typer
from pydantic import BaseModel

from mixsite.cli import application
from mixsite.config import Config
from mixsite.validation import models_in
from mixsite.yaml_file import MAX_BYTES, MAX_DEPTH, MAX_VALUES

CONFIG_INTRODUCTION = f"""\
# Config reference

<!-- Written by docs/generate.py from the schema. -->

`config.yaml` is YAML 1.2, of at most {MAX_BYTES:,} bytes, {MAX_DEPTH} nested levels and \
{MAX_VALUES:,} values.
An unknown key, a wrong type or a missing file stops the run before any job. Paths start from the
project's folder. `--configfile other.yaml` replaces `config.yaml`; with several, later files win
key by key. A default of – means that the key is unset.
"""
COMMANDS_INTRODUCTION = """\
# Command line

<!-- Written by docs/generate.py from the commands' own help. -->

Results go to standard output or to `-o`; progress and notes go to standard error. A refusal is one
message, with exit status 1, or 2 for a wrong option. Energies are eV per cell.
"""
KINDS = {"string": "text", "boolean": "true or false", "object": "mapping", "array": "list"}
BOUNDS = {"minimum": "≥", "exclusiveMinimum": ">", "maximum": "≤", "exclusiveMaximum": "<"}


def config_page() -> str:
    return "\n".join([CONFIG_INTRODUCTION, *_sections(Config, "", {})])


def _sections(model: type[BaseModel], path: str, seen: dict[type, str]) -> Iterator[str]:
    properties = model.model_json_schema()["properties"]
    yield f"## {f'`{path}`' if path else 'Top level'}\n"
    yield "| Key | Values | Default | Meaning |\n|---|---|---|---|"
    below = []
    fields = sorted(model.model_fields.items(), key=lambda item: not item[1].is_required())
    for name, field in fields:
        default = field.get_default(call_default_factory=True)
        values, shown = _values(properties[name]), _default(default)
        if field.is_required():
            shown = "required"
        if section := next(models_in(field.annotation), None):
            if not section.model_fields:
                continue
            named = ".NAME" if isinstance(default, dict) else ""
            # A top-level section is described there, not under the compound that overrides it.
            if section not in seen:
                seen[section] = f"{path}.{name}{named}".lstrip(".")
                below.append(section)
            values = f"[section](#{seen[section].replace('.', '').lower()})"
            shown = "" if default else "–"
        yield _row(f"`{name}`", values, shown, field.description or "")
    yield ""
    for section in below:
        yield from _sections(section, seen[section], seen)


def _values(schema: dict[str, Any]) -> str:
    if "anyOf" in schema:
        options = [_values(one) for one in schema["anyOf"] if one.get("type") != "null"]
        return " or ".join(dict.fromkeys(options))
    if "enum" in schema:
        return ", ".join(f"`{value}`" for value in schema["enum"])
    kind = schema.get("type", "")
    if kind == "array" and (items := _values(schema.get("items", {}))):
        return f"[{items}, …]"
    bounds = [f"{sign} {schema[key]:.12g}" for key, sign in BOUNDS.items() if key in schema]
    return f"{KINDS.get(kind, kind)} {', '.join(bounds)}".strip()


def _default(value: Any) -> str:
    if value is None or value in ({}, []):
        return "–"
    text = json.dumps(value, default=str).replace('"', "")
    return f"`{text}`" if len(text) < 100 else "see right"


def commands_page() -> str:
    lines = [COMMANDS_INTRODUCTION]
    for name, command in typer.main.get_command(application()).commands.items():
        lines += [f"## `mixsite {name}`\n", f"{command.help.strip()}\n"]
        if command.params:
            lines += ["| | Default | Meaning |\n|---|---|---|", *map(_option, command.params), ""]
    return "\n".join(lines)


def _option(option: Any) -> str:
    names = [*option.opts, *option.secondary_opts]
    if option.param_type_name == "argument":
        names = [option.metavar or option.name.upper()]
    default = "required" if option.required else _default(option.default or None)
    return _row(", ".join(f"`{name}`" for name in names), default, option.help or "")


def _row(*cells: str) -> str:
    return "| " + " | ".join(" ".join(cell.split()).replace("|", r"\|") for cell in cells) + " |"


PAGES = {"config.md": config_page, "commands.md": commands_page}

if __name__ == "__main__":
    for page, text in PAGES.items():
        Path(__file__).with_name(page).write_text(text(), encoding="utf-8")
