"""One launch of pw.x, in a folder of its own that says all there is to know about it.

Whoever comes next, after any kill, can therefore tell what happened and go on from there.
"""

import dataclasses
import shutil
import uuid
from pathlib import Path
from typing import Any

from mixsite.calculators.espresso.calculation import Calculation
from mixsite.calculators.espresso.orbitals import with_labels
from mixsite.calculators.espresso.pw_input import format_input, merge
from mixsite.calculators.espresso.pw_output import Ending, Outcome, ranks_printed, read_outcome
from mixsite.calculators.espresso.recovery import AttemptPlan
from mixsite.calculators.espresso.settings import Namelists
from mixsite.errors import MixsiteError
from mixsite.files import file_digest, read_json, write_json

RECORD = "attempt.json"


class Attempt:
    def __init__(self, folder: Path) -> None:
        self.folder, self.work = folder, folder.parent
        self.record = read_json(folder / RECORD, "dft-attempt", 1)
        self.plan = AttemptPlan(**self.record["plan"])
        # The store's keys ignore the order of atoms, so this may differ from a later request's.
        self.calculation = Calculation.from_json(self.record["calculation"])
        self.ranks: int = self.record["ranks"]
        self.pools: int = self.record["pools"]
        self.xml = folder / "out" / "pw.save" / "data-file-schema.xml"

    @classmethod
    def all_in(cls, work: Path) -> list["Attempt"]:
        return [cls(record.parent) for record in sorted(work.glob(f"*/{RECORD}"))]

    @classmethod
    def create(
        cls,
        work: Path,
        calculation: Calculation,
        plan: AttemptPlan,
        ranks: int,
        pools: int,
        seconds: float | None,
    ) -> "Attempt":
        earlier = cls.all_in(work)
        number = int(earlier[-1].folder.name.split("-")[0]) + 1 if earlier else 1
        folder = work / f"{number:04}-{uuid.uuid4().hex[:6]}"
        (folder / "pseudo").mkdir(parents=True)
        for element, file in calculation.pseudopotentials.items():
            if not Path(file.path).is_file() or file_digest(file.path) != file.sha256:
                shutil.rmtree(folder)
                raise MixsiteError(
                    f"{file.path}: the pseudopotential of {element} is missing, or has changed "
                    "since this run was planned. Restore it where the compute nodes can read it."
                )
            content = Path(file.path).read_bytes()
            content = with_labels(element, content) if calculation.hubbard else content
            (folder / "pseudo" / f"{element}.upf").write_bytes(content)

        # Wavefunctions are written only where a time limit may call for them.
        launch: Namelists = {"control": {"disk_io": "low" if seconds else "nowf"}}
        if seconds:
            launch["control"]["max_seconds"] = round(seconds, 2)
        inherited = None
        if plan.reuse != "nothing" and earlier and (last := earlier[-1]).xml.exists():
            inherited = file_digest(last.xml)
            (last.folder / "out").rename(folder / "out")
            # Restart files are per rank.
            if plan.reuse == "all" and (last.ranks, last.pools) == (ranks, pools):
                launch["control"] |= {"restart_mode": "restart", "disk_io": "low"}
            elif calculation.physics["control"]["calculation"] != "vc-relax":
                launch["electrons"] = {"startingpot": "file"}
        start = calculation
        if plan.structure and "restart_mode" not in launch["control"]:
            start = dataclasses.replace(start, cell=plan.structure[0], positions=plan.structure[1])
        elif plan.structure:
            start = earlier[-1].start
        (folder / "pw.in").write_text(format_input(start, merge(plan.numerics, launch)))
        record: dict[str, Any] = {
            "calculation": calculation.to_json(),
            "plan": dataclasses.asdict(plan),
            "start": [start.cell, start.positions],
            "ranks": ranks,
            "pools": pools,
            "inherited": inherited,
        }
        write_json(folder / RECORD, "dft-attempt", 1, record)
        return cls(folder)

    @property
    def start(self) -> Calculation:
        """With the structure in this launch's input, which a restart must repeat."""
        cell, positions = self.record["start"]
        return dataclasses.replace(self.calculation, cell=cell, positions=positions)

    def text(self, *names: str) -> str:
        paths = (self.folder / name for name in names)
        return "".join(path.read_text(errors="replace") for path in paths if path.exists())

    def has_wrong_ranks(self) -> bool:
        """A launcher that does not suit pw.x starts separate copies, which share their files."""
        return ranks_printed(self.text("pw.out")) not in (None, self.ranks)

    def outcome(self) -> Outcome:
        own = self.xml.exists() and file_digest(self.xml) != self.record["inherited"]
        text = self.text("pw.out", "CRASH", "pw.err")
        outcome = read_outcome(self.calculation, text, self.xml if own else None)
        # When pw.x refuses pools, one pool's abort can end the others before any has said why.
        if outcome.ending is Ending.INTERRUPTED and self.pools > 1 and "MPI_ABORT" in text:
            return Outcome(Ending.POOLS)
        return outcome

    def core_seconds(self) -> float:
        """From the record's time to the output's, which holds also for a run that was killed."""
        output = self.folder / "pw.out"
        if not output.exists():
            return 0.0
        return self.ranks * max(
            0.0, output.stat().st_mtime - (self.folder / RECORD).stat().st_mtime
        )

    def drop_wavefunctions(self) -> None:
        """Free nearly all the space, and keep what the outcome is read from."""
        for path in (self.folder / "out").rglob("*"):
            if path.is_file() and path != self.xml:
                path.unlink(missing_ok=True)
