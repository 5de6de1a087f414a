"""What a crystal and its settings come to before any work: the cell, the rounds, the programs.

A dry run needs no more than this, so nothing heavy is imported until it is asked for.
"""

from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np

from mixsite.calculators.store import Store
from mixsite.lattice.states import VACANCY, species_name
from mixsite.learning.schedule import Round, schedule
from mixsite.learning.settings import LearningSettings
from mixsite.study.settings import StudySettings

if TYPE_CHECKING:
    from mixsite.crystal.crystal import Crystal
    from mixsite.orderings.mixture import Mixture
    from mixsite.orderings.space import Space

FEWEST_TO_COMPARE = 4
"""Energies needed to measure a model's error."""
CHARGES = {"Li": 1, "Na": 1, "K": 1, "Ag": 1, "Mg": 2, "Ca": 2, "Zn": 2, "Al": 3}
"""Of the ions that give a voltage."""


class Metal(NamedTuple):
    """What a voltage is measured against, and where that energy comes from."""

    ion: str | None = None
    source: Literal["potential", "DFT", "config", "none"] = "none"


class Outline:
    def __init__(self, name: str, source: Any, settings: StudySettings) -> None:
        """`source` is whatever `as_crystal` takes."""
        self.name, self.source, self.settings = name, source, settings

    @cached_property
    def crystal(self) -> "Crystal":
        from mixsite.crystal.convert import as_crystal

        settings = self.settings
        return as_crystal(self.source, settings.block, tolerance=settings.symmetry_tolerance)

    @cached_property
    def mixture(self) -> "Mixture":
        """The bulk crystal, without spins."""
        from mixsite.orderings.mixture import build_mixture

        return build_mixture(self.crystal, self.settings.orderings)

    @cached_property
    def space(self) -> "Space":
        """The cell whose orderings are listed, with the symmetry that any given moments leave."""
        from mixsite.calculators.espresso.spin import apply_pattern
        from mixsite.orderings.space import build_space
        from mixsite.study.listed_cell import listed_space

        settings = self.settings.orderings
        if self.settings.names_cell:
            space = build_space(self.crystal, settings)
        else:
            space = listed_space(self.crystal, settings, keep_own=self._asks_for_one_cell)
        return replace(space, geometry=apply_pattern(space.geometry, self.settings.dft))

    @cached_property
    def store(self) -> Store:
        return Store(self.settings.pw.store)

    @cached_property
    def magnetic(self) -> list[int]:
        """The atomic numbers of the elements that have a magnetic order for DFT to find."""
        from mixsite.calculators.espresso.spin import magnetic_elements

        elements = magnetic_elements(self.space.geometry, self.settings.dft)
        return list(elements) if self.settings.learning.budget != 0 else []

    @cached_property
    def learning(self) -> LearningSettings:
        """With `cells` decided."""
        one_cell = self._asks_for_one_cell or not (self.space.mixed or self.magnetic)
        cells = "supercell" if one_cell else "any"
        return self.settings.learning.model_copy(update={"cells": cells})

    @property
    def any_cell(self) -> bool:
        return self.learning.cells == "any"

    @cached_property
    def rounds(self) -> list[Round]:
        if self.settings.energies:
            return []
        species = max((len(one.shares) for one in self.space.mixed), default=0)
        return schedule(
            self.learning,
            self.space.selected,
            potential=self.uses_potential,
            wide=len(self.space.compositions) > 1 or species > 2,
            spins=self.any_cell and bool(self.magnetic),
            ordered=not self.space.mixed,
        )

    @property
    def models(self) -> list[str]:
        """The models to compare: none, if there will be too few energies."""
        most = self.space.selected
        if self.settings.replay or (self.rounds and self.learning.budget != 0):
            most = self.learning.runs(most)
        return self.settings.models.use if self.space.mixed and most >= FEWEST_TO_COMPARE else []

    @cached_property
    def metal(self) -> Metal:
        ion, settings = self._mobile if self._mobile in CHARGES else None, self.settings
        if ion and settings.metal_energy is not None:
            return Metal(ion, "config")
        if not ion or settings.energies:
            return Metal(ion)
        if settings.learning.budget == 0:
            return Metal(ion, "potential")
        return Metal(ion) if self.hands_out else Metal(ion, "DFT")

    @property
    def gas(self) -> str | None:
        """The element that the crystal exchanges with a gas, if there is one."""
        return self._mobile if self._mobile in ("O", "H") else None

    @property
    def uses_potential(self) -> bool:
        return self.settings.dft.geometry == "potential" and not self.settings.energies

    @property
    def uses_espresso(self) -> bool:
        runs = any(one.runs for one in self.rounds)
        return bool(self.settings.relax) or (runs and not self.settings.code)

    @property
    def hands_out(self) -> bool:
        return bool(self.settings.code and self.settings.code.hands_out)

    def check(self) -> None:
        """Refuse what would fail later. Installs and computes nothing."""
        from mixsite.calculators.espresso.check import check_executable, check_settings
        from mixsite.calculators.espresso.chemistry import elements_of
        from mixsite.calculators.potential.environment import check_elements
        from mixsite.calculators.potential.hubbard import check_one_scale, has_two_scales

        geometry, settings, _ = self.space.geometry, self.settings, self.space.selected
        if settings.thermo.compositions and settings.thermo.ensemble == "bulk" and self.space.mixed:
            from mixsite.thermo.bulk.ranges import requested
            from mixsite.thermo.phases.region import Region

            requested(Region(self.mixture), settings.thermo.compositions)
        if settings.measured:
            from mixsite.report.measured import read_measured

            read_measured(settings.measured)
        if self.uses_potential:
            check_elements(settings.potential, elements_of(geometry))
            if settings.learning.budget == 0 and has_two_scales(settings.potential, geometry):
                check_one_scale(settings.potential, self.mixture)
        if self.uses_espresso:
            check_settings(geometry, settings.dft)
            check_executable(settings.pw)

    @property
    def _asks_for_one_cell(self) -> bool:
        return bool(self.settings.tie_to_one_cell) or self.settings.learning.cells == "supercell"

    @cached_property
    def _mobile(self) -> str | None:
        """The species that takes the place of vacancies, if the amount of nothing else varies."""
        space = self.space
        numbers = np.array([number for one in space.mixed for number in one.numbers], dtype=int)
        counts = np.array([[n for part in one for n in part] for one in space.compositions])
        varying = {z for z in set(numbers.tolist()) if np.ptp(counts[:, numbers == z].sum(axis=1))}
        return species_name(max(varying)) if len(varying) == 2 and VACANCY in varying else None
