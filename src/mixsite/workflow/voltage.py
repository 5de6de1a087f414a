"""Write a compound's energies per formula unit and, for a cathode, its voltage."""

import numpy as np
import pandas as pd

from mixsite.files import read_json, write_json
from mixsite.lattice.geometry import species_name
from mixsite.lattice.orderings import Orderings
from mixsite.lattice.parent import ParentLattice
from mixsite.report.results import read_table
from mixsite.tables import write_csv
from mixsite.thermo.voltage import COLUMNS, formula_units, mean_voltage, voltage_curves
from mixsite.workflow.answers import LOWEST
from mixsite.workflow.job import RuleFiles
from mixsite.workflow.known import orderings_from_json
from mixsite.workflow.voltage_source import CHARGES

VOLTAGE = ("voltage", 1)


def lowest_orderings(path: str, names: list[str]) -> Orderings:
    """Those of ground_states.json, by their ids."""
    content = read_json(path, *LOWEST)
    entries = [content["orderings"][name] for name in names]
    return orderings_from_json(ParentLattice.from_json(content["parent"]), entries, names)


def write_voltage(
    ion: str | None, metal: float | None, source: str, inputs: RuleFiles, output: RuleFiles
) -> None:
    """`source` says where `metal`, in eV per atom, is from."""
    states, hull = read_table(inputs.ground_states), read_table(inputs.hull)
    orderings = lowest_orderings(inputs.lowest, states["id"].tolist())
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
    write_csv(table, output.formula_energies)

    curves, summary = pd.DataFrame(columns=COLUMNS), {"ion": ion, "metal": metal, "source": source}
    summary["potential"] = next(iter(states["potential"].dropna()), None)
    if ion and metal is not None:
        stable = hull.loc[hull["on_hull"], ["composition", "x"]].merge(table[table["rank"] == 1])
        potentials = read_table(inputs.chemical_potentials)
        curves = voltage_curves(CHARGES[ion], metal, stable.assign(ions=stable[ion]), potentials)
        cold = curves[curves["temperature"] == 0]
        summary |= {"mean": mean_voltage(cold), "x": np.array(cold["x"].iloc[[0, -1]]).tolist()}
    write_csv(curves, output.voltage)
    write_json(output.summary, *VOLTAGE, summary)
