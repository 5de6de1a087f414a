"""From orderings and the DFT settings to pw.x's calculations."""

from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from mixsite.calculators.espresso import pseudos
from mixsite.calculators.espresso.calculation import Calculation, relaxation_thresholds
from mixsite.calculators.espresso.check import check_settings
from mixsite.calculators.espresso.chemistry import elements_of
from mixsite.calculators.espresso.method import Method, describe
from mixsite.calculators.espresso.settings import NUMERICS, DftSettings, Namelists, PwSettings
from mixsite.calculators.espresso.spin import starting_moments
from mixsite.crystal.elements import SYMBOLS
from mixsite.errors import MixsiteError
from mixsite.lattice.configurations import Configurations
from mixsite.lattice.states import SPIN_OF

if TYPE_CHECKING:
    from ase import Atoms


def prepare(
    configurations: Configurations,
    rows: Iterable[int],
    settings: DftSettings,
    pw: PwSettings,
    starts: "Sequence[Atoms] | None" = None,
) -> list[Calculation]:
    """The calculations of these rows, after fetching pw.x and pseudopotentials if need be.

    `starts` are as for `starting_structures`. The mesh follows from the ideal cell and all else
    from the compound, whatever elements each row holds.
    """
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

    calculations = []
    for structure in starting_structures(configurations, rows, moments, starts):
        symbols = structure["symbols"]
        physics, numerics = _namelists(settings, method, len(symbols))
        calculations.append(
            Calculation(
                **structure,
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


def starting_structures(
    configurations: Configurations,
    rows: Iterable[int],
    moments: np.ndarray,
    starts: "Sequence[Atoms] | None",
) -> Iterator[dict[str, Any]]:
    """For each row, the fields of a `DftRun`. `moments` is the table of `starting_moments`.

    `starts` are the relaxed structures, one per row, with the atoms in the order of
    `configurations.atoms(row)`; without them the atoms sit on the ideal sites.
    """
    geometry, chosen = configurations.geometry, configurations[np.fromiter(rows, dtype=np.int64)]
    if starts is not None and len(starts) != len(chosen):
        raise MixsiteError(
            f"{len(starts)} relaxed structures for {len(chosen)} rows. Give one for each."
        )
    for row, occupations in enumerate(chosen.occupations):
        name, cell, sites = str(chosen.ids[row]), geometry.cell, geometry.atom_sites(occupations)
        numbers, positions = geometry.atoms(occupations)
        signs = SPIN_OF[geometry.numbers(occupations)[sites]]
        symbols = [SYMBOLS[number] for number in numbers]
        if starts is not None:
            if starts[row].get_chemical_symbols() != symbols:
                raise MixsiteError(
                    f"{name}: its relaxed structure has other atoms, or has them in another "
                    "order. Relax the structure that `configurations.atoms(row)` gives."
                )
            cell, positions = starts[row].cell.array, starts[row].get_scaled_positions(wrap=False)
        yield {
            "name": name,
            "cell": cell.tolist(),
            "symbols": symbols,
            "positions": positions.tolist(),
            "moments": (moments[sites, numbers] * signs + 0.0).tolist(),
        }


def _namelists(settings: DftSettings, method: Method, atoms: int) -> tuple[Namelists, Namelists]:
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
        physics["control"] |= relaxation_thresholds(atoms)
    unused = {"scf": ("ions", "cell"), "relax": ("cell",), "vc-relax": ()}[settings.calculation]
    numerics: Namelists = {}
    for namelist, variables in settings.extra.items():
        for name, value in variables.items():
            if namelist not in unused:
                (numerics if name in NUMERICS else physics).setdefault(namelist, {})[name] = value
    return physics, numerics
