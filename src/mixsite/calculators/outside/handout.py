"""Hands structures out as folders, and takes in whatever has finished in them."""

import tempfile
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from mixsite.calculators.imports.finished_runs import read_folder
from mixsite.calculators.imports.methods import Method, set_apart
from mixsite.calculators.imports.run import INCOMPLETE, FinishedRun, Unusable
from mixsite.calculators.outside.inputs import write_inputs
from mixsite.calculators.outside.request import OutsideRequest
from mixsite.calculators.store import Result, Store
from mixsite.errors import MixsiteError
from mixsite.files import PathLike, digest, read_json, write_json

if TYPE_CHECKING:
    from ase import Atoms

REQUEST = "mixsite-request.json"
METHODS = ("handout-methods", 1)
MOVED = 0.7
"""Å by which an atom of a result may lie from where it was handed out."""


@dataclass(frozen=True)
class Intake:
    """Folders by name, relative to the hand-out's."""

    taken: list[str] = field(default_factory=list)
    """Those whose results entered the store this time."""
    failed: dict[str, str] = field(default_factory=dict)
    """With the cause. A good result that appears there later is still taken."""
    awaited: dict[str, str] = field(default_factory=dict)
    """With what has been seen of each."""


class _Awaited(Exception):
    """Why a folder has no result yet."""


@dataclass(frozen=True)
class HandOut:
    """The `Calculator` whose requests the user computes."""

    folder: Path
    store: Store

    def install(self) -> None:
        """It is the user's to install."""

    def compute(self, job: Sequence[OutsideRequest]) -> None:
        """Write a folder for each request, and store the results that any folder has by now."""
        hand_out(job, self.folder)
        take_in(self.folder, self.store)


def hand_out(requests: Iterable[OutsideRequest], folder: PathLike) -> list[Path]:
    """Write a folder of inputs per request, and return them. No existing file is changed."""
    places = []
    for request in requests:
        place = Path(folder) / f"{request.name}-{request.key[:8]}"
        places.append(place)
        if (place / REQUEST).exists():
            continue
        try:
            place.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(prefix=".", dir=place.parent) as scratch:
                write_inputs(request, Path(scratch))
                place.mkdir(exist_ok=True)
                for file in Path(scratch).iterdir():
                    if not (place / file.name).exists():
                        file.rename(place / file.name)
        except OSError as error:
            raise MixsiteError(
                f"{place}: cannot be written ({error.strerror}). Check code.folder."
            ) from error
        write_json(place / REQUEST, *request.FORMAT, request.to_json())
    return places


def take_in(folder: PathLike, store: Store) -> Intake:
    """Store each result, or failure, that has appeared in the folders of `hand_out`.

    A result must be of the structure handed out, and of the same method as the others.
    """
    folder, intake = Path(folder), Intake()
    found: dict[Path, dict[str, tuple[OutsideRequest, Result, Method]]] = {}

    def fail(name: str, request: OutsideRequest, cause: str) -> None:
        intake.failed[name] = cause
        if store.failure(request.key) != request.failure(cause):
            store.put_failure(request.failure(cause), {})

    for path in sorted(folder.rglob(REQUEST)):
        request = OutsideRequest.from_json(read_json(path, *OutsideRequest.FORMAT))
        name = str(path.parent.relative_to(folder))
        if request.key in store:
            continue
        try:
            run = _finished(path.parent)
            result = _result(request, run)
        except _Awaited as state:
            intake.awaited[name] = str(state)
            store.forget_failures([request.key])
        except Unusable as cause:
            fail(name, request, str(cause))
        else:
            asked = (request.functional, request.hubbard, request.calculation)
            record = f"mixsite-methods-{digest([request.code.fingerprint(), *asked])[:10]}.json"
            found.setdefault(path.parent.with_name(record), {})[name] = request, result, run.method

    for path, runs in found.items():
        earlier = read_json(path, *METHODS)["methods"] if path.exists() else []
        # Requests with different meshes were asked for them, so only the settings are compared.
        methods = {name: Method(method.settings) for name, (_, _, method) in runs.items()}
        apart = set_apart(methods, [Method(settings) for settings in earlier])
        for name, (request, result, method) in runs.items():
            if name in apart:
                fail(name, request, apart[name])
                continue
            if method.settings not in earlier:
                earlier.append(method.settings)
                write_json(path, *METHODS, {"methods": earlier})
            store.put(result, f"Taken from {folder / name}\n{method.settings}\n")
            intake.taken.append(name)
    return intake


def _finished(place: Path) -> FinishedRun:
    """The one result in a folder. Subfolders are the user's, for earlier attempts."""
    files = sorted(file for file in place.iterdir() if file.is_file())
    runs, rejected = read_folder({file.name: file for file in files})
    if not runs and not rejected:
        runs = _own_results([file for file in files if file.name.startswith("result.")])
    if runs:
        energies = [run.energy for run in runs.values()]
        if max(energies) - min(energies) > 1e-3:
            raise Unusable(f"{' and '.join(runs)} give different energies; move one away")
        return next(iter(runs.values()))
    if (place / "FAILED").exists():
        raise Unusable("it is marked FAILED")
    for name, cause in rejected.items():
        if cause == INCOMPLETE:
            raise _Awaited(f"{name} is incomplete; if the run is dead, add a file named FAILED")
    for name, cause in rejected.items():
        raise Unusable(f"{name}: {cause}")
    raise _Awaited("no output yet")


def _own_results(files: list[Path]) -> dict[str, FinishedRun]:
    import ase.io

    runs = {}
    for file in files:
        try:
            atoms = ase.io.read(file, -1, do_not_split_by_at_sign=True)
            assert not isinstance(atoms, list)
            energy = float(atoms.get_potential_energy())
        except Exception as error:  # ASE's readers raise whatever they meet
            if (file.parent / "FAILED").exists():
                continue
            raise _Awaited(f"ASE reads no energy from {file.name} ({error})") from error
        runs[file.name] = _own_run(atoms, energy, file.name)
    return runs


def _own_run(atoms: "Atoms", energy: float, source: str) -> FinishedRun:
    if not np.isfinite(energy) or energy == 0 or not atoms.info.get("converged", True):
        raise Unusable(f"{source} has no converged energy")
    return FinishedRun(atoms, atoms, energy, Method({"program": "your own code"}))


def take_answer(request: OutsideRequest, answer: "Atoms | float | None", store: Store) -> None:
    """Store what the user's code gave: a structure with its results, an energy, or a failure."""
    from ase import Atoms

    if answer is None:
        store.put_failure(request.failure("it was told to have failed"), {})
        return
    try:
        if isinstance(answer, Atoms):
            run = _own_run(answer, float(answer.get_potential_energy()), "its result")
        else:
            run = _own_run(request.atoms(), float(answer), "its result")
        result = _result(request, run)
    except (Unusable, RuntimeError, TypeError, ValueError) as cause:
        raise MixsiteError(
            f"{request.name}: {str(cause).rstrip('.')}. Give its energy in eV, `request.atoms()` "
            "with your results attached, or None if the run failed."
        ) from None
    if (stored := store.get(request.key)) and abs(stored.energy - result.energy) > 1e-3:
        raise MixsiteError(
            f"{request.name}: the store has {stored} for it, not {result}. If your method has "
            "changed, give it another code.label."
        )
    store.put(result, "Told by the user's own code\n")


def _result(request: OutsideRequest, run: FinishedRun) -> Result:
    order, _ = _match(request.atoms(), run.start)
    _, positions = _match(request.atoms(), run.final, order)
    points, asked = run.method.points, request.kpoints
    if points and asked and not points[0] <= np.prod(asked) <= points[1]:
        raise Unusable(
            f"it has {points[0]} k-points, not the {np.prod(asked)} of dft.kspacing or kpoints"
        )
    if request.relaxes and run.method.settings.get("geometry") == "fixed":
        raise Unusable(f"it is no relaxation, but dft.calculation is {request.calculation}")
    # Codes may turn the cell. Forces and stress are stored in the axes of the request.
    left, _, right = np.linalg.svd(np.linalg.solve(run.final.cell.array, request.cell))
    turn = left @ right
    known = run.final.calc.results if run.final.calc else {}
    stress = turn.T @ run.final.get_stress(voigt=False) @ turn if "stress" in known else None
    moments = np.asarray(known.get("magmoms", []), float)
    polarised = moments.shape == order.shape and any(request.moments)
    moments = moments[order] if polarised else np.zeros(0)
    return request.result(
        energy=run.energy,
        pw_version=run.method.settings["program"],
        cell=(run.final.cell.array @ turn).tolist(),
        positions=positions.tolist(),
        forces=(known["forces"][order] @ turn).tolist() if "forces" in known else None,
        stress=None if stress is None else stress.tolist(),
        moments=moments.tolist() if polarised else None,
        total_moment=run.properties.get("total_moment", float(moments.sum())),
        absolute_moment=float(np.abs(moments).sum()),
        band_gap=run.properties.get("band_gap"),
    )


def _match(
    asked: "Atoms", atoms: "Atoms", order: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Which of `atoms` each atom asked for is, and its position in the same periodic image.

    With a known `order`, the atoms may have moved any distance.
    """
    from scipy.optimize import linear_sum_assignment

    if sorted(asked.numbers) != sorted(atoms.numbers):
        formulas = atoms.get_chemical_formula(), asked.get_chemical_formula()
        raise Unusable("its result is of {}, but {} was handed out".format(*formulas))
    start, points = asked.get_scaled_positions(wrap=False), atoms.get_scaled_positions(wrap=False)
    gaps = points[None] - start[:, None]
    gaps -= np.rint(gaps)
    each = np.arange(len(asked))
    if order is None:
        distances = np.linalg.norm(gaps @ asked.cell.array, axis=2)
        distances[asked.numbers[:, None] != atoms.numbers] = 1e6
        order = linear_sum_assignment(distances)[1]
        stretch = np.linalg.svd(np.linalg.solve(asked.cell, atoms.cell), compute_uv=False)
        if distances[each, order].max() > MOVED or np.abs(stretch - 1).max() > 0.1:
            raise Unusable("its result is of another ordering or cell than was handed out")
    return order, start + gaps[each, order]
