"""One pw.x calculation, complete in itself, and the key under which its result is stored."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from mixsite.calculators.dft_run import DftRun, quantise
from mixsite.calculators.espresso.pseudos import Pseudopotential
from mixsite.calculators.espresso.settings import Namelists, Value
from mixsite.calculators.store import Result, Store
from mixsite.files import check_stamp, from_fields

LEAST_GAP = 0.7
"""In eV. With a narrower gap the energy converges with the mesh as slowly as a metal's."""
LEAST_MAGNETIC_GAP = 0.2
"""The same where there are local moments, whose flat d or f bands then form the band edges."""


@dataclass(frozen=True)
class Calculation(DftRun):
    FORMAT = ("calculation", 1)
    pseudopotentials: dict[str, Pseudopotential]
    functional: str
    kpoints: list[int]
    kshift: bool
    hubbard: dict[str, float]
    hubbard_projectors: str
    physics: Namelists
    """The pw.x variables that decide the result."""
    numerics: Namelists
    """The user's choices among those that do not."""
    metal_kpoints: list[int] | None = None
    """Where `kpoints` relies on a gap, the mesh to use if there is none."""
    start: str | None = None
    """The key of the relaxation whose geometry this has, if pw.x may relax on from there."""
    true_stress: bool = False
    """Whether the cutoffs are high enough for the stress to be believed."""
    attempts: int | None = None
    """A limit on its failures, below that of `pw.attempts`."""

    @property
    def relaxes(self) -> bool:
        return self.physics["control"]["calculation"] != "scf"

    @cached_property
    def identity(self) -> dict[str, Any]:
        return self._structure_identity([quantise(moment) for moment in self.moments]) | {
            "pseudopotentials": {e: p.sha256 for e, p in self.pseudopotentials.items()},
            "functional": self.functional,
            "kpoints": [*self.kpoints, self.kshift],
            "hubbard": [self.hubbard, self.hubbard_projectors] if self.hubbard else None,
            "variables": {
                name: value if isinstance(value, bool) else _plain(value)
                for variables in self.physics.values()
                for name, value in variables.items()
            },
        }

    def following(self, result: Result, store: Store) -> "Calculation | None":
        """What this run's result calls for: a metal's mesh, a relaxation, or nothing."""
        if denser := follow_up(self, result):
            return denser
        start = store.relaxation(self.start) if self.start else None
        if start is None or self.relaxes or result.forces is None:
            return None
        from mixsite.calculators.potential.remainder import remaining, too_large

        gain, _ = remaining(start, result.forces, result.stress if self.true_stress else None)
        return relaxing(self, cell=self.true_stress) if too_large(gain, len(self.symbols)) else None

    def latest(self, store: Store) -> "Calculation":
        result = store.get(self.key)
        following = self.following(result, store) if result else None
        return following.latest(store) if following else self

    def is_pending(self, store: Store) -> bool:
        return store.pending(self.latest(store))

    @classmethod
    def from_json(cls, content: dict[str, Any]) -> "Calculation":
        check_stamp(content, *cls.FORMAT, "calculation")
        files = {e: Pseudopotential(**p) for e, p in content["pseudopotentials"].items()}
        return from_fields(cls, content | {"pseudopotentials": files})


def follow_up(calculation: Calculation, result: Result) -> Calculation | None:
    """The same run on a metal's mesh, if it was taken for an insulator and has no gap."""
    least = LEAST_MAGNETIC_GAP if result.absolute_moment > 0.5 else LEAST_GAP
    declared = calculation.physics["system"]["occupations"] == "fixed"  # by the user, an insulator
    if calculation.metal_kpoints is None or declared or (result.band_gap or 0.0) >= least:
        return None
    return replace(calculation, kpoints=calculation.metal_kpoints, metal_kpoints=None)


def relaxing(calculation: Calculation, *, cell: bool = True) -> Calculation:
    """The relaxation of the atoms, and perhaps the `cell`, from this calculation's geometry."""
    control = relaxation_thresholds(len(calculation.symbols)) | calculation.physics["control"]
    control["calculation"] = "vc-relax" if cell else "relax"
    physics = calculation.physics | {"control": control}
    return replace(calculation, physics=physics)


def relaxation_thresholds(atoms: int) -> dict[str, Value]:
    return {"forc_conv_thr": 1e-3, "etot_conv_thr": 1e-5 * atoms}


def _plain(value: float | str) -> str:
    return value.lower() if isinstance(value, str) else f"{value:.10g}"
