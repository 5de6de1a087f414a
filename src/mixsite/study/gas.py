"""The oxygen or hydrogen that a compound holds, in equilibrium with the gas."""

import pandas as pd

from mixsite.calculators.potential.relaxation import relax
from mixsite.errors import MixsiteError
from mixsite.outputs import Files
from mixsite.report.records import Gas
from mixsite.report.results import Results
from mixsite.study.setup import Setup
from mixsite.thermo.gas import COLUMNS, MOLECULES, molecule, uptake


def gas_equilibrium(setup: Setup, results: Results) -> Files:
    element, energy = setup.outline.gas, setup.outline.settings.gas_energy
    table, basis = pd.DataFrame(columns=COLUMNS), "Its energy is the config's gas_energy."
    if element and energy is None and results.source == "potential":
        assert setup.potential
        (relaxed,) = relax(molecule(element), setup.potential, setup.store)
        if relaxed.energy is None or relaxed.problem:
            raise MixsiteError(
                f"The potential cannot relax {element}2: {relaxed.problem}. Give the compound's "
                "gas_energy, or choose another potential."
            )
        energy = (relaxed.energy + MOLECULES[element].correction) / 2
        basis = f"Its energy is from the same potential. {MOLECULES[element].reference}"
    if element and energy is not None:
        table = uptake(element, energy, results.table("thermodynamics/chemical_potentials"))
    return {"gas.csv": table, Gas.PATH: Gas(element=element, energy=energy, basis=basis)}
