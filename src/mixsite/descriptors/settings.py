"""The descriptors' settings. A length left out is scaled to the structures' own."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from mixsite.errors import MixsiteError
from mixsite.settings import Settings

DESCRIPTORS = ("sine", "ewald", "mbtr", "soap", "acsf")

Cutoff = Annotated[float, Field(gt=1, le=20)]
Positive = Annotated[float, Field(gt=0)]


class SineSettings(Settings):
    """The sine matrix's eigenvalues. The matrix has no parameters."""


class EwaldSettings(Settings):
    """The Ewald sum matrix's eigenvalues, with atomic numbers as charges."""

    accuracy: float = Field(1e-5, ge=1e-16, le=0.1)
    """A, from which both cutoffs follow unless they are given."""
    w: float = Field(1.0, ge=0.01, le=100)
    """The weight W that shares the work between real and reciprocal space."""
    alpha: Positive | None = None
    """The screening parameter in 1/Å. By default sqrt(π) (W N / V²)^(1/6)."""
    r_cut: float | None = Field(None, gt=0, le=100)
    """The real-space cutoff in Å; give it together with `g_cut`."""
    g_cut: float | None = Field(None, gt=0, le=30)
    """The reciprocal-space cutoff in 1/Å."""

    @model_validator(mode="after")
    def _both_cutoffs(self) -> Self:
        if (self.r_cut is None) != (self.g_cut is None):
            raise ValueError("give both r_cut and g_cut, or neither")
        return self


class MbtrGrid(Settings):
    min: float | None = None
    """The grid's first point. By default just below the smallest value that can occur."""
    max: float | None = None
    """The grid's last point. By default just above the largest value that can occur."""
    n: int = Field(100, ge=2, le=2000)
    """Grid points."""
    sigma: Positive | None = None
    """The Gaussian broadening, in the grid's unit. By default 2% of the grid's range."""

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.min is not None and self.max is not None and self.min >= self.max:
            raise ValueError("min must be below max")
        return self


class MbtrWeightedGrid(MbtrGrid):
    scale: float | None = Field(None, ge=0.1, le=10)
    """s of the weight exp(-s x), in 1/Å; x is a pair's distance or a triangle's perimeter.
    By default set from the atomic spacing."""
    threshold: float = Field(1e-3, ge=1e-8, lt=1)
    """Terms of smaller weight are left out, so x reaches -ln(threshold) / s."""


class MbtrPairs(MbtrWeightedGrid):
    function: Literal["inverse_distance", "distance"] = "inverse_distance"
    """What is measured of each pair of atoms."""


class MbtrTriples(MbtrWeightedGrid):
    n: int = Field(50, ge=2, le=2000)
    """Grid points."""
    function: Literal["cosine", "angle"] = "cosine"
    """What is measured of each triple of atoms; angles are in degrees."""


class MbtrSettings(Settings):
    """The many-body tensor representation, unnormalised, its terms concatenated."""

    terms: list[Literal[1, 2, 3]] = Field([1, 2, 3], min_length=1, max_length=3)
    """The orders k to include."""
    k1: MbtrGrid = MbtrGrid()
    """The grid of atomic numbers."""
    k2: MbtrPairs = MbtrPairs()
    """The grid and weights of pairs."""
    k3: MbtrTriples = MbtrTriples()
    """The grid and weights of triples."""


class SoapSettings(Settings):
    """The SOAP power spectrum, averaged over the atoms."""

    r_cut: Cutoff | None = None
    """The cutoff in Å. By default set from the atomic spacing."""
    n_max: int = Field(6, ge=1, le=12)
    """Radial basis functions."""
    l_max: int = Field(4, ge=0, le=20)
    """The highest degree of spherical harmonics."""
    sigma: float | None = Field(None, ge=0.05, le=3)
    """The width of each atom's Gaussian in Å. By default set from the atomic spacing."""
    rbf: Literal["gto", "polynomial"] = "gto"
    """The radial basis."""
    by_element: bool = True
    """Keep the share of each element's atoms apart. False adds them up, which is DScribe's
    "outer" average and cannot tell which element sits at a centre."""


Pair = Annotated[list[float], Field(min_length=2, max_length=2)]
Triple = Annotated[list[float], Field(min_length=3, max_length=3)]


class AcsfSettings(Settings):
    """Atom-centred symmetry functions, with the cosine cutoff function. G1 is always included."""

    r_cut: Cutoff | None = None
    """The cutoff in Å. By default set from the atomic spacing."""
    g2: list[Pair] | None = None
    """[η in 1/Å², R_s in Å] per G2. By default Gaussians spaced from the bond length outwards."""
    g3: list[float] = []
    """κ in 1/Å per G3."""
    g4: list[Triple] | None = None
    """[η in 1/Å², ζ, λ] per G4. By default ζ = 1 and 4 with λ = ±1; `[]` for none."""
    g5: list[Triple] | None = None
    """[η in 1/Å², ζ, λ] per G5. By default G4's four shapes at two ranges; `[]` for none."""

    @model_validator(mode="after")
    def _ranges(self) -> Self:
        angular = (self.g4 or []) + (self.g5 or [])
        if any(eta < 0 for eta, *_ in (self.g2 or []) + angular):
            raise ValueError("η, the first number of each function, must not be negative")
        if any(zeta <= 0 or abs(sign) > 1 for _, zeta, sign in angular):
            raise ValueError("each G4 and G5 is [η, ζ, λ], with ζ above 0 and λ from -1 to 1")
        return self


class DescriptorSettings(Settings):
    sine: SineSettings = SineSettings()
    """The sine matrix."""
    ewald: EwaldSettings = EwaldSettings()
    """The Ewald sum matrix."""
    mbtr: MbtrSettings = MbtrSettings()
    """The many-body tensor representation."""
    soap: SoapSettings = SoapSettings()
    """The smooth overlap of atomic positions."""
    acsf: AcsfSettings = AcsfSettings()
    """Atom-centred symmetry functions."""


def settings_for(name: str, settings: Any = None) -> Any:
    """One descriptor's settings, from those, from a dict, from `DescriptorSettings` or None."""
    if name not in DESCRIPTORS:
        raise MixsiteError(
            f"There is no descriptor {name!r}. Choose from {', '.join(DESCRIPTORS)}."
        )
    if not isinstance(settings, DescriptorSettings):
        settings = DescriptorSettings.of({} if settings is None else {name: settings})
    return dict(settings)[name]
