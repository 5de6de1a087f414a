"""Reads how a pw.x run ended. Neither its exit code nor JOB DONE says that it converged."""

import math
import re
from dataclasses import dataclass
from enum import Enum
from pathlib import Path
from typing import Any
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from mixsite.calculators.dft_run import Matrix
from mixsite.calculators.espresso.bands import band_gap
from mixsite.calculators.espresso.calculation import Calculation

HARTREE = 27.211386245988
BOHR = 0.529177210903
"""eV and Å, from CODATA 2018 as in pw.x."""
TOP_BAND_LIMIT = 0.005
"""The highest band may be this full at any k-point."""


class Ending(Enum):
    CONVERGED = "converged"
    INTERRUPTED = "pw.x was killed, or its output is incomplete"
    TIME_LIMIT = "pw.x reached the time limit"
    SCF = "the SCF did not converge"
    CHARGE = "the SCF lost electrons"
    SOLVER = "the diagonalisation failed"
    BANDS = "the highest band is occupied"
    IONIC_STEPS = "the relaxation used up its steps"
    BFGS = "the BFGS optimiser is stuck"
    CELL_TABLE = "the cell shrank past pw.x's interpolation tables"
    POOLS = "this run cannot be split into so many pools"
    SYMMETRY = "pw.x found the symmetry inconsistent"
    INPUT = "pw.x refused its input"
    NO_HUBBARD = "this pw.x ignores the HUBBARD card; DFT+U needs version 7.1 or later"
    ERROR = "pw.x stopped with an error"


# Searched, in this order, in "routine: message" of pw.x's fatal error.
_ERRORS = {
    Ending.POOLS: r"no k-points|invalid number of pools|with pools",
    Ending.CHARGE: r"charge is wrong",
    Ending.CELL_TABLE: r"radial fft|cell_factor",
    Ending.SOLVER: r"diaghg|cholesky|s matrix|zhegv|eigenvectors|too many bands are not conv"
    r"|[cr]egterg|broyden|mix_rho|\bqr\b|gram_schmidt",
    Ending.SYMMETRY: r"not orthogonal|checkallsym|sym_rho_init|d_matrix",
    Ending.INPUT: r"^(read_\w*(namelist|card|input|upf|pseudo|ps_new)\w*|\w+_checkin|iosys\w*|input"
    r"|card_\w+|readpp|set_dft\w*|determine_hubbard_occ|offset_atom_wfc|init_hubbard):"
    r"|not (yet )?(implemented|available|allowed|tested|supported)",
}


@dataclass(frozen=True)
class Outcome:
    ending: Ending
    detail: str = ""
    values: dict[str, Any] | None = None
    """Fields of the Result, only when converged."""
    structure: tuple[Matrix, Matrix] | None = None
    """The last cell and fractional positions."""
    scf_error: float = math.inf
    """In Ry."""

    @property
    def cause(self) -> str:
        return f"{self.ending.value} ({self.detail})" if self.detail else self.ending.value


def ranks_printed(text: str) -> int | None:
    """The MPI ranks in pw.x's banner; None until that is complete."""
    if "Serial version" in text or "Serial multi-threaded version" in text:
        return 1
    found = re.search(r"Number of MPI processes:\s*(\d+)\s|\(MPI\), running on\s*(\d+)\s", text)
    return int(found[1] or found[2]) if found else None


def ignores_hubbard(calculation: Calculation, text: str) -> bool:
    """Before 7.1 pw.x skips the card with a warning, and computes without U."""
    version = re.search(r"Program PWSCF v\.(\d+)\.(\d+)", text)
    return bool(calculation.hubbard and version and (int(version[1]), int(version[2])) < (7, 1))


def fatal_error(text: str) -> str | None:
    found = re.search(r"Error in routine\s+(\S+)\s*\(-?\d+\):\s*(.*)", text)
    return f"{found[1]}: {found[2].strip()}" if found else None


def read_outcome(calculation: Calculation, text: str, xml: Path | None) -> Outcome:
    """Judge a run by its data file, and by its printed output where that has the reason."""
    if ignores_hubbard(calculation, text):
        return Outcome(Ending.NO_HUBBARD)
    try:
        root = ElementTree.parse(xml).getroot() if xml else None
    except (OSError, ElementTree.ParseError):
        root = None
    structure = _structure(root) if root is not None else None
    if root is not None and _converged(root, calculation):
        if (occupation := _top_occupation(root)) > TOP_BAND_LIMIT:
            return Outcome(Ending.BANDS, f"by {occupation:.3f}", structure=structure)
        if structure and (values := _values(root, text, calculation)):
            values |= {"cell": structure[0], "positions": structure[1]}
            return Outcome(Ending.CONVERGED, values=values)

    if error := fatal_error(text):
        matches = (e for e, pattern in _ERRORS.items() if re.search(pattern, error.lower()))
        # Before the first iteration, only overlapping atoms are a fault of the configuration.
        began = "iteration #" in text or error.startswith("check_atoms")
        ending = next(matches, Ending.ERROR if began else Ending.INPUT)
        return Outcome(ending, error, structure=structure)
    if root is None or "JOB DONE" not in text:
        return Outcome(Ending.INTERRUPTED, structure=structure)
    if "Maximum CPU time exceeded" in text or "Program stopped by user request" in text:
        return Outcome(Ending.TIME_LIMIT, structure=structure)
    if "convergence NOT achieved" in text:
        reached = re.findall(r"estimated scf accuracy\s*<\s*([\d.E+-]+) Ry", text)[-1:]
        detail = "".join(f"accuracy {value} Ry" for value in reached)
        scf_error = float(reached[0]) if reached else math.inf
        return Outcome(Ending.SCF, detail, structure=structure, scf_error=scf_error)
    if re.search("history already reset|bfgs failed", text):
        return Outcome(Ending.BFGS, structure=structure)
    if "maximum number of steps has been reached" in text:
        return Outcome(Ending.IONIC_STEPS, structure=structure)
    return Outcome(Ending.ERROR, f"exit status {root.findtext('exit_status')}, no converged energy")


def site_moments(text: str, atoms: int) -> list[float] | None:
    """The last complete list of moments printed, in the format before or since version 6.8."""
    last = text.rpartition("Magnetic moment per site")[2]
    moments = re.findall(r"^\s*atom:?\s*\d+\s.*magn[:=]\s*(-?\d+\.\d+)\s", last, re.MULTILINE)
    return [float(moment) for moment in moments[:atoms]] if len(moments) >= atoms else None


def _converged(root: Element, calculation: Calculation) -> bool:
    def achieved(part: str) -> bool:
        return root.findtext(f"output/convergence_info/{part}/convergence_achieved") == "true"

    status = root.findtext("exit_status") or root.findtext("status") or ""
    # The file says "converged" also where that was waived, so the error itself is checked.
    error = 2 * _number(root, "output/convergence_info/scf_conv/scf_error", math.inf)
    return (
        status.strip() == "0"
        and achieved("scf_conv")
        and error <= float(calculation.physics["electrons"]["conv_thr"])
        and (achieved("opt_conv") or not calculation.relaxes)
    )


def _values(root: Element, text: str, calculation: Calculation) -> dict[str, Any] | None:
    moments = None
    if any(calculation.moments):
        # Older versions have the moments only in the printed output.
        moments = [float(m.text or "") for m in root.iterfind("output//SiteMagnetization")]
        moments = moments or site_moments(text, len(calculation.symbols))
        if not moments:
            return None
    energy = _number(root, "output/total_energy/etot", math.nan) * HARTREE
    creator = root.find("general_info/creator")
    values = {
        "energy": energy,
        "forces": _matrix(root.findtext("output/forces"), HARTREE / BOHR),
        "stress": _matrix(root.findtext("output/stress"), -HARTREE / BOHR**3),
        "moments": moments,
        "total_moment": _number(root, "output/magnetization/total", 0.0),
        "absolute_moment": _number(root, "output/magnetization/absolute", 0.0),
        "band_gap": _band_gap(root),
        "pw_version": "" if creator is None else creator.get("VERSION", ""),
    }
    return values if math.isfinite(energy) else None


def _band_gap(root: Element) -> float | None:
    bands = root.find("output/band_structure")
    if bands is None:
        return None
    levels = [
        [float(word) * HARTREE for word in (element.text or "").split()]
        for element in bands.iterfind("ks_energies/eigenvalues")
    ]
    return band_gap(levels, _number(bands, "nelec", math.nan), bands.findtext("lsda") == "true")


def _top_occupation(root: Element) -> float:
    bands = root.find("output/band_structure")
    if bands is None or bands.findtext("occupations_kind") == "fixed":
        return 0.0
    highest = 0.0
    for element in bands.iterfind("ks_energies/occupations"):
        occupations = [abs(float(word)) for word in (element.text or "").split()]
        up = occupations[len(occupations) // 2 - 1] if bands.findtext("lsda") == "true" else 0.0
        highest = max(highest, up, occupations[-1])
    return highest


def _structure(root: Element) -> tuple[Matrix, Matrix] | None:
    import numpy as np

    def vectors(path: str) -> Matrix | None:
        elements = root.iterfind(f"output/atomic_structure/{path}/*")
        return _matrix(" ".join(element.text or "" for element in elements), BOHR)

    cell, cartesian = vectors("cell"), vectors("atomic_positions")
    if not (cell and cartesian):
        return None
    return cell, (np.array(cartesian) @ np.linalg.inv(cell)).tolist()


def _number(root: Element, path: str, default: float) -> float:
    return float(root.findtext(path) or default)


def _matrix(text: str | None, unit: float) -> Matrix | None:
    values = [float(word) * unit for word in (text or "").split()]
    if not values or not all(map(math.isfinite, values)):
        return None
    return [values[start : start + 3] for start in range(0, len(values), 3)]
