"""`mixsite sample` on a fitted model."""

import ase.build
import ase.io
import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from mixsite.cli import application
from mixsite.errors import MixsiteError
from mixsite.lattice.observations import Observations
from mixsite.lattice.orderings import Orderings
from mixsite.models.cluster.estimator import ClusterModel
from mixsite.models.cluster.posterior import fit_posterior
from mixsite.orderings.derivatives import derivative_structures
from mixsite.orderings.mixture import build_mixture
from mixsite.sampling.chain import BOLTZMANN
from mixsite.thermo.bulk.results import COLUMNS
from mixsite.thermo.bulk.shortening import any_shares, shortening, small_orderings
from workflow_tests.sampling import planted


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Models of a noisy antiferromagnet and of a gap that follows x, and shifted copper."""
    folder = tmp_path_factory.mktemp("sample")
    mixture = planted.alloy("bcc", ranged=True)
    orderings, truth = (
        derivative_structures(mixture, range(1, 6)),
        planted.ising(mixture.parent, 0.01),
    )
    energies = orderings.gather(lambda p: planted.energies_of(truth, p.geometry, p.occupations))
    energies += np.random.default_rng(0).normal(0, 0.004, len(energies))
    gaps = 1 + orderings.gather(lambda part: (part.occupations == 79).mean(axis=1))
    for name, values in ("energy", energies), ("gap", gaps):
        known = Observations.of(orderings, values, "file", name=name, intensive=name == "gap")
        ClusterModel.from_posterior(fit_posterior(known)).save(folder / f"{name}.npz")
    copper = ase.Atoms("Cu2", scaled_positions=[[0.1] * 3, [0.6] * 3], cell=[3.25] * 3, pbc=True)
    ase.io.write(folder / "Cu.vasp", copper)
    return folder


def run(folder, *options, model="energy"):
    words = ["sample", folder / f"{model}.npz", folder / "Cu.vasp", "-o", folder / "out", *options]
    return CliRunner().invoke(application(), list(map(str, words)), catch_exceptions=False)


def test_every_table_is_written_and_the_band_holds_the_transition(folder):
    options = "--substitute", "Au@Cu=0.5", "--temperatures", "300,2000", "--effort", "0.02"
    assert (
        "chemical order at (1 0 0)"
        in run(folder, *options, "--property", folder / "gap.npz").output
    )
    tables = {name: pd.read_csv(folder / "out" / f"{name}.csv") for name in COLUMNS}
    assert {name: tuple(table) for name, table in tables.items()} == COLUMNS
    (transition,) = tables["transitions"].itertuples()
    assert 0.75 * 737.4 < transition.low < 737.4 < transition.high < 1.25 * 737.4
    assert transition.temperature == pytest.approx(737.4, rel=0.05)
    assert tables["properties"]["value"].tolist() == pytest.approx([1.5, 1.5], abs=0.01)
    frames = ase.io.read(folder / "out" / "snapshots.extxyz", ":")
    assert [frame.info["temperature"] for frame in frames] == [300, 2000]


def test_a_range_gives_a_phase_diagram_and_chemical_potentials_with_bands(folder):
    options = "--compositions", "0.5", "--temperatures", "300", "--effort", "0.002"
    run(folder, "--substitute", "Au@Cu=0:1", *options)
    assert "CuAu (1 0 0)" in set(pd.read_csv(folder / "out" / "phase_diagram.csv")["phase"])
    table = pd.read_csv(folder / "out" / "chemical_potentials.csv").query("0.38 < x < 0.495")
    # Just short of CuAu, gold is an ideal lattice gas on one sublattice, with eight unlike bonds.
    exact = -16 * 0.01 + 300 * BOLTZMANN * np.log(2 * table["x"] / (1 - 2 * table["x"]))
    assert len(table) and table["value"].tolist() == pytest.approx(exact.tolist(), abs=0.015)
    assert (table["high"] - table["low"]).between(1e-4, 0.05).all()


@pytest.mark.parametrize(
    ("options", "model", "cause"),
    [
        ((), "energy", "no mixed site"),
        (("--substitute", "Ag@Cu=0.5"), "energy", "never seen Ag"),
        (("--substitute", "Au@Cu=0.5"), "gap", "needs a model of the energy"),
        (("--substitute", "Au@Cu=0.5", "--compositions", "0.2"), "energy", "needs a range"),
        (("--temperatures", "300;600"), "energy", "not a number"),
        (("--temperatures", "0"), "energy", "temperatures"),
    ],
)
def test_mistakes_are_named(folder, options, model, cause):
    with pytest.raises(MixsiteError, match=cause):
        run(folder, *options, model=model)


@pytest.mark.parametrize("ends", [(0, 0.25), (0.6, 0.9), (0, 1)])
def test_the_shortened_expansion_is_matched_over_the_whole_range(ends):
    mixture = build_mixture(ase.build.bulk("Cu"), {"substitute": {"Au@Cu": list(ends)}})
    rng = np.random.default_rng(0)
    drawn = np.array([any_shares(mixture, rng)[0] for _ in range(400)])
    assert drawn.sum(axis=1) == pytest.approx(1)
    quartiles = np.quantile(drawn[:, 1], np.linspace(0, 1, 5))
    assert quartiles == pytest.approx(np.linspace(*ends, 5), abs=0.08 * np.ptp(ends))


def test_a_shortened_expansion_keeps_the_energies_of_unequal_crystals():
    mixture = planted.alloy("fcc", ranged=True)
    orderings, rng = derivative_structures(mixture, range(1, 5)), np.random.default_rng(0)
    model = fit_posterior(Observations.of(orderings, rng.normal(0, 0.02, len(orderings)), "file"))
    design = model.design(Orderings.of(mixture.parent, small_orderings(mixture, 0)))
    matrix, loss = shortening(model.space, model.mean, design, 0, 200)
    cell = mixture.parent.supercell(4 * np.eye(3))
    dilute = model.design(Orderings.in_cell(mixture.random_orderings(cell, ((56, 8),), 4)))
    dropped = ~matrix.any(axis=1)
    refitted, truncated = (
        dilute @ (matrix @ model.mean - model.mean),
        dilute @ (dropped * model.mean),
    )
    assert dropped.any()
    assert 0 < loss < 1
    assert np.abs(refitted).mean() < np.abs(truncated).mean() / 2
