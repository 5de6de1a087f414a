"""Where energies, forces and stresses come from."""

import json
import subprocess
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import IO

import numpy as np
from pydantic import JsonValue

from mixsite.calculators.potential.built_in import Weights
from mixsite.calculators.potential.environment import (
    arguments,
    interpreter,
    one_thread,
    own_network,
)
from mixsite.calculators.potential.settings import PotentialSettings
from mixsite.calculators.potential.structure import Forces, Structure
from mixsite.calculators.potential.weights import fetch
from mixsite.errors import MixsiteError


class NoAnswer(Exception):
    """The potential failed on one structure."""


def check_finite(answer: Iterable[float | np.ndarray]) -> None:
    if not all(np.isfinite(part).all() for part in answer):
        raise NoAnswer("its energy or forces are not finite")


@dataclass(frozen=True)
class Engine:
    """A potential, ready for force calls."""

    compute: Callable[[Structure], Forces]
    seconds_elsewhere: Callable[[], float] = float
    """The CPU time that it has spent in another process."""

    def __call__(self, structure: Structure) -> Forces:
        check_finite(answer := self.compute(structure))
        return answer


@contextmanager
def start(settings: PotentialSettings) -> Iterator[Engine]:
    """Start a potential, after installing it if need be."""
    if weights := own_network(settings):
        yield Engine(_network(weights))
    elif settings == PotentialSettings(name="emt"):
        yield Engine(_emt)
    else:
        with start_worker(settings) as worker:
            yield Engine(worker.compute, lambda: worker.seconds)


@lru_cache(1)
def _network(weights: Weights) -> Callable[[Structure], Forces]:
    from mixsite.calculators.potential.equivariant.nequix import read_nequix
    from mixsite.calculators.potential.equivariant.sevennet import read_sevennet

    read = read_nequix if weights.family == "nequix" else read_sevennet
    return read(fetch(weights).read_bytes())


def _emt(structure: Structure) -> Forces:
    from ase import Atoms
    from ase.calculators.emt import EMT

    atoms = Atoms(structure.numbers, cell=structure.cell, pbc=True, calculator=EMT())
    atoms.set_scaled_positions(structure.positions % 1)
    stress = atoms.get_stress(voigt=False)
    return Forces(float(atoms.get_potential_energy()), atoms.get_forces(), stress)


@dataclass
class Worker:
    """An ASE calculator in worker.py."""

    label: str
    process: "subprocess.Popen[str]"
    log: IO[bytes]
    seconds: float = 0.0

    def compute(self, structure: Structure) -> Forces:
        answer = self.ask(
            numbers=structure.numbers.tolist(),
            cell=structure.cell.tolist(),
            scaled_positions=(structure.positions % 1).tolist(),
        )
        return Forces(float(answer["energy"]), answer["forces"], answer["stress"])

    def ask(self, **request: JsonValue) -> dict[str, np.ndarray]:
        assert self.process.stdin
        assert self.process.stdout
        with suppress(BrokenPipeError):
            print(json.dumps(request), file=self.process.stdin, flush=True)
        line = self.process.stdout.readline()
        if not line.startswith("{"):
            self.log.seek(0)
            said = " ".join((line + self.log.read().decode(errors="replace")).split())[-300:]
            raise MixsiteError(
                f"The process of the potential {self.label} ended ({said or 'without a message'}). "
                "Check potential.python and the free memory, then run again."
            )
        answer = json.loads(line)
        self.seconds += answer["seconds"]
        if "error" in answer:
            raise NoAnswer(" ".join(answer["error"].split())[:300])
        return {name: np.array(value) for name, value in answer.items()}


@contextmanager
def start_worker(settings: PotentialSettings) -> Iterator[Worker]:
    """Start the potential's ASE calculator in a process of its own."""
    python, built_in = interpreter(settings), settings.built_in
    with tempfile.TemporaryFile() as log:
        try:
            process = subprocess.Popen(
                [*python, Path(__file__).with_name("worker.py")],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
                env=one_thread(),
            )
        except OSError as error:
            raise MixsiteError(
                f"{python[0]}: cannot be run ({error.strerror}). Check potential.python."
            ) from error
        try:
            worker = Worker(settings.label, process, log)
            try:
                worker.ask(
                    calculator=built_in.calculator if built_in else settings.name,
                    arguments=arguments(settings),
                )
            except NoAnswer as error:
                raise MixsiteError(
                    f"The potential {settings.label} cannot be started in {python[0]} ({error}). "
                    "Check its name and arguments, or name its environment in potential.python."
                ) from None
            yield worker
        finally:
            process.kill()
            process.communicate()
