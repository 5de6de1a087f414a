"""A compound as the jobs that plan and collect its runs see it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from mixsite.calculators.espresso.calculation import Calculation, prepare
from mixsite.calculators.espresso.method import describe
from mixsite.calculators.espresso.pw_input import merge
from mixsite.calculators.espresso.settings import Namelists, PwSettings
from mixsite.calculators.outside.request import Request, requests
from mixsite.calculators.potential.store import RelaxationStore
from mixsite.calculators.store import Store
from mixsite.lattice.configurations import Configurations
from mixsite.lattice.orderings import Orderings
from mixsite.lattice.parent import ParentLattice
from mixsite.orderings.derivatives import reduced
from mixsite.orderings.mixture import Mixture
from mixsite.orderings.storage import read_configurations
from mixsite.workflow.job import RuleFiles
from mixsite.workflow.known import orderings_from_json
from mixsite.workflow.orderings import mixture_of, parent_for
from mixsite.workflow.plans import Plan
from mixsite.workflow.recorded import load
from mixsite.workflow.records import MethodRecord, OrderingsRecord

if TYPE_CHECKING:
    from ase import Atoms

TRIAL_ITERATIONS = 40
TRIAL_ATTEMPTS = 2
"""In a frustrated pattern, moments or charges may wander for ever, and no remedy helps."""


@dataclass(frozen=True, eq=False)
class Study:
    listed: Configurations
    record: OrderingsRecord
    method: MethodRecord
    pw: PwSettings
    any_cell: bool = False
    magnetic: tuple[int, ...] = ()
    """The elements whose spins are states of their sites."""

    @classmethod
    def read(cls, inputs: RuleFiles, any_cell: bool = False) -> "Study":
        """`inputs` are a rule's, among them those of `STUDY`."""
        return cls(
            read_configurations(inputs.configurations),
            OrderingsRecord.read(inputs.orderings),
            MethodRecord.read(inputs.dft),
            PwSettings(**load(inputs.pw)),
            any_cell,
        )

    @cached_property
    def mixture(self) -> Mixture:
        return self.chemistry.with_spins(self.magnetic) if self.magnetic else self.chemistry

    @cached_property
    def chemistry(self) -> Mixture:
        """The same without spins."""
        return mixture_of(self.record)

    @cached_property
    def parent(self) -> ParentLattice:
        return parent_for(self.mixture, self.listed)

    @cached_property
    def store(self) -> Store:
        return Store(self.method.store)

    @cached_property
    def relaxations(self) -> RelaxationStore:
        return RelaxationStore(self.method.store)

    @cached_property
    def true_stress(self) -> bool:
        code, dft = self.method.code, self.method.dft
        return bool(code) or describe(self.listed.geometry, dft).has_true_stress

    def chain_keys(self, start: str | None) -> dict[str, Any]:
        """What a job needs besides its calculation, to decide on the next one."""
        # The lattice of a hot magnet follows no one spin pattern, so none is worth a relaxation.
        start = None if self.magnetic else start
        return {"start": start, "true_stress": bool(start) and self.true_stress}

    def is_trial(self, request: Calculation | Request) -> bool:
        """Whether pw.x tries a spin pattern that the crystal may be unable to hold."""
        searched = isinstance(request, Calculation) and self.magnetic
        return bool(searched and min(request.moments) < 0)

    def named(self, plan: Plan, names: Sequence[str]) -> Orderings:
        """The orderings that a plan knows by these ids."""
        if not self.any_cell:
            return Orderings.of(self.parent, [self.listed[self.listed.rows(names)]])
        return orderings_from_json(self.parent, [plan.orderings[n] for n in names], list(names))

    def standard(self, orderings: Orderings) -> Orderings:
        """Each in the one form that this study relaxes and computes, and names by its id."""
        if self.any_cell or not len(orderings):
            return reduced(orderings)
        from mixsite.orderings.canonical import canonical

        geometry = self.listed.geometry
        rows = orderings.gather(lambda part: part.occupations)
        return Orderings.of(self.parent, [Configurations(geometry, *canonical(geometry, rows))])

    def requests(
        self, orderings: Orderings, starts: "Sequence[Atoms] | None" = None, calculation: str = ""
    ) -> list[Calculation | Request]:
        """What DFT is asked for each ordering, at the `starts` or else on the ideal sites."""
        dft, code = self.method.dft, self.method.code
        dft = dft.model_copy(update={"calculation": calculation or dft.calculation})
        made: dict[int, Calculation | Request] = {}
        for items, part in orderings.by_cell():
            rows, own = range(len(part)), starts and [starts[item] for item in items]
            batch: Sequence[Calculation | Request] = (
                requests(part, rows, code, dft, own)
                if code
                else prepare(part, rows, dft, self.pw, own)
            )
            made |= zip(items.tolist(), batch, strict=True)
        return [self._hurried(made[item]) for item in range(len(orderings))]

    def _hurried(self, request: Calculation | Request) -> Calculation | Request:
        if isinstance(request, Request) or not self.is_trial(request):
            return request
        ours: Namelists = {"electrons": {"electron_maxstep": TRIAL_ITERATIONS}}
        return replace(request, numerics=merge(ours, request.numerics))
