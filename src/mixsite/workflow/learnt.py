"""What the steps that give answers start from."""

from dataclasses import dataclass

from mixsite.lattice.configurations import Configurations
from mixsite.models.cluster.posterior import Posterior
from mixsite.orderings.mixture import Mixture
from mixsite.orderings.storage import read_configurations
from mixsite.workflow.expansions import read_expansions
from mixsite.workflow.job import RuleFiles
from mixsite.workflow.known import Known
from mixsite.workflow.orderings import mixture_of
from mixsite.workflow.records import OrderingsRecord


@dataclass(frozen=True, eq=False)
class Learnt:
    listed: Configurations
    mixture: Mixture
    known: Known
    expansions: dict[str, Posterior]
    """By the property's name."""

    @classmethod
    def read(cls, inputs: RuleFiles) -> "Learnt":
        return cls(
            read_configurations(inputs.configurations),
            mixture_of(OrderingsRecord.read(inputs.orderings)),
            Known.read(inputs.known),
            read_expansions(inputs.models),
        )

    @property
    def has_bulk_lattice(self) -> bool:
        """Not so where a fixed spin pattern needs a larger cell than the crystal's own."""
        return len(self.known.parent.positions) == len(self.mixture.parent.positions)
