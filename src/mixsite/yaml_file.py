"""Read a user's YAML file, within limits."""

import re
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, YAMLError, events

from mixsite.errors import MixsiteError
from mixsite.files import PathLike

MAX_BYTES = 250_000
MAX_DEPTH = 20
MAX_VALUES = 100_000


def read_yaml(path: PathLike) -> Any:
    """YAML 1.2, in which 1e-8 is a number, NO is text and a repeated key is an error."""
    path = Path(path)
    try:
        if path.stat().st_size > MAX_BYTES:
            raise MixsiteError(f"{path}: larger than the limit of {MAX_BYTES:,} bytes. Shorten it.")
        content = path.read_bytes()
        _check_size(content, path)
        return YAML(typ="safe", pure=True).load(content)
    except OSError as error:
        raise MixsiteError(f"{path}: cannot be read ({error.strerror}). Check the path.") from None
    except YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        place = f"{path}, line {mark.line + 1}" if mark else path
        problem = getattr(error, "problem", None) or str(error).splitlines()[0]
        raise MixsiteError(
            f"{place}: {problem[:200]}. Correct the YAML: UTF-8 text, `key: value` with each key "
            "once, and indentation by spaces."
        ) from None


def typed(value: Any) -> Any:
    """Numbers and truth values from text: Snakemake's `--config` leaves nested values as text."""
    if isinstance(value, dict):
        return {key: typed(item) for key, item in value.items()}
    if isinstance(value, list):
        return [typed(item) for item in value]
    if isinstance(value, str) and re.fullmatch(r"true|false|null|[-+]?\.?\d[\d.eE+-]*", value):
        return YAML(typ="safe", pure=True).load(value)
    return value


def _check_size(content: bytes, path: Path) -> None:
    """Measure the document with its aliases expanded, before anything is built from it."""
    values = 0
    sizes: dict[str, int] = {}
    opened: list[tuple[str, int]] = []
    for event in YAML(typ="safe", pure=True).parse(content):
        if isinstance(event, events.CollectionStartEvent):
            opened.append((event.anchor, values))
        elif isinstance(event, events.CollectionEndEvent):
            anchor, before = opened.pop()
            sizes[anchor] = values - before
        values += sizes.get(event.anchor, 1) if isinstance(event, events.AliasEvent) else 1
        if len(opened) > MAX_DEPTH or values > MAX_VALUES:
            raise MixsiteError(
                f"{path}: past the limit of {MAX_DEPTH} nested levels or {MAX_VALUES:,} values. "
                "Simplify it."
            )
