"""What all sources of energies share: a `Calculator` takes requests and stores their results."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal, Protocol, TypeVar

from mixsite.calculators.store import Store

if TYPE_CHECKING:
    from ase import Atoms


class Request(Protocol):
    """One structure to relax or to compute, with all that decides the result."""

    @property
    def name(self) -> str:
        """The ordering's id."""

    @property
    def method(self) -> Literal["potential", "DFT"]: ...

    @property
    def key(self) -> str:
        """The name of its result in the store."""

    def atoms(self) -> "Atoms":
        """The structure, with any starting moments."""

    def latest(self, store: Store) -> "Request":
        """This request, or the last one that the stored results call for in its place."""

    def is_pending(self, store: Store) -> bool:
        """Whether there is work to do: the store has no result, and no failure that stands."""

    def to_json(self) -> dict[str, Any]: ...


Kind = TypeVar("Kind", bound=Request, contravariant=True)


class Calculator(Protocol[Kind]):
    def install(self) -> None:
        """Fetch its programs and files, unless that is done. Only this may use the network."""

    def compute(self, job: Sequence[Kind]) -> None:
        """Work through these requests, and store each result or failure as it ends.

        One that someone else computes may still be pending afterwards.
        """
