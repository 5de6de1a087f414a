"""What pw.x computes (`DftSettings`) and how this machine runs it (`PwSettings`)."""

import re
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, field_validator, model_validator

from mixsite.files import cached_digest, digest
from mixsite.settings import Settings

Value = bool | int | float | str
Namelists = dict[str, dict[str, Value]]

LIBRARIES = ("sssp", "sssp-pbe")
"""The values of `pseudopotentials` that are not folders."""

_NUMERICS_IN_WORDS = {
    *("verbosity", "startingwfc", "mixing_mode", "diagonalization"),
    *("ion_dynamics", "cell_dynamics"),
}
NUMERICS = _NUMERICS_IN_WORDS | {
    *("nstep", "nbnd", "electron_maxstep", "mixing_beta", "mixing_ndim", "mixing_fixed_ns"),
    *("diago_thr_init", "diago_david_ndim", "diago_cg_maxiter", "diago_full_acc", "upscale"),
    *("bfgs_ndim", "trust_radius_min", "trust_radius_max", "trust_radius_ini", "cell_factor"),
}
"""pw.x variables that change the way to a result and not the result, so no store key has them."""

_REFUSED = {
    "scf_must_converge": "it would pass unconverged energies off as converged",
    "conv_thr": "set dft.conv_thr, which is per atom",
    "calculation|ecutwfc|ecutrho|smearing|degauss": "set the dft key of that name",
    "input_dft": "set dft.functional",
    "nspin|starting_magnetization": "set dft.spin and dft.moments",
    "noncolin|lspinorb": "only collinear spins are supported",
    "lda_plus_u.*|hubbard_.*|u_projection_type": "set dft.hubbard",
    "ibrav|celldm|[abc]|cos[ab][bc]|nat|ntyp|space_group": "the structure comes from the CIF",
    "outdir|wfcdir|prefix|pseudo_dir|disk_io|restart_mode|max_seconds|startingpot|tprnfor"
    "|tstress": "mixsite sets it for every run",
}
IDEAL_KSPACING = 0.15
IDEAL_CONV_THR = 1e-9
"""The defaults with `geometry: ideal`. Users' stores were computed with them."""
_SAME_AS_UNSET: dict[str, list[object]] = {
    "kspacing": [IDEAL_KSPACING],
    "conv_thr": [IDEAL_CONV_THR],
    "hubbard": [{}, "none"],
    "hubbard_projectors": ["ortho-atomic"],
}

_LOOSEST = {"forc_conv_thr": 1e-2, "etot_conv_thr": 1e-2, "press_conv_thr": 10.0}


class DftSettings(Settings):
    """The calculation. Changing the physics gives new runs; the old ones stay in the store."""

    geometry: Literal["potential", "ideal"] = "potential"
    """Where the atoms are: in the cell that the potential relaxed, or on the CIF's average sites.
    `ideal` also fixes the k-spacing at 0.15, and has no default U and no search for the spins."""
    calculation: Literal["scf", "relax", "vc-relax"] = "scf"
    """Keep that geometry, relax the atoms from there, or relax the atoms and the cell."""
    functional: str = Field("PBE", pattern=r"^[A-Za-z0-9][\w+-]{0,39}$")
    """The exchange-correlation functional, by pw.x's name. The pseudopotentials must agree."""
    pseudopotentials: str = Field("sssp", min_length=1)
    """`sssp` (SSSP efficiency: PBEsol for that functional, otherwise PBE), `sssp-pbe`, or a folder
    with one UPF file per element."""
    override_functional: bool = False
    """Use `functional` even though the pseudopotentials were made for another."""
    ecutwfc: float | None = Field(None, ge=5, le=1000)
    """Wavefunction cutoff in Ry. By default the highest that SSSP recommends for any element of
    the compound; other pseudopotentials need a value."""
    ecutrho: float | None = Field(None, ge=20, le=12000)
    """Density cutoff in Ry. By default SSSP's; beside your own `ecutwfc`, SSSP's ratio to it."""
    kspacing: float | None = Field(None, ge=0.02, le=2)
    """The largest distance between k-points, in 1/Å with the factor 2π. By default it follows from
    whether the compound should have a gap, and a run that finds none is repeated more densely."""
    kpoints: list[Annotated[int, Field(ge=1, le=100)]] | None = Field(
        None, min_length=3, max_length=3
    )
    """A mesh for the supercell, in place of `kspacing`. `[1, 1, 1]` is Γ only."""
    kshift: bool = False
    """Shift the mesh by half a step along each axis."""
    smearing: Literal["cold", "gaussian", "methfessel-paxton", "fermi-dirac"] = "cold"
    """How occupations are smeared."""
    degauss: float = Field(0.02, gt=0, le=0.2)
    """The smearing width in Ry."""
    conv_thr: float | None = Field(None, ge=1e-14, le=1e-5)
    """The SCF threshold in Ry per atom. By default 1e-8, and 1e-9 with `geometry: ideal`."""
    spin: Literal["auto", "none"] = "auto"
    """`auto` is spin-polarised if there are `moments` or magnetic elements. These start high-spin,
    and their order is searched unless `moments` or `spin_down` fix it. `none` never is."""
    moments: dict[str, Annotated[float, Field(ge=-10, le=10)]] = Field(default_factory=dict)
    """Starting moments in Bohr magnetons, by element (`Fe: 5`) or by the CIF's label (`Fe2: 4`)."""
    spin_down: list[str | Annotated[list[float], Field(min_length=3, max_length=3)]] = Field(
        default_factory=list
    )
    """Where moments are reversed, whichever element sits there: a whole site by one of its CIF
    labels, or one position by its fractional coordinates in the supercell."""
    hubbard: dict[str, Annotated[float, Field(ge=0, le=20)]] | Literal["auto", "none"] = "auto"
    """DFT+U. `auto` gives oxides and fluorides the Materials Project's values, and `none` turns it
    off. Or give all values yourself, in eV by element and shell, such as `Fe-3d: 4.0`. Needs pw.x
    7.1 or later."""
    hubbard_projectors: Literal["ortho-atomic", "atomic"] | None = None
    """The projectors that U was determined for. By default `atomic` for the Materials Project's
    values and `ortho-atomic` for your own."""
    extra: dict[Literal["control", "system", "electrons", "ions", "cell"], dict[str, Value]] = (
        Field(default_factory=dict)
    )
    """Other pw.x variables by namelist, such as `electrons: {mixing_beta: 0.2}`. Those that only
    steer convergence do not repeat finished runs, and make failed ones try again."""
    keep_other_states: bool = False
    """Train also on runs that ended in another magnetic state."""
    max_failed: float = Field(0.2, ge=0, le=1)
    """The share of a compound's runs that may fail before the workflow stops."""

    @field_validator("functional")
    @classmethod
    def _spell_functional(cls, name: str) -> str:
        return {"PBESOL": "PBEsol", "LDA": "PZ"}.get(name.upper(), name.upper())

    @field_validator("hubbard")
    @classmethod
    def _check_shells(cls, hubbard: dict[str, float] | str) -> dict[str, float] | str:
        if isinstance(hubbard, str):
            return hubbard
        for shell in hubbard:
            if not re.fullmatch(r"[A-Z][a-z]?-[1-7][spdf]", shell):
                raise ValueError(f"'{shell}' is not an element and a shell; write it like Fe-3d")
        if len({shell.split("-")[0] for shell in hubbard}) < len(hubbard):
            raise ValueError("give one shell per element")
        return hubbard

    @field_validator("extra")
    @classmethod
    def _check_extra(cls, extra: Namelists) -> Namelists:
        lowered = {
            namelist: {name.lower(): value for name, value in variables.items()}
            for namelist, variables in extra.items()
        }
        for variables in lowered.values():
            for name, value in variables.items():
                _check_variable(name, value)
        return lowered

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        if self.spin == "none" and (self.moments or self.spin_down):
            raise ValueError("spin: none contradicts moments and spin_down; remove one or other")
        if self.ecutwfc and self.ecutrho and self.ecutrho < 4 * self.ecutwfc:
            raise ValueError("ecutrho must be at least 4 times ecutwfc")
        return self

    def fingerprint(self) -> str:
        """A short name, for paths, of all that reaches pw.x. New settings do not alter it."""
        chosen = self.model_dump(
            mode="json", exclude_defaults=True, exclude={"keep_other_states", "max_failed"}
        )
        if chosen.pop("geometry", None) == "ideal":
            chosen = {k: v for k, v in chosen.items() if v not in _SAME_AS_UNSET.get(k, [])}
        else:
            chosen["geometry"] = self.geometry
        if self.pseudopotentials not in LIBRARIES:
            files = upf_files(self.pseudopotentials)
            chosen["pseudopotentials"] = sorted(map(cached_digest, files))
        return digest(chosen)[:10]


class PwSettings(Settings):
    """How pw.x is run here. None of this changes a result, so none of it repeats a run."""

    executable: str | None = Field(None, min_length=1)
    """Your own pw.x: a path, or a name on PATH. With neither this nor `modules`, conda-forge's is
    installed into your cache."""
    modules: list[Annotated[str, Field(pattern=r"^\w[\w.+@/:-]*$")]] = Field(default_factory=list)
    """Environment modules to load before pw.x starts."""
    store: str = Field("dft-store", min_length=1)
    """The folder of finished runs. Projects may share one. Back it up."""
    scratch: str | None = Field(None, min_length=1)
    """Where pw.x works, by default inside the store. All compute nodes must see the same folder."""
    pools: int | None = Field(None, ge=1, le=10000)
    """k-point pools. By default chosen from the ranks, the k-points and the size of the cell."""
    attempts: int = Field(5, ge=1, le=20)
    """How many times pw.x may fail on one configuration, with a remedy between each two."""


def upf_files(folder: str | Path) -> list[Path]:
    return sorted(Path(folder).expanduser().glob("*.[uU][pP][fF]"))


def _check_variable(name: str, value: Value) -> None:
    for pattern, reason in _REFUSED.items():
        if re.fullmatch(rf"({pattern})(\(.*)?", name):
            raise ValueError(f"{name} cannot be passed to pw.x: {reason}")
    if not re.fullmatch(r"[a-z][a-z0-9_]*", name):
        raise ValueError(
            f"'{name}' is not a plain pw.x variable; indexed ones are refused, since species "
            "are numbered anew for each configuration"
        )
    if isinstance(value, str):
        if name in NUMERICS - _NUMERICS_IN_WORDS:
            raise ValueError(f"{name} is not text; write it like 0.2, 100 or true")
        if not re.fullmatch(r"[\w.+-]+", value, re.ASCII):
            raise ValueError(f"{name}: text for pw.x may have only letters, digits and . + - _")
        if re.fullmatch(r"\.\w+\.|[+-]?[\d.]+[de][+-]?\d+", value.lower()):
            raise ValueError(f"{name}: write {value} as YAML does, such as true or 1.0e-4")
    if name in _LOOSEST and (isinstance(value, str) or value > _LOOSEST[name]):
        raise ValueError(f"{name} above {_LOOSEST[name]} would pass an unrelaxed cell as relaxed")
