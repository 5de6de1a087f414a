"""Planted chemical and exchange interactions on fcc, as an ASE calculator."""

import numpy as np
from ase.calculators.calculator import Calculator
from ase.neighborlist import neighbor_list

A = 3.8


class Planted(Calculator):
    """Two shells of Fe-Pt pairs and, if `magnetic`, of Fe-Fe exchange. Nothing relaxes.

    With `moment` 0 iron has none. With `parallel` every run ends as a ferromagnet. `hidden`
    scales further terms: pairs in four shells, and one that is not linear in a site's neighbours.
    """

    implemented_properties = ("energy", "forces", "stress", "magmoms")

    def __init__(self, seed, magnetic=False, moment=3.0, parallel=False, hidden=0.0):
        super().__init__()
        self.pairs, exchange = np.random.default_rng(seed).normal(0, [0.02, 0.008], (2, 2))
        self.exchange = exchange * magnetic * bool(moment)
        self.moment, self.parallel = moment, parallel
        self.hidden = hidden * np.random.default_rng([seed, 1]).normal(0, [4, 3, 1, 0.5, 10]) / 1000

    def calculate(self, atoms=None, properties=None, system_changes=None):
        super().calculate(atoms)
        iron = atoms.numbers == 26
        spins = iron * np.where(self.parallel | (atoms.get_initial_magnetic_moments() >= 0), 1, -1)
        i, j, distances = neighbor_list("ijd", atoms, 1.1 * A)
        shell, kinds = (distances > 0.85 * A).astype(int), np.where(atoms.numbers == 78, -1, 1)
        terms = self.pairs[shell] * kinds[i] * kinds[j] + self.exchange[shell] * spins[i] * spins[j]
        self.results = {
            "energy": terms.sum() / 2 + self._hidden(atoms, kinds) - 5.0 * len(atoms),
            "forces": np.zeros((len(atoms), 3)),
            "stress": np.zeros(6),
            "magmoms": self.moment * spins,
        }

    def _hidden(self, atoms, kinds):
        if not self.hidden.any():
            return 0.0
        i, j, distances = neighbor_list("ijd", atoms, 1.45 * A)
        shell = np.rint(2 * (distances / A) ** 2).astype(int) - 1
        around = np.bincount(i[shell == 0], kinds[j[shell == 0]]) / 12
        pairs = self.hidden[shell] * kinds[i] * kinds[j]
        return pairs.sum() / 2 + self.hidden[4] * (kinds * np.cos(3 * around)).sum()
