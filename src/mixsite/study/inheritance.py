"""How a compound's own sections combine with those at the top of a config."""

from collections.abc import Mapping
from typing import Any

INHERITED = ("dft", "learning", "potential")
"""Sections whose keys a compound may override."""


def inheriting(compound: Any, config: Mapping[str, Any]) -> Any:
    """The compound with its `INHERITED` sections filled in. What is no dict is left as it is."""
    if not isinstance(compound, dict):
        return compound
    compound = compound | {key: {} for key in INHERITED if compound.get(key) is None}
    # One potential's arguments mean nothing to another, so this section is taken whole.
    compound["potential"] = compound["potential"] or config.get("potential") or {}
    for section in ("dft", "learning"):
        if isinstance(own := compound[section], dict):
            inherited = dict(config.get(section) or {})
            # Either would silently overrule what the compound itself says.
            if "kspacing" in own:
                inherited.pop("kpoints", None)
            if own.get("budget") and inherited.get("strategy") == "all":
                del inherited["strategy"]
            compound[section] = merged(inherited, own)
    return compound


def merged(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    both = dict(base)
    for key, value in changes.items():
        nested = isinstance(value, Mapping) and isinstance(base.get(key), Mapping)
        both[key] = merged(base[key], value) if nested else value
    return both
