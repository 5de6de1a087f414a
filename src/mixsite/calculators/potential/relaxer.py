"""One process's work: each structure from its start to a stored `Relaxation`."""

import time
from dataclasses import replace
from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np
from threadpoolctl import threadpool_limits

from mixsite.calculators.potential import engines
from mixsite.calculators.potential.optimiser import FINEST_GAIN, GAIN, Minimum, minimise
from mixsite.calculators.potential.record import Relaxation, relaxation_key
from mixsite.calculators.potential.settings import PotentialSettings
from mixsite.calculators.potential.springs import Springs
from mixsite.calculators.potential.structure import Structure
from mixsite.calculators.potential.symmetry import Reduction, reduce, unrotated
from mixsite.calculators.store import Store
from mixsite.crystal.elements import SYMBOLS

if TYPE_CHECKING:
    from ase import Atoms

OVERLAP = 0.3
"""Å. Atoms that start closer are a mistake, and no potential is asked about them."""
RATTLE = 0.1
"""Å: the standard deviation of a probe's step along each coordinate."""
LOWER = 2e-4
"""eV per atom: what a probe must gain for its state to count as another."""
STEPS_KEPT = 8


def relax_in_turn(
    frames: "list[Atoms]", settings: PotentialSettings, store: Store | None, probe: bool
) -> list[Relaxation]:
    """Relax with one start of the potential. Results without an energy are not stored."""
    with threadpool_limits(1), engines.start(settings) as engine:
        relaxer = _Relaxer(settings, engine, store)
        return [relaxer.run(atoms, probe) for atoms in frames]


class _Relaxer:
    def __init__(
        self, settings: PotentialSettings, engine: engines.Engine, store: Store | None
    ) -> None:
        self.settings, self.engine, self.store = settings, engine, store
        self.springs = lru_cache(64)(Springs)
        """By set of elements."""
        self.calls, self.seconds = 0, self._clock()
        """The force calls since the last result, and the time of that."""

    def run(self, atoms: "Atoms", probe: bool) -> Relaxation:
        start = Structure.of(atoms)
        plain, key = (relaxation_key(atoms, self.settings, flag) for flag in (False, probe))
        if len(start.bonds(OVERLAP).i):
            return self._record(key, start, None, f"two atoms start within {OVERLAP} Å")
        try:
            result = self.store.finished_relaxation(plain) if self.store else None
            if result is None:
                reduction = reduce(start)
                minimum = self._minimise(reduction, foresee=True)
                result = self._keep(self._result(plain, start, reduction, minimum))
            return self._keep(self._probe(key, start, result)) if probe else result
        except engines.NoAnswer as error:
            return self._record(key, start, None, f"the potential failed ({error})")

    def _probe(self, key: str, start: Structure, symmetric: Relaxation) -> Relaxation:
        """Shake the whole cell and relax it freely. What is lower gets its own symmetry."""
        same = replace(symmetric, key=key)
        if symmetric.problem or symmetric.energy is None:
            return same
        relaxed = Structure.of(symmetric.atoms())
        rattle = np.random.default_rng(0).normal(0, RATTLE, (len(start) + 2, 3))
        rattle[:-2] -= rattle[:-2].mean(axis=0)  # the last two rows are the strain
        shaken = Reduction.none(relaxed.moved(rattle.ravel()))
        # Near a saddle point the forces are small, so this must not stop early.
        lowest = self._minimise(shaken, FINEST_GAIN)
        if lowest.problem or lowest.energy > symmetric.energy - LOWER * len(start):
            return same
        for tolerance in (0.1, 0.02):
            candidate = reduce(lowest.structure, tolerance)
            minimum = self._minimise(candidate)
            energy = minimum.energy * candidate.copies
            if not minimum.problem and energy < lowest.energy + LOWER / 2 * len(start):
                return self._result(key, start, candidate, minimum)
        return self._result(key, start, shaken, lowest)

    def _minimise(self, reduction: Reduction, gain: float = GAIN, foresee: bool = False) -> Minimum:
        start = reduction.primitive
        springs = self.springs(frozenset(start.numbers))
        minimum = minimise(start, reduction.symmetry, self.engine, springs, gain, foresee)
        self.calls += minimum.force_calls
        return minimum

    def _result(
        self, key: str, start: Structure, reduction: Reduction, minimum: Minimum
    ) -> Relaxation:
        whole = reduction.whole(minimum.structure)
        whole = replace(whole, cell=unrotated(whole.cell, start.cell))
        return replace(
            self._record(key, whole, minimum.energy * reduction.copies, minimum.problem),
            stiffness=self.springs(frozenset(start.numbers)).stiffness.values.round(3).tolist(),
            steps=reduction.repeat(minimum.steps[-STEPS_KEPT:]).round(7).tolist(),
            surprises=reduction.repeat(minimum.surprises[-STEPS_KEPT:]).round(7).tolist(),
        )

    def _record(
        self, key: str, structure: Structure, energy: float | None, problem: str
    ) -> Relaxation:
        return Relaxation(
            key=key,
            potential=self.settings.label,
            energy=energy,
            symbols=[SYMBOLS[number] for number in structure.numbers],
            cell=structure.cell.tolist(),
            positions=structure.positions.tolist(),
            problem=problem,
        )

    def _keep(self, relaxation: Relaxation) -> Relaxation:
        """Charge a result with the work done since the last, and store it."""
        now = self._clock()
        seconds = round(now - self.seconds, 3)
        relaxation = replace(relaxation, force_calls=self.calls, core_seconds=seconds)
        self.calls, self.seconds = 0, now
        return self.store.put_relaxation(relaxation) if self.store else relaxation

    def _clock(self) -> float:
        return time.process_time() + self.engine.seconds_elsewhere()
