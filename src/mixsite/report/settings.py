"""What the page needs to know of a compound's settings."""

from pydantic import BaseModel

from mixsite.calculators.espresso.settings import DftSettings
from mixsite.learning.settings import LearningSettings


class Relax(BaseModel):
    calculation: str


class Reported(BaseModel):
    """A compound's other keys are ignored."""

    dft: DftSettings
    learning: LearningSettings
    relax: Relax | None
    measured: str | None
