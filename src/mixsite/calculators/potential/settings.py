"""Which interatomic potential relaxes the orderings."""

import os
import re
from pathlib import Path

from pydantic import Field, JsonValue, field_validator, model_validator

from mixsite.calculators.potential.built_in import BUILT_IN, BuiltIn
from mixsite.files import cached_digest, digest
from mixsite.settings import Settings

AUTO = "auto"


class PotentialSettings(Settings):
    """The interatomic potential that relaxes each ordering. A bare name stands for `name`."""

    name: str = AUTO
    """`nequix-omat-1`, `nequix-oam-1`, `sevennet-0`, `sevennet-l3i5`, `chgnet`, `emt`, or the
    import path of any ASE calculator or of a function that returns one, such as
    `mace.calculators:mace_mp`. A module in the project's folder counts by its contents. `auto` is
    the best that can be had when the project first runs, and then stays."""
    arguments: dict[str, JsonValue] = Field(default_factory=dict)
    """Keyword arguments for that calculator. A file named here counts by its contents."""
    python: str | None = Field(None, min_length=1)
    """The interpreter of another environment that has ASE and the calculator, for example one
    for GPUs. By default mixsite's own, and it installs the built-in potentials."""

    @model_validator(mode="before")
    @classmethod
    def _take_bare_name(cls, value: object) -> object:
        return {"name": value} if isinstance(value, str) else value

    @field_validator("name")
    @classmethod
    def _check_name(cls, name: str) -> str:
        if name.lower() in (AUTO, *BUILT_IN):
            return name.lower()
        if name.replace(":", ".") == BUILT_IN["emt"].calculator:
            return "emt"
        if not re.fullmatch(r"[^\W\d]\w*(\.\w+)*[.:]\w+(\.\w+)*", name):
            raise ValueError(
                f"'{name}' is neither one of {', '.join(BUILT_IN)} nor the import path of an ASE "
                "calculator, such as ase.calculators.eam.EAM"
            )
        return name

    def named(self, name: str) -> "PotentialSettings":
        """These settings, with this name in place of `auto`."""
        return self.model_copy(update={"name": name}) if self.name == AUTO else self

    @property
    def built_in(self) -> BuiltIn | None:
        return BUILT_IN.get(self.name)

    @property
    def label(self) -> str:
        """The potential's name for reports."""
        name = self.built_in.label if self.built_in else self.name
        arguments = ", ".join(f"{key}={value}" for key, value in self.arguments.items())
        return f"{name} ({arguments})" if arguments else name

    def fingerprint(self) -> str:
        """A short name for all that decides the potential's energies, wherever it runs."""
        assert self.name != AUTO, "`auto` must be decided first"
        arguments = {key: value for key, value in self.arguments.items() if key != "device"}
        identity = [self.name, _by_content(arguments)]
        module = self.name.rpartition(":" if ":" in self.name else ".")[0]
        own_code = Path(f"{module.replace('.', '/')}.py")
        if module and own_code.is_file():
            identity.append(cached_digest(own_code))
        return digest(identity)[:10]


def _by_content(value: JsonValue) -> JsonValue:
    """The value, with each name of a file replaced by the hash of that file."""
    if isinstance(value, dict):
        return {key: _by_content(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_by_content(item) for item in value]
    if isinstance(value, str) and os.path.isfile(value):  # noqa: PTH113 (takes any text)
        return cached_digest(value)
    return value
