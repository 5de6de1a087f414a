"""The potentials that mixsite knows by name."""

from dataclasses import dataclass, field
from typing import Literal

from pydantic import JsonValue


@dataclass(frozen=True)
class Weights:
    """A network's file, as its makers publish it."""

    family: Literal["nequix", "sevennet"]
    name: str
    sha256: str


@dataclass(frozen=True)
class BuiltIn:
    label: str
    calculator: str
    """The import path of its makers' ASE calculator."""
    arguments: dict[str, JsonValue] = field(default_factory=dict)
    weights: Weights | None = None
    """Given where mixsite evaluates the network itself."""
    in_environment: bool = False
    """Whether envs/potential.yaml has the makers' calculator."""
    elements: frozenset[int] = frozenset([*range(1, 84), *range(89, 95)])
    """Atomic numbers."""
    mixes_hubbard: bool = True
    """Whether it learnt PBE+U for transition-metal oxides and fluorides, and PBE for the rest."""


def _nequix(label: str, sha256: str) -> BuiltIn:
    weights = Weights("nequix", f"{label.lower()}.nqx", sha256)
    # Its makers' kernels need another package, and a GPU.
    return BuiltIn(label, "nequix.calculator.NequixCalculator", {"use_kernel": False}, weights)


def _sevennet(label: str, model: str, file: str, sha256: str) -> BuiltIn:
    calculator, weights = "sevenn.calculator.SevenNetCalculator", Weights("sevennet", file, sha256)
    return BuiltIn(label, calculator, {"model": model}, weights, in_environment=True)


BUILT_IN = {
    "nequix-omat-1": _nequix(
        "Nequix-OMat-1", "2d0802ae7f5915cb488c44d25649d98404a103697e6500abb40f515e003a46a6"
    ),
    "nequix-oam-1": _nequix(
        "Nequix-OAM-1", "6a43475eaeb32a7a049f36c1306d78aa1e7a17e8af37aeda7901c8fec0ca845c"
    ),
    "sevennet-0": _sevennet(
        "SevenNet-0",
        "7net-0",
        "checkpoint_sevennet_0.pth",
        "7052cb42b7b3be42b40b97fa0d21077a48c54b5548948fc4dcf346629f813c36",
    ),
    "sevennet-l3i5": _sevennet(
        "SevenNet-l3i5",
        "7net-l3i5",
        "checkpoint_l3i5.pth",
        "a7ff190d41efe5b8317a03d20a468e4036a1a3e64e0b14fdbab64ac3f4bfc09d",
    ),
    "chgnet": BuiltIn("CHGNet", "chgnet.model.dynamics.CHGNetCalculator", in_environment=True),
    "emt": BuiltIn(
        "EMT",
        "ase.calculators.emt.EMT",
        elements=frozenset([1, 6, 7, 8, 13, 28, 29, 46, 47, 78, 79]),
        mixes_hubbard=False,
    ),
}
BEST, SECOND_BEST = "nequix-omat-1", "sevennet-0"
"""The default, and the best whose weights a package carries, by benchmarks/potentials.py."""
