"""One calculation asked of the user's code, and the key under which its result is stored."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

from mixsite.calculators.dft_run import DftRun
from mixsite.calculators.espresso.settings import DftSettings
from mixsite.calculators.outside.settings import OutsideSettings
from mixsite.calculators.store import Failure, Store
from mixsite.errors import MixsiteError
from mixsite.files import check_stamp, from_fields

if TYPE_CHECKING:
    from ase import Atoms

    from mixsite.lattice.configurations import Configurations


@dataclass(frozen=True)
class OutsideRequest(DftRun):
    FORMAT = ("request", 1)
    code: OutsideSettings
    calculation: str
    functional: str | None = None
    """This and the next two are set only for VASP, whose inputs mixsite writes."""
    kpoints: list[int] | None = None
    hubbard: dict[str, float] | None = None

    @property
    def numerics(self) -> dict[str, Any]:
        """What may change without changing the result. With others, a failed run is tried again."""
        return {"python": self.code.python}

    @property
    def relaxes(self) -> bool:
        return self.calculation != "scf"

    @cached_property
    def identity(self) -> dict[str, Any]:
        return self._structure_identity(self.moments) | {
            "code": self.code.fingerprint(),
            "functional": self.functional,
            "kpoints": self.kpoints,
            "hubbard": self.hubbard,
            "variables": {"calculation": self.calculation},
        }

    def latest(self, store: Store) -> Self:
        return self

    def is_pending(self, store: Store) -> bool:
        return store.pending(self)

    def failure(self, cause: str, core_seconds: float = 0.0) -> Failure:
        return Failure(self.key, self.name, cause, [], core_seconds, self.numerics)

    def to_json(self) -> dict[str, Any]:
        return super().to_json() | {"code": self.code.model_dump(mode="json")}

    @classmethod
    def from_json(cls, content: dict[str, Any]) -> "OutsideRequest":
        check_stamp(content, *cls.FORMAT, "request")
        return from_fields(cls, content | {"code": OutsideSettings.of(content["code"])})


def requests(
    configurations: "Configurations",
    rows: Iterable[int],
    settings: OutsideSettings,
    dft: DftSettings,
    starts: "Sequence[Atoms] | None" = None,
) -> list[OutsideRequest]:
    """The requests of these rows, on the geometries of `starts` or else on the ideal sites."""
    from mixsite.calculators.espresso.chemistry import bonding
    from mixsite.calculators.espresso.kmesh import symmetric_mesh
    from mixsite.calculators.espresso.method import KSPACING, hubbard_values
    from mixsite.calculators.espresso.preparation import starting_structures
    from mixsite.calculators.espresso.spin import starting_moments

    settings, dft = OutsideSettings.of(settings), DftSettings.of(dft)
    if settings.calculator and dft.calculation != "scf":
        raise MixsiteError(
            f"dft.calculation: {dft.calculation} is not available with code.calculator, which "
            "computes one energy on the potential's relaxed geometry. Set it to scf."
        )
    geometry = configurations.geometry
    inputs: dict[str, Any] = {}
    if settings.format == "vasp":
        spacing = dft.kspacing or KSPACING[bonding(geometry)]
        inputs = {
            "functional": dft.functional,
            "kpoints": list(dft.kpoints or symmetric_mesh(geometry.cell, spacing)),
            "hubbard": hubbard_values(geometry, dft),
        }
    structures = starting_structures(configurations, rows, starting_moments(geometry, dft), starts)
    return [
        OutsideRequest(**structure, code=settings, calculation=dft.calculation, **inputs)
        for structure in structures
    ]
