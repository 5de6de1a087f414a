"""The steps from imported energies to the report, in one process, for unlike kinds of crystal."""

import json
import shutil
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from ase.build import bulk
from ase.calculators.singlepoint import SinglePointCalculator
from ase.io import write

from mixsite.config import load_config
from mixsite.orderings.storage import read_configurations
from mixsite.report import summary
from mixsite.report.energy_figures import agreement
from mixsite.report.figures import draw_figures
from mixsite.report.page import write_report
from mixsite.report.results import Results
from mixsite.report.settings import Reported
from mixsite.report.structure import ground_state
from mixsite.tables import write_csv
from mixsite.thermo.properties import bowing
from mixsite.workflow import orderings
from mixsite.workflow.answers import analyse_compound
from mixsite.workflow.compound import CompoundPlan
from mixsite.workflow.diffraction import write_diffraction
from mixsite.workflow.energies import import_energies
from mixsite.workflow.expansions import fit_expansions, read_expansions
from mixsite.workflow.known import Known
from mixsite.workflow.learnt import Learnt
from mixsite.workflow.thermal import write_averages
from mixsite.workflow.voltage import write_voltage
from mixsite.workflow.voltage_source import metal_of
from workflow_tests.workflow.projects import CIF, ROOT

FILES = {
    **{name: f"{name}.csv" for name in ("energies", "excluded", "ranking", "ground_states")},
    **{name: f"{name}.csv" for name in ("voltage", "formula_energies")},
    **{name: f"thermodynamics/{name}.csv" for name in ("compositions", "spectrum", "hull")},
    "chemical_potentials": "thermodynamics/chemical_potentials.csv",
    "answer": "thermodynamics/notes.json",
    "known": "known.json",
    "origin": "energy_origin.json",
    "cifs": "ground_states",
    "lowest": "ground_states.json",
    "summary": "voltage.json",
}
HOST = CIF[: CIF.index("Si1")] + "Si1 Si 0 0 0 1\nLi1 Li 0.5 0.5 0.5 1\n"


@pytest.fixture(autouse=True)
def in_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def study(compound, write_energies, **thermo):
    """`write_energies` makes the compound's file of energies from the listed configurations."""
    Path(compound["energies"]).touch()
    thermo |= {"effort": 0.003, "temperatures": [100, 3000]}
    Path("config.yaml").write_text(json.dumps({"compounds": {"X": compound}, "thermo": thermo}))
    config, folder = load_config([Path("config.yaml")], {}), Path("results/X")
    plan, results = CompoundPlan("X", config), Results(folder)
    files = SimpleNamespace(**{name: folder / path for name, path in FILES.items()})
    record, table = plan.orderings_record(), folder / "configurations.parquet"
    orderings.enumerate_orderings(record, table, folder / "composition.json")
    orderings.name_structure_type(record.structure, folder / "structure_type.json")
    listed, mixture = read_configurations(table), orderings.mixture_of(record)
    write_energies(listed)
    import_energies(listed, record, plan.import_record(), files)
    known = Known.read(files.known)
    fit_expansions(known, config.models.cluster, folder / "expansions", folder / "interactions.csv")
    models = read_expansions(folder / "expansions")
    learnt = Learnt(listed, mixture, known, models)
    analyse_compound(learnt, 3, files)
    write_averages(learnt, config.thermo, folder / "thermodynamics", 1)
    averages = results.table("thermodynamics/properties")
    write_csv(bowing(averages), folder / "thermodynamics/bowing.csv")
    metal = metal_of(plan)
    write_voltage(metal.ion, metal.energy, metal.source, files, files)
    write_diffraction(orderings.crystal_of(record.structure), folder / "diffraction")
    draw_figures(folder / "figures", compared=False)
    write_report(config.model_dump(mode="json"), "results/report.html")
    return results, Path("results/report.html").read_text()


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
    layout = {"numbers": atoms.numbers, "cell": atoms.cell, "positions": atoms.positions}
    results.structures[results.states["id"].iloc[0]] = layout | {"magmoms": [2, -2]}
    figure, sites = ground_state(results)
    assert sorted(sites["spin"]) == [-1, 1]
    assert sum(type(patch).__name__ == "FancyArrow" for patch in figure.axes[0].patches) == 9
    settings = Reported(dft={}, learning={}, relax=None, measured=None)
    assert summary.cautions(results, settings) == []
    vars(results)["source"] = "potential"
    assert summary.cautions(results, settings)[0].startswith("Magnetism is left out")


def test_the_potential_is_compared_with_dft_about_the_trend_with_composition():
    gold, ordering = np.array([0, 1, 1, 2]), np.array([0, 0.02, -0.02, 0])
    table = {"id": list("abcd"), "atoms": [2] * 4, "energy": 3 * gold + ordering / 2}
    write_csv(table | {"dft_energy": -900 - 70 * gold + ordering}, "potential.csv")
    structures = {
        name: {"numbers": [79] * n + [29] * (2 - n)} for name, n in zip("abcd", gold, strict=True)
    }
    results = Results(Path())
    vars(results).update(source="DFT", structures=structures)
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
