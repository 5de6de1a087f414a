"""The workflow's config.yaml."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Self

from pydantic import Field, field_validator, model_validator

from mixsite.calculators.espresso.settings import DftSettings, PwSettings
from mixsite.calculators.potential.settings import PotentialSettings
from mixsite.classify.settings import ClassificationSettings
from mixsite.descriptors.settings import DescriptorSettings
from mixsite.errors import MixsiteError
from mixsite.files import PathLike, safe_name
from mixsite.learning.settings import LearningSettings
from mixsite.settings import Settings
from mixsite.study.inheritance import INHERITED, inheriting, merged
from mixsite.study.settings import (
    CompoundSettings,
    ModelSettings,
    StudySettings,
    diagram_conflict,
    existing,
)
from mixsite.thermo.settings import ThermoSettings
from mixsite.validation import validate
from mixsite.yaml_file import read_yaml

COMPOUND_NAME = r"[A-Za-z0-9][A-Za-z0-9._+-]{0,63}"
RESERVED_NAMES = ("classification", "report.html")


class Compound(CompoundSettings):
    cif: str = Field(min_length=1)
    """The crystal: a CIF, or any other file that ASE reads. Like every path here, it is relative
    to the project's folder."""

    @field_validator("cif")
    @classmethod
    def _cif_exists(cls, path: str) -> str:
        return existing(path)


class Config(Settings):
    compounds: dict[str, Compound] = {}
    """The crystals to study, each under a name of your choice, which names its results folder."""
    dft: DftSettings = DftSettings()
    """What pw.x computes. The defaults are converged settings."""
    learning: LearningSettings = LearningSettings()
    """Which orderings are relaxed, and which get a DFT run."""
    potential: PotentialSettings = PotentialSettings()
    """The interatomic potential that relaxes each ordering. A bare name will do."""
    pw: PwSettings = PwSettings()
    """How pw.x is run on this machine."""
    descriptors: DescriptorSettings = DescriptorSettings()
    """Descriptors, for KRR and the HDNN."""
    models: ModelSettings = ModelSettings()
    """Energy models."""
    thermo: ThermoSettings = ThermoSettings()
    """Ground states and thermal averages."""
    diagrams: dict[str, list[str]] = {}
    """Phase diagrams of several compounds that share one method, as in `{CuZn: [fcc, bcc]}`."""
    classification: ClassificationSettings | None = None
    """Train structure-type networks on a collection of CIFs."""
    allow_cpu: bool = False
    """Let a training job that asked for a GPU go on without one."""
    install_cuda: bool = True
    """Install `envs/gpu.yaml` before a job asks for a GPU. False where the site provides CUDA."""

    @field_validator("compounds")
    @classmethod
    def _safe_names(cls, compounds: dict[str, Compound]) -> dict[str, Compound]:
        # Some file systems ignore letter case.
        taken = set(RESERVED_NAMES)
        for name in compounds:
            if not re.fullmatch(COMPOUND_NAME, name):
                raise ValueError(
                    f"{name!r} cannot name a folder: use up to 64 letters, digits and . _ + -, "
                    f"such as '{safe_name(name)}'"
                )
            if name.lower() in taken:
                raise ValueError(f"the name '{name}' is taken; choose another")
            taken.add(name.lower())
        return compounds

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        if not self.compounds and self.classification is None:
            raise ValueError("nothing to do: add a compound under `compounds`, with its `cif`")
        for name in self.compounds:
            if problem := self.of_study(name).conflict:
                raise ValueError(f"compounds.{name}: {problem}")
        for name, members in self.diagrams.items():
            if not re.fullmatch(COMPOUND_NAME, name):
                raise ValueError(
                    f"diagrams: {name!r} cannot name a folder; try '{safe_name(name)}'"
                )
            if unknown := [one for one in members if one not in self.compounds]:
                raise ValueError(f"diagrams.{name}: {unknown[0]} is not under `compounds`; add it")
            if problem := diagram_conflict({one: self.compounds[one] for one in members}):
                raise ValueError(f"diagrams.{name}: {problem}")
        return self

    def of_study(self, name: str) -> StudySettings:
        """A compound's keys, but for its `cif`, with the shared sections."""
        compound = self.compounds[name]
        own = {key: vars(compound)[key] for key in compound.model_fields_set - {"cif"}}
        shared = {key: vars(self)[key] for key in ("pw", "descriptors", "models", "thermo")}
        if not any(isinstance(one, list | tuple) for one in compound.substitute.values()) and any(
            name in members for members in self.diagrams.values()
        ):  # The compositions are those of the diagram's ranges.
            shared["thermo"] = self.thermo.model_copy(update={"compositions": []})
        return StudySettings.model_construct(**own, **shared)


def load_config(
    paths: Sequence[PathLike] = (), overrides: Mapping[str, Any] | None = None
) -> Config:
    """Read config.yaml, or these files in its place; later ones and `overrides` win."""
    if not paths and not Path("config.yaml").exists():
        raise MixsiteError(
            f"{Path('config.yaml').absolute()}: no such file. Go to your project's folder, or "
            "start one with `mixsite init DIR`."
        )
    content: dict[str, Any] = {}
    for path in paths or ["config.yaml"]:
        part = read_yaml(path)
        if not isinstance(part, dict):
            raise MixsiteError(f"{path}: should hold `key: value` lines, such as `compounds:`.")
        content = merged(content, part)
    content = merged(content, overrides or {})
    source = ", ".join(map(str, paths)) or "config.yaml"
    for name, field in Config.model_fields.items():
        # A section that is absent, or whose keys are all commented out, has its defaults.
        if isinstance(field.default, Settings) and content.get(name) is None:
            content[name] = {}
    # First as written, so that an error is named once and at its own place.
    for section in INHERITED:
        validate(_Inherited, {section: content[section]}, source)
    if isinstance(content.get("compounds"), dict):
        content["compounds"] = {
            name: inheriting(compound, content) for name, compound in content["compounds"].items()
        }
    return validate(Config, content, source)


class _Inherited(Settings):
    dft: DftSettings = DftSettings()
    learning: LearningSettings = LearningSettings()
    potential: PotentialSettings = PotentialSettings()
