"""An ASE calculator as a `Calculator`: takes each request to a stored result or failure."""

import json
import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mixsite.calculators.outside.request import OutsideRequest
from mixsite.calculators.potential.engines import NoAnswer, check_finite, start_worker
from mixsite.calculators.potential.settings import PotentialSettings
from mixsite.calculators.store import Failure, Result, Store
from mixsite.errors import MixsiteError

_SETUP = (
    *("ImportError", "ModuleNotFoundError", "FileNotFoundError", "PermissionError", "OSError"),
    *("TypeError", "PropertyNotImplementedError", "CalculatorSetupError", "BadConfiguration"),
)
"""Errors that every configuration would meet, and that say nothing of this one."""


@dataclass(frozen=True)
class AseCalculator:
    store: Store
    deadline: float = math.inf
    """Until when, on the monotonic clock, a job may wait for another that computes the same."""

    def install(self) -> None:
        """It is the user's to install."""

    def compute(self, job: Sequence[OutsideRequest]) -> None:
        for request in job:
            logging.getLogger(__name__).info("%s: %s", request.name, self.run(request))

    def run(self, request: OutsideRequest) -> Result | Failure:
        """Run the calculator unless the store has the answer.

        A fault of the set-up raises MixsiteError, and is not recorded against the configuration.
        """
        store = self.store
        return store.compute_once(request, self.deadline, lambda _: _compute(request, store))


def _compute(request: OutsideRequest, store: Store) -> None:
    code = request.code
    if code.calculator is None:
        raise MixsiteError(f"{request.name}: is to be handed out. Set code.calculator to run it.")
    settings = PotentialSettings(name=code.calculator, arguments=code.arguments, python=code.python)
    atoms = request.to_json()
    try:
        with start_worker(settings) as worker:
            answer = worker.ask(
                symbols=atoms["symbols"],
                cell=atoms["cell"],
                scaled_positions=atoms["positions"],
                magmoms=atoms["moments"],
            )
        check_finite(answer.values())
    except MixsiteError as error:  # the worker speaks of a potential
        message = str(error).replace("potential.python", "code.python")
        raise MixsiteError(message.replace("potential ", "calculator ", 1)) from None
    except NoAnswer as error:
        if str(error).startswith(_SETUP):
            raise MixsiteError(
                f"The calculator {code.calculator} cannot run ({error}). Check code.arguments: it "
                "must give energy, forces and stress."
            ) from None
        store.put_failure(request.failure(str(error), worker.seconds), {})
        return
    moments = answer.get("magmoms") if any(request.moments) else None
    result = request.result(
        energy=float(answer["energy"]),
        pw_version=code.calculator,
        forces=answer["forces"].tolist(),
        stress=answer["stress"].tolist(),
        moments=None if moments is None else moments.tolist(),
        total_moment=0.0 if moments is None else float(moments.sum()),
        absolute_moment=0.0 if moments is None else float(np.abs(moments).sum()),
        core_seconds=round(worker.seconds, 2),
    )
    store.put(result, json.dumps(atoms))
