"""Structure types defined by space group and occupied Wyckoff sites."""

import gzip
import json
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, RootModel

from mixsite.classify.settings import OTHER, Name
from mixsite.errors import MixsiteError
from mixsite.files import PathLike
from mixsite.settings import Settings
from mixsite.validation import validate
from mixsite.yaml_file import read_yaml

BUILT_IN = Path(__file__).with_name("types.yaml")
LAST_MONOCLINIC = 15

Letters = Annotated[str, Field(pattern=r"^[A-Za-z]([ +,]+[A-Za-z])*$")]
Pattern = tuple[int, tuple[Any, ...]]


class Definition(Settings):
    space_group: int = Field(ge=1, le=230)
    sites: dict[str, Letters] = Field(min_length=1)


class DefinitionFile(RootModel[dict[Name, list[Definition]]]):
    pass


class Definitions:
    """The built-in types, and those of a user's file, which win where both match."""

    def __init__(self, path: PathLike | None = None) -> None:
        self.types: dict[Pattern, str] = {}
        for source in [BUILT_IN] if path is None else [BUILT_IN, path]:
            self.types |= _read(source)

    @property
    def names(self) -> list[str]:
        return sorted(set(self.types.values()) - {OTHER})

    def match(self, space_group: int, letters: str) -> str:
        return self.types.get(_pattern(space_group, letters), OTHER)


def _read(source: PathLike) -> dict[Pattern, str]:
    types: dict[Pattern, str] = {}
    for name, definitions in validate(DefinitionFile, read_yaml(source), source).root.items():
        for definition in definitions:
            group = definition.space_group
            letters = "".join(filter(str.isalpha, "".join(definition.sites.values())))
            known = _wyckoff_table("multiplicities")[str(group)]
            if unknown := sorted(set(letters) - set(known)):
                raise MixsiteError(
                    f"{source}: {name} uses Wyckoff site {unknown[0]}, which space group {group} "
                    f"lacks. Choose from {' '.join(sorted(known))}."
                )
            rival = types.setdefault(_pattern(group, letters), name)
            if rival != name:
                raise MixsiteError(
                    f"{source}: {rival} and {name} occupy the same sites of space group {group}, "
                    "so nothing tells them apart. Keep one."
                )
    return types


@cache
def _pattern(group: int, letters: str) -> Pattern:
    """What the occupied sites have in common in all equivalent descriptions."""
    if group <= LAST_MONOCLINIC:
        # Here another choice of axes also exchanges letters, among sites of one symmetry.
        tables = [_wyckoff_table(name)[str(group)] for name in ("multiplicities", "params")]
        return group, tuple(sorted(tuple(table[one] for table in tables) for one in letters))
    return group, min(
        tuple(sorted(origin.get(str(ord(letter)), letter) for letter in letters))
        for origin in _wyckoff_table("relabelings")[str(group)]
    )


@cache
def _wyckoff_table(name: str) -> dict[str, Any]:
    # Read as data: importing pymatgen's prototypes module takes seconds.
    table = files("pymatgen.analysis") / "prototypes" / f"wyckoff-position-{name}.json.gz"
    return json.loads(gzip.decompress(table.read_bytes()))
