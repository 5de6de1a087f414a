import dataclasses
import gzip
import re
from importlib.resources import files

import ase.io
import numpy as np
import pytest

from mixsite.calculators.espresso.preparation import prepare
from mixsite.calculators.espresso.settings import DftSettings, PwSettings
from mixsite.calculators.imports.external import read_energies, read_observations
from mixsite.calculators.imports.finished_runs import output_format, read_folder, read_run
from mixsite.calculators.imports.methods import set_apart
from mixsite.calculators.imports.run import Unusable
from mixsite.errors import MixsiteError
from workflow_tests.dft.cells import COARSE, ordered, run
from workflow_tests.dft.test_external import enumerated
from workflow_tests.dft.vasprun import vasprun

OLD_U = """     Simplified LDA+U calculation (l_max = 2) with parameters (eV):
     atomic species    L          U    alpha       J0     beta
        Si1            1     4.3000   0.0000   0.0000   0.0000

"""


def computed(store, **settings):
    cell = ordered(["Si", "Si"], 3.1)
    pw, dft = PwSettings(attempts=1), DftSettings(**COARSE | settings)
    return run(prepare(cell, [0], dft, pw)[0], store, pw)


def judged(folder, outputs):
    for name, text in outputs.items():
        (folder / name).write_text(text)
    runs, rejected = read_folder({name: folder / name for name in outputs})
    return runs, rejected | set_apart({name: run.method for name, run in runs.items()})


def test_real_pw_outputs_and_their_methods(store, tmp_path):
    failure = computed(store, extra={"electrons": {"electron_maxstep": 2}})
    unconverged = (store.failed_folder(failure.key) / "attempt-1.out").read_text()
    result = computed(store)
    good = store.output(result.key)
    spoilt = {
        "did not converge": unconverged,
        "incomplete": good[: good.index("Forces acting")],
        "the SCF did not": re.sub(r"(scf accuracy +<).*", r"\1  0.001 Ry", good),
        "cutoff is 30": re.sub(r"(kinetic-energy cutoff +=).*", r"\1  30.0000  Ry", good),
        "pseudopotential of Si is abc": re.sub(r"(MD5 check sum:).*", r"\1 abc", good),
        "of 0.05 Ry": re.sub(r"(width \(Ry\)=).*", r"\1  0.0500", good),
        "charge is 1": re.sub(r"(number of electrons +=).*", r"\1  7.00", good),
        "U on Si is [4.3] eV": good.replace("     celldm(1)", OLD_U + "     celldm(1)", 1),
        "not self-consistent": good + "Band Structure Calculation",
        "molecular dynamics": good + "Molecular Dynamics Calculation",
        "27 k-points, but most in its cell 8": store.output(
            computed(store, kpoints=[3, 3, 3], kshift=False).key
        ),
        "vdW term is D3": store.output(
            computed(store, extra={"system": {"vdw_corr": "dft-d3"}}).key
        ),
    }
    runs, causes = judged(tmp_path, {"a": good, "b": good, "notes": "not an output", **spoilt})
    assert causes.keys() == spoilt.keys()
    assert [cause for name, cause in causes.items() if name not in cause] == []
    assert runs["a"].energy == pytest.approx(result.energy, abs=1e-6)
    assert runs["a"].final.get_stress(voigt=False) == pytest.approx(
        np.array(result.stress), abs=1e-5
    )
    assert runs["a"].properties["band_gap"] == pytest.approx(result.band_gap, abs=1e-3)

    cell = ordered(["Si", "Si"], 3.1)
    geometry = dataclasses.replace(cell.geometry, allowed=((13, 14),) * 2)
    cells = dataclasses.replace(cell, geometry=geometry, occupations=np.full((1, 2), 14, np.uint8))
    (tmp_path / "a.gz").write_bytes(gzip.compress(good.encode()))
    assert read_energies(tmp_path / "a.gz", cells)[1] == pytest.approx([result.energy], abs=1e-6)
    with pytest.raises(MixsiteError, match="incomplete: the output is incomplete"):
        read_energies(tmp_path / "incomplete", cells)


@pytest.mark.slow
def test_real_pw_relaxation(store, tmp_path):
    result = computed(store, calculation="vc-relax", ecutwfc=25, ecutrho=200)
    good = store.output(result.key)
    steps, mark, last = good.partition("Final enthalpy")
    spoilt = {
        "BFGS gave up": good.replace("bfgs conv", "history already reset: stopping\nbfgs conv"),
        "final SCF has 20 kbar": steps + mark + re.sub(r"P=.*", "P=   20.00", last),
    }
    runs, causes = judged(tmp_path, {"good": good, **spoilt})
    assert {name for name, cause in causes.items() if name in cause} == spoilt.keys() == {*causes}
    assert runs["good"].final.cell.array == pytest.approx(np.array(result.cell), abs=1e-5)
    assert runs["good"].method.settings["geometry"] == "relaxed with the cell"


def test_vasp_runs_of_other_methods_are_set_apart(cifs, tmp_path):
    alloy = enumerated(cifs["Al3Mg3Si2"], supercell="1x1x2")
    relaxing = {"NSW": 99, "IBRION": 2}
    others = {
        "functional is SCAN": {"METAGGA": "SCAN"},
        "functional is R2SCA": {"METAGGA": "R2scan"},
        "hybrid": {"LHFCALC": True, "AEXX": 0.25, "HFSCREEN": 0.2},
        "IVDW 11": {"IVDW": 11},
        "non-local": {"LUSE_VDW": True},
        "U on Al is 3.0 eV": {"LDAU": True, "LDAUU": [3.0, 0.0, 0.0], "LDAUJ": [0.0] * 3},
        "charge is -1": {"NELECT": 2.0 * alloy.atom_counts[0].item() + 1},
        "216 k-points": {"mesh": (6, 6, 6)},
        "relaxation did not": {"forces": 0.2, **relaxing},
        "did not converge": {"kbar": 20.0, "ISIF": 3, **relaxing},
        "SCF did not": {"NELM": 3},
        "molecular dynamics": {"NSW": 50, "IBRION": 0},
        "phonon": {"NSW": 1, "IBRION": 6},
        "not self-consistent": {"ICHARG": 11},
    }
    for row, (name, tags) in enumerate([*others.items(), *((str(n), {}) for n in range(4))]):
        atoms = alloy.atoms(row)
        (tmp_path / name).mkdir()
        text = vasprun(atoms[np.argsort(atoms.symbols, kind="stable")], -90 + row / 8, **tags)
        (tmp_path / name / "vasprun.xml").write_text(text)
    imported = read_observations(tmp_path, alloy)
    causes = {name.removesuffix("/vasprun.xml"): cause for name, cause in imported.rejected}
    assert causes.keys() == others.keys()
    assert [cause for name, cause in causes.items() if name not in cause] == []
    assert imported.energies.orderings.ids.tolist() == alloy.ids[14:18].tolist()
    assert imported.energies.values.tolist() == [-90 + row / 8 for row in range(14, 18)]
    assert imported.properties["band_gap"].values.tolist() == [1.25] * 4


def test_the_vasp_outputs_that_come_with_ase(tmp_path):
    folder = files("ase") / "test" / "testdata" / "vasp"
    source = folder / "OUTCAR_example_1"
    found, text = read_run(source, output_format(source)), source.read_text()
    assert found.energy == ase.io.read(source, format="vasp-out").get_potential_energy()
    method = {"pseudopotential of Ni": "PAW_PBE Ni 02Aug2007", "spin in Ni": "polarised"}
    assert found.method.settings.items() >= (method | {"functional": "PE"}).items()
    short = text.replace("NELM   =    120", "NELM   =      5")
    for cause, spoilt in [("converge", short), ("incomplete", text[:-9000])]:
        (tmp_path / "OUTCAR").write_text(spoilt)
        with pytest.raises(Unusable, match=cause):
            read_run(tmp_path / "OUTCAR", "vasp-out")
    with pytest.raises(Unusable, match="phonon"):
        read_run(folder / "vasprun_dfpt.xml", "vasp-xml")
