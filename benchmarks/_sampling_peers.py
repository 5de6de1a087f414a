"""CASM and smol on the energies of one of our chains, with nothing sampled or written.

Their coefficients are fitted to our energies of random orderings, which must then match exactly.
"""

import json
import os
import tempfile
import time
from pathlib import Path

import numpy as np

from mixsite.crystal.distances import nearest
from mixsite.lattice.states import species_name


def _coefficients(chain, positions, features):
    """The fit, and the chain's ordering in the peer's order of sites."""
    system, start, rng = chain.system, chain.states, np.random.default_rng(0)
    cell, width = system.grid.cell, system.tables.codes.shape[1]
    own = cell.positions[system.grid.columns]
    order = nearest(cell.cell, own, positions @ np.linalg.inv(cell.cell))[0]
    rows = np.array([rng.permutation(start) for _ in range(60)])
    if not len(system.tables.strengths):
        rows[:, :200] = rng.integers(width, size=(len(rows), 200))
    energies = chain.load(rows).energies
    design = np.array([features(row[order]) for row in rows])
    coefficients = np.linalg.lstsq(design, energies)[0]
    assert np.abs(design @ coefficients - energies).max() < 1e-4
    return coefficients, start[order]


def casm(chain, temperature):
    """Needs casm-bset and libcasm-clexmonte, and a C++ compiler."""
    import casm.bset
    from libcasm import clexmonte, clexulator, composition, configuration, xtal

    cell = chain.system.grid.cell
    names = [species_name(z) for z in cell.parent.allowed[0]]
    prim = xtal.Prim(xtal.Lattice(cell.parent.cell.T), np.zeros((3, 1)), [names])
    prim = configuration.Prim(prim)
    specs = casm.bset.make_clex_basis_specs(
        prim,
        max_length=[0, 0, 5.7, 2.9, 2.9] if len(names) == 2 else [0, 0, 4.1],
        occ_site_basis_functions_specs="occupation",
    )
    os.environ.setdefault("CASM_PREFIX", str(Path(xtal.__file__).parents[1]))
    os.environ.setdefault("CASM_CXXFLAGS", "-O3 -march=native -fPIC -std=c++17")
    os.environ.setdefault("CASM_SOFLAGS", "-shared -Wl,--no-as-needed")
    with tempfile.TemporaryDirectory() as scratch:
        source, _, near = casm.bset.write_clexulator(
            prim, specs, scratch, project_name="Peer", verbose=False
        )
        functions = clexulator.make_clexulator(str(source), near)
        matrix = np.ascontiguousarray(cell.matrix.T)
        supercell = configuration.Supercell(prim, matrix)
        ordering = configuration.Configuration(supercell)
        neighbours = clexulator.SuperNeighborList(matrix, near)
        sums = clexulator.Correlations(neighbours, functions, ordering.dof_values)

        def features(row):
            ordering.set_occupation(row.astype(np.int32))
            return sums.per_supercell().copy()

        values, start = _coefficients(chain, supercell.coordinate_cart().T, features)
        Path(scratch, "eci.json").write_text(json.dumps([*enumerate(values.tolist())]))
        units = np.eye(len(names))
        axes = composition.CompositionConverter(names, units)
        system = clexmonte.System.from_dict(
            {
                "prim": prim.xtal_prim.to_dict(),
                "composition_axes": axes.to_dict(),
                "basis_sets": {"energy": {"source": str(source)}},
                "clex": {"formation_energy": {"basis_set": "energy", "coefficients": "eci.json"}},
            },
            search_path=[scratch],
        )
        calculator = clexmonte.MonteCalculator(method="canonical", system=system)
        ordering = system.make_default_configuration(matrix)
        ordering.set_occupation(start.astype(np.int32))
        conditions = {"temperature": temperature, "mol_composition": units.mean(axis=0).tolist()}
        state = clexmonte.MonteCarloState(configuration=ordering, conditions=conditions)
        fixture = calculator.make_default_sampling_fixture_params(
            "run", write_results=False, write_status=False
        )
        fixture.sample_by_pass(period=250)
        fixture.set_min_count(250)
        fixture.set_max_count(250)
        rates = []
        for _ in range(3):
            began = time.process_time()
            results = calculator.run_fixture(state, fixture).results
            rates.append((results.n_accept + results.n_reject) / (time.process_time() - began))
        print(f"  CASM accepts {results.n_accept / (results.n_accept + results.n_reject):.0%}")
    return max(rates)


def smol(chain, temperature):
    from pymatgen.core import Structure
    from smol.cofe import ClusterExpansion, ClusterSubspace
    from smol.cofe.extern import EwaldTerm
    from smol.moca import Ensemble, Sampler

    cell = chain.system.grid.cell
    species = [{"Li+": 0.5, "Mn3+": 0.5}, "O2-"]
    space = ClusterSubspace.from_cutoffs(
        Structure(cell.parent.cell, species, [[0, 0, 0], [2.1, 0, 0]], coords_are_cartesian=True),
        {2: 4.3},
    )
    space.add_external_term(EwaldTerm())

    def ensemble(values):
        return Ensemble.from_cluster_expansion(
            ClusterExpansion(space, values), cell.matrix, processor_type="expansion"
        )

    def whole(row):
        return np.append(row, np.zeros(cell.size)).astype(np.int32)

    processor = ensemble(np.ones(len(space))).processor
    positions = processor.structure.cart_coords[: cell.size]
    values, start = _coefficients(
        chain, positions, lambda row: processor.compute_feature_vector(whole(row))
    )
    sampler = Sampler.from_ensemble(ensemble(values), temperature=temperature)
    rates = []
    for _ in range(3):
        began = time.process_time()
        sampler.run(10_000, whole(start), thin_by=10_000, progress=False)
        rates.append(10_000 / (time.process_time() - began))
        sampler.clear_samples()
    return max(rates)
