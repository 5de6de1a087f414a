"""Spaces with planted interactions, whose true energies are known, and replays of selection."""

from functools import cache
from pathlib import Path

import numpy as np
from ase import Atoms
from ase.neighborlist import neighbor_list

from mixsite.calculators.imports.external import read_energies
from mixsite.crystal.cif import read_cif
from mixsite.lattice.observations import Observations
from mixsite.lattice.orderings import Orderings
from mixsite.learning.selection import replay
from mixsite.learning.settings import LearningSettings
from mixsite.models.cluster.posterior import fit_posterior
from mixsite.orderings.enumeration import enumerate_configurations
from mixsite.orderings.settings import OrderingSettings
from mixsite.orderings.space import build_space
from mixsite.thermo.landscape import Landscape

EXAMPLES = Path(__file__).parents[2] / "examples"
SPACES = {
    "quick": ("Al3Mg3Si2", {"supercell": "1x1x2"}),
    "laves": ("Cr0.2Mn0.6Ni1.2Zr", {"counts": {"Cr1": 1, "Mn1": 5, "Ni1": 10}}),
    "vacancies": ("Fe2O3", {"supercell": "1x2x2"}),
    "spinel": ("MnFe2O4", {"exchange": True}),
    "binary range": ("PbSnTe2", {"supercell": "1x2x2", "all_compositions": True}),
    "ternary range": ("Al3Mg3Si2", {"supercell": "1x1x2", "all_compositions": True}),
}


def enumerated(path, **settings):
    return enumerate_configurations(build_space(read_cif(path), OrderingSettings(**settings)))


def orderings(cif, **settings):
    return enumerated(next(EXAMPLES.glob(f"**/{cif}.cif")), **settings)


@cache
def selenium():
    """The complete set of the example, and its energies from pw.x."""
    configurations = orderings("SSe4Te", supercell="2x2x1")
    rows, energies, _ = read_energies(EXAMPLES / "selenium" / "energies.csv", configurations)
    assert len(rows) == len(configurations)
    return configurations, energies


@cache
def space(name):
    cif, settings = SPACES[name]
    return orderings(cif, **settings)


def planted(configurations, seed, noise=0.0):
    """eV per cell: large atomic energies, site energies, three shells of pairs, the smallest
    triangles, and normal noise of `noise` eV. Built from ASE's neighbours, not from our orbits."""
    random, geometry = np.random.default_rng(seed), configurations.geometry
    sites = Atoms(scaled_positions=geometry.positions[geometry.mixed], cell=geometry.cell, pbc=True)
    i, j, distances, vectors = neighbor_list("ijdD", sites, 8.0)
    shells, shell = np.unique(distances.round(2), return_inverse=True)
    species = np.searchsorted(geometry.species, configurations.occupations).astype(np.uint8)
    count = len(geometry.species)
    labels = np.unique(np.array(geometry.labels)[geometry.mixed], return_inverse=True)[1]
    own = random.uniform(-900, -100, count) + random.normal(0, 0.05, (labels.max() + 1, count))
    energies = sum(own[label, column] for label, column in zip(labels, species.T, strict=True))
    for index, distance in enumerate(shells[:3]):
        strengths = random.normal(0, 0.02 * (shells[0] / distance) ** 3, (count, count))
        for a, b in zip(i[shell == index], j[shell == index], strict=True):
            energies += strengths[species[:, a], species[:, b]]
    strengths = random.normal(0, 0.001, (count,) * 3)
    nearest = np.flatnonzero(shell == 0)
    for first in nearest:
        for second in nearest[i[nearest] == i[first]]:
            if abs(np.linalg.norm(vectors[first] - vectors[second]) - shells[0]) < 0.02:
                energies += strengths[tuple(species[:, [i[first], j[first], j[second]]].T)]
    return energies + random.normal(0, noise, len(energies))


def chosen(configurations, energies, **settings):
    """The rows that active learning computes, in order, with `energies` in place of DFT."""
    return replay(Orderings.in_cell(configurations), energies, LearningSettings(**settings))


def survey(configurations, known, energies):
    """The landscape that these energies of the `known` rows give."""
    listed = Orderings.in_cell(configurations)
    posterior = fit_posterior(Observations.of(listed[known], energies, "DFT"))
    return Landscape.of(listed, posterior, known, energies)
