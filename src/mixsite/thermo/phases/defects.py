"""The energies of lone point defects, from which the dilute and the cold limits follow."""

import numpy as np
from scipy.linalg import null_space

from mixsite.thermo.phases.runs import OpenCell


def end_members(cell: OpenCell) -> list[np.ndarray]:
    """The states of the region's corners that have only one ordering, and no blocked site."""
    region, found = cell.region, []
    if cell.moves.spins or cell.moves.excluded.size:
        return []
    for corner in region.corners:
        if np.isin((corner / region.sites).round(9), (0, 1)).all():
            held = np.append(corner > 0, False)[cell.components]
            found.append(held.argmax(axis=1)[cell.system.grid.basis].astype(np.uint8))
    return found


def defect_energies(
    cell: OpenCell, states: np.ndarray, sites: np.ndarray
) -> tuple[float, np.ndarray]:
    """An ordering's energy per primitive cell, and (sites, states) the cost of changing one site.

    That is 0 for the state that a site has, and infinite for one that it cannot take.
    """
    chain, parent = cell.chain(states, [0]), cell.cell.parent
    costs = np.full((len(sites), cell.components.shape[1]), np.inf)
    energy, filled = chain.energy, np.pad(states, (0, 2)) > 0
    for row, site in zip(costs, sites, strict=True):
        basis = cell.system.grid.basis[site]
        for state in range(len(parent.allowed[parent.mixed[basis]])):
            component = cell.components[basis, state]
            foreign = component == len(cell.region.numbers) and cell.moves.pool[basis] >= 0
            if not (foreign or (state and filled[cell.moves.excluded[site]].any())):
                changed = states.copy()
                changed[site] = state
                row[state] = chain.load(changed).energies[0] - energy
    return energy / cell.size, costs


class DefectGas:
    """Point defects of a ground state that do not interact: each sublattice mixes ideally."""

    def __init__(self, cell: OpenCell, states: np.ndarray, motif: np.ndarray) -> None:
        """`motif` has the sites of the ground state's smallest cell."""
        self.amounts, pools = cell.amounts(states), cell.region.pools
        self.energy, costs = defect_energies(cell, states, motif)
        components = cell.components[cell.system.grid.basis[motif]]
        own = components[np.arange(len(motif)), states[motif]]
        # Sites that are alike by symmetry are taken once.
        rows = np.column_stack([costs.round(7), own, components, states[motif]])
        _, first, self.sublattices = np.unique(rows, axis=0, return_index=True, return_inverse=True)
        times = np.bincount(self.sublattices)
        unit = np.eye(len(pools) + 1)[:, :-1]
        self._changes = (unit[components] - unit[own, None])[first]
        """(sublattices, states, components): what each state adds to the amounts."""
        self._costs, self._right = costs[first], np.eye(costs.shape[1])[states[motif][first]]
        self._sites = times / len(motif) * len(cell.cell.parent.mixed)
        self._free = null_space(np.equal.outer(np.unique(pools), pools))

    def solve(
        self, amounts: np.ndarray, kts: np.ndarray, start: np.ndarray
    ) -> tuple[np.ndarray, ...]:
        """At each point: G, the chemical potentials, the energy, and the defects per site.

        The chemical potentials maximise a concave function. Newton's method finds them from
        `start`, with steps that each point lengthens or shortens as it goes.
        """
        wanted, changes = (amounts - self.amounts) @ self._free, self._changes @ self._free
        mus, radius = np.tile(start @ self._free, (len(kts), 1)), 2 * kts

        def state(mus: np.ndarray, rows: np.ndarray | slice) -> tuple[np.ndarray, np.ndarray]:
            exponents = (np.einsum("pk,csk->pcs", mus, changes) - self._costs) / kts[
                rows, None, None
            ]
            logs = np.logaddexp.reduce(exponents, axis=2)
            value = (mus * wanted[rows]).sum(axis=1) - kts[rows] * (logs @ self._sites)
            return value, np.exp(exponents - logs[..., None])

        (values, shares), rows = state(mus, slice(None)), np.arange(len(kts))
        for _ in range(120):
            added = np.einsum("pcs,csk->pck", shares[rows], changes)
            hessian = np.einsum("pcs,csk,csl,c->pkl", shares[rows], changes, changes, self._sites)
            hessian -= np.einsum("pck,pcl,c->pkl", added, added, self._sites)
            missing = wanted[rows] - np.einsum("pck,c->pk", added, self._sites)
            least = 1e-14 + 1e-12 * np.abs(hessian).max(axis=(1, 2), keepdims=True)
            hessian += least * np.eye(hessian.shape[1])
            steps = kts[rows, None] * np.linalg.solve(hessian, missing[..., None])[..., 0]
            lengths = np.linalg.norm(steps, axis=1)
            left = (lengths > 1e-9 * kts[rows]) & (np.abs(missing).max(axis=1) > 1e-13)
            rows, steps, lengths = rows[left], steps[left], lengths[left]
            if not len(rows):
                break
            tried = mus[rows] + steps * np.minimum(1, radius[rows] / lengths)[:, None]
            value, found = state(tried, rows)
            better = value >= values[rows] - 1e-15
            radius[rows] = np.minimum(radius[rows], lengths) * np.where(better, 2.5, 0.3)
            own = rows[better]
            mus[own], values[own], shares[own] = tried[better], value[better], found[better]
        heat = (shares * np.nan_to_num(self._costs, posinf=0)).sum(axis=2) @ self._sites
        defects = (shares * (1 - self._right)).sum(axis=2) @ self._sites / self._sites.sum()
        return self.energy + values, mus @ self._free.T, self.energy + heat, defects
