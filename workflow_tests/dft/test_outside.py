import json
from pathlib import Path

import ase.io
import numpy as np
import pytest
from ase.calculators.emt import EMT
from pymatgen.io.vasp.inputs import Incar, Kpoints

from mixsite.calculators.espresso.settings import DftSettings
from mixsite.calculators.install import install
from mixsite.calculators.outside.calculator import AseCalculator
from mixsite.calculators.outside.handout import hand_out, take_in
from mixsite.calculators.outside.request import OutsideRequest, requests
from mixsite.calculators.outside.settings import OutsideSettings
from mixsite.calculators.store import Failure
from mixsite.errors import MixsiteError
from workflow_tests.dft.cells import ordered
from workflow_tests.dft.test_external import enumerated
from workflow_tests.dft.vasprun import vasprun

VASP, DFT = OutsideSettings(format="vasp"), DftSettings(kpoints=[4, 4, 4])


@pytest.fixture(scope="module")
def alloy(cifs):
    return enumerated(cifs["Al3Mg3Si2"], supercell="1x1x2")


def play_vasp(place, energy, **options):
    (place / "vasprun.xml").write_text(vasprun(ase.io.read(place / "POSCAR"), energy, **options))


def test_three_rounds_with_one_run_failed_and_one_late(alloy, store, tmp_path):
    folder = tmp_path / "handout"
    asked = requests(alloy, range(9), VASP, DFT)
    places = hand_out(asked[:3], folder)
    assert list(take_in(folder, store).awaited.values()) == ["no output yet"] * 3
    play_vasp(places[0], -80.0)
    play_vasp(places[1], -81.0, NELM=3)
    (places[2] / "vasprun.xml").write_text("<modeling>\n<generator>")
    intake = take_in(folder, store)
    assert intake.taken == [places[0].name]
    assert intake.failed == {places[1].name: "vasprun.xml: the SCF did not converge"}
    assert "incomplete" in intake.awaited[places[2].name]
    assert [store.pending(request) for request in asked[:3]] == [False, False, True]

    places += hand_out(asked[3:6], folder)
    for row in (3, 4, 5):
        play_vasp(places[row], -80.0 - row)
    intake = take_in(folder, store)
    assert (len(intake.taken), list(intake.awaited)) == (3, [places[2].name])

    places += hand_out(asked[6:], folder)
    for row in (2, 6, 7, 8):
        play_vasp(places[row], -80.0 - row)
    intake = take_in(folder, store)
    assert (len(intake.taken), list(intake.failed), intake.awaited) == (4, [places[1].name], {})
    play_vasp(places[1], -81.0)
    assert take_in(folder, store).taken == [places[1].name]
    assert [store.get(request.key).energy for request in asked] == [-80 - r for r in range(9)]
    assert store.get(asked[0].key).band_gap == 1.25


def test_results_of_another_structure_or_method_are_refused(alloy, store, tmp_path):
    places = hand_out(requests(alloy, range(6), VASP, DFT), tmp_path)
    play_vasp(places[0], -80.0)
    take_in(tmp_path, store)
    (places[1] / "vasprun.xml").write_text((places[0] / "vasprun.xml").read_text())
    play_vasp(places[2], -80.0, METAGGA="SCAN")
    play_vasp(places[3], -80.0, METAGGA="SCAN")
    play_vasp(places[4], -80.0, mesh=(6, 6, 6))
    (places[5] / "FAILED").touch()
    intake = take_in(tmp_path, store)
    causes = ["another ordering", "earlier runs have PE", "is SCAN", "216 k-points", "FAILED"]
    assert not intake.taken
    for place, cause in zip(places[1:], causes, strict=True):
        assert cause in intake.failed[place.name]


def test_vasp_inputs_carry_the_method_and_are_never_overwritten(tmp_path):
    cell = ordered(
        ["O", "Fe", "O", "Fe"], 4.2, [[0.5, 0, 0], [0, 0, 0], [0, 0.5, 0], [0.5, 0.5, 0]]
    )
    dft = DftSettings(functional="PBEsol", kpoints=[2, 3, 4], spin_down=["Fe4"])
    start = cell.atoms(0)
    start.set_cell(start.cell * 1.05, scale_atoms=True)
    code = OutsideSettings(format="vasp", incar={"encut": 600})
    asked = requests(cell, [0], code, dft, [start])
    (place,) = hand_out(asked, tmp_path)
    incar, atoms = Incar.from_file(place / "INCAR"), ase.io.read(place / "POSCAR")
    assert atoms.get_chemical_symbols() == ["Fe", "Fe", "O", "O"]
    assert atoms.cell.array == pytest.approx(start.cell.array)
    assert (incar["GGA"].upper(), incar["ENCUT"], incar["NSW"]) == ("PS", 600, 0)
    assert (incar["MAGMOM"], incar["LDAUU"], incar["LDAUL"]) == ([4, -4, 0, 0], [5.3, 0], [2, -1])
    assert tuple(Kpoints.from_file(place / "KPOINTS").kpts[0]) == (2, 3, 4)
    assert (place / "POTCAR.spec").read_text().split() == ["Fe_pv", "O"]
    (place / "INCAR").write_text("mine")
    (place / "mixsite-request.json").unlink()
    hand_out(asked, tmp_path)
    assert (place / "INCAR").read_text() == "mine"
    assert OutsideRequest.from_json(json.loads(json.dumps(asked[0].to_json()))) == asked[0]
    assert requests(cell, [0], VASP, dft, [start])[0].key != asked[0].key
    moved = code.model_copy(update={"folder": "elsewhere"})
    assert requests(cell, [0], moved, dft, [start])[0].key == asked[0].key


def crooked():
    return ordered(["Cu", "Au", "Al"], 3.8, [[0, 0, 0], [0.5, 0.45, 0], [0.1, 0.5, 0.5]])


def test_any_format_comes_back_in_the_order_and_axes_asked_for(store, tmp_path):
    (request,) = requests(crooked(), [0], OutsideSettings(format="extxyz"), DFT)
    (place,) = hand_out([request], tmp_path)
    atoms = ase.io.read(place / "structure.extxyz")
    turned = atoms[[2, 0, 1]]
    turned.rotate(40, [1, 2, 3], rotate_cell=True)
    atoms.calc, turned.calc = EMT(), EMT()
    turned.get_stress()
    ase.io.write(place / "result.extxyz", turned)
    assert take_in(tmp_path, store).taken == [place.name]
    stored = store.get(request.key).atoms()
    assert stored.get_potential_energy() == pytest.approx(atoms.get_potential_energy())
    assert stored.get_forces() == pytest.approx(atoms.get_forces(), abs=1e-6)
    assert stored.get_stress() == pytest.approx(atoms.get_stress(), abs=1e-6)
    assert stored.positions == pytest.approx(atoms.positions, abs=1e-6)


def test_an_ase_calculator_stands_in(store):
    def asked(cell, calculator="ase.calculators.emt:EMT"):
        return requests(cell, [0], OutsideSettings(calculator=calculator), DFT)[0]

    atoms, run = crooked().atoms(0), AseCalculator(store).run
    atoms.calc = EMT()
    assert run(asked(crooked())).energy == pytest.approx(atoms.get_potential_energy())
    silicon = asked(ordered(["Si", "Si"], 3.1))
    assert isinstance(run(silicon), Failure)
    assert not store.pending(silicon)
    missing = asked(crooked(), "no_such_module:Code")
    with pytest.raises(MixsiteError, match=r"calculator .* cannot be started .*code\.python"):
        run(missing)
    assert store.pending(missing)


@pytest.mark.parametrize(
    "settings", [{}, {"format": "vasp", "calculator": "a:b"}, {"format": "cif", "incar": {"A": 1}}]
)
def test_settings_that_contradict(settings):
    with pytest.raises(MixsiteError):
        OutsideSettings.of(settings)


@pytest.mark.slow
def test_gpaw_finds_iron_magnetic(store):
    python = install(Path(__file__).with_name("gpaw.yaml")) / "bin" / "python"
    arguments = {"mode": {"name": "pw", "ecut": 350}, "xc": "PBE", "kpts": [4, 4, 4], "txt": None}
    code = OutsideSettings(calculator="gpaw:GPAW", arguments=arguments, python=str(python))
    iron = ordered(["Fe"], 1.42 * (1 - 2 * np.eye(3)), [[0, 0, 0]])
    magnetic, plain = (
        AseCalculator(store).run(requests(iron, [0], code, DftSettings(spin=spin))[0])
        for spin in ("auto", "none")
    )
    assert 0.2 < plain.energy - magnetic.energy < 0.9
    assert 1.8 < magnetic.moments[0] < 2.8
    assert magnetic.core_seconds > 0
