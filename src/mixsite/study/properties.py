"""The properties besides the energy that a compound's relaxations and runs give."""

from typing import TYPE_CHECKING

import numpy as np

from mixsite.crystal.crystal import Crystal
from mixsite.lattice.mapping import map_each
from mixsite.lattice.observations import Observations, Source
from mixsite.lattice.orderings import Orderings
from mixsite.study.evidence import Evidence
from mixsite.study.setup import Setup
from mixsite.thermo.properties import lattice_values

if TYPE_CHECKING:
    from ase import Atoms

LEAST_GAP = 0.1
"""In eV. A metal shows gaps of this size on a finite mesh."""


def run_properties(setup: Setup, evidence: Evidence) -> dict[str, Observations]:
    """The lattice of whichever method relaxed every cell, and the band gap of the DFT runs."""
    results, computed = list(evidence.results.values()), evidence.computed.orderings
    if results and setup.dft.calculation == "vc-relax":
        found = _lattice(
            setup.outline.crystal, computed, computed, [one.atoms() for one in results], "DFT"
        )
    else:
        relaxed, structures = evidence.potential.orderings, evidence.relaxed.values()
        frames = [one.atoms() for one in structures]
        found = _lattice(setup.outline.crystal, relaxed, relaxed, frames, "potential")
    gaps = np.array([one.band_gap for one in results], dtype=float)
    if (gaps > LEAST_GAP).any():
        every = Observations.of(computed, gaps, "DFT", name="band_gap", intensive=True)
        found["band_gap"] = every[np.flatnonzero(np.isfinite(gaps))]
    return found


def imported_properties(
    crystal: Crystal, orderings: Orderings, structures: "dict[str, Atoms]"
) -> dict[str, Observations]:
    """The lattice of those of `orderings` that have a structure, by id, in any cell."""
    items = np.flatnonzero([name in structures for name in orderings.ids])
    frames = [structures[name] for name in orderings.ids[items]]
    if not frames:
        return {}
    mapped = map_each(frames, orderings.parent)
    frames = [frames[index] for index in mapped.kept]
    return _lattice(crystal, orderings[items[mapped.kept]], mapped.orderings, frames, "file")


def _lattice(
    crystal: Crystal,
    orderings: Orderings,
    ideal: Orderings,
    frames: "list[Atoms]",
    source: Source,
) -> dict[str, Observations]:
    """`ideal` has the orderings in the cells of `frames`. Cells that were held fixed give none."""
    pairs = [(ideal.one(item).geometry.cell, one.cell.array) for item, one in enumerate(frames)]
    if not pairs:
        return {}
    values = lattice_values(orderings.parent, crystal.cell, pairs)
    if np.ptp(values["volume"]) < 1e-5 * values["volume"].mean():
        return {}
    return {
        name: Observations.of(orderings, column, source, name=name, intensive=True)
        for name, column in values.items()
    }
