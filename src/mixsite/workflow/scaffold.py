"""Start a project folder: its config.yaml, its crystals and the cluster profile."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mixsite.config import RESERVED_NAMES
from mixsite.errors import MixsiteError
from mixsite.files import packaged, safe_name, write_file

if TYPE_CHECKING:
    from mixsite.crystal.crystal import Crystal

QUICK_START = ("examples/spinel/MgAl2O4.cif", "examples/spinel/measured.csv")
SETTINGS = """
learning:
  # budget: 0  # no DFT: the whole study from the potential. Or the most DFT runs, such as 40
  # core_hours: 10  # the most that DFT may cost

dft:
  functional: PBE
  # hubbard: none  # by default, transition-metal oxides and fluorides get a U

# By default the best potential that can be had at the first run, which potential.json then keeps.
# potential: nequix-omat-1  # or sevennet-0, or the import path of any ASE calculator

# pw.x is installed for you unless you name your own.
# pw: {executable: pw.x, modules: [quantum-espresso/7.5]}

# thermo: {temperatures: [300, 600, 900, 1200]}  # K
"""


@dataclass(frozen=True)
class Entry:
    """A compound's lines in the config, and what `init` says about it."""

    keys: dict[str, Any]
    hint: str
    summary: str


def start_project(
    folder: Path, files: Sequence[Path], substitute: Mapping[str, Any] | None = None
) -> dict[str, str]:
    """Returns a line about each compound. Nothing is written unless every file can be read."""
    if (folder / "config.yaml").exists():
        raise MixsiteError(
            f"{folder / 'config.yaml'}: exists already. Edit it, or choose another folder."
        )
    if substitute and not files:
        raise MixsiteError("--substitute needs a crystal. Name its file after the folder.")
    if files:
        text = "# Every key is described in the manual's docs/config.md. Paths start from here.\n"
        text, copies, summaries = f"{text}\ncompounds:\n", {}, {}
        for name, file in zip(_names(files), files, strict=True):
            copy = f"cifs/{_file_name(name, file)}"
            copies[copy], entry = file, _entry(file, dict(substitute or {}))
            text += f"  {json.dumps(name)}:\n    cif: {copy}\n"
            text += "".join(
                f"    {key}: {json.dumps(value)}\n" for key, value in entry.keys.items()
            )
            text += f"    # {entry.hint}\n"
            summaries[name] = entry.summary
        text += SETTINGS
    else:
        text = packaged("config.yaml").read_text(encoding="utf-8")
        copies = {name: packaged(name) for name in QUICK_START}
        summaries = {"MgAl2O4": "the quick start: the spinel's inversion, beside measurements"}
    for copy, source in copies.items():
        if (folder / copy).exists() and (folder / copy).read_bytes() != source.read_bytes():
            raise MixsiteError(f"{folder / copy}: exists already. Move it or rename {source}.")
    if not (folder / "slurm/config.yaml").exists():
        copies["slurm/config.yaml"] = packaged("slurm/config.yaml")
    for copy, source in copies.items():
        write_file(folder / copy, source.read_bytes())
    write_file(folder / "config.yaml", text)
    return summaries


def _names(files: Sequence[Path]) -> list[str]:
    names: list[str] = []
    for file in files:
        stem = name = safe_name(file.name.removesuffix(_suffix(file)))
        number = 1
        while name.lower() in (*RESERVED_NAMES, *map(str.lower, names)):
            name = f"{stem}-{(number := number + 1)}"
        names.append(name)
    return names


def _suffix(file: Path) -> str:
    found = re.search(r"(?i)(?<=.)(\.[a-z][a-z0-9]{1,6})?(\.gz)?$", file.name)
    return found[0] if found else ""


def _file_name(name: str, file: Path) -> str:
    """ASE tells a format by the suffix, or by a word in the name such as POSCAR."""
    suffix = _suffix(file)
    return name + (suffix.lower() if suffix.lower().startswith(".cif") else suffix)


def _entry(file: Path, substitute: dict[str, Any]) -> Entry:
    from mixsite.crystal.convert import as_crystal
    from mixsite.orderings.mixture import build_mixture
    from mixsite.orderings.settings import OrderingSettings
    from mixsite.orderings.space import readable
    from mixsite.study.listed_cell import listed_space

    crystal = as_crystal(file)
    keys: dict[str, Any] = {"substitute": substitute} if substitute else {}
    if substitute:  # a mistake in the command is better refused than written down
        build_mixture(crystal, OrderingSettings(**keys))
    elif labels := _exchanging(crystal):
        keys["exchange"] = labels
    hint = "supercell: 2x2x1  # the cell whose orderings are listed; by default a compact one"
    try:
        space = listed_space(crystal, OrderingSettings(**keys), keep_own=False)
    except MixsiteError as error:
        return Entry(keys, hint, f"NEEDS YOUR CHOICE in config.yaml. {error}")
    summary = space.summary()
    lines = [f"{summary['formula']} is listed, with {readable(space.configurations)} configuration"]
    lines[0] += "s" * (space.configurations != 1)
    if "exchange" in keys:
        lines.append("Its sites share species, so `exchange` lets atoms move between them.")
    if not len(space.geometry.mixed):
        host = crystal.sites[0].occupants[0].element
        hint = f"substitute: {{vacancy@{host}: [0, 1]}}  # or another element, or one share: 0.25"
        lines.append(
            f"No site is mixed. To mix one, write for example `{hint.partition('  #')[0]}` in "
            f"config.yaml, or give init --substitute X@{host}=0.25 for an element X."
        )
    return Entry(keys, hint, "\n    ".join([*lines, *summary["notes"]]))


def _exchanging(crystal: "Crystal") -> bool | list[str]:
    """`exchange` for the mixed sites that have an element in common: true if that is all of them.

    Otherwise the labels of the largest such group, so that unrelated sublattices stay apart.
    """
    from mixsite.orderings.mixture import build_mixture
    from mixsite.orderings.settings import OrderingSettings

    groups: list[tuple[set[str], list[str]]] = []
    for site in crystal.sites:
        if len(site.occupants) > 1 or site.occupancy < 0.995:
            elements, labels = {one.element for one in site.occupants}, [site.occupants[0].label]
            for other in [group for group in groups if group[0] & elements]:
                groups.remove(other)
                elements, labels = elements | other[0], other[1] + labels
            groups.append((elements, labels))
    shared = [labels for _, labels in groups if len(labels) > 1]
    if not shared or len(build_mixture(crystal).parent.molecules):
        return False
    together = len(build_mixture(crystal, OrderingSettings(exchange=True)).pools) == len(groups)
    return together or max(shared, key=len)
