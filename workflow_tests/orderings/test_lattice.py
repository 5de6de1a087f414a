import numpy as np
import pytest
from ase import Atoms
from ase.build import make_supercell
from hypothesis import given, settings
from hypothesis import strategies as st

from mixsite.crystal.cif import read_cif
from mixsite.errors import MixsiteError
from mixsite.lattice.mapping import (
    NoSharedLattice,
    describe_symmetry,
    infer_configurations,
    occupations_on,
)
from mixsite.orderings.canonical import canonical
from mixsite.orderings.enumeration import enumerate_configurations
from mixsite.orderings.settings import OrderingSettings
from mixsite.orderings.space import build_space
from mixsite.orderings.structures import read_structures
from workflow_tests.descriptors.cases import orderings, shuffled


@pytest.fixture(scope="module")
def nitride(shared):
    return read_structures(shared / "energies" / "GeSn2N4.extxyz.gz").structures


@pytest.fixture(scope="module")
def ferrite(cifs):
    crystal = read_cif(cifs["MnFe2O4"])
    return crystal, enumerate_configurations(build_space(crystal))[::150]


@pytest.mark.parametrize("seed", range(5))
def test_thirty_shuffled_frames_show_the_full_symmetry(nitride, seed):
    rows = np.random.default_rng(seed).choice(len(nitride), 30, replace=False)
    frames = shuffled([nitride[row] for row in rows], seed)
    X = infer_configurations(frames)
    assert "Fd-3m (227), 192 operations" in describe_symmetry(X.geometry)
    assert X.multiplicities.tolist() == [atoms.info["multiplicity"] for atoms in frames]
    assert X.ids.tolist() == [atoms.info["id"] for atoms in frames]


def test_a_parent_gives_the_symmetry_of_a_single_frame(nitride, shared):
    parent = read_cif(shared / "energies" / "GeSn2N4.parent.cif", audit=False)
    X = infer_configurations(nitride[500:501], parent)
    assert len(X.geometry.rotations) == 192
    assert X.multiplicities[0] == nitride[500].info["multiplicity"]


def test_a_lone_atom_that_never_moves_still_belongs_to_its_sublattice(cifs):
    space = build_space(
        read_cif(cifs["Cr0.2Mn0.6Ni1.2Zr"]), OrderingSettings(counts={"Cr": 1, "Mn": 5, "Ni": 10})
    )
    X = enumerate_configurations(space)[::5]
    assert (X.occupations[:, 0] == 24).all()
    assert (infer_configurations(shuffled(X)).multiplicities == X.multiplicities).all()


def test_vacancies_come_from_the_union_of_positions():
    X = orderings("vacancies")
    found = infer_configurations(shuffled(X))
    assert sorted(found.geometry.allowed) == sorted(X.geometry.allowed)
    assert (found.multiplicities == X.multiplicities).all()


def test_a_site_that_is_empty_in_every_frame_is_found_by_symmetry():
    full = orderings("vacancies").geometry
    rocksalt = Atoms("MgO" * 4, scaled_positions=full.positions, cell=full.cell, pbc=True)
    frames = [rocksalt[np.setdiff1d(range(8), gone)] for gone in ([1], [1, 3], [1, 5, 7])]
    X = infer_configurations(frames)
    assert len(X.geometry.positions) == 8
    assert X.multiplicities.tolist() == [4, 6, 4]


@settings(max_examples=10)
@given(kind=st.sampled_from(["ternary", "vacancies", "hexagonal"]), seed=st.integers(0, 999))
def test_any_order_origin_and_axes_give_the_same_ordering(kind, seed):
    rng = np.random.default_rng(seed)
    X = orderings(kind)
    X = X[rng.choice(len(X), 3)]
    frames = [make_supercell(x, [[1, 0, 0], [seed % 2, 1, 0], [0, 0, 1]]) for x in shuffled(X)]
    for atoms in frames:
        atoms.translate(rng.normal(size=3))
        atoms.rotate(rng.uniform(0, 360), rng.normal(size=3), rotate_cell=True)
    occupations = occupations_on(X.geometry, frames)
    assert (canonical(X.geometry, occupations)[0] == X.occupations).all()


def test_relaxed_frames_need_a_parent(ferrite):
    crystal, X = ferrite
    frames = shuffled(X)
    for seed, atoms in enumerate(frames):
        atoms.set_cell(atoms.cell * (1.02 - 0.004 * seed), scale_atoms=True)
        atoms.rattle(0.08, seed)
        atoms.translate([1.0, 0.3, 0.2])
    with pytest.raises(NoSharedLattice, match="--parent"):
        infer_configurations(frames)
    assert (canonical(X.geometry, occupations_on(X.geometry, frames))[0] == X.occupations).all()
    found = infer_configurations(frames, crystal)
    assert (found.multiplicities == X.multiplicities).all()
    again = occupations_on(X.geometry, found)
    assert (canonical(X.geometry, again)[0] == X.occupations).all()


def test_a_parent_serves_its_supercells(cifs):
    crystal = read_cif(cifs["Al3Mg3Si2"])
    X = enumerate_configurations(build_space(crystal, OrderingSettings(supercell="1x1x2")))
    assert (infer_configurations(shuffled(X), crystal).multiplicities == X.multiplicities).all()


def test_what_is_not_one_lattice_is_refused_with_the_cause(ferrite):
    crystal, X = ferrite
    first, second = X.atoms(0), X.atoms(1)
    shifted, rattled, foreign = second.copy(), second.copy(), second.copy()
    shifted.translate([0.7, 0.4, 0.1])
    rattled.positions[3] += 0.05
    foreign.numbers[0] = 30
    for frames, parent, cause in [
        ([first, second * (2, 1, 1)], None, "different cells"),
        ([first, shifted], None, "another origin"),
        ([first, rattled], None, "lie off the sites"),
        ([first, first], None, "same ordering"),
        ([first, second + second[:1]], None, "two atoms in one place"),
        ([first, foreign], crystal, f"{X.ids[1]} is not an ordering"),
    ]:
        with pytest.raises(MixsiteError, match=cause):
            infer_configurations(frames, parent)
    with pytest.raises(NoSharedLattice):
        occupations_on(X.geometry, [first[1:]])
