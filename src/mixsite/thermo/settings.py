"""Settings of the ground-state list and the thermal averages."""

from typing import Annotated, Literal

from pydantic import Field

from mixsite.settings import Settings

Share = Annotated[float, Field(ge=0, le=1)]


class ThermoSettings(Settings):
    ensemble: Literal["bulk", "supercell"] = "bulk"
    """`bulk` samples the infinite crystal by Monte Carlo. `supercell` sums over every ordering of
    the compound's supercell, which is exact for that cell but rounds off every transition."""
    temperatures: list[Annotated[float, Field(gt=0, le=1e9)]] = Field(
        default_factory=lambda: [25.0, 50.0, *(100.0 * step for step in range(1, 31))],
        min_length=1,
        max_length=1000,
    )
    """In K. By default 25, 50, and 100 to 3000 in steps of 100."""
    lowest: int = Field(10, ge=1, le=1000)
    """How many of the lowest configurations of each composition are listed and written as CIFs."""
    shells: int = Field(2, ge=1, le=20)
    """Neighbour shells per pair of sites for which short-range order is given."""
    compositions: Annotated[list[Share | dict[str, Share]], Field(max_length=200)] = Field(
        default_factory=list
    )
    """Over a range, the compositions to report. Each gives shares of the sites, as in
    `{Au: 0.25, Ag: 0.25}`, or for a binary range just x, as in `0.25`. By default a binary range
    has nine, and any other its centre."""
    sections: Annotated[list[Annotated[float, Field(gt=0, le=1e5)]], Field(max_length=20)] = Field(
        default_factory=list
    )
    """Over a range of three species, the temperatures in K of the sections. By default there are
    three, below the hottest transition."""
    effort: float = Field(1.0, ge=0.001, le=1000)
    """Scales the Monte Carlo's time, through larger cells and longer runs. 0.01 gives a rough
    answer in seconds."""
    seed: int = Field(0, ge=0)
    """The seed of the Monte Carlo. One seed gives one answer, on any number of cores."""
