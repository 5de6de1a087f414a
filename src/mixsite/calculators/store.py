"""Finished DFT runs and relaxations, by key.

No rule declares these files, so Snakemake never deletes them.
"""

import dataclasses
import errno
import fcntl
import gzip
import os
import shutil
import time
import uuid
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from mixsite.calculators.espresso.bands import printed_band_gap
from mixsite.calculators.potential.record import Relaxation
from mixsite.errors import MixsiteError
from mixsite.files import PathLike, from_fields, read_json, write_file, write_json

if TYPE_CHECKING:
    from ase import Atoms

VERSION = 1


@dataclass(frozen=True, kw_only=True)
class Result:
    key: str
    energy: float
    """eV per cell: the free energy that pw.x calls the total energy."""
    symbols: list[str]
    cell: list[list[float]]
    """Å; after a relaxation, the relaxed one."""
    positions: list[list[float]]
    """Fractional; after a relaxation, the relaxed ones."""
    forces: list[list[float]] | None = None
    """eV/Å."""
    stress: list[list[float]] | None = None
    """eV/Å³ with ASE's sign: positive under tension. None where pw.x has none for the method."""
    starting_moments: list[float]
    moments: list[float] | None = None
    """Final μB in a sphere around each atom; None without spin polarisation."""
    total_moment: float = 0.0
    absolute_moment: float = 0.0
    core_seconds: float = 0.0
    """Over all attempts."""
    ranks: int = 1
    pw_version: str
    remedies: list[str] = dataclasses.field(default_factory=list)
    identity: dict[str, Any]
    """What the key is the hash of."""
    band_gap: float | None = None
    """eV: the functional's, on the SCF's mesh. 0 for a metal, None if unknown."""

    def __str__(self) -> str:
        return f"{self.energy} eV"

    def atoms(self) -> "Atoms":
        """The final structure, with its energy, forces, stress and moments."""
        from ase import Atoms
        from ase.calculators.singlepoint import SinglePointCalculator

        atoms = Atoms(self.symbols, scaled_positions=self.positions, cell=self.cell, pbc=True)
        atoms.calc = SinglePointCalculator(
            atoms, energy=self.energy, forces=self.forces, stress=self.stress, magmoms=self.moments
        )
        return atoms


@dataclass(frozen=True)
class Failure:
    key: str
    name: str
    cause: str
    remedies: list[str]
    core_seconds: float
    numerics: dict[str, Any]
    """The user's convergence settings at the time. With others, it is worth another try."""

    def __str__(self) -> str:
        return f"failed: {self.cause}"


@dataclass(frozen=True)
class Summary:
    done: int
    failed: list[Failure]
    pending: int
    core_hours: float
    core_hours_left: float | None
    """At the mean cost of those done; None before the first."""


class Keyed(Protocol):
    """A calculation, as far as the store must know it."""

    @property
    def name(self) -> str: ...

    @property
    def key(self) -> str: ...

    @property
    def numerics(self) -> dict[str, Any]: ...


class Store:
    """`in`, `keys`, `get` and `put` are about DFT results."""

    def __init__(self, folder: PathLike) -> None:
        self.folder = Path(folder).expanduser().absolute()

    def __contains__(self, key: str) -> bool:
        return self._result_path(key).exists()

    def keys(self) -> list[str]:
        """The sorted keys of all results."""
        # A leading dot marks a file that is still being written.
        return sorted(path.stem for path in self.folder.glob("results/*/[!.]*.json"))

    def get(self, key: str) -> Result | None:
        content = _read(self._result_path(key), "dft-result")
        if content is None:
            return None
        if "band_gap" not in content:  # the first release kept only the printed bands
            with suppress(OSError, EOFError, zlib.error):
                content["band_gap"] = printed_band_gap(self.output(key))
        return from_fields(Result, content)

    def failure(self, key: str) -> Failure | None:
        path = self.failed_folder(key) / "failure.json"
        content = None if key in self else _read(path, "dft-failure")
        return None if content is None else from_fields(Failure, content)

    def pending(self, calculation: Keyed) -> bool:
        """Whether pw.x has work to do: no result, and no failure with these same settings."""
        failure = self.failure(calculation.key)
        if failure:
            return failure.numerics != calculation.numerics
        return calculation.key not in self

    def failed_folder(self, key: str) -> Path:
        """Where the inputs and outputs of a failed run are kept."""
        return self.folder / "failed" / key

    def output(self, key: str) -> str:
        """pw.x's input and output for a stored result."""
        return gzip.decompress(self._result_path(key).with_suffix(".txt.gz").read_bytes()).decode()

    def put(self, result: Result, output: str) -> None:
        path = self._result_path(result.key)
        if not path.exists():
            write_file(path.with_suffix(".txt.gz"), gzip.compress(output.encode()))
            write_json(path, "dft-result", VERSION, dataclasses.asdict(result))
        shutil.rmtree(self.failed_folder(result.key), ignore_errors=True)

    def put_failure(self, failure: Failure, outputs: dict[str, str]) -> None:
        folder = self.failed_folder(failure.key)
        shutil.rmtree(folder, ignore_errors=True)
        for name, text in outputs.items():
            write_file(folder / name, text)
        write_json(folder / "failure.json", "dft-failure", VERSION, dataclasses.asdict(failure))

    def forget_failures(self, keys: Iterable[str]) -> int:
        """Make these runs pending again if they failed. Returns how many had."""
        records = (self.failed_folder(key) / "failure.json" for key in keys)
        paths = [path for path in records if path.exists()]
        for path in paths:
            path.unlink(missing_ok=True)
        return len(paths)

    def summary(self, keys: Iterable[str], planned: int = 0) -> Summary:
        """The state of these runs, and of `planned` more whose keys are not yet known."""
        costs, failed = [], []
        for key in keys:
            if result := self.get(key):
                costs.append(result.core_seconds / 3600)
            elif failure := self.failure(key):
                failed.append(failure)
            else:
                planned += 1
        spent = sum(costs) + sum(failure.core_seconds for failure in failed) / 3600
        left = planned * sum(costs) / len(costs) if costs else None
        return Summary(len(costs), failed, planned, spent, left)

    def compute_once(
        self, run: Keyed, deadline: float, compute: Callable[[int], None]
    ) -> Result | Failure:
        """The run's record. While it is pending, `compute` is called with its lock to store one."""
        if self.pending(run):
            with self.claim(run.key, deadline) as lock:
                if self.pending(run):
                    compute(lock)
        if record := self.get(run.key) or self.failure(run.key):
            return record
        raise MixsiteError(f"{self.folder}: changed while {run.name} ran. Run again.")

    @contextmanager
    def claim(self, key: str, deadline: float) -> Iterator[int]:
        """Hold the key's lock, waiting for it until `deadline` on the monotonic clock.

        A pw.x that inherits the descriptor yielded holds the lock for as long as it lives, even
        when its parent is killed. The lock only saves work: no result depends on it.
        """
        path = self.folder / "locks" / key
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("a") as lock:
            while not _try_lock(lock.fileno()):
                if time.monotonic() > deadline:
                    raise MixsiteError(
                        f"{path}: another pw.x is still computing this configuration. "
                        "Run again when it has finished."
                    )
                time.sleep(0.2)
            # Listing a folder makes NFS forget that it found no such file there a moment ago.
            next(self._result_path(key).parent.glob("*"), None)
            yield lock.fileno()
            if key in self:  # whoever locks the old file or a new one will find the result
                path.unlink(missing_ok=True)

    def relaxation(self, key: str) -> Relaxation | None:
        content = _read(self.relaxation_path(key), "relaxation")
        return None if content is None else from_fields(Relaxation, content)

    def finished_relaxation(self, key: str) -> Relaxation | None:
        """A stored relaxation, unless the potential gave no energy: that is worth another try."""
        found = self.relaxation(key)
        return found if found and found.energy is not None else None

    def put_relaxation(self, relaxation: Relaxation) -> Relaxation:
        """Keep a relaxation unless its key has one, and return the one that is kept.

        SCFs are keyed by the relaxed geometry, so that must never change, even if two jobs race.
        Only a record without an energy, which no SCF rests on, gives way.
        """
        path = self.relaxation_path(relaxation.key)
        draft = path.with_name(f".{uuid.uuid4().hex}")
        write_json(draft, "relaxation", VERSION, vars(relaxation))
        try:
            os.link(draft, path)  # unlike a rename, this never replaces a file
        except OSError:  # it exists, or the file system has no hard links
            if kept := self.finished_relaxation(relaxation.key):
                return kept
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
        return relaxation

    def potentials(self) -> dict[str, set[frozenset[str]]]:
        """By a potential's label, without its arguments: the sets of elements that it relaxed."""
        found: dict[str, set[frozenset[str]]] = {}
        for path in self.folder.glob("relaxed/*/[!.]*.json"):
            with suppress(MixsiteError):  # whoever needs a damaged record will say so
                content = read_json(path, "relaxation", VERSION)
                label = content["potential"].partition(" (")[0]
                found.setdefault(label, set()).add(frozenset(content["symbols"]))
        return found

    def relaxation_path(self, key: str) -> Path:
        return self.folder / "relaxed" / key[:2] / f"{key}.json"

    def _result_path(self, key: str) -> Path:
        return self.folder / "results" / key[:2] / f"{key}.json"


def _try_lock(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    except OSError as error:  # Lustre is often mounted without locks
        if error.errno not in (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP):
            raise
    return True


def _read(path: Path, kind: str) -> dict[str, Any] | None:
    return read_json(path, kind, VERSION) if path.exists() else None
