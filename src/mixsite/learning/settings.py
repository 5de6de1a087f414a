"""Settings of the choice of orderings to compute."""

from typing import Literal

from pydantic import Field, field_validator

from mixsite.settings import Settings

DEFAULT_RUNS = (10, 200)
"""Bounds on the default budget in one cell, which is otherwise a tenth of its configurations."""
ANY_CELL_RUNS = 40
"""The default budget where DFT only corrects a potential, in cells of any shape."""
ORDERED_RUNS = 10
"""The same for a crystal of which only the magnetic order is sought."""
TARGET_RUNS = 500
"""The default budget when only a target error is given."""
TARGET_ERROR = 1.0
"""In meV/atom: a hundredth of kT at 1200 K, and about what DFT's own settings leave."""
FIRST_ROUND = 10
SMALL_SPACE = 150
"""Up to this many configurations, the first round is half as large."""


class LearningSettings(Settings):
    strategy: Literal["active", "all", "random"] = "active"
    """Which orderings get a DFT run: those the cluster model chooses, round by round; all those of
    the compound's supercell; or a random share of them."""
    budget: int | float | None = None
    """The most DFT runs per compound: a count (40), or a share of the supercell's configurations
    (0.25). 0 means no DFT: the potential gives every energy. By default at most 40 (10 for
    an ordered magnet), and fewer once
    more would not change the answers. With `cells: supercell` it is a tenth of the configurations,
    from 10 to 200. It is 500 when only `target_error` is given."""
    target_error: float | None = Field(None, gt=0)
    """In meV/atom. Active learning stops early once the mean absolute error of the uncomputed
    energies is below this, and DFT has computed the predicted ground states. With `cells: any` and
    no `budget`, the default is 1."""
    core_hours: float | None = Field(None, gt=0)
    """With `cells: any`, the most estimated core-hours of DFT. With no `budget`, the default is
    1.5, or the cost of 30 SCFs of the primitive cell if that is more."""
    cells: Literal["any", "supercell"] | None = None
    """Learn from cells of any shape, or only from the compound's supercell. The default is `any`,
    unless the config ties the runs to one cell: by `dft.geometry: ideal`, `dft.kpoints`, positions
    in `dft.spin_down`, a `selection`, a strategy other than `active`, or a model other than
    `cluster`."""
    max_atoms: int = Field(60, ge=1, le=500)
    """With `cells: any`, the largest cell that is searched or computed. A larger one is used
    only if no smaller can teach about every species. The potential also relaxes a few snapshots of
    the bulk, of up to four times as many atoms."""
    relaxations: int | None = Field(None, ge=4, le=100_000)
    """How many orderings the potential relaxes before DFT starts. By default 200, or 400 over a
    range of compositions or with more than two species. Each later round may add a tenth."""
    batch: int | None = Field(None, ge=1)
    """DFT runs per round of active learning. By default each doubles what is known, so that
    there are few."""
    seed: int = Field(0, ge=0)
    """Another seed gives another choice of orderings."""

    @field_validator("budget", mode="before")
    @classmethod
    def _count_or_share(cls, budget: object) -> object:
        is_count = type(budget) is int and (budget == 0 or budget >= 2)
        is_share = isinstance(budget, float) and 0 < budget <= 1
        if not (budget is None or is_count or is_share):
            raise ValueError(
                "give a number of runs from 2 up, such as 40, a share up to 1.0, such as 0.25, "
                "or 0 for no DFT"
            )
        return budget

    @property
    def target(self) -> float | None:
        """`target_error`, or its default."""
        by_default = self.cells == "any" and self.budget is None
        return self.target_error or (TARGET_ERROR if by_default else None)

    def runs(self, configurations: int) -> int:
        """The most DFT runs, all rounds together, given the supercell's configurations."""
        if self.budget == 0:
            return 0
        if self.strategy == "all":
            return configurations
        if isinstance(self.budget, float):
            runs = max(2, round(self.budget * configurations))
        elif self.budget is not None:
            runs = self.budget
        elif self.target_error is not None and self.strategy == "active":
            runs = TARGET_RUNS
        elif self.cells == "any":
            runs = ANY_CELL_RUNS if configurations > 1 else ORDERED_RUNS
        else:
            runs = min(max(round(configurations / 10), DEFAULT_RUNS[0]), DEFAULT_RUNS[1])
        return runs if self.cells == "any" else min(runs, configurations)

    def rounds(self, configurations: int) -> list[int]:
        """The most DFT runs of each round.

        The budget only cuts the planned rounds short, so a raised budget chooses again everything
        that a lower one chose.
        """
        runs = self.runs(configurations)
        whole = runs == configurations and self.target_error is None and self.cells != "any"
        if runs and (self.strategy != "active" or whole):
            return [runs]
        few = configurations <= SMALL_SPACE or self.cells == "any"
        first = FIRST_ROUND // 2 if few else FIRST_ROUND
        sizes: list[int] = []
        while sum(sizes) < runs:
            sizes.append(min(self.batch or max(first, sum(sizes)), runs - sum(sizes)))
        return sizes
