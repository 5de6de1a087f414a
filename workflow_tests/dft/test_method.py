"""What the defaults come to for a compound: k-points, U, spins and cost."""

import dataclasses
import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
from ase.calculators.emt import EMT
from hypothesis import given
from hypothesis import strategies as st

from mixsite.calculators import install
from mixsite.calculators.espresso import orbitals, pseudos
from mixsite.calculators.espresso.bands import band_gap, printed_band_gap
from mixsite.calculators.espresso.calculation import follow_up, relaxing
from mixsite.calculators.espresso.check import check_settings
from mixsite.calculators.espresso.chemistry import bonding
from mixsite.calculators.espresso.cost import estimate_core_seconds
from mixsite.calculators.espresso.method import HUBBARD, KSPACING, describe
from mixsite.calculators.espresso.preparation import prepare
from mixsite.calculators.espresso.settings import DftSettings, PwSettings
from mixsite.calculators.espresso.spin import apply_pattern, magnetic_elements, starting_moments
from mixsite.calculators.outside.request import requests
from mixsite.calculators.store import Store
from mixsite.crystal.elements import NUMBERS, SYMBOLS
from mixsite.errors import MixsiteError
from mixsite.lattice.configurations import Configurations
from mixsite.lattice.parent import ParentLattice
from mixsite.lattice.states import SiteState
from workflow_tests.dft.cells import COARSE, FCC, calculation, ordered, run

DEFAULT = DftSettings()
DIAMOND = [[0, 0, 0], [0.25, 0.25, 0.25]]
ROCK_SALT = [[0, 0, 0], [0.5, 0.5, 0.5]]


def sites(formula):
    """A geometry with a site per word, such as "Li/ Co O O", where Li/ may be empty."""
    allowed = [sorted(NUMBERS.get(e, 0) for e in word.split("/")) for word in formula.split()]
    positions = np.random.default_rng(0).random((len(allowed), 3))
    geometry = ordered(["H"] * len(allowed), 5.0, positions).geometry
    return dataclasses.replace(geometry, allowed=tuple(map(tuple, allowed)))


@pytest.mark.parametrize(
    ("formula", "kind", "magnetic", "hubbard"),
    [
        ("Mg/Al Mg/Al Mg/Al O O O O", "ionic", "", ""),
        ("Mn/Fe Mn/Fe Mn/Fe O O O O", "ionic", "Mn Fe", "Mn-3d Fe-3d"),
        ("Li/ Co O O", "ionic", "Co", "Co-3d"),
        ("K Ni F F F", "ionic", "Ni", "Ni-3d"),
        ("Ba Ti/Zr O O O", "ionic", "", ""),
        ("Sr Ti O O O/", "ionic", "Ti", ""),
        ("Fe Ti O O O", "ionic", "Fe", "Fe-3d"),
        ("Li V P O O O O O", "ionic", "V", "V-3d"),
        ("Ce O O", "ionic", "", ""),
        ("Ce O O/", "ionic", "Ce", ""),
        ("Cu Cu O", "ionic", "", ""),
        ("Cu O", "ionic", "Cu", ""),
        ("Ba/Sr S O O O O", "ionic", "", ""),
        ("La La S O O", "covalent", "", ""),
        ("Ge/Sn Ge/Sn Ge/Sn N N N N", "covalent", "", ""),
        ("Mg/Zn O", "covalent", "", ""),
        ("Zn Zn Ti O O O O", "covalent", "", ""),
        ("Ga/In As", "covalent", "", ""),
        ("Si/Ge", "covalent", "", ""),
        ("Cr Sb Sb", "covalent", "Cr", ""),
        ("Cu/Au", "metallic", "", ""),
        ("Fe/Ni", "metallic", "Fe Ni", ""),
        ("Ti Ti Ti O", "metallic", "Ti", ""),
        ("Ti/Zr C", "metallic", "", ""),
    ],
)
def test_chemistry_of_known_compounds(formula, kind, magnetic, hubbard):
    geometry = sites(formula)
    method = describe(geometry, DEFAULT)
    assert (bonding(geometry), method.kspacing) == (kind, KSPACING[kind])
    assert (method.magnetic_elements, list(method.hubbard)) == (magnetic.split(), hubbard.split())
    assert (method.metal_mesh is None) == (kind == "metallic")
    assert not method.coarse
    released = describe(geometry, DftSettings(geometry="ideal"))
    assert (released.kspacing, released.metal_mesh, released.conv_thr) == (0.15, None, 1e-9)
    assert not released.hubbard | dict.fromkeys(released.magnetic_elements)


def test_table_of_u_is_the_materials_projects():
    from importlib.resources import files

    from mixsite.yaml_file import read_yaml

    source = read_yaml(files("pymatgen.io") / "vasp" / "MPRelaxSet.yaml")["INCAR"]["LDAUU"]
    assert {shell.split("-")[0]: u for shell, u in HUBBARD.items()} == source["O"] == source["F"]


def test_settings_replace_the_automatic_choices():
    oxide = sites("Fe/Ni O")
    assert describe(oxide, DEFAULT).hubbard_projectors == "atomic"
    assert not describe(oxide, DftSettings(hubbard="none")).hubbard
    own = describe(oxide, DftSettings(hubbard={"Fe-3d": 4}, kspacing=0.5, ecutwfc=40))
    assert (own.hubbard, own.hubbard_projectors) == ({"Fe-3d": 4}, "ortho-atomic")
    assert own.metal_mesh is None
    assert [phrase.split()[0] for phrase in own.coarse] == ["ecutwfc", "ecutrho", "the"]
    for fixed in ({"spin": "none"}, {"moments": {"Fe": 5}}, {"spin_down": ["H1"]}):
        assert not magnetic_elements(oxide, DftSettings(**fixed))


def test_closed_shells_cost_no_spin():
    assert not describe(sites("Ba Ti O O O"), DEFAULT).spin_polarised
    assert not describe(sites("Cu Cu/Zn Cu/Zn Sn S S S S"), DEFAULT).spin_polarised
    assert describe(sites("Cu Br Br"), DEFAULT).spin_polarised
    assert describe(sites("Ba Ti O O O"), DftSettings(geometry="ideal")).spin_polarised


def test_the_search_keeps_to_ten_species():
    oxide = sites("Cr/Mn/Fe/Co/Ni/Mg O")
    chosen = magnetic_elements(oxide, DEFAULT)
    assert [SYMBOLS[number] for number in chosen] == ["Mn", "Fe", "Co"]
    check_settings(ParentLattice.of(oxide).with_spins(chosen), DEFAULT)


@pytest.fixture(scope="module")
def nickel_oxide():
    return ParentLattice.of(ordered(["Ni", "O"], 4.2 * FCC, ROCK_SALT).geometry)


@given(st.tuples(*[st.integers(1, 3)] * 3), st.integers(0, 2), st.integers(0, 2**32))
def test_every_cell_gets_the_same_method_and_its_own_spins(nickel_oxide, diagonal, skew, seed):
    cell = nickel_oxide.with_spins([28]).supercell(np.diag(diagonal) + skew * np.eye(3, k=1))
    method, primitive = describe(cell, DEFAULT), describe(nickel_oxide, DEFAULT)
    assert (
        dataclasses.replace(method, mesh=primitive.mesh, metal_mesh=primitive.metal_mesh)
        == primitive
    )
    down = np.random.default_rng(seed).integers(0, 2, cell.size)
    pattern = Configurations(
        cell,
        np.where(down[None], SiteState(28, spin=-1).code, 28).astype(np.uint8),
        np.ones(1, int),
    )
    (request,) = prepare(pattern, [0], DEFAULT, PwSettings())
    assert np.array(request.moments)[cell.mixed].tolist() == (2 - 4 * down).tolist()
    assert request.hubbard == {"Ni-3d": 6.2}


def test_fixed_pattern_carries_over_to_other_cells():
    settings = DftSettings(spin_down=[[0.5, 0.5, 0.5]])
    parent = ParentLattice.of(apply_pattern(ordered(["Cr", "Cr"], 2.9).geometry, settings))
    cell = parent.supercell([[1, 1, 0], [0, 1, 0], [0, 0, 3]])
    centre = np.isclose(cell.positions @ cell.cell / 2.9 % 1, 0.5).all(axis=1)
    assert starting_moments(cell, settings)[:, 24].tolist() == np.where(centre, -3, 3).tolist()


def test_relaxed_start_keeps_the_ideal_cells_mesh():
    ideal = ordered(["Mg", "O"], 4.2 * FCC, ROCK_SALT)
    start = ideal.atoms(0)
    start.set_cell(1.3 * start.cell, scale_atoms=True)
    (frozen,) = prepare(ideal, [0], DEFAULT, PwSettings())
    (moved,) = prepare(ideal, [0], DEFAULT, PwSettings(), [start])
    assert (moved.kpoints, moved.cell) == (frozen.kpoints, start.cell.array.tolist())
    (direct,) = prepare(ideal, [0], DftSettings(calculation="vc-relax"), PwSettings(), [start])
    assert relaxing(moved).key == direct.key != moved.key
    with pytest.raises(MixsiteError, match="another order"):
        prepare(ideal, [0], DEFAULT, PwSettings(), [start[::-1]])


def run_job(request, store, folder):
    (folder / "c.json").write_text(json.dumps(request.to_json() | {"start": None}))
    (folder / "pw.json").write_text(json.dumps({"store": str(store.folder)}))
    job = [sys.executable, "-m", "mixsite.workflow.scf", "c.done", "pw.json", "log", "--ranks=1"]
    subprocess.run(job, cwd=folder, check=True)
    return store.get((folder / "c.done").read_text().strip())


def test_job_runs_an_ase_calculator_in_place_of_pw(tmp_path, store):
    alloy = ordered(["Cu", "Au"], 3.1)
    (request,) = requests(alloy, [0], {"calculator": "ase.calculators.emt:EMT"}, DEFAULT)
    energy = EMT().get_potential_energy(alloy.atoms(0))
    assert run_job(request, store, tmp_path).energy == pytest.approx(energy)
    assert store.keys() == [request.key]


def test_job_repeats_a_gapless_run_on_the_metals_mesh(tmp_path, store):
    # Silicon has a gap as diamond and none as a body-centred cube.
    denser = {"metal_kpoints": [3, 3, 3]}
    insulator = dataclasses.replace(calculation(a=5.43 * FCC, positions=DIAMOND), **denser)
    result = run(insulator, store, PwSettings())
    assert follow_up(insulator, result) is None
    narrow = dataclasses.replace(result, band_gap=0.5)
    assert follow_up(insulator, narrow).kpoints == [3, 3, 3]
    assert follow_up(insulator, dataclasses.replace(narrow, absolute_moment=4.0)) is None
    metal = dataclasses.replace(calculation(kshift=False), **denser)
    last = run_job(metal, store, tmp_path)
    assert store.get(metal.key).band_gap == 0
    assert last.key == calculation(kshift=False, kpoints=[3, 3, 3]).key


@pytest.mark.parametrize("spin", [{}, {"moments": {"Si": 0.1}}], ids=["plain", "polarised"])
def test_gap_under_smearing_is_that_which_pw_prints_for_fixed_occupations(store, spin):
    diamond = {"a": 5.43 * FCC, "positions": DIAMOND, "kshift": False}
    fixed = calculation(**diamond, extra={"system": {"occupations": "fixed", "nbnd": 6}})
    run(fixed, store, PwSettings())
    (line,) = (line for line in store.output(fixed.key).splitlines() if "lowest unocc" in line)
    top, bottom = map(float, line.split()[-2:])
    result = run(calculation(**diamond, **spin, degauss=0.005), store, PwSettings())
    assert result.band_gap == pytest.approx(bottom - top, abs=5e-3)
    assert result.band_gap > 0.1

    # As the first release stored it, with and without its output.
    (path,) = store.folder.glob(f"results/*/{result.key}.json")
    content = json.loads(path.read_text())
    del content["band_gap"]
    path.write_text(json.dumps(content))
    assert store.get(result.key).band_gap == pytest.approx(result.band_gap, abs=2e-4)
    path.with_suffix(".txt.gz").unlink()
    assert store.get(result.key).band_gap is None


def test_gap_of_metals_and_of_too_few_bands():
    assert band_gap([[0, 5], [1, 6]], 1, False) == 0  # a half-filled band
    assert band_gap([[0, 5], [1, 6]], 4, False) is None
    assert band_gap([[0, 1, 4, 5], [0, 2, 3, 5]], 2, True) == 1  # a ferromagnetic insulator
    assert band_gap([[0, 1, 4, 5], [0, 4, 1, 5]], 2, True) == 0  # the spins' bands cross
    assert printed_band_gap("number of electrons = 8.00\nNumber of k-points >= 100") is None


def test_estimate_installs_nothing_and_grows_with_the_cell(nickel_oxide, tmp_path, monkeypatch):
    monkeypatch.setenv("MIXSITE_CACHE", str(tmp_path))
    cells = [nickel_oxide.supercell(n * np.eye(3)) for n in (1, 2, 3)]
    costs = [estimate_core_seconds(cell, DEFAULT) for cell in cells]
    assert 0 < 3 * costs[0] < costs[1] < costs[2] / 3
    assert estimate_core_seconds(cells[0], DftSettings(spin="none")) < costs[0]
    symmetric = ordered(["Ni", "O"], 4.2 * FCC, ROCK_SALT).atoms(0)
    assert estimate_core_seconds(cells[0], DEFAULT, symmetric) < 0.7 * costs[0]
    assert estimate_core_seconds(sites("U O O"), DftSettings(functional="PBEsol")) > 0
    assert not list(tmp_path.iterdir())


def test_every_installed_file_can_take_part_in_dft_u():
    install.install()
    table = {row["element"]: float(row["valence"]) for row in pseudos.sssp_table()}
    found = pseudos.resolve(table, DEFAULT)
    assert {element: file.valence for element, file in found.items()} == table
    pseudos.check_orbitals(found.values(), [*HUBBARD, "Ce-4f", "Gd-4f"])
    with pytest.raises(MixsiteError, match="no 4d orbital"):
        pseudos.check_orbitals([found["Fe"]], ["Fe-4d"])


def test_file_without_orbitals_is_refused_before_any_job(tmp_path):
    for element, file in pseudos.resolve(["Fe", "O"], DEFAULT).items():
        shutil.copy(file.path, tmp_path / f"{element}.upf")
    oxygen = tmp_path / "O.upf"
    assert orbitals.shells(oxygen.read_bytes()) == ["2s", "2p"]
    oxygen.write_bytes(oxygen.read_bytes().replace(b"PP_CHI", b"PP_XXX"))
    settings = {"pseudopotentials": str(tmp_path), "ecutwfc": 30}
    with pytest.raises(MixsiteError, match=r"O.upf: has no labelled.*hubbard: none"):
        check_settings(sites("Fe O"), DftSettings(**settings))
    check_settings(sites("Fe O"), DftSettings(**settings, hubbard="none"))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("symbols", "cell", "positions", "own", "printed"),
    [
        (
            "Ce O O",
            5.47 * FCC,
            [*DIAMOND, [0.75] * 3],
            {"hubbard": {"Ce-4f": 5}},
            "U(Ce-4f) =  5.0",
        ),
        ("La Mn O O O", 3.94, [[0.5] * 3, [0] * 3, *np.eye(3) / 2], {}, "U(Mn-3d) =  3.9"),
    ],
    ids=["ceria", "manganite"],
)
def test_u_beside_a_lanthanide(tmp_path, symbols, cell, positions, own, printed):
    settings = DftSettings(**own, ecutwfc=30, ecutrho=160, kpoints=COARSE["kpoints"])
    (request,) = prepare(ordered(symbols.split(), cell, positions), [0], settings, PwSettings())
    result = run(request, Store(tmp_path), PwSettings())
    assert printed in Store(tmp_path).output(result.key)
    assert not result.remedies
    # Ceria is an insulator, and the cubic manganite a ferromagnet with Mn3+.
    assert result.band_gap > 2 if own else result.total_moment == pytest.approx(4, abs=0.1)


def test_a_mac_gets_pseudopotentials_without_pw(tmp_path, monkeypatch):
    asked = []
    monkeypatch.setenv("MIXSITE_CACHE", str(tmp_path))
    monkeypatch.setattr(install, "install", lambda environment=None: asked.append(environment))
    monkeypatch.setattr("platform.system", lambda: "Darwin")
    monkeypatch.setattr("platform.machine", lambda: "arm64")
    with pytest.raises(MixsiteError, match=r"no pw.x for Apple Silicon.*pw.executable"):
        pseudos.fetch(DEFAULT, PwSettings())
    pseudos.fetch(DEFAULT, PwSettings(executable="pw.x"))
    (environment,) = asked
    assert pseudos.folder(DEFAULT).is_relative_to(install.prefix_of(environment))
    alone, with_pw = (install._read(environment.with_name(f"{n}.yaml")) for n in ("sssp", "dft"))
    assert alone["dependencies"] == [d for d in with_pw["dependencies"] if d.startswith("sssp")]
