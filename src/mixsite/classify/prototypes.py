"""A small collection made by putting other elements on textbook crystals, for demonstration."""

from collections.abc import Sequence
from functools import cache
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from ase.data import atomic_numbers, covalent_radii

from mixsite.classify.split import hash_fraction
from mixsite.crystal.document import CELL_TAGS
from mixsite.crystal.writer import loop
from mixsite.files import PathLike
from mixsite.yaml_file import read_yaml

COMPOUNDS_EACH = 24


@cache
def prototypes() -> dict[str, dict[str, Any]]:
    return read_yaml(Path(__file__).with_name("prototypes.yaml"))


def prototype_cif(name: str, elements: Sequence[str] | None = None) -> str:
    """The textbook compound, or the same sites with one of `elements` in each role."""
    prototype = prototypes()[name]
    textbook = [choices.split()[0] for choices in prototype["roles"].values()]
    element_of = dict(zip(prototype["roles"], elements or textbook, strict=True))
    sizes = [
        sum(covalent_radii[atomic_numbers[one]] for one in compound)
        for compound in (element_of.values(), textbook)
    ]
    cell = np.array(prototype["cell"].split(), dtype=float)
    cell[:3] *= (sizes[0] / sizes[1]) ** 0.5
    sites = [site.split(maxsplit=1) for site in prototype["sites"]]
    atoms = [f"{element_of[role]}{n} {place}" for n, (role, place) in enumerate(sites, 1)]
    lines = [
        "# A demonstration made by mixsite from a prototype. It need not be a real compound.",
        f"data_{name}",
        f"_space_group_name_H-M_alt '{prototype['group']}'",
        *(f"{tag} {value:.4f}" for tag, value in zip(CELL_TAGS, cell, strict=True)),
        *loop("_atom_site_", "label fract_x fract_y fract_z", atoms),
    ]
    return "\n".join(lines) + "\n"


def write_demonstration(folder: PathLike) -> None:
    Path(folder).mkdir(parents=True, exist_ok=True)
    for name, prototype in prototypes().items():
        compounds = product(*(choices.split() for choices in prototype["roles"].values()))
        shuffled = sorted(compounds, key=lambda one: hash_fraction(" ".join(one)))
        for elements in shuffled[:COMPOUNDS_EACH]:
            path = Path(folder, f"{name}-{''.join(elements)}.cif")
            path.write_text(prototype_cif(name, elements), encoding="utf-8")
