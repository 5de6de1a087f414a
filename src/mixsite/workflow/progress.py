"""What is left of a compound's plans, by the files in `results/` and the store."""

import csv
from collections.abc import Iterator
from pathlib import Path

from mixsite.calculators.potential.calculator import count_batches
from mixsite.calculators.store import Store, Summary
from mixsite.workflow.compound import CompoundPlan
from mixsite.workflow.plans import batch_markers, marker, read_plan


class Progress:
    def __init__(self, compound: CompoundPlan, store: Store) -> None:
        self.compound, self.store = compound, store

    def markers(self, path: str) -> list[str]:
        """The outputs of the jobs that a finished plan waits for.

        A stored result needs no job, unless it may call for another run. Markers that exist stay
        listed, since Snakemake reruns a job whose list of inputs has changed.
        """
        plan = read_plan(path)
        runs = [
            marker(path, name)
            for name in ([] if self.compound.hands_out else plan.pending)
            if marker(path, name).exists()
            or name in plan.starts
            or plan.runs[name] not in self.store
        ]
        return list(map(str, runs + batch_markers(path, plan.batches)))

    def awaited(self, path: str) -> list[str]:
        """The ids of a finished plan that were handed out and have not come back."""
        plan = read_plan(path)
        pending = plan.pending if self.compound.hands_out else []
        return [name for name in pending if self._is_open(plan.runs[name])]

    def outlook(self) -> dict[str, tuple[list[str], int]]:
        """Per plan, the keys that it is known to hold, and the most that may be added to them."""
        compound = self.compound
        sizes = {path: one.runs for path, one in compound.plans().items()}
        known = {path: read_plan(path) if Path(path).exists() else None for path in sizes}
        uncomputed = sum(sizes.values())
        if not compound.any_cell:
            ever_planned = {
                key
                for path in Path(compound.folder).glob("*/round-*.json")
                for key in read_plan(path).runs.values()
            }
            stored = {key for key in ever_planned if key in self.store}
            listed = {key for plan in known.values() if plan for key in plan.runs.values()}
            uncomputed = compound.space.selected - len(stored | (listed & ever_planned))
        outlook = {}
        for (path, size), plan in zip(sizes.items(), known.values(), strict=True):
            keys = list(plan.runs.values())[:size] if plan else []
            unknown = max(0, size - plan.size) if plan else size
            if not path.endswith("relax.json"):
                unknown = min(unknown, max(0, uncomputed))
                uncomputed -= unknown
            outlook[path] = keys, unknown
        return outlook

    def summary(self) -> Summary:
        outlook = self.outlook().values()
        keys = {key for keys, _ in outlook for key in keys}
        return self.store.summary(sorted(keys), planned=sum(unknown for _, unknown in outlook))

    def relaxations_left(self, path: str) -> int:
        """The most that a plan may still ask of the potential."""
        if Path(path).exists():
            done = all(one.exists() for one in batch_markers(path, read_plan(path).batches))
            if done:
                return 0
        return self.compound.plans()[path].relaxations

    def placeholders(self, path: str, retrying: bool) -> list[str]:
        """For a dry run, a stand-in for each job that a plan not yet made may ask for."""
        keys, most = self.outlook()[path]
        most += sum(key not in self.store if retrying else self._is_open(key) for key in keys)
        names = [] if self.compound.hands_out else [f"to-choose-{n + 1}" for n in range(most)]
        batches = batch_markers(path, count_batches(self.relaxations_left(path)))
        # An old marker of the same name would pass for the job's output.
        batches = [one.with_stem(f"{one.stem}-to-choose") for one in batches]
        return list(map(str, [*(marker(path, name) for name in names), *batches]))

    def has_retries(self, path: str, retrying: bool) -> bool:
        """Whether a plan has a run that had ended, but whose failure no longer counts.

        With `retrying` none counts, which lets a dry run show the retries and clear nothing.
        """
        # Results copied to another machine without the store stay usable there.
        if not (Path(path).exists() and self.store.folder.exists()):
            return False
        plan = read_plan(path)
        pending = set(plan.pending)
        ended = (name for name in plan.runs if name not in pending or marker(path, name).exists())
        keys = (plan.runs[name] for name in ended)
        return any(key not in self.store if retrying else self._is_open(key) for key in keys)

    def _is_open(self, key: str) -> bool:
        return key not in self.store and self.store.failure(key) is None


def tables_with_lost_cifs(results: Path) -> Iterator[Path]:
    """Those that name a CIF which is gone. Snakemake sees only that the CIFs' folder exists."""
    for name in ("ground_states", "relaxed"):
        if (table := results / f"{name}.csv").exists():
            with table.open(encoding="utf-8", newline="") as file:
                cifs = [row["cif"] for row in csv.DictReader(file) if row.get("cif")]
            if not all((results / name / cif).exists() for cif in cifs):
                yield table
