"""A study's lattice and methods, as the rounds use them: from orderings to requests."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

from mixsite.calculators.espresso.calculation import Calculation
from mixsite.calculators.espresso.method import describe
from mixsite.calculators.espresso.preparation import prepare
from mixsite.calculators.espresso.pw_input import merge
from mixsite.calculators.espresso.settings import DftSettings, Namelists
from mixsite.calculators.outside.request import OutsideRequest, requests
from mixsite.calculators.potential.record import Relaxation
from mixsite.calculators.potential.settings import PotentialSettings
from mixsite.calculators.store import Store
from mixsite.lattice.configurations import Configurations
from mixsite.lattice.orderings import Orderings
from mixsite.lattice.parent import ParentLattice
from mixsite.learning.candidates import AnyCell, OneCell
from mixsite.orderings.mixture import Mixture
from mixsite.study.outline import Outline
from mixsite.study.plan import RoundPlan
from mixsite.thermo.search import Search

if TYPE_CHECKING:
    from ase import Atoms

DftRequest = Calculation | OutsideRequest
TRIAL_ITERATIONS = 40
TRIAL_ATTEMPTS = 2
"""In a frustrated pattern, moments or charges may wander for ever, and no remedy helps."""


@dataclass(frozen=True, eq=False)
class Setup:
    outline: Outline
    listed: Configurations
    """Those of the outline's `space`."""
    magnetic: tuple[int, ...] = ()
    """The elements whose spins are states of their sites."""

    def with_spins(self, magnetic: Sequence[int]) -> "Setup":
        """The same object if nothing changes, so that what it has enumerated is kept."""
        return self if tuple(magnetic) == self.magnetic else replace(self, magnetic=tuple(magnetic))

    @property
    def dft(self) -> DftSettings:
        return self.outline.settings.dft

    @property
    def potential(self) -> PotentialSettings | None:
        """None where the geometries are ideal."""
        return self.outline.settings.potential if self.outline.uses_potential else None

    @property
    def store(self) -> Store:
        return self.outline.store

    @cached_property
    def mixture(self) -> Mixture:
        chemistry = self.outline.mixture
        return chemistry.with_spins(self.magnetic) if self.magnetic else chemistry

    @cached_property
    def parent(self) -> ParentLattice:
        """The mixture's own lattice, unless a given spin pattern has less symmetry than that."""
        cell = self.listed.geometry
        by_site = set(zip(cell.labels, () if cell.spins is None else cell.spins, strict=False))
        splits_a_site = len(by_site) > len(set(cell.labels))
        return ParentLattice.of(cell) if splits_a_site else self.mixture.parent

    @cached_property
    def cells(self) -> AnyCell | OneCell:
        """Where the rounds find their candidates."""
        learning = self.outline.learning
        if not self.outline.any_cell:
            return OneCell(self.parent, self.listed, learning.seed)
        search = Search(self.mixture, self.listed, learning.max_atoms, learning.seed)
        return AnyCell(self.parent, search)

    @cached_property
    def true_stress(self) -> bool:
        own_code = bool(self.outline.settings.code)
        return own_code or describe(self.listed.geometry, self.dft).has_true_stress

    def named(self, plan: RoundPlan, names: Sequence[str]) -> Orderings:
        """The orderings that a plan knows by these ids."""
        return self.cells.named(names, plan.orderings)

    def requests(
        self, orderings: Orderings, starts: "Sequence[Atoms]" = (), dft: DftSettings | None = None
    ) -> list[DftRequest]:
        """One DFT run of each ordering, at the `starts` or else on the ideal sites."""
        settings, dft = self.outline.settings, dft or self.dft
        made: dict[int, DftRequest] = {}
        for items, part in orderings.by_cell():
            rows, own = range(len(part)), [starts[item] for item in items] if starts else None
            batch: Sequence[DftRequest] = (
                requests(part, rows, settings.code, dft, own)
                if settings.code
                else [self._of_pw(one) for one in prepare(part, rows, dft, settings.pw, own)]
            )
            made |= zip(items.tolist(), batch, strict=True)
        return [made[item] for item in range(len(orderings))]

    def from_relaxations(
        self, orderings: Orderings, starts: Sequence[Relaxation], dft: DftSettings | None = None
    ) -> list[DftRequest]:
        """`requests` at the potential's geometries, from which pw.x relaxes on if it must."""
        made = self.requests(orderings, [start.atoms() for start in starts], dft)
        # The lattice of a hot magnet follows no one spin pattern, so none is worth a relaxation.
        return [
            replace(one, start=start.key, true_stress=self.true_stress)
            if isinstance(one, Calculation) and not self.magnetic
            else one
            for one, start in zip(made, starts, strict=True)
        ]

    def _of_pw(self, calculation: Calculation) -> Calculation:
        """A spin pattern that the crystal may be unable to hold is given up early."""
        if not (self.magnetic and min(calculation.moments) < 0):
            return calculation
        ours: Namelists = {"electrons": {"electron_maxstep": TRIAL_ITERATIONS}}
        numerics = merge(ours, calculation.numerics)
        return replace(calculation, numerics=numerics, attempts=TRIAL_ATTEMPTS)
