"""The orderings from which a study learns, for crystals as they are really refined."""

import numpy as np
from ase.build import bulk
from ase.spacegroup import crystal

from mixsite.orderings.derivative_counts import count_derivatives
from mixsite.thermo.small_cells import SmallCells, pool_shares
from workflow_tests.lattice.parents import mixture_of


def test_kesterites_cells_are_listed_as_they_are_counted_even_without_any_rotation():
    sites = [(0, 0.5, 0.25), (0, 0, 0), (0, 0, 0.5), (0.756, 0.756, 0.872)]
    host = crystal(["Zn", "Cu", "Sn", "S"], sites, spacegroup=121, cell=[5.43, 5.43, 10.85])
    mixture = mixture_of(host, {"Cu@Zn": 0.5})
    candidates = SmallCells(mixture, max_atoms=40)
    counted = count_derivatives(mixture, range(1, 6), candidates.compositions)
    assert len(candidates.enumerated) == sum(one.structures for one in counted) > 5


def test_trace_elements_are_learnt_in_cells_too_small_for_their_share():
    traces = {"Fe@Mg": 0.1, "Mn@Mg": 0.004, "Ni@Mg": 0.003, "Ca@Mg": 0.002}
    mixture = mixture_of(bulk("MgO", "rocksalt", 4.2), traces)
    candidates = SmallCells(mixture, max_atoms=40)
    assert candidates.largest == 20
    shares = np.vstack([pool_shares(mixture, part) for part in candidates.sampled()])
    assert len(shares) > 100 and (shares > 0).any(axis=0).all()
    assert np.linalg.matrix_rank(shares) == 5
