"""The answers of a study."""

import html
from collections.abc import Callable
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Self

import pandas as pd
from joblib import cpu_count
from tqdm import tqdm

from mixsite.files import PathLike
from mixsite.models.cluster.estimator import ClusterModel
from mixsite.models.threads import one_thread
from mixsite.outputs import Files, write_files
from mixsite.report import summary
from mixsite.report.records import EnergyOrigin, GroundStateNotes, LowestOrderings
from mixsite.study.plan import RoundPlan
from mixsite.study.steps import Steps
from mixsite.thermo.bulk.results import SamplingNotes

if TYPE_CHECKING:
    from ase import Atoms
    from matplotlib.figure import Figure


class StudyResult:
    """`print` gives the answer and what it rests on, and a notebook shows the whole report.

    The models are compared, and the figures drawn, only once something needs them.
    """

    def __init__(self, steps: Steps) -> None:
        self.steps, self._results = steps, steps.results
        self.tables: dict[str, pd.DataFrame] = {
            Path(path).stem: content.copy()
            for path, content in steps.results.files.items()
            if isinstance(content, pd.DataFrame) and not path.startswith(("model", "figures/"))
        }
        """By their files' names, such as `ground_states`, `transitions` and `occupancies`. The
        manual's page on outputs describes the columns."""

    @classmethod
    def of(
        cls, steps: Steps, relaxation: RoundPlan | None, cores: int | None, progress: bool
    ) -> Self:
        """Take the steps that follow the ground states. `relaxation` is the plan of `relax`."""
        left: dict[str, Callable[[], Files]] = {
            "listing orderings": steps.list_orderings,
            "thermal averages": partial(steps.sample_bulk, cores or cpu_count()),
            "bowing": steps.fit_bowing,
            "voltage": steps.derive_voltage,
            "diffraction": steps.compute_diffraction,
        }
        if relaxation:
            left["ranking the relaxed"] = partial(steps.rank_relaxed, relaxation)
        with one_thread(), tqdm(left.items(), unit="", disable=not progress, leave=False) as bar:
            for title, step in bar:
                bar.set_description(f"{steps.outline.name}, {title}")
                steps.results.files.update(step())
        return cls(steps)

    @property
    def origin(self) -> EnergyOrigin:
        """What the energies rest on: the `potential`, the DFT `runs`, and why DFT `stopped`."""
        return self._results.record(EnergyOrigin)

    @property
    def notes(self) -> list[str]:
        """What limits the answers."""
        record = self._results.record
        return record(GroundStateNotes).notes + record(SamplingNotes).notes

    @cached_property
    def structures(self) -> "dict[str, Atoms]":
        """The orderings of `tables["ground_states"]` by id, as relaxed as each is known."""
        names = list(self._results.record(LowestOrderings).orderings)
        ideal, relaxed = (
            self._results.record(LowestOrderings).named(names),
            self._results.data.structures,
        )
        return {
            name: relaxed.get(name, atoms).copy() for name, atoms in zip(names, ideal, strict=True)
        }

    @property
    def model(self) -> ClusterModel | None:
        """The cluster model of the energy. A crystal with one ordering has none."""
        model = self._results.files.get("expansions/energy.npz")
        return model if isinstance(model, ClusterModel) else None

    @cached_property
    def figures(self) -> "dict[str, Figure]":
        """Those of the report, by name."""
        from mixsite.report.figures import draw_figures

        drawn = draw_figures(self._results, compared=self._compared)
        return {name: figure for name, (figure, _) in drawn.items()}

    def write(self, folder: PathLike) -> None:
        """Write the files that the workflow puts in `results/COMPOUND/`."""
        write_files(folder, self._files)

    def report(self) -> str:
        """The report as one HTML page that needs nothing else."""
        from mixsite.report.page import report_page

        outline, _ = self.steps.outline, self._files
        compounds = {outline.name: (outline.settings, self._results)}
        return report_page(compounds, outline.settings.model_dump(mode="json"))

    def __repr__(self) -> str:
        results = self._results
        cautions = summary.cautions(results, self.steps.outline.settings)
        return "\n".join([*summary.answers(results), summary.foundation(results), *cautions])

    def _repr_html_(self) -> str:
        # In a frame, the page's styles leave the notebook's alone.
        style = "width: 100%; height: 40rem; border: 0"
        return f'<iframe sandbox srcdoc="{html.escape(self.report())}" style="{style}"></iframe>'

    @cached_property
    def _compared(self) -> bool:
        """Whether there are models to compare, which this fits."""
        steps, files = self.steps, self._results.files
        for name in steps.outline.models:
            if name.startswith("krr-"):
                files |= steps.compute_descriptor(name.removeprefix("krr-"))
            files |= steps.fit_model(name)
        if steps.outline.models:
            files |= steps.compare_models()
        return bool(steps.outline.models)

    @cached_property
    def _files(self) -> Files:
        files, _ = self._results.files, self._compared
        files |= self.steps.name_structure_type() | self.steps.draw_figures()
        return files
