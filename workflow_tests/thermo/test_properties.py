"""Lattice parameters, diffraction and voltages, against answers found another way."""

import itertools

import numpy as np
import pandas as pd
import pytest
from ase.build import bulk
from ase.calculators.emt import EMT
from scipy.spatial.transform import Rotation

from mixsite.calculators.potential.relaxation import relax
from mixsite.crystal.average import format_crystal
from mixsite.crystal.convert import as_crystal
from mixsite.lattice.observations import Observations
from mixsite.models.cluster.posterior import fit_posterior
from mixsite.orderings.derivatives import derivative_structures
from mixsite.orderings.mixture import build_mixture
from mixsite.thermo.bulk.study import sample
from mixsite.thermo.diffraction import WAVELENGTH, atoms_of, powder_patterns
from mixsite.thermo.diffraction_average import ordered_average
from mixsite.thermo.properties import bowing, free_parameters, lattice_values, stretch_to
from mixsite.thermo.voltage import mean_voltage, voltage_curves

EDGE = 3.75


def alloy(atoms):
    crystal = as_crystal(atoms)
    return crystal, build_mixture(crystal, {"substitute": {"Au@Cu": [0, 1]}})


@pytest.fixture(scope="module")
def fcc():
    return alloy(bulk("Cu", a=EDGE, cubic=True))


def snapshot(parent, is_gold, swapped, repeats=6):
    """A cube of the fcc lattice, ordered by a rule on positions in half edges, with antisites."""
    cell = parent.supercell(np.rint(repeats * EDGE * np.linalg.inv(parent.cell)))
    gold = is_gold(np.rint(cell.positions @ cell.cell * 2 / EDGE).astype(int))
    random = np.random.default_rng(0)
    pairs = [random.choice(np.flatnonzero(kind), swapped, replace=False) for kind in (gold, ~gold)]
    gold[np.concatenate(pairs)] ^= True
    shares = {cell.labels[0]: {"Au": gold.mean(), "Cu": 1 - gold.mean()}}
    return cell, np.where(gold, 79, 29).astype(np.uint8), shares


def test_a_tetragonal_cell_counts_by_its_volume_however_it_is_turned(fcc):
    crystal, mixture = fcc
    ideal = np.array([[1, 1, 0], [0, 2, 1], [0, 0, 1]]) @ mixture.parent.cell
    relaxed = ideal @ np.diag([1.1, 1.1, 0.9]) @ Rotation.from_rotvec([0.3, 1, 2]).as_matrix()
    values = lattice_values(mixture.parent, crystal.cell, [(ideal, relaxed)])
    assert values.keys() == {"a", "volume"}
    assert values["a"] == pytest.approx(EDGE * (1.1 * 1.1 * 0.9) ** (1 / 3))


def test_a_hexagonal_cell_has_two_parameters():
    crystal, mixture = alloy(bulk("Cu", "hcp", a=2.6, c=4.2))
    assert list(free_parameters(mixture.parent, crystal.cell)) == ["a", "c"]
    stretched = crystal.cell @ stretch_to(mixture.parent, crystal.cell, {"a": 2.7, "c": 4.1})
    assert np.linalg.norm(stretched, axis=1) == pytest.approx([2.7, 2.7, 4.1])


def test_bowing_of_a_parabola():
    x = np.linspace(0.2, 0.8, 5)
    t = (x - 0.2) / 0.6
    table = pd.DataFrame({"x": x, "value": 1 + 2 * t - 0.7 * t * (1 - t)})
    table = table.assign(property="gap", unit="eV", temperature=300)
    (row,) = bowing(table, (0.2, 0.8)).itertuples()
    assert (row.first, row.last, row.bowing, row.largest_miss) == pytest.approx(
        (1, 3, 0.7, 0), abs=1e-9
    )


@pytest.mark.parametrize(
    ("is_gold", "group"),
    [
        (lambda p: (p % 2 == 0).all(axis=1), 221),  # L1₂
        (lambda p: p[:, 1] % 2 == 0, 123),  # L1₀
        (lambda p: p.sum(axis=1) % 4 == 0, 166),  # L1₁
        (lambda p: (p @ [2, 0, 1]) % 4 == 0, 139),  # D0₂₂
    ],
)
def test_a_noisy_snapshot_gives_its_superstructure(fcc, is_gold, group):
    cell, states, shares = snapshot(fcc[1].parent, is_gold, swapped=30)
    average = ordered_average(cell, states, shares)
    assert f"_symmetry_Int_Tables_number {group}\n" in format_crystal(average)
    most = max(share for element, share, _ in atoms_of(average) if element == "Au")
    assert most == pytest.approx(1 - 30 / (states == 79).sum(), abs=1e-4)


def test_peaks_match_a_direct_sum_of_structure_factors(fcc):
    import gemmi

    crystal, mixture = fcc
    cell, states, shares = snapshot(mixture.parent, lambda p: (p % 2 == 0).all(axis=1), 30)
    average = ordered_average(cell, states, shares)
    peaks = powder_patterns(
        average.cell, atoms_of(average), mixture.parent, average.cell, crystal.cell
    )
    hkl = np.array([one for one in itertools.product(range(-4, 5), repeat=3) if any(one)])
    hkl = hkl[np.linalg.norm(hkl, axis=1) * WAVELENGTH / (2 * EDGE) < np.sin(np.pi / 4)]
    s = np.linalg.norm(hkl, axis=1) / (2 * EDGE)
    theta, faces = np.arcsin(s * WAVELENGTH), ((-1.0) ** (hkl @ (1 - np.eye(3)))).sum(axis=1)
    gold = (1 - 30 / 216) + 30 / 648 * faces
    amounts = {"Au": gold, "Cu": 1 + faces - gold}
    # gemmi's tables are not those of pymatgen, whose X-ray form factors are a rougher fit.
    for radiation, tolerance in ("X-ray", 0.01), ("neutron", 1e-6):
        table = "it92" if radiation == "X-ray" else "neutron92"
        factors = sum(
            amount * np.array([getattr(gemmi.Element(name), table).calculate_sf(x**2) for x in s])
            for name, amount in amounts.items()
        )
        polarisation = 1 + np.cos(2 * theta) ** 2 * (radiation == "X-ray")
        heights = factors**2 * polarisation / (np.sin(theta) ** 2 * np.cos(theta))
        expected = pd.Series(heights).groupby(np.degrees(2 * theta).round(6)).sum()
        expected = 100 * expected / expected.max()
        expected = expected[expected > 1e-3]
        found = peaks[peaks["radiation"] == radiation]
        assert found["two_theta"].to_numpy() == pytest.approx(expected.index, abs=1e-5)
        assert found["intensity"].to_numpy() == pytest.approx(expected.to_numpy(), rel=tolerance)
    first = peaks.head(4)
    assert first["hkl"].tolist() == ["(1 0 0)", "(1 1 0)", "(1 1 1)", "(2 0 0)"]
    assert first["superlattice"].tolist() == [True, True, False, False]


def test_a_rhombohedral_crystal_has_no_superlattice_peak_of_its_own():
    from ase.spacegroup import crystal as build

    atoms = build(
        ["Cu", "Se"], [(0, 0, 0), (0, 0, 0.26)], spacegroup=166, cellpar=[3.5, 3.5, 17, 90, 90, 120]
    )
    crystal, mixture = alloy(atoms)
    peaks = powder_patterns(
        crystal.cell, atoms_of(crystal), mixture.parent, crystal.cell, crystal.cell
    )
    indices = np.array([name.strip("()").split() for name in peaks["hkl"]], dtype=int)
    assert len(peaks) > 30 and not peaks["superlattice"].any()
    assert not (indices @ [-1, 1, 1] % 3).any()


def test_voltage_steps_follow_the_hull():
    stable = pd.DataFrame({"x": [1, 0, 0.5], "energy": [-16, -10, -13.2], "energy_std": 0})
    warm = pd.DataFrame({"temperature": [300], "x": 0.3, "value": -6, "low": -6.2, "high": -5.8})
    curves = voltage_curves(2, -2.0, stable.assign(ions=stable["x"]), warm)
    assert curves["x"].tolist() == [0, 0.5, 0.5, 1, 0.3]
    assert curves["value"].tolist() == pytest.approx([2.2, 2.2, 1.8, 1.8, 2])
    assert curves.iloc[-1][["low", "high"]].tolist() == pytest.approx([1.9, 2.1])
    assert mean_voltage(curves[:4]) == pytest.approx((-2 + 16 - 10) / 2)


@pytest.mark.slow
def test_lattice_parameter_of_cu_au_matches_large_random_cells(fcc):
    from ase.filters import FrechetCellFilter
    from ase.optimize import LBFGS

    crystal, mixture = fcc
    orderings = derivative_structures(mixture, range(1, 7))
    relaxed = relax(list(orderings), "emt")
    pairs = [
        (one.cell.array, end.atoms().cell.array)
        for one, end in zip(orderings, relaxed, strict=True)
    ]
    edges = lattice_values(mixture.parent, crystal.cell, pairs)["a"]
    energy = fit_posterior(Observations.of(orderings, [one.energy for one in relaxed], "potential"))
    edge = fit_posterior(Observations.of(orderings, edges, "potential", name="a", intensive=True))
    settings = {"temperatures": [3000], "compositions": [0.25, 0.5, 0.75], "effort": 0.02}
    for row in sample(energy, mixture, settings, {"a": edge}, 1).properties.itertuples():
        atoms = bulk("Cu", a=3.6 + 0.47 * row.x, cubic=True).repeat(4)
        atoms.numbers[np.random.default_rng(0).permutation(256)[: round(256 * row.x)]] = 79
        atoms.calc = EMT()
        LBFGS(FrechetCellFilter(atoms), logfile=None).run(fmax=0.003)
        assert row.value == pytest.approx((atoms.get_volume() / 64) ** (1 / 3), rel=0.002)


def test_bowing_is_that_of_the_whole_range_where_only_its_middle_was_sampled():
    x = np.array([0.25, 0.5, 0.75])
    table = pd.DataFrame({"x": x, "value": 1 + 2 * x - 0.7 * x * (1 - x)})
    (row,) = bowing(table.assign(property="gap", unit="eV", temperature=300), (0, 1)).itertuples()
    assert (row.first, row.last, row.bowing) == pytest.approx((1, 3, 0.7))
