"""A compound's average structures, and powder patterns of them and of its ground states."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from mixsite.crystal.average import format_crystal, with_occupancies
from mixsite.crystal.crystal import Crystal
from mixsite.lattice.mapping import map_each
from mixsite.lattice.parent import ParentLattice
from mixsite.outputs import Files
from mixsite.report.records import LowestOrderings, Snapshot, Snapshots
from mixsite.report.results import Results
from mixsite.thermo.bulk.order import CHEMICAL, LEAST_SHARE, SEPARATION
from mixsite.thermo.diffraction import COLUMNS, Atom, atoms_of, powder_patterns
from mixsite.thermo.diffraction_average import ordered_average
from mixsite.thermo.properties import stretch_to

KEYS = ("structure", "composition", "temperature")
MOST_GROUND_STATES = 12


class Sample(NamedTuple):
    structure: str
    composition: str
    temperature: float
    cell: np.ndarray
    ideal: np.ndarray
    atoms: list[Atom]


def diffraction(crystal: Crystal, results: Results) -> Files:
    files: Files = {}
    index = []
    samples = [Sample("input", "", np.nan, crystal.cell, crystal.cell, atoms_of(crystal))]
    samples += _ground_states(results)
    for snapshot in results.record(Snapshots).snapshots:
        where = snapshot.composition, snapshot.temperature
        phase, ideal = _average(results, crystal, snapshot)
        name = f"{where[0]}_{where[1]:g}K.cif" if ideal else ""
        index.append((*where, phase, name))
        if ideal:
            values = _at(results, "properties", *where).set_index("property")["value"].to_dict()
            average = replace(
                ideal, cell=ideal.cell @ stretch_to(results.parent, crystal.cell, values)
            )
            files[f"diffraction/{name}"] = format_crystal(average, extra={"temperature": where[1]})
            samples.append(Sample("average", *where, average.cell, ideal.cell, atoms_of(average)))
    files["diffraction/structures.csv"] = pd.DataFrame(index, columns=[*KEYS[1:], "phase", "cif"])
    peaks = [
        (*one[:3], *peak)
        for one in samples
        for peak in powder_patterns(
            one.cell, one.atoms, results.parent, one.ideal, crystal.cell
        ).to_numpy()
    ]
    return files | {"diffraction/patterns.csv": pd.DataFrame(peaks, columns=[*KEYS, *COLUMNS])}


def _ground_states(results: Results) -> Iterator[Sample]:
    """The featured one and those on the hull."""
    states, hull = results.table("ground_states"), results.table("thermodynamics/hull")
    stable = hull[hull["on_hull"].astype(bool)]["composition"].tolist()
    wanted = list(dict.fromkeys([results.featured, *stable]))[:MOST_GROUND_STATES]
    states = states[(states["rank"] == 1) & states["composition"].isin(wanted)]
    orderings = results.record(LowestOrderings).named(states["id"].tolist())
    for item, state in enumerate(states.itertuples()):
        atoms, ideal = orderings.atoms(item), orderings.one(item).geometry.cell
        if relaxed := results.data.structures.get(state.id):
            cell = _ideal_cell(relaxed, ideal, results.parent)
            atoms, ideal = (atoms, ideal) if cell is None else (relaxed, cell)
        sites = zip(atoms.symbols, np.ones(len(atoms)), atoms.get_scaled_positions(), strict=True)
        yield Sample("ground state", state.composition, 0, atoms.cell.array, ideal, list(sites))


def _ideal_cell(atoms: Any, own: np.ndarray, parent: ParentLattice) -> np.ndarray | None:
    """An imported structure may be in another cell than its ordering's `own`."""
    if atoms.info["geometry"] != "file":
        return own
    mapped = map_each([atoms], parent).orderings
    return mapped.one(0).geometry.cell if len(mapped) else None


def _average(results: Results, crystal: Crystal, snapshot: Snapshot) -> tuple[str, Crystal | None]:
    """The phase, and its average structure on the ideal lattice if it has one."""
    where = snapshot.composition, snapshot.temperature
    transitions = results.table("thermodynamics/transitions")
    transitions = transitions[transitions["composition"] == where[0]]
    passed = set(transitions.loc[transitions["temperature"] > where[1], "kind"])
    if SEPARATION in passed:
        return "two phases", None
    occupancies = {
        site: rows.set_index("species")["value"].to_dict()
        for site, rows in _at(results, "occupancies", *where).groupby("site")
    }
    order = _at(results, "long_range_order", *where)
    strong = ((order["order"] == CHEMICAL) & (order["value"] ** 2 > LEAST_SHARE)).any()
    if not (CHEMICAL in passed or (strong and CHEMICAL not in set(transitions["kind"]))):
        return "disordered", with_occupancies(crystal, occupancies)
    if results.parent.molecules:
        return "ordered", None
    cell = results.parent.supercell(snapshot.matrix)
    return "ordered", ordered_average(cell, np.array(snapshot.states, np.uint8), occupancies)


def _at(results: Results, name: str, composition: str, temperature: float) -> pd.DataFrame:
    table = results.table(f"thermodynamics/{name}")
    return table[
        (table["composition"] == composition)
        & np.isclose(table["temperature"].astype(float), temperature)
    ]
