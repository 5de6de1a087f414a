"""The steps from imported energies to the report, in one process, for unlike kinds of crystal."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from ase import Atoms
from ase.build import bulk
from ase.calculators.singlepoint import SinglePointCalculator
from ase.io import write

from mixsite import Study
from mixsite.learning.training_data import TrainingData
from mixsite.report import summary
from mixsite.report.energy_figures import agreement
from mixsite.report.results import Results
from mixsite.report.structure import ground_state
from mixsite.study.settings import StudySettings
from mixsite.tables import write_csv
from workflow_tests.workflow.projects import CIF, ROOT

HOST = CIF[: CIF.index("Si1")] + "Si1 Si 0 0 0 1\nLi1 Li 0.5 0.5 0.5 1\n"


@pytest.fixture(autouse=True)
def in_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def study(compound, write_energies, **thermo):
    """`write_energies` makes the compound's file of energies from the listed configurations."""
    Path(compound["energies"]).touch()
    thermo |= {"effort": 0.003, "temperatures": [100, 3000]}
    crystal = compound.pop("cif")
    one = Study(crystal, compound | {"thermo": thermo | {"lowest": 3}, "models": {"use": []}})
    write_energies(one.steps.setup.listed)
    result = one.run(cores=1, progress=False)
    result.write("written")
    return Results(Path("written")), result.report()


def test_an_ordered_crystal():
    write("Cu.cif", bulk("Cu", cubic=True))
    results, page = study(
        {"cif": "Cu.cif", "energies": "e.csv"},
        lambda listed: write_csv({"id": listed.ids, "energy": [-14.0]}, "e.csv"),
    )
    assert "Fm-3m" in page and "Against temperature" not in page
    assert not results.table("diffraction/patterns")["superlattice"].any()


def test_spins_are_drawn_and_only_dft_knows_them():
    write("Fe.cif", bulk("Fe", cubic=True))
    results, _ = study(
        {"cif": "Fe.cif", "energies": "e.csv"},
        lambda listed: write_csv({"id": listed.ids, "energy": [-16.0]}, "e.csv"),
    )
    atoms = bulk("Fe", cubic=True)
    atoms.set_initial_magnetic_moments([2, -2])
    results.data.structures[results.states["id"].iloc[0]] = atoms
    figure, sites = ground_state(results)
    assert sorted(sites["spin"]) == [-1, 1]
    assert sum(type(patch).__name__ == "FancyArrow" for patch in figure.axes[0].patches) == 9
    settings = StudySettings()
    assert summary.cautions(results, settings) == []
    vars(results)["source"] = "potential"
    assert summary.cautions(results, settings)[0].startswith("Magnetism is left out")


def test_the_potential_is_compared_with_dft_about_the_trend_with_composition():
    gold, ordering = np.array([0, 1, 1, 2]), np.array([0, 0.02, -0.02, 0])
    table = {"id": list("abcd"), "atoms": [2] * 4, "energy": 3 * gold + ordering / 2}
    table = pd.DataFrame(table | {"dft_energy": -900 - 70 * gold + ordering})
    data = TrainingData.model_construct()
    vars(data)["structures"] = {
        name: Atoms([79] * n + [29] * (2 - n)) for name, n in zip("abcd", gold, strict=True)
    }
    results = Results(files={"potential.csv": table, data.PATH: data})
    vars(results)["source"] = "DFT"
    drawn = agreement(results)[1]
    assert drawn["dft"].tolist() == pytest.approx([0, 10, -10, 0], abs=1e-6)
    assert drawn["potential"].tolist() == pytest.approx([0, 5, -5, 0], abs=1e-6)


@pytest.mark.slow
def test_disorder_groups_stay_whole():
    shutil.copy(ROOT / "workflow_tests/crystal/faults/molecule.cif", "NH4Cl.cif")

    def energies(listed):
        values = -200 + 0.02 * np.random.default_rng(0).random(len(listed))
        write_csv({"id": listed.ids, "energy": values}, "e.csv")

    results, _ = study({"cif": "NH4Cl.cif", "supercell": "2x2x2", "energies": "e.csv"}, energies)
    drawn = results.table("figures/ground_state")["species"].value_counts()
    assert drawn["H"] == 4 * drawn["N"] == 4 * drawn["Cl"]
    hot = results.table("diffraction/structures").iloc[-1]
    assert (
        "_chemical_formula_sum 'Cl1 H4 N1'"
        in (results.folder / "diffraction" / hot["cif"]).read_text()
    )


@pytest.mark.parametrize("ensemble", ["supercell", pytest.param("bulk", marks=pytest.mark.slow)])
def test_a_cathode_from_relaxed_structures_in_other_cells(ensemble):
    def energies(listed):
        frames = []
        for row in range(len(listed)):
            atoms = listed.atoms(row)
            x = (atoms.numbers == 3).sum() / 4
            atoms.set_cell(atoms.cell * (1 + 0.04 * x - 0.02 * x * (1 - x)), scale_atoms=True)
            atoms.set_cell([[1, 0, 0], [1, 1, 0], [0, 0, 1]] @ atoms.cell.array)
            atoms.rotate(40, (1, 2, 3), rotate_cell=True)
            energy = 4 * (-5 - 5 * x - 0.2 * x * (1 - x))
            atoms.calc, atoms.info = SinglePointCalculator(atoms, energy=energy), {}
            frames.append(atoms)
        write("e.extxyz", frames)

    Path("host.cif").write_text(HOST)
    compound = {"cif": "host.cif", "supercell": "2x2x1", "substitute": {"vacancy@Li": [0, 1]}}
    compound |= {"energies": "e.extxyz", "metal_energy": -1.9}
    results, page = study(compound, energies, ensemble=ensemble)
    assert "The mean voltage against Li is 3.10 V" in page
    edges = results.table("thermodynamics/properties").query("property == 'a'")["value"]
    assert (edges.min(), edges.max()) == pytest.approx((2.6, 2.6 * 1.04), rel=1e-3)
    per_unit = results.table("formula_energies").query("Li == 0.5").iloc[0]
    assert (per_unit["energy"], per_unit["mixing_energy"]) == pytest.approx((-7.55, -0.05))
