"""The input files of one structure that is handed out."""

import warnings
from pathlib import Path

from pydantic import JsonValue

from mixsite.calculators.outside.request import OutsideRequest
from mixsite.errors import MixsiteError

_FUNCTIONALS: dict[str, dict[str, JsonValue]] = {
    "PBE": {"GGA": "PE"},
    "PBEsol": {"GGA": "PS"},
    "PZ": {"GGA": "CA"},
    "SCAN": {"GGA": None, "METAGGA": "SCAN", "ALGO": "All"},
    "R2SCAN": {"GGA": None, "METAGGA": "R2SCAN", "ALGO": "All"},
    "HSE": {"GGA": "PE", "LHFCALC": True, "HFSCREEN": 0.2, "ALGO": "All"},
}


def write_inputs(request: OutsideRequest, folder: Path) -> None:
    """Write the structure, and for VASP the other inputs but POTCAR, into an empty folder."""
    import ase.io

    if request.code.format == "vasp":
        return _write_vasp(request, folder)
    format = request.code.format or "extxyz"
    try:
        ase.io.write(folder / f"structure.{format}", request.atoms(), format=format)
    except Exception as error:  # ASE's writers raise whatever they meet
        raise MixsiteError(
            f"code.format: ASE cannot write '{format}' ({type(error).__name__}: {error}). Choose "
            "vasp, extxyz, cif or another format that needs only a structure."
        ) from error
    if any(request.moments):  # few formats hold them
        (folder / "moments.txt").write_text("".join(f"{m:g}\n" for m in request.moments))
    return None


def _write_vasp(request: OutsideRequest, folder: Path) -> None:
    from pymatgen.core import Structure
    from pymatgen.io.vasp.inputs import Kpoints
    from pymatgen.io.vasp.sets import MatPESStaticSet, MPStaticSet

    if request.functional not in _FUNCTIONALS:
        raise MixsiteError(
            f"dft.functional: no INCAR is known for {request.functional}. Choose one of "
            f"{', '.join(_FUNCTIONALS)}, and change its tags in code.incar."
        )
    structure = Structure(
        request.cell,
        request.symbols,
        request.positions,
        site_properties={"magmom": request.moments},
    )
    kind = MPStaticSet if request.code.vasp_set == "MPStaticSet" else MatPESStaticSet
    with warnings.catch_warnings(action="ignore"):
        inputs = kind(structure)
        incar, poscar, potcars = inputs.incar, inputs.poscar, inputs.potcar_symbols
    # The sets choose U, smearing and k-points by composition and cell, so that runs would differ.
    tags: dict[str, object] = dict.fromkeys(("KSPACING", "LDAUU", "LDAUJ", "LDAUL", "LDAUTYPE"))
    tags |= {"LDAU": None, "ISMEAR": 0, "SIGMA": 0.05, "EDIFF": 1e-6, "LREAL": False}
    tags |= {"LCHARG": False, "LAECHG": False, "LVHAR": False, "ISIF": 2, "LORBIT": 11}
    tags |= {"ISPIN": 2, "MAGMOM": list(poscar.structure.site_properties["magmom"])}
    if not any(request.moments):
        tags |= {"ISPIN": 1, "MAGMOM": None}
    shells = {shell.split("-")[0]: (shell[-1], u) for shell, u in (request.hubbard or {}).items()}
    if shells.keys() & set(request.symbols):
        pairs = [shells.get(element, ("-", 0.0)) for element in poscar.site_symbols]
        momenta = ["spdf".find(shell) for shell, _ in pairs]
        tags |= {"LDAU": True, "LDAUTYPE": 2, "LDAUL": momenta, "LMAXMIX": 2 * max(momenta)}
        tags |= {"LDAUU": [u for _, u in pairs], "LDAUJ": [0] * len(pairs)}
    if request.relaxes:
        isif = 3 if request.calculation == "vc-relax" else 2
        tags |= {"IBRION": 2, "NSW": 200, "EDIFFG": -0.02, "ISIF": isif}
    own = {tag.upper(): value for tag, value in request.code.incar.items()}
    for tag, value in (tags | _FUNCTIONALS[request.functional] | own).items():
        if value is None:
            incar.pop(tag, None)
        else:
            incar[tag] = value
    incar.write_file(folder / "INCAR")
    poscar.write_file(folder / "POSCAR")
    a, b, c = request.kpoints or (1, 1, 1)
    Kpoints.gamma_automatic((a, b, c)).write_file(folder / "KPOINTS")
    (folder / "POTCAR.spec").write_text("".join(f"{name}\n" for name in potcars))
