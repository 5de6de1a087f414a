"""One pw.x calculation, complete in itself, and the key under which its result is stored."""

import dataclasses
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

from mixsite.calculators.espresso import pseudos
from mixsite.calculators.espresso.pseudos import Pseudopotential
from mixsite.calculators.espresso.settings import (
    NUMERICS,
    DftSettings,
    Namelists,
    PwSettings,
    Value,
)
from mixsite.errors import MixsiteError
from mixsite.files import check_stamp, digest, stamp

if TYPE_CHECKING:
    from ase import Atoms

    from mixsite.calculators.espresso.method import Method
    from mixsite.calculators.store import Result
    from mixsite.lattice.configurations import Configurations

Matrix = list[list[float]]

STEPS = 10**6
"""Keys resolve a millionth of an Å in the cell, and of an axis in positions."""
LEAST_GAP = 0.7
"""In eV. With a narrower gap the energy converges with the mesh as slowly as a metal's."""
LEAST_MAGNETIC_GAP = 0.2
"""The same where there are local moments, whose flat d or f bands then form the band edges."""


@dataclass(frozen=True)
class Calculation:
    name: str
    """The configuration's id, for messages."""
    cell: Matrix
    symbols: list[str]
    positions: Matrix
    """Fractional."""
    moments: list[float]
    """Starting moments in μB. All zero means no spin polarisation."""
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

    @property
    def relaxes(self) -> bool:
        return self.physics["control"]["calculation"] != "scf"

    @cached_property
    def identity(self) -> dict[str, Any]:
        """All that decides the result. Any change to this form orphans every user's store."""
        atoms = zip(self.symbols, self.positions, self.moments, strict=True)
        return {
            "cell": [[quantise(x) for x in vector] for vector in self.cell],
            "atoms": sorted(
                [symbol, [quantise(x) % STEPS for x in position], quantise(moment)]
                for symbol, position, moment in atoms
            ),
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

    @cached_property
    def key(self) -> str:
        return digest(self.identity)[:32]

    def to_json(self) -> dict[str, Any]:
        return stamp("calculation", 1) | dataclasses.asdict(self)

    @classmethod
    def from_json(cls, content: dict[str, Any]) -> "Calculation":
        check_stamp(content, "calculation", 1, "calculation")
        fields = {f.name: content[f.name] for f in dataclasses.fields(cls) if f.name in content}
        files = {e: Pseudopotential(**p) for e, p in content["pseudopotentials"].items()}
        fields["pseudopotentials"] = files
        return cls(**fields)


def prepare(
    configurations: "Configurations",
    rows: Iterable[int],
    settings: DftSettings,
    pw: PwSettings,
    starts: "Sequence[Atoms] | None" = None,
) -> list[Calculation]:
    """The calculations of these rows, after fetching pw.x and pseudopotentials if need be.

    `starts` are the relaxed structures, one per row, with the atoms in the order of
    `configurations.atoms(row)`; without them the atoms sit on the ideal sites. The mesh follows
    from the ideal cell and all else from the compound, whatever elements each row holds.
    """
    import numpy as np

    from mixsite.calculators.espresso.check import check_settings
    from mixsite.calculators.espresso.chemistry import elements_of
    from mixsite.calculators.espresso.method import describe
    from mixsite.calculators.espresso.spin import starting_moments
    from mixsite.crystal.elements import SYMBOLS
    from mixsite.lattice.states import spin_signs

    geometry = configurations.geometry
    check_settings(geometry, settings)
    pseudos.fetch(settings, pw)
    files = pseudos.resolve(elements_of(geometry), settings)
    method = describe(geometry, settings)
    pseudos.check_orbitals(files.values(), method.hubbard)
    moments = starting_moments(geometry, settings)
    for number in np.flatnonzero(moments.any(axis=0)):
        file = files[SYMBOLS[number]]
        if (largest := np.abs(moments[:, number]).max()) > file.valence:
            raise MixsiteError(
                f"{file.path}: its {file.valence:g} valence electrons cannot carry {largest:g} μB. "
                f"Lower the moment of {file.element} in dft.moments."
            )

    chosen = configurations[np.fromiter(rows, dtype=np.int64)]
    if starts is not None and len(starts) != len(chosen):
        raise MixsiteError(
            f"{len(starts)} relaxed structures for {len(chosen)} rows. Give one for each."
        )
    calculations = []
    for row, occupations in enumerate(chosen.occupations):
        name, cell, sites = str(chosen.ids[row]), geometry.cell, geometry.atom_sites(occupations)
        numbers, positions = geometry.atoms(occupations)
        signs = spin_signs(geometry.numbers(occupations)[sites])
        symbols = [SYMBOLS[number] for number in numbers]
        if starts is not None:
            if starts[row].get_chemical_symbols() != symbols:
                raise MixsiteError(
                    f"{name}: its relaxed structure has other atoms, or has them in another "
                    "order. Relax the structure that `configurations.atoms(row)` gives."
                )
            cell, positions = starts[row].cell.array, starts[row].get_scaled_positions(wrap=False)
        physics, numerics = _namelists(settings, method, len(sites))
        calculations.append(
            Calculation(
                name=name,
                cell=cell.tolist(),
                symbols=symbols,
                positions=positions.tolist(),
                moments=(moments[sites, numbers] * signs + 0.0).tolist(),
                pseudopotentials={element: files[element] for element in sorted(set(symbols))},
                functional=settings.functional,
                kpoints=method.mesh,
                kshift=settings.kshift,
                hubbard={s: u for s, u in method.hubbard.items() if s.split("-")[0] in symbols},
                hubbard_projectors=method.hubbard_projectors,
                physics=physics,
                numerics=numerics,
                metal_kpoints=method.metal_mesh,
            )
        )
    return calculations


def follow_up(calculation: Calculation, result: "Result") -> Calculation | None:
    """The same run on a metal's mesh, if it was taken for an insulator and has no gap."""
    least = LEAST_MAGNETIC_GAP if result.absolute_moment > 0.5 else LEAST_GAP
    declared = calculation.physics["system"]["occupations"] == "fixed"  # by the user, an insulator
    if calculation.metal_kpoints is None or declared or (result.band_gap or 0.0) >= least:
        return None
    return dataclasses.replace(calculation, kpoints=calculation.metal_kpoints, metal_kpoints=None)


def relaxing(calculation: Calculation, *, cell: bool = True) -> Calculation:
    """The relaxation of the atoms, and perhaps the `cell`, from this calculation's geometry."""
    control = _relaxation_thresholds(len(calculation.symbols)) | calculation.physics["control"]
    control["calculation"] = "vc-relax" if cell else "relax"
    physics = calculation.physics | {"control": control}
    return dataclasses.replace(calculation, physics=physics)


def _relaxation_thresholds(atoms: int) -> dict[str, Value]:
    return {"forc_conv_thr": 1e-3, "etot_conv_thr": 1e-5 * atoms}


def _namelists(settings: DftSettings, method: "Method", atoms: int) -> tuple[Namelists, Namelists]:
    physics: Namelists = {
        "control": {"calculation": settings.calculation},
        "system": {"ecutwfc": method.ecutwfc, "ecutrho": method.ecutrho},
        "electrons": {"conv_thr": method.conv_thr * atoms},
    }
    if settings.extra.get("system", {}).get("occupations", "smearing") == "smearing":
        physics["system"] |= {
            "occupations": "smearing",
            "smearing": settings.smearing,
            "degauss": settings.degauss,
        }
    if settings.calculation != "scf":
        physics["control"] |= _relaxation_thresholds(atoms)
    unused = {"scf": ("ions", "cell"), "relax": ("cell",), "vc-relax": ()}[settings.calculation]
    numerics: Namelists = {}
    for namelist, variables in settings.extra.items():
        for name, value in variables.items():
            if namelist not in unused:
                (numerics if name in NUMERICS else physics).setdefault(namelist, {})[name] = value
    return physics, numerics


def quantise(value: float) -> int:
    # Decimals and their halves and thirds often lie exactly on the edge of ordinary rounding,
    # where the last bit would decide. None lies on this edge.
    return math.floor(value * STEPS + 0.5411961001)


def _plain(value: float | str) -> str:
    return value.lower() if isinstance(value, str) else f"{value:.10g}"
