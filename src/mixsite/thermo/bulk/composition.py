"""The answers at one composition: from its cell where it is one phase, else from the diagram."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mixsite.lattice.states import species_name
from mixsite.models.cluster.posterior import Posterior
from mixsite.thermo.bulk.bands import Key, averages, limits_of, transition_band
from mixsite.thermo.bulk.canonical import FAITHFUL, Canonical, Job
from mixsite.thermo.bulk.coexistence import LeverRule, is_split
from mixsite.thermo.bulk.notes import composition_notes
from mixsite.thermo.bulk.order import CHEMICAL, MAGNETIC, SEPARATION
from mixsite.thermo.bulk.ranges import formula
from mixsite.thermo.phases.diagram import BAND, Equilibrium
from mixsite.thermo.phases.region import Region
from mixsite.thermo.phases.sections import phase_rows
from mixsite.thermo.small_cells import pool_shares

RESOLVED = 1.005
"""Half a step of the search for the draws' solvi. No band is narrower."""
HELD_BACK = 1.25
"""How much hotter than its cell a crystal may separate, where there is no diagram to tell."""


@dataclass(eq=False)
class Composition:
    job: Job
    name: str
    region: Region
    amounts: np.ndarray
    study: Canonical
    lever: LeverRule | None
    limits: np.ndarray | None
    """The temperature below which the solution is not stable alone, and then its draws."""

    def rows(self, properties: Mapping[str, Posterior]) -> Iterator[tuple[str, tuple]]:
        """Each with its table's name, and without the columns that name the composition."""
        estimates, self._differing = averages(self.job, self.study, properties)
        self._restate(estimates)
        for index, temperature in enumerate(self.job.temperatures.tolist()):
            found = {key: columns[:, index] for key, columns in estimates.items()}
            if self.lever:
                equilibrium = self._equilibria[temperature]
                if temperature in self._split and self._separates:
                    found = {}  # No one cell's long-range order is that of two phases.
                if temperature in self._split or not self._is_faithful:
                    found |= self.lever.averages(self.amounts, temperature, equilibrium)
                for row in phase_rows(self.region, equilibrium):
                    yield "phases", (temperature, *row)
            for (table, *keys), numbers in found.items():
                if np.isfinite(numbers).all():
                    yield table, (temperature, *keys, *numbers)
        for row in self._transitions():
            yield "transitions", row

    def notes(self) -> list[str]:
        """Once the `rows` have been taken."""
        notes = composition_notes(self.job, self.study, self._differing, self._split)
        held = formula(self.job.mixture, self.region.shares(self._in_cell))
        if held != self.name and (self._is_faithful or not self.lever):
            notes.append(
                f"Its cell holds {held}, the nearest in whole atoms. Occupancies are scaled to the "
                "composition asked for; the other averages and the transitions are the cell's."
            )
        return [f"{self.name}: {note}" for note in notes]

    def _transitions(self) -> list[tuple]:
        """Hottest first. Order is found in the cell, and separation in the diagram."""
        rows = [
            (
                one.temperature,
                *transition_band(self.job, self.study, one),
                one.order.kind,
                one.continuous,
                one.order.wavevector,
            )
            for one in self.study.transitions
            if not (self.lever and one.order.kind == SEPARATION)
        ]
        rows = [(*r[:2], r[2] * (HELD_BACK if r[3] == SEPARATION else 1), *r[3:]) for r in rows]
        if self._separates:
            assert self.limits is not None
            solvus, (low, high) = self.limits[0], np.quantile(self.limits[1:], BAND)
            # What one cell does inside the gap is not what the crystal does.
            rows = [row for row in rows if row[3] == MAGNETIC or row[0] > solvus]
            low, high = min(low, solvus / RESOLVED), max(high, solvus * RESOLVED)
            rows.append((solvus, low, high, SEPARATION, False, ""))
        return sorted(rows, reverse=True)

    @cached_property
    def _separates(self) -> bool:
        """Whether the solution gives way to several phases. It has ordered instead, if the cell
        did so first, or if they become one ordered phase on further cooling."""
        if self.lever is None or self.limits is None or not self.limits[0]:
            return False
        solvus = self.limits[0]
        hottest = max(
            (t.temperature for t in self.study.transitions if t.order.kind == CHEMICAL), default=0
        )
        states = (
            (
                self.lever.diagram.equilibrium(self.amounts, share * solvus, draws=False),
                share * solvus,
            )
            for share in (0.95, 0.9, 0.8, 0.7, 0.55, 0.4)
        )
        return hottest < solvus and all(is_split(*one) for one in states)

    @cached_property
    def _equilibria(self) -> dict[float, Equilibrium]:
        diagram = self.lever and self.lever.diagram
        temperatures = self.job.temperatures.tolist()
        return {t: diagram.equilibrium(self.amounts, t) for t in temperatures} if diagram else {}

    @cached_property
    def _split(self) -> list[float]:
        return [t for t, found in self._equilibria.items() if is_split(found, t)]

    @cached_property
    def _in_cell(self) -> np.ndarray:
        return pool_shares(self.job.mixture, self.study.ground)[0] * self.region.sites

    @cached_property
    def _is_faithful(self) -> bool:
        return bool((np.abs(self._in_cell - self.amounts) <= FAITHFUL * self.amounts).all())

    def _restate(self, estimates: dict[Key, np.ndarray]) -> None:
        """Scale the cell's occupancies to the composition asked for, and count its energies from
        the phases at 0 K, which may lie below its own ground state."""
        homes = dict(zip(self.job.labels, self.job.mixture.homes, strict=True))
        components = zip(self.region.pools, map(species_name, self.region.numbers), strict=True)
        both = np.c_[self.amounts, self._in_cell] / self.region.sites[:, None]
        asked, shift = dict(zip(components, both, strict=True)), self._above_hull()
        for key, columns in estimates.items():
            if key[0] == "occupancies" and (component := (homes[key[1]], str(key[2]))) in asked:
                wanted, held = asked[component]
                columns[:] = columns * wanted / held if held else [[wanted]] * 3 + [[0]]
            elif key[:2] in (("functions", "energy"), ("functions", "free_energy")):
                columns[:3] += shift
            columns[:3] = columns[:3].clip(*limits_of(key))

    def _above_hull(self) -> float:
        """The cell's ground state above the phases into which it separates, in meV per atom."""
        if not (self.lever and self.lever.diagram.region.obeys(self._in_cell)):
            return 0.0
        run, cold = self.study.large, self.lever.diagram.equilibrium(self._in_cell, 0, draws=False)
        excess = run.scan.ground_energy - cold.values[0] * run.system.grid.cells
        return 1000 * max(0, excess) * is_split(cold, 0) / max(1, self.study.ground.atom_counts[0])
