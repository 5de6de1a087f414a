"""The real potentials, against a measured structure and a real pw.x."""

import numpy as np
import pytest
from ase import Atoms
from ase.build import bulk

from mixsite.calculators.espresso.calculation import relaxing
from mixsite.calculators.espresso.preparation import prepare
from mixsite.calculators.espresso.settings import DftSettings, PwSettings
from mixsite.calculators.potential.relaxation import relax
from mixsite.calculators.potential.remainder import remaining
from mixsite.calculators.store import Store
from workflow_tests.dft.cells import FCC, ordered, run
from workflow_tests.potential.crystals import group


def test_a_probe_finds_the_tilts_of_a_perovskite():
    places = [[0, 0, 0], [0.5, 0.5, 0.5], *(1 - np.eye(3)) / 2]
    cubic = Atoms("CaZrO3", scaled_positions=places, cell=[4.1] * 3, pbc=True).repeat((2, 2, 2))
    (symmetric,), (tilted,) = relax(cubic), relax(cubic, probe=True)
    assert group(symmetric.atoms()) == "Pm-3m"
    assert group(tilted.atoms()) == "Pnma"  # as measured
    assert tilted.energy < symmetric.energy - 0.5 * 8


@pytest.mark.slow
def test_chgnet_runs():
    (result,) = relax(bulk("MgO", "rocksalt", a=4.0), "chgnet")
    assert result.atoms().cell.lengths()[0] * 2**0.5 == pytest.approx(4.25, abs=0.03)


def test_one_scf_and_the_remainder_give_the_energy_of_vc_relax(tmp_path):
    ideal = ordered(("Al", "P"), 5.2 * FCC, [[0, 0, 0], [0.25, 0.25, 0.25]])
    (relaxed,) = relax(ideal)
    settings = DftSettings(ecutwfc=16, ecutrho=64, kpoints=[2, 2, 2], kshift=True, conv_thr=1e-7)
    (calculation,) = prepare(ideal, [0], settings, PwSettings(), starts=[relaxed.atoms()])
    store = Store(tmp_path)
    scf, full = (run(each, store, PwSettings()) for each in (calculation, relaxing(calculation)))
    assert "24 Sym. Ops." in store.output(scf.key)
    gain, error = remaining(relaxed, scf.forces, scf.stress)
    assert scf.energy - gain == pytest.approx(full.energy, abs=2 * error)
