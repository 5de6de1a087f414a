"""The settings of one crystal's study."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from mixsite.calculators.espresso.settings import DftSettings, PwSettings
from mixsite.calculators.outside.settings import OutsideSettings
from mixsite.calculators.potential.settings import PotentialSettings
from mixsite.descriptors.settings import DescriptorSettings
from mixsite.errors import MixsiteError
from mixsite.learning.settings import LearningSettings
from mixsite.models.cluster.settings import ClusterSettings
from mixsite.models.krr.settings import KrrSettings
from mixsite.models.networks.settings import CgcnnSettings, HdnnSettings
from mixsite.models.registry import MODELS
from mixsite.orderings.settings import OrderingSettings
from mixsite.settings import Settings
from mixsite.study.inheritance import inheriting
from mixsite.thermo.settings import ThermoSettings

LEAST_ENUMERATION_BUDGET = 10_000
WORKFLOW_KEYS = ("compounds", "cif", "diagrams", "classification", "allow_cpu", "install_cuda")


class RelaxSettings(Settings):
    lowest: int = Field(3, ge=1)
    """How many of each composition's lowest configurations to relax; at most `thermo.lowest`."""
    calculation: Literal["relax", "vc-relax"] = "relax"
    """Relax the atoms, or the atoms and the cell."""


class CompoundSettings(OrderingSettings):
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
    gas_energy: float | None = None
    """For the uptake of oxygen or hydrogen: the molecule's energy in eV per atom, computed as the
    other energies were, with any correction. mixsite computes it if they are the potential's."""
    measured: str | None = Field(None, min_length=1)
    """A table of measurements to draw beside the results."""

    @field_validator("energies", "measured")
    @classmethod
    def _exists(cls, path: str | None) -> str | None:
        return None if path is None else existing(path)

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


class StudySettings(CompoundSettings):
    """A compound's keys, with the sections that a config's compounds share."""

    pw: PwSettings = PwSettings()
    descriptors: DescriptorSettings = DescriptorSettings()
    models: ModelSettings = ModelSettings()
    thermo: ThermoSettings = ThermoSettings()

    @classmethod
    def for_compound(cls, settings: "Self | Mapping[str, Any] | None", name: str) -> Self:
        """As `of`. A whole config will do too: it gives its only compound, or that of this name."""
        if not (isinstance(settings, Mapping) and "compounds" in settings):
            return cls.of(settings)
        compounds = settings["compounds"] or {name: {}}
        if len(compounds) > 1 and name not in compounds:
            raise MixsiteError(f"The settings have several compounds, and no {name}. Pass `name`.")
        own = inheriting(compounds.get(name) or next(iter(compounds.values())), settings)
        keys = {**settings, **own}.items()
        return cls.of({key: value for key, value in keys if key not in WORKFLOW_KEYS})

    @model_validator(mode="after")
    def _check_sections(self) -> Self:
        if problem := self.conflict:
            raise ValueError(problem)
        return self

    @property
    def conflict(self) -> str | None:
        """What is wrong between the compound's keys and the shared sections, if anything."""
        if self.relax and self.relax.lowest > self.thermo.lowest:
            return "relax.lowest is above thermo.lowest; lower it"
        if self.learning.cells == "any" and self.tie_to_one_cell:
            return f"learning.cells: any cannot go with {self.tie_to_one_cell}; remove one"
        return None

    @property
    def tie_to_one_cell(self) -> str | None:
        """The setting, if any, that keeps all runs in the supercell."""
        dft = self.dft
        ties = {
            "energies": self.energies,
            "dft.geometry: ideal": dft.geometry == "ideal",
            "dft.kpoints": dft.kpoints,
            "positions in dft.spin_down": any(not isinstance(one, str) for one in dft.spin_down),
            "a selection": self.selection != "all",
            f"strategy: {self.learning.strategy}": self.learning.strategy != "active",
            "other models than cluster": set(self.models.use) - {"cluster"},
        }
        return next((setting for setting, given in ties.items() if given), None)


def diagram_conflict(members: Mapping[str, CompoundSettings]) -> str | None:
    """Why these compounds' energies cannot be compared, if their settings tell."""
    methods = {
        name: {
            "dft": one.dft.model_dump(exclude={"kpoints", "moments", "spin_down"}),
            "potential": one.potential,
            "code": one.code,
            "learning.budget: 0": one.learning.budget == 0,
            "energies": bool(one.energies),
        }
        for name, one in members.items()
    }
    if not methods:
        return "names no compound; list some"
    (first, method), *others = methods.items()
    for name, other in others:
        if key := next((key for key in method if method[key] != other[key]), None):
            return f"needs one method, but {first} and {name} differ in `{key}`; make them alike"
    return None


def existing(path: str) -> str:
    expanded = Path(path).expanduser()
    if not expanded.exists():
        import difflib

        beside = [str(other) for other in expanded.parent.glob("*")]
        nearest = difflib.get_close_matches(str(expanded), beside, n=1)
        advice = f"The nearest is '{nearest[0]}'." if nearest else f"Paths start from {Path.cwd()}."
        raise ValueError(f"'{path}' does not exist. {advice}")
    return str(expanded)
