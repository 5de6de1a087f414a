"""Ewald terms as Monte Carlo gets them."""

from dataclasses import replace

import numpy as np
import pytest
from ase.build import bulk

from mixsite.lattice.observations import Observations
from mixsite.models.cluster.electrostatics import for_bulk
from mixsite.models.cluster.posterior import basis, fit_posterior
from mixsite.orderings.derivatives import derivative_structures
from mixsite.thermo.bulk.models import prepare
from mixsite.thermo.settings import ThermoSettings
from workflow_tests.lattice.parents import mixture_of


def learnt(solute, ewald):
    """Rock salt's cations with nothing but an Ewald term, from cells of up to six."""
    mixture = mixture_of(bulk("MgO", "rocksalt", 4.2), {f"{solute}@Mg": 0.5})
    X = derivative_structures(mixture, [2, 4, 6])
    space = basis(mixture.parent, 4)[0]
    energies = ewald * space.split(space.design(X))[2][:, 0]
    return mixture, X, energies, fit_posterior(Observations.of(X, energies, "file"))


def test_a_term_that_real_charges_have_is_kept():
    *_, posterior = learnt("Li", 0.3)
    assert posterior.space.split(for_bulk(posterior))[2] == pytest.approx([0.3], rel=0.05)


@pytest.mark.parametrize(("solute", "ewald"), [("Ni", -0.3), ("Ca", 0.3)])
def test_attraction_of_like_charges_and_charges_of_one_valence_are_not_sampled(solute, ewald):
    mixture, X, energies, posterior = learnt(solute, ewald)
    assert posterior.space.split(posterior.mean)[2] == pytest.approx([ewald], rel=0.05)
    misses = (posterior.design(X) @ for_bulk(posterior) - energies) / X.sizes
    assert misses.std() < 0.1 * (energies / X.sizes).std()

    vague = replace(posterior.expansion, covariance=1e8 * posterior.expansion.covariance)
    models = prepare(replace(posterior, expansion=vague), mixture, ThermoSettings(effort=0.01))
    assert models.draws
    for hamiltonian in (models.fine, models.coarse, *models.draws):
        assert np.linalg.eigvalsh(hamiltonian.electrostatic).min() >= 0
