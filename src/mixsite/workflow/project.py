"""What a config asks for, and each step's settings.

The Snakefile asks here while it builds the graph of jobs. Cluster jobs read the Snakefile too, so
nothing is computed until it is asked for.
"""

import sys
from functools import partial
from pathlib import Path
from typing import Any

from mixsite.calculators.store import Store
from mixsite.config import Config
from mixsite.errors import MixsiteError
from mixsite.models.registry import MODELS
from mixsite.workflow.compound import CompoundPlan
from mixsite.workflow.default_potential import with_default_potential
from mixsite.workflow.progress import Progress
from mixsite.workflow.recorded import Recorded
from mixsite.workflow.safety import check_paths

EVALUATION = ("folds", "learning_curves")


class Project:
    def __init__(self, config: Config, *, starting: bool = False) -> None:
        """`starting` is for a real run, which settles the default potential."""
        self.config = config = with_default_potential(config, starting=starting)
        self.store = Store(config.pw.store)
        self.compounds = {name: CompoundPlan(name, config) for name in config.compounds}
        self.progress = {name: Progress(one, self.store) for name, one in self.compounds.items()}
        self.recorded = Recorded()
        self._record_settings()

    def check(self) -> None:
        """Refuse, before any job, what would fail in one."""
        check_paths(self.config)
        for compound in self.compounds.values():
            compound.check()
        for name, members in self.config.diagrams.items():
            if not any(self.compounds[one].mixture.ranged for one in members):
                raise MixsiteError(
                    f"diagrams.{name}: none of its compounds has a range. Give one, as in "
                    "`substitute: {Zn@Cu: [0, 1]}`."
                )

    def prepare(self, retry_failed: bool) -> None:
        """What a real run does to the store before its first job."""
        for name, compound in self.compounds.items():
            if retry_failed:
                # A shared store's other failures stay as they are.
                failed = self.progress[name].summary().failed
                count = self.store.forget_failures(failure.key for failure in failed)
                print(f"{name}: {count} failed runs are pending again.", file=sys.stderr)
            if compound.settings.code and compound.hands_out:
                from mixsite.calculators.outside.handout import take_in

                take_in(Path(compound.settings.code.folder, name), self.store)

    def _record_settings(self) -> None:
        config, record = self.config, self.recorded.file
        record("pw", config.pw)
        record("cluster", config.models.cluster)
        record("thermo", config.thermo.model_dump(exclude={"lowest"}))
        record("report", lambda: config.model_dump(exclude={"pw", "allow_cpu", "install_cuda"}))
        record("comparison", config.models.model_dump(include={"use", *EVALUATION}))
        for name, settings in config.descriptors:
            record(f"descriptors/{name}", settings)
        for name, members in config.diagrams.items():
            record(f"diagrams/{name}", members)
        for name in MODELS:
            record(f"models/{name}", partial(self._model_settings, name))
        for name, compound in self.compounds.items():
            for step, settings in compound.step_settings().items():
                record(f"compounds/{name}/{step}", settings)

    def _model_settings(self, name: str) -> dict[str, Any]:
        """The part of `ModelSettings` that this model depends on."""
        family, _, descriptor = name.partition("-")
        own = self.config.models.model_dump(include={family, *EVALUATION})
        if descriptor:
            grids = own[family]["descriptor_grid"]
            own[family]["descriptor_grid"] = {key: grids[key] for key in grids if key == descriptor}
        return own
