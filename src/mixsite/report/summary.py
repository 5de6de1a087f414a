"""A compound's answer in words, and what it rests on."""

from typing import Any

import pandas as pd

from mixsite.calculators.espresso.settings import DftSettings
from mixsite.calculators.espresso.spin import magnetic_elements
from mixsite.lattice.states import species_name
from mixsite.report.records import EnergyOrigin, Gas, GroundStateNotes, Voltage
from mixsite.report.results import Results, spread, typeset_group
from mixsite.report.settings import Reported

MOST_NAMES = 6
GEOMETRIES = {
    "ideal": "on the ideal sites",
    "potential": "as the potential relaxed it",
    "DFT": "as DFT relaxed it",
    "file": "as the imported run has it",
}


def answers(results: Results) -> list[str]:
    """The headline, then any other findings."""
    hull = results.table("thermodynamics/hull")
    found = [_ground_state(results), *_transitions(results)]
    if len(hull):
        stable = hull[hull["on_hull"]].sort_values("x")["composition"].tolist()
        found.insert(1, f"On the hull at 0 K: {_listed(stable, 2 * MOST_NAMES)}.")
    if (cell := results.record(Voltage)).mean is not None:
        found.insert(1, f"The mean voltage against {cell.ion} is {cell.mean:.2f} V.")
    return found


def foundation(results: Results) -> str:
    """Where the energies are from, in one sentence."""
    origin = results.record(EnergyOrigin)
    if results.source == "file":
        how = "replayed" if origin.replayed else "taken"
        return f"From {origin.runs:,} known energies, {how} from {origin.source}."
    relaxed = f"{origin.relaxations:,} orderings relaxed with the potential {origin.potential}"
    if results.source == "potential":
        return f"No DFT: everything here rests on {relaxed}."
    code = origin.code
    program = (code.calculator or "your own code") if code else "pw.x"
    hours = f", {origin.core_hours:,.2f} core-hours" if origin.core_hours else ""
    runs = f"From {_count(origin.runs, 'DFT run')} ({program}{hours})"
    return f"{runs} and {relaxed}." if origin.potential else f"{runs}, with no potential."


def cautions(results: Results, settings: Reported) -> list[str]:
    """What may make the answer wrong."""
    origin, found = results.record(EnergyOrigin), []
    if results.source == "potential" and (
        numbers := magnetic_elements(results.parent, DftSettings())
    ):
        names = _listed([species_name(number) for number in numbers])
        found.append(f"Magnetism is left out: the potential does not know the spins of {names}.")
    if origin.method and (coarse := origin.method.coarse):
        found.append(f"The DFT settings are coarse: {'; '.join(coarse)}.")
    frozen = (settings.dft.geometry, settings.dft.calculation) == ("ideal", "scf")
    if results.source == "DFT" and frozen:
        found.append(
            "Atoms were held on the ideal sites (dft.geometry: ideal). Without relaxation, "
            "ordering energies can be several times too large."
        )
    if unstable := _lost_compounds(results):
        found.append(
            f"The phase diagram lacks {_listed(unstable)}, although on the hull at 0 K. The "
            "sampled model does not resolve that; raise thermo.effort, or compute more orderings."
        )
    if excluded := len(results.table("excluded")):
        results_left = _count(excluded, "result")
        found.append(f"{results_left} left out, or counted as another ordering; see below.")
    if settings.relax and results.table("relaxed")["rank_changed"].eq(True).any():
        found.append("Relaxation with DFT changes the ranking; see below.")
    return found


def basis(results: Results) -> list[str]:
    """The rest of what the answer rests on."""
    origin, notes = results.record(EnergyOrigin), results.record(GroundStateNotes)
    found = [
        f"Searched: {notes.searched}."
        if notes.searched
        else "Only the selected orderings of the supercell were searched; another may lie lower.",
        *notes.notes[:1],
    ]
    if spins := origin.spins_searched:
        found.append(
            f"The spins of {_listed(spins)} were searched too. They are up or down (an Ising "
            "model), which overestimates magnetic transition temperatures."
        )
    if origin.stopped:
        found.append(origin.stopped)
    if (method := origin.method) and method.hubbard:
        values = ", ".join(f"{shell} {u:g} eV" for shell, u in method.hubbard.items())
        found.append(f"Hubbard U: {values} ({method.hubbard_source}).")
    return found


def agreement(results: Results) -> str:
    """How well the potential and DFT agree, if both gave energies."""
    table, weight = results.agreement, results.record(GroundStateNotes).potential_weight
    if table.empty:
        return ""
    error, size = (table["dft"] - table["potential"]).abs().mean(), table["dft"].abs().mean()
    text = (
        f"Over {len(table)} orderings, the potential differs from DFT by {error:.2g} meV/atom on "
        f"average, where DFT's own energies differ from their trend by {size:.2g}."
    )
    if weight:
        text += (
            f" The model gives the potential a weight of {weight[0]:.2f} ± {weight[1]:.2f}: 1 if "
            "its energy differences are right, and 0 if they say nothing."
        )
    return text


def properties(results: Results) -> str:
    """What each property rests on."""
    names = {"potential": "the potential", "DFT": "DFT", "file": "the file"}
    groups: dict[str, list[str]] = {}
    for one in results.data.values[1:]:
        source = f"{len(one.ids):,} orderings, by {names[one.sources[0]]}" if one.ids else "none"
        groups.setdefault(source, []).append(one.name)
    text = " ".join(f"{', '.join(own)}: from {source}." for source, own in groups.items())
    if any("band_gap" in own for own in groups.values()) and results.source == "DFT":
        text += " The gap is the functional's, on the SCF's k-point mesh, not a measured one."
    return text


def bowing(results: Results) -> list[dict[str, Any]]:
    """Each property's, at the temperature nearest to 300 K."""
    table = results.table("thermodynamics/bowing")
    gaps = (table["temperature"] - 300).abs()
    return table[gaps == gaps.min()].drop_duplicates("property").to_dict("records")


def voltage(results: Results) -> str:
    cell = results.record(Voltage)
    if not cell.ion:
        return ""
    if cell.mean is None or cell.x is None:
        return (
            f"There is no voltage without the energy of {cell.ion} metal. Compute it as the "
            "other energies were, and give it as the compound's metal_energy, in eV per atom."
        )
    source = {"potential": "the same potential", "DFT": "DFT with the same settings"}
    return (
        f"The mean is {cell.mean:.3f} V from x = {cell.x[0]:.3g} to {cell.x[1]:.3g}. The "
        f"metal's {cell.metal:.4f} eV per atom is from "
        f"{source.get(cell.source, 'the config')}. The host keeps its lattice throughout."
    )


def gas(results: Results) -> str:
    own = results.record(Gas)
    if not own.element:
        return ""
    if own.energy is None:
        return (
            f"The uptake of {own.element}2 needs that molecule's energy. Compute it as the other "
            "energies were, and give it as the compound's gas_energy, in eV per atom."
        )
    return (
        f"{own.element}2 is an ideal gas, at {own.energy:.4f} eV per atom. {own.basis} The host "
        "keeps its lattice throughout, and its vibrations are left out."
    )


def unused(results: Results) -> list[str]:
    """A caution about the measurements that have no result to be drawn beside."""
    measured, drawn = results.measured, set()
    table = results.table("thermodynamics/occupancies")
    for site, species in set(zip(table["site"], table["species"], strict=True)):
        drawn |= set(measured.at_site(site, species).index)
    quantities = {"transition", *results.table("thermodynamics/properties")["property"]}
    for quantity in quantities | (set() if results.record(Voltage).mean is None else {"voltage"}):
        drawn |= set(measured.of(quantity).index)
    rows = [str(line) for line in measured.table.index if line not in drawn]
    text = (
        f"Rows {_listed(rows)} of the measurements match no result, so they are not drawn. Check "
        "their quantity, site and species against the tables in thermodynamics/."
    )
    return [text] if rows else []


def _lost_compounds(results: Results) -> list[str]:
    """Those that are surely on the hull, but inside a gap of the coldest isotherm."""
    hull, diagram = map(results.table, ("thermodynamics/hull", "thermodynamics/phase_diagram"))
    coldest = diagram["temperature"].min()
    if not coldest <= 50:
        return []
    gaps = diagram[(diagram["temperature"] == coldest) & (diagram["phase"] == "two phases")]
    return [
        row.composition
        for row in hull[hull["probability_on_hull"] > 0.9].itertuples()
        if ((gaps["x_from"] + 0.05 < row.x) & (row.x < gaps["x_to"] - 0.05)).any()
    ]


def _ground_state(results: Results) -> str:
    lowest = results.states.iloc[0]
    row = (
        results.table("thermodynamics/compositions").set_index("composition").loc[results.featured]
    )
    source = {"DFT": "DFT", "file": "the imported energies"}.get(results.source)
    if row["confirmed"]:
        status = f"confirmed by {source}"
    elif lowest["computed"]:
        status = f"according to {source}, but not confirmed"
    else:
        by = "the potential" if lowest["source"] == "potential" else "the model's prediction"
        status = f"according to {by}"
    group = f"{typeset_group(lowest['space_group'])} (No. {lowest['space_group_number']})"
    text = f"The lowest ordering of {results.featured} has space group {group}, {status}."
    if ties := int(results.states["tied"].sum()):
        text += f" It ties with {_count(ties, 'other')}, within the energies' precision."
    if not row["confirmed"] and pd.notna(chance := row["probability_lower"]) and chance >= 0.01:
        text += f" The chance that another lies lower is {chance:.0%}."
    return text


def _transitions(results: Results) -> list[str]:
    table = results.table("thermodynamics/transitions")
    measured = [
        f"A transition is measured at {row.value:g} K"
        + (f" for x = {row.x:g}" if pd.notna(row.x) else "")
        + (f" ({row.source})." if row.source else ".")
        for row in results.measured.of("transition").head(3).itertuples()
    ]
    verbs = {"chemical": "orders", "magnetic": "orders magnetically"}
    rows = list(table.drop_duplicates(["composition", "kind"]).itertuples())
    return [
        f"{row.composition} {verbs.get(row.kind, 'separates into two phases')} below "
        f"{row.temperature:.0f} K (90%: {row.low:.0f} to {row.high:.0f})."
        + (" Within the model's error, it may not do so at all." if row.low == 0 else "")
        for row in spread(rows, 3)
    ] + measured


def _listed(names: list[str], most: int = MOST_NAMES) -> str:
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"
