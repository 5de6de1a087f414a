"""One phase diagram from several studies: of other lattices, and of ordered crystals."""

import io
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import matplotlib as mpl
import numpy as np
import pandas as pd

from mixsite.calculators.potential.hubbard import has_two_scales
from mixsite.errors import MixsiteError
from mixsite.files import PathLike
from mixsite.outputs import Files, write_files
from mixsite.report.diagram_figures import draw_fields, draw_sections
from mixsite.report.plotting import STYLE
from mixsite.report.records import LowestOrderings
from mixsite.study.averages import known_compounds
from mixsite.study.result import StudyResult
from mixsite.study.settings import diagram_conflict
from mixsite.study.steps import Steps
from mixsite.thermo.bulk.equilibria import over_range
from mixsite.thermo.bulk.notes import NO_LIQUID
from mixsite.thermo.bulk.ranges import find_axis
from mixsite.thermo.bulk.results import COLUMNS
from mixsite.thermo.bulk.study import on_cores
from mixsite.thermo.phases.calphad import assess, fit_note, tdb
from mixsite.thermo.phases.diagram import PhaseDiagram
from mixsite.thermo.phases.lattices import Ordered, joined
from mixsite.thermo.phases.sections import diagram_rows
from mixsite.thermo.settings import ThermoSettings

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False)
class JointDiagram:
    tables: dict[str, pd.DataFrame]
    """`phase_diagram` and `chemical_potentials` for two species, or `tie_lines` for three."""
    notes: list[str]
    diagram: PhaseDiagram
    tdb: str
    """The text of a CALPHAD database. It is empty unless every lattice can be written so."""

    @cached_property
    def figure(self) -> "Figure | None":
        with mpl.rc_context(STYLE):  # type: ignore[arg-type]
            if axis := find_axis(self.diagram.region):
                label = f"x, the share of {axis.species} on its sites"
                return draw_fields(self.tables["phase_diagram"], label)[0]
            return draw_sections(self.tables["tie_lines"]) if self.tables else None

    def write(self, folder: PathLike) -> None:
        """The tables, diagram.png, phases.tdb and notes.txt."""
        files: Files = {f"{name}.csv": table for name, table in self.tables.items()}
        if self.figure:
            self.figure.savefig(picture := io.BytesIO(), format="png", dpi=150)
            files["diagram.png"] = picture.getvalue()
        files |= {"phases.tdb": self.tdb} if self.tdb else {}
        write_files(folder, files | {"notes.txt": "\n".join([*self.notes, ""])})


def phase_diagram(
    results: Mapping[str, StudyResult],
    settings: ThermoSettings | Mapping[str, Any] | None = None,
    cores: int | None = None,
) -> JointDiagram:
    """The phases of several studies in equilibrium, each under its key's name.

    A study over a range gives a solution and its ordered phases, and any other its lowest ordering.
    They must share one method. `settings` are those of `thermo`, by default the first study's.
    """
    members = {name: one.steps for name, one in results.items()}
    return joint_diagram(members, ThermoSettings.of(settings) if settings else None, cores)


def joint_diagram(
    members: Mapping[str, Steps], settings: ThermoSettings | None, cores: int | None
) -> JointDiagram:
    _check_method(members)
    first = next(iter(members.values()))
    settings = settings or first.outline.settings.thermo
    lattices, ordered, notes = {}, {}, [NO_LIQUID]
    with on_cores(cores) as each:
        for number, (name, steps) in enumerate(members.items()):
            if not steps.outline.mixture.ranged:
                ordered[name] = _lowest(steps)
                notes.append(f"{name} counts as its lowest ordering, with no entropy.")
                continue
            energy = steps.results.expansions()["energy"]
            mixture = replace(steps.outline.mixture, parent=energy.parent)
            # Each model errs on its own, so each has draws of its own.
            own = settings.model_copy(update={"seed": settings.seed + number})
            found = over_range(energy, mixture, known_compounds(steps.results), own, each)
            if found is None:
                raise MixsiteError(f"{name}: its range is too wide for a diagram. Narrow it.")
            lattices[name] = found
    diagram = joined(lattices, ordered, settings.seed)
    for name, one in lattices.items():
        if _width(one) < _width(diagram) - 1e-6:
            notes.append(f"{name} is left out beyond its range, so a boundary there is not real.")
    rows = diagram_rows(diagram, settings, max(one.hottest for one in lattices.values()))
    tables = {name: pd.DataFrame(own, columns=COLUMNS[name]) for name, own in rows.items()}
    source, potential = first.results.source, first.results.data.potential
    basis = f"The energies are from {potential if source == 'potential' else source}."
    fits = {name: fit for name, one in lattices.items() if (fit := assess(one, name))}
    text = tdb(fits, basis, ordered) if len(fits) == len(lattices) else ""
    notes += [basis, *(fit_note(*one) for one in fits.items() if text)]
    return JointDiagram(tables, notes, diagram, text)


def _width(diagram: PhaseDiagram) -> float:
    return float(np.ptp(diagram.region.corners / diagram.region.sites, axis=0).sum())


def _check_method(members: Mapping[str, Steps]) -> None:
    if problem := diagram_conflict({name: one.outline.settings for name, one in members.items()}):
        raise MixsiteError(f"This diagram {problem}.")
    if not any(one.outline.mixture.ranged for one in members.values()):
        raise MixsiteError("A diagram needs a compound with a range, such as Zn@Cu: [0, 1].")
    scales = {}
    for name, steps in members.items():
        outline, results = steps.outline, steps.results
        with_u = outline.uses_potential and has_two_scales(
            outline.settings.potential, outline.space.geometry
        )
        scales[name] = f"{results.source} {results.data.potential}{' with U' * with_u}".strip()
    if len(set(scales.values())) > 1:
        listed = "; ".join(f"{name}: {scale}" for name, scale in scales.items())
        raise MixsiteError(f"These energies are not on one scale ({listed}). Use one method.")


def _lowest(steps: Steps) -> Ordered:
    row = steps.results.table("ground_states").iloc[0]
    elements, counts = steps.results.record(LowestOrderings).named([row["id"]]).one(0).compositions
    atoms = {int(z): float(n) for z, n in zip(elements, counts[0], strict=True) if n}
    return Ordered(atoms, float(row["energy"]), float(row["energy_std"]))
