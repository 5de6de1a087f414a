"""What the page needs to know of a compound's settings."""

from typing import Protocol

from mixsite.calculators.espresso.settings import DftSettings


class Reported(Protocol):
    """The templates also read its `learning`."""

    @property
    def dft(self) -> DftSettings: ...

    @property
    def relax(self) -> object: ...
