"""Files of structures: whatever ASE reads, and our Parquet."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from mixsite.errors import MixsiteError
from mixsite.files import PathLike
from mixsite.lattice.structures import Structures, as_structures, ids_of

if TYPE_CHECKING:
    from ase import Atoms


@dataclass(frozen=True, eq=False)
class Dataset:
    source: str
    structures: Structures
    ids: np.ndarray
    energies: np.ndarray | None
    """eV per cell; NaN where a frame has none, and None if no frame has one."""

    def known_energies(self) -> np.ndarray:
        """The energies, which every frame must have."""
        if self.energies is None:
            raise MixsiteError(
                f"{self.source}: holds no energies. Give each frame its energy in eV per cell "
                "(`energy=` on an extxyz comment line, or an `energy` column in Parquet)."
            )
        missing = self.ids[~np.isfinite(self.energies)]
        if len(missing):
            raise MixsiteError(
                f"{self.source}: the energy is missing or not a finite number for {len(missing)} "
                f"of {len(self.ids)} frames (ids {', '.join(missing[:5])}). Correct or remove them."
            )
        return self.energies


def read_structures(path: PathLike) -> Dataset:
    """Read our Parquet, any file that ASE reads, or a folder of .cif or .vasp files."""
    path = Path(path)
    if not path.exists():
        raise MixsiteError(f"{path}: no such file. Check the path.")
    if path.suffix.lower() == ".parquet":
        return _read_parquet(path)
    if path.is_dir():
        frames = []
        for file in sorted(
            file for file in path.iterdir() if file.suffix.lower() in (".cif", ".vasp")
        ):
            for frame in _read_frames(file):
                frame.info.setdefault("id", file.stem)
                frames.append(frame)
    else:
        frames = _read_frames(path)
    structures = as_structures(frames, str(path))
    energies = [_energy(frame) for frame in frames]
    known = any(energy is not None for energy in energies)
    return Dataset(
        str(path), structures, ids_of(structures), np.array(energies, float) if known else None
    )


def _read_parquet(path: Path) -> Dataset:
    import pyarrow.parquet as pq

    from mixsite.orderings.mixed_cells import read_parquet

    configurations = as_structures(read_parquet(path), str(path))
    energies = None
    if "energy" in pq.read_schema(path).names:
        energies = pq.read_table(path, columns=["energy"])["energy"].to_numpy().astype(float)
    return Dataset(str(path), configurations, ids_of(configurations), energies)


def _read_frames(path: Path) -> list["Atoms"]:
    import ase.io

    if not path.stat().st_size:
        raise MixsiteError(f"{path}: the file is empty. Give one with at least one structure.")
    try:
        kind = ase.io.formats.filetype(str(path))
        options: dict[str, Any] = {"properties_parser": _comment} if kind == "extxyz" else {}
        return list(ase.io.iread(path, ":", kind, do_not_split_by_at_sign=True, **options))
    except Exception as error:  # ASE's many readers raise whatever they meet.
        raise MixsiteError(
            f"{path}: ASE cannot read structures from it ({type(error).__name__}: {error}). "
            "Check the file, and that its suffix names its format."
        ) from error


def _comment(line: str) -> dict[str, Any]:
    """An extxyz comment line, but with the id as written: ASE would make 7 of 007."""
    from ase.io.extxyz import key_val_str_to_dict

    values = key_val_str_to_dict(line)
    written = re.search(r'(?:^|\s)id\s*=\s*(?:"([^"]*)"|(\S+))', line)
    if written and not isinstance(values.get("id", ""), str):
        values["id"] = written[1] or written[2] or ""
    return values


def _energy(frame: "Atoms") -> float | None:
    results = getattr(frame.calc, "results", {})
    stated = {key.lower(): value for key, value in {**frame.info, **results}.items()}
    if "energy" not in stated:
        return None
    value = np.asarray(stated["energy"])
    return float(value.item()) if value.size == 1 and value.dtype.kind in "fi" else np.nan
