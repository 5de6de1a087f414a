"""The cluster expansion of the infinite lattice: any cell, two sources, spins and properties."""

from functools import cache

import numpy as np
import pytest
from ase.build import bulk
from ase.neighborlist import neighbor_list

from mixsite.clusters.centring import centring
from mixsite.clusters.space import ClusterSpace
from mixsite.crystal.convert import as_crystal
from mixsite.errors import MixsiteError
from mixsite.lattice.configurations import Configurations
from mixsite.lattice.coulomb import coulomb_matrix
from mixsite.lattice.observations import Observations
from mixsite.lattice.orderings import Orderings
from mixsite.lattice.states import NUMBER_OF, REVERSED, SPIN_OF
from mixsite.models.cluster.estimator import ClusterModel
from mixsite.models.cluster.posterior import fit_posterior
from mixsite.models.evaluation import evaluate
from mixsite.models.registry import load_model
from mixsite.orderings.mixture import build_mixture

CRYSTALS = {
    "fcc": (bulk("Cu"), {"Au@Cu": [0, 1]}, []),
    "hcp": (bulk("Mg"), {"Zn@Mg": 0.3, "Cd@Mg": 0.3}, []),
    "salt": (bulk("NiO", "rocksalt", a=4.2), {"Mg@Ni": 0.5, "vacancy@O": 0.1}, [28]),
    "iron": (bulk("Fe"), {}, [26]),
    "steel": (bulk("Fe"), {"Al@Fe": [0, 1]}, [26]),
}


@cache
def lattice(name):
    atoms, substitute, magnetic = CRYSTALS[name]
    return build_mixture(as_crystal(atoms), {"substitute": substitute}).parent.with_spins(magnetic)


def drawn(parent, count, seed, longest=3):
    """Random orderings in random cells."""
    random, parts = np.random.default_rng(seed), []
    for _ in range(count):
        matrix = np.diag(random.integers(1, longest + 1, 3)) + np.triu(
            random.integers(2, size=3), 1
        )
        cell = parent.supercell(matrix)
        row = [random.choice(cell.allowed[site]) for site in cell.mixed]
        parts.append(Configurations(cell, np.array([row], dtype=np.uint8), np.ones(1, int)))
    return Orderings.of(parent, parts)


def bond_sums(X, value, shells):
    """Per ordering and shell, Σ value(state) value(state) over bonds, from ASE's neighbours."""
    sums = []
    for item in range(len(X)):
        one = X.one(item)
        i, j, distances = neighbor_list("ijd", one.atoms(0), shells[-1])
        values = value(one.occupations[0].astype(int))
        sums.append(np.bincount(np.searchsorted(shells, distances), values[i] * values[j] / 2))
    return np.array(sums)


def alloy(X, pairs=(0.02, -0.005)):
    return bond_sums(X, lambda z: np.where(z == 79, 1, -1), [3, 4]) @ pairs - 3.5 * X.atom_counts


def by_definition(hamiltonian, X):
    cell, states = X.geometry, X.geometry.numbers(X.occupations[0])
    origins, energy = cell.offsets[cell.basis == 0], hamiltonian.constant * cell.size
    places = np.array([allowed.index(z) for allowed, z in zip(cell.allowed, states, strict=True)])
    for term in hamiltonian.interactions:
        sites = cell.index(term.basis, term.offsets + origins[:, None, None])
        energy += term.energies[tuple(places[sites].T)].sum()
    values = hamiltonian.variables[:, cell.basis, states][:, cell.mixed]
    coulomb = coulomb_matrix(cell.cell, *[cell.positions[cell.mixed]] * 2)
    energy += (hamiltonian.electrostatic * (values @ coulomb @ values.T)).sum() / 2
    means = values.sum(axis=1) / cell.size
    return energy + cell.size * sum(c * means[list(v)].prod() for v, c in hamiltonian.mean_field)


@pytest.mark.parametrize("name", CRYSTALS)
def test_the_hamiltonian_is_the_design_in_every_cell(name):
    space, X = ClusterSpace(lattice(name)), drawn(lattice(name), 4, 0)
    coefficients = np.random.default_rng(0).normal(size=len(space))
    hamiltonian = space.hamiltonian(coefficients)
    expected = [by_definition(hamiltonian, X.one(item)) for item in range(len(X))]
    assert space.design(X) @ coefficients == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("name", CRYSTALS)
def test_a_turned_and_repeated_cell_gets_the_same_answer_per_atom(name):
    parent = lattice(name)
    X = drawn(parent, 12, 1, longest=2)
    posterior = fit_posterior(Observations.of(X, np.sin(np.arange(12)), "DFT"))
    small = drawn(parent, 1, 5).one(0)
    cell, operation = small.geometry, len(parent.rotations) - 3
    inverse = np.rint(np.linalg.inv(parent.rotations[operation].T))
    large = parent.supercell(np.diag([1, 2, 1]) @ cell.matrix @ inverse)
    sites = cell.index(*parent.moved(operation, large.basis, large.offsets))
    states = cell.numbers(small.occupations)[:, sites[large.mixed]]
    again = posterior.predict(Orderings.in_cell(Configurations(large, states, np.ones(1))))
    expected = 2 * np.ravel(posterior.predict(Orderings.in_cell(small)))
    assert np.ravel(again) == pytest.approx(expected, rel=1e-5)


def test_centred_products_are_multiplied_out_exactly():
    space, X = ClusterSpace(lattice("fcc")), drawn(lattice("fcc"), 6, 2)
    sums = space.design(X)[:, 2:]
    about = centring(space, 0.4 * np.eye(sums.shape[1])[0]).toarray()
    index = next(i for i, term in enumerate(space.terms) if term.orbit.order == 4)
    sites = space.terms[index].orbit.sites
    for item, found in enumerate(sums @ about[:, index]):
        cell, signs = X.one(item).geometry, np.where(X.one(item).occupations[0] == 79, 1, -1)
        clusters = cell.index(sites[..., 0], sites[..., 1:] + cell.offsets[:, None, None])
        assert found == pytest.approx(((signs[clusters] - 0.4).prod(axis=2) - 0.4**4).sum())


def test_one_small_cell_leaves_larger_ones_uncertain():
    parent = lattice("fcc")
    rows = np.where(np.indices([2] * 4).reshape(4, -1).T, 79, 29).astype(np.uint8)
    cube = Configurations(parent.supercell(1 - 2 * np.eye(3)[::-1]), rows, np.ones(16))
    known, others = Orderings.of(parent, [cube]), drawn(parent, 30, 3)
    values, std = fit_posterior(Observations.of(known, alloy(known), "DFT")).predict(others)
    misses = np.abs(values - alloy(others))
    assert (misses / others.atom_counts).mean() > 0.002 and (misses < 2 * std + 1e-9).mean() > 0.8
    assert (std / others.atom_counts).mean() < np.std(alloy(others) / others.atom_counts)


@pytest.mark.parametrize(("pairs", "weight"), [((0.022, -0.004), 1), ((-0.02, 0.005), -1)])
def test_the_potential_counts_as_far_as_dft_bears_it_out(pairs, weight):
    X, errors, widths = drawn(lattice("fcc"), 90, 4), [], []
    # Something that no cluster explains, and that both sources see.
    own = 0.004 * np.random.default_rng(0).normal(size=90) * X.atom_counts**0.5
    rows = np.unique(alloy(X).round(6) / X.atom_counts, return_index=True)[1]
    X, own = X[np.sort(rows)], own[np.sort(rows)]
    true, cheap = alloy(X) + own, alloy(X, pairs) + weight * own + 40 * X.atom_counts
    dft = Observations.of(X[:15], true[:15], "DFT")
    for observations in dft, dft + Observations.of(X, cheap, "potential"):
        posterior = fit_posterior(observations)
        values, std = posterior.predict(X[15:], potential=cheap[15:])
        errors.append(np.abs(values - true[15:]).mean())
        assert (np.abs(values - true[15:]) < 2.5 * std).mean() > 0.8
        widths.append(std.mean())
    assert widths[1] < widths[0] < 2 * errors[0]
    assert errors[1] < errors[0] * (0.4 if weight > 0 else 1.1)
    assert posterior.potential_weight[0] == pytest.approx(weight, abs=0.4)


def test_a_model_of_the_potential_alone_is_surer_of_it_than_of_dft():
    X = drawn(lattice("fcc"), 40, 4)
    cheap = Observations.of(X[:30], alloy(X[:30]), "potential")
    alone, of_dft = fit_posterior(cheap), fit_posterior(cheap, of_dft=True)
    assert alone.potential_weight is None and of_dft.potential_weight[0] == 1
    assert alone.predict(X[30:])[0] == pytest.approx(alloy(X[30:]), abs=1e-3)
    assert alone.covers(X).all() and not of_dft.covers(X).any()


def magnet(X, exchange=(-0.015, 0.004)):
    spins = bond_sums(X, lambda z: SPIN_OF[z] * (NUMBER_OF[z] == 26), [2.6, 3])
    species = bond_sums(X, lambda z: np.where(z == 13, 1, -1), [2.6, 3])
    return spins @ exchange + species @ (0.03, 0.008)


@pytest.mark.parametrize(("name", "count"), [("iron", 12), ("steel", 40)])
def test_exchange_is_learnt_and_is_even_under_reversal(name, count, tmp_path):
    X = drawn(lattice(name), count, 6)
    ClusterModel().fit(X, magnet(X)).save(tmp_path / "model")
    model = load_model(tmp_path / "model")
    exchange = model.interactions().query("kind == 'exchange'")[:2]
    assert exchange["eci"].tolist() == pytest.approx([-15, 4], abs=0.5)
    assert (np.abs(exchange["eci"] - [-15, 4]) < 3 * exchange["std"] + 1e-3).all()
    one = drawn(lattice(name), 1, 5).one(0)
    flipped = np.where(NUMBER_OF[one.occupations] == 26, REVERSED[one.occupations], one.occupations)
    both = Configurations(one.geometry, np.vstack([one.occupations, flipped]), np.ones(2))
    assert np.ptp(model.predict(both)) < 1e-9
    paramagnet = magnet(drawn(lattice(name), 1, 5), exchange=(0, 0))
    assert model.predict([one.atoms(0)]) == pytest.approx(paramagnet, abs=0.02)


def test_the_potential_teaches_no_exchange():
    X = drawn(lattice("steel"), 30, 7)
    posterior = fit_posterior(Observations.of(X, magnet(X), "potential"))
    spins = posterior.space.spin_columns
    assert not posterior.mean[spins].any() and np.linalg.norm(posterior.root[spins[0]]) > 0.01


@pytest.mark.parametrize("intensive", [False, True])
def test_a_property_has_its_own_scale(intensive):
    X = drawn(lattice("fcc"), 50, 8)
    y = alloy(X) + 0.002 * np.cos(3 * alloy(X) / X.atom_counts * 100) * X.atom_counts
    y = y / X.atom_counts if intensive else y
    small, large = (
        ClusterModel().fit(X[:30], unit * y[:30], name="gap", intensive=intensive)
        for unit in (1e-4, 1e5)
    )
    values, std = large.predict(X[30:], return_std=True)
    assert np.array(small.predict(X[30:], True)) * 1e9 == pytest.approx(
        np.array([values, std]), 1e-3
    )
    assert (np.abs(values - 1e5 * y[30:]) < 2 * std).mean() > 0.7
    assert (std / (1 if intensive else X.atom_counts[30:])).mean() < 1e5 * 0.004


def test_orderings_of_many_cells_are_cross_validated():
    X = drawn(lattice("fcc"), 40, 9)
    errors = evaluate(ClusterModel({"order": 3}), X, alloy(X), folds=2, curve=False).errors
    assert errors["mae"].item() < 0.1
    with pytest.raises(MixsiteError, match="ord"):
        ClusterModel({"orders": 3}).fit(X, alloy(X))
