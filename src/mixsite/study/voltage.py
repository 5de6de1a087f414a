"""A compound's energies per formula unit and, for a cathode, its voltage."""

import pandas as pd

from mixsite.lattice.states import species_name
from mixsite.outputs import Files
from mixsite.report.records import LowestOrderings, Voltage
from mixsite.report.results import Results
from mixsite.study.outline import CHARGES, Metal
from mixsite.thermo.voltage import COLUMNS, formula_units, mean_voltage, voltage_curves


def formula_energies(results: Results) -> pd.DataFrame:
    """The rows of ground_states.csv in eV per formula unit, with each element's amount."""
    states, hull = results.table("ground_states"), results.table("thermodynamics/hull")
    orderings = results.record(LowestOrderings).named(states["id"].tolist())
    units = orderings.sizes * formula_units(orderings.parent)
    names = [species_name(number) for number in orderings.one(0).compositions[0]]
    counts = orderings.gather(lambda part: part.compositions[1]) / units[:, None]
    table = states[["composition", "rank", "id", "source"]].assign(
        **dict(zip(names, counts.T, strict=True)),
        energy=states["energy"] / units,
        energy_std=states["energy_std"] / units,
        above_lowest=states["above_lowest"] / 1000 * counts.sum(axis=1),
    )
    mixing = table["composition"].map(hull.set_index("composition")["mixing_energy"]).astype(float)
    table["mixing_energy"] = mixing / 1000 * counts.sum(axis=1) + table["above_lowest"]
    return table


def voltage(results: Results, metal: Metal, energy: float | None) -> Files:
    """`energy` is the metal's, in eV per atom."""
    table, curves, mean, ends = formula_energies(results), pd.DataFrame(columns=COLUMNS), None, None
    if metal.ion and energy is not None:
        hull = results.table("thermodynamics/hull")
        stable = hull.loc[hull["on_hull"], ["composition", "x"]].merge(table[table["rank"] == 1])
        stable["ions"] = stable[metal.ion]
        potentials = results.table("thermodynamics/chemical_potentials")
        curves = voltage_curves(CHARGES[metal.ion], energy, stable, potentials)
        cold = curves[curves["temperature"] == 0]
        mean, ends = mean_voltage(cold), cold["x"].iloc[[0, -1]].tolist()
    summary = Voltage(
        ion=metal.ion,
        metal=energy,
        source=metal.source,
        potential=results.data.potential or None,
        mean=mean,
        x=ends,
    )
    return {"formula_energies.csv": table, "voltage.csv": curves, summary.PATH: summary}
