"""What a `run_scf` job computes after each result."""

from typing import Any

from mixsite.calculators.espresso.calculation import Calculation, follow_up, relaxing
from mixsite.calculators.outside.request import Request
from mixsite.calculators.potential.remainder import remaining, too_large
from mixsite.calculators.potential.store import RelaxationStore
from mixsite.calculators.store import Result, Store


def next_calculation(
    calculation: Calculation, result: Result, request: dict[str, Any], store: Store
) -> Calculation | None:
    """The run that this result calls for, or None.

    `request` is the job's file. Its `start` is the key of the relaxation from which DFT may relax
    on, and its `true_stress` says whether the stress can be believed.
    """
    if denser := follow_up(calculation, result):
        return denser
    start = RelaxationStore(store.folder).get(request["start"]) if request.get("start") else None
    if start is None or calculation.relaxes or result.forces is None:
        return None
    cell = request["true_stress"]
    gain, _ = remaining(start, result.forces, result.stress if cell else None)
    return relaxing(calculation, cell=cell) if too_large(gain, len(result.symbols)) else None


def chain_end(
    request: Calculation | Request, extra: dict[str, Any], store: Store
) -> Calculation | Request:
    """The last calculation that the store's results so far call for.

    `extra` has the keys that `next_calculation` reads.
    """
    while isinstance(request, Calculation) and (result := store.get(request.key)):
        if not (following := next_calculation(request, result, extra, store)):
            break
        request = following
    return request
