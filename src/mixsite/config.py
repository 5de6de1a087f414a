"""The workflow's config.yaml."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from mixsite.calculators.espresso.settings import DftSettings, PwSettings
from mixsite.calculators.outside.settings import OutsideSettings
from mixsite.calculators.potential.settings import PotentialSettings
from mixsite.classify.settings import ClassificationSettings
from mixsite.descriptors.settings import DescriptorSettings
from mixsite.errors import MixsiteError
from mixsite.files import PathLike
from mixsite.learning.settings import LearningSettings
from mixsite.models.cluster.settings import ClusterSettings
from mixsite.models.krr.settings import KrrSettings
from mixsite.models.networks.settings import CgcnnSettings, HdnnSettings
from mixsite.models.registry import MODELS
from mixsite.orderings.settings import OrderingSettings
from mixsite.settings import Settings
from mixsite.thermo.settings import ThermoSettings
from mixsite.validation import validate
from mixsite.yaml_file import read_yaml

COMPOUND_NAME = r"[A-Za-z0-9][A-Za-z0-9._+-]{0,63}"
RESERVED_NAMES = ("classification", "report.html")
LEAST_ENUMERATION_BUDGET = 10_000
INHERITED = ("dft", "learning", "potential")
"""Sections whose keys a compound may override."""


class RelaxSettings(Settings):
    lowest: int = Field(3, ge=1)
    """How many of each composition's lowest configurations to relax; at most `thermo.lowest`."""
    calculation: Literal["relax", "vc-relax"] = "relax"
    """Relax the atoms, or the atoms and the cell."""


class Compound(OrderingSettings):
    cif: str = Field(min_length=1)
    """The crystal: a CIF, or any other file that ASE reads. Like every path here, it is relative
    to the project's folder."""
    block: str | None = None
    """The data block to read, if the CIF holds several structures."""
    dft: DftSettings = DftSettings()
    """Keys that replace those of the top-level `dft` for this compound."""
    learning: LearningSettings = LearningSettings()
    """Keys that replace those of the top-level `learning` for this compound."""
    potential: PotentialSettings = PotentialSettings()
    """A potential for this compound, in place of the top-level one."""
    code: OutsideSettings | None = None
    """Your own DFT code, in place of pw.x."""
    energies: str | None = Field(None, min_length=1)
    """Energies from elsewhere, in place of DFT runs: a table of id and energy, a file that ASE
    reads, or a folder of pw.x or VASP outputs."""
    accept: list[str] = []
    """Ids of `energies` to use although the others contradict them. `excluded.csv` names those."""
    replay: bool = False
    """Use only those `energies` that `learning` would have computed, to see what a budget gives."""
    relax: RelaxSettings | None = None
    """Relax the lowest orderings with pw.x at the end, and report any change of rank."""
    metal_energy: float | None = None
    """For a voltage: the metal's energy in eV per atom, computed as `energies` were. mixsite
    computes it itself unless the energies are imported or handed out."""
    measured: str | None = Field(None, min_length=1)
    """A table of measurements to draw beside the results."""

    @field_validator("cif", "energies", "measured")
    @classmethod
    def _exists(cls, path: str | None) -> str | None:
        return None if path is None else _existing(path)

    @field_validator("budget")
    @classmethod
    def _is_not_meant_for_dft(cls, budget: int) -> int:
        if budget < LEAST_ENUMERATION_BUDGET:
            raise ValueError(
                f"this limits enumeration, from {LEAST_ENUMERATION_BUDGET:,} up. For the number "
                f"of DFT runs, write `learning: {{budget: {budget}}}`"
            )
        return budget

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        if self.replay and not self.energies:
            raise ValueError("replay needs energies to replay; add them or remove it")
        if self.code and (self.energies or self.relax):
            raise ValueError("code cannot go with energies, or with relax; remove one or other")
        if self.learning.budget == 0:
            if self.replay or self.relax:
                raise ValueError("learning.budget: 0 means no DFT, so remove replay and relax")
            if self.dft.geometry == "ideal" and not self.energies:
                raise ValueError(
                    "with learning.budget: 0 the potential gives every energy, but dft.geometry: "
                    "ideal turns it off; remove one or other"
                )
        return self

    @property
    def names_cell(self) -> bool:
        """Whether the config gives a supercell, or says something that refers to one."""
        positions = any(not isinstance(entry, str) for entry in self.dft.spin_down)
        named = "supercell" in self.model_fields_set or self.primitive
        return bool(named or self.counts or self.dft.kpoints or positions)

    @property
    def orderings(self) -> OrderingSettings:
        return OrderingSettings(**self.model_dump(include=set(OrderingSettings.model_fields)))


class ModelSettings(Settings):
    use: list[str] = ["cluster"]
    """The models to fit and compare: `cluster`, `krr-sine`, `krr-ewald`, `krr-mbtr`, `krr-soap`,
    `krr-acsf`, `hdnn`, `cgcnn`. Ground states and averages always come from the cluster model."""
    folds: int = Field(5, ge=1, le=5)
    """How many fifths of the energies are held out in turn to measure errors. 1 is a single
    80/20 split, and the cheapest."""
    learning_curves: bool = True
    """Also measure the error from smaller training sets."""
    cluster: ClusterSettings = ClusterSettings()
    """The Bayesian cluster model."""
    krr: KrrSettings = KrrSettings()
    """Kernel ridge regression, on any descriptor."""
    hdnn: HdnnSettings = HdnnSettings()
    """The high-dimensional neural network, on `descriptors.acsf`."""
    cgcnn: CgcnnSettings = CgcnnSettings()
    """The crystal graph convolutional network."""

    @field_validator("use")
    @classmethod
    def _are_models(cls, names: list[str]) -> list[str]:
        for name in names:
            if name not in MODELS:
                raise ValueError(f"there is no model '{name}'; choose from {', '.join(MODELS)}")
        return list(dict.fromkeys(names))

    def of_model(self, name: str) -> Settings:
        """The section that holds this model's settings."""
        sections = {"cluster": self.cluster, "hdnn": self.hdnn, "cgcnn": self.cgcnn}
        return sections.get(name, self.krr)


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
        for name, compound in self.compounds.items():
            if compound.relax and compound.relax.lowest > self.thermo.lowest:
                raise ValueError(f"compounds.{name}.relax.lowest is above thermo.lowest; lower it")
            if compound.learning.cells == "any" and (tie := self.tie_to_one_cell(compound)):
                raise ValueError(
                    f"compounds.{name}: learning.cells: any cannot go with {tie}; remove one"
                )
        return self

    def tie_to_one_cell(self, compound: Compound) -> str | None:
        """The setting, if any, that keeps a compound's runs in its supercell."""
        dft = compound.dft
        ties = {
            "energies": compound.energies,
            "dft.geometry: ideal": dft.geometry == "ideal",
            "dft.kpoints": dft.kpoints,
            "positions in dft.spin_down": any(not isinstance(one, str) for one in dft.spin_down),
            "a selection": compound.selection != "all",
            f"strategy: {compound.learning.strategy}": compound.learning.strategy != "active",
            "other models than cluster": set(self.models.use) - {"cluster"},
        }
        return next((setting for setting, given in ties.items() if given), None)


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
        content = _merged(content, part)
    content = _merged(content, overrides or {})
    source = ", ".join(map(str, paths)) or "config.yaml"
    _fill_empty_sections(content, Config)
    # First as written, so that an error is named once and at its own place.
    for section in INHERITED:
        validate(_Inherited, {section: content[section]}, source)
    if isinstance(content.get("compounds"), dict):
        content["compounds"] = {
            name: _inheriting(compound, content) for name, compound in content["compounds"].items()
        }
    return validate(Config, content, source)


def safe_name(text: str) -> str:
    return re.sub(r"[^A-Za-z0-9._+-]+", "_", text).strip("._+-")[:60] or "compound"


class _Inherited(Settings):
    dft: DftSettings = DftSettings()
    learning: LearningSettings = LearningSettings()
    potential: PotentialSettings = PotentialSettings()


def _fill_empty_sections(content: dict[str, Any], model: type[Settings]) -> None:
    """A section that is absent, or whose keys are all commented out, has its defaults."""
    for name, field in model.model_fields.items():
        if isinstance(field.default, Settings) and content.get(name) is None:
            content[name] = {}


def _inheriting(compound: Any, config: dict[str, Any]) -> Any:
    if not isinstance(compound, dict):
        return compound
    compound = dict(compound)
    _fill_empty_sections(compound, Compound)
    # One potential's arguments mean nothing to another, so this section is taken whole.
    compound["potential"] = compound["potential"] or config["potential"]
    for section in ("dft", "learning"):
        if isinstance(own := compound[section], dict):
            inherited = dict(config[section])
            # Either would silently overrule what the compound itself says.
            if "kspacing" in own:
                inherited.pop("kpoints", None)
            if own.get("budget") and inherited.get("strategy") == "all":
                del inherited["strategy"]
            compound[section] = _merged(inherited, own)
    return compound


def _merged(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for key, value in changes.items():
        both = isinstance(value, Mapping) and isinstance(base.get(key), Mapping)
        merged[key] = _merged(base[key], value) if both else value
    return merged


def _existing(path: str) -> str:
    expanded = Path(path).expanduser()
    if not expanded.exists():
        import difflib

        beside = [str(other) for other in expanded.parent.glob("*")]
        nearest = difflib.get_close_matches(str(expanded), beside, n=1)
        advice = f"The nearest is '{nearest[0]}'." if nearest else f"Paths start from {Path.cwd()}."
        raise ValueError(f"'{path}' does not exist. {advice}")
    return str(expanded)
