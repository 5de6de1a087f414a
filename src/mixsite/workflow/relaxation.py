"""One `relax_batch` job.

Like `scf`, it is a module that a shell command starts, so that touching it reruns nothing.
"""

import sys
from pathlib import Path

from mixsite.calculators.potential.calculator import PotentialCalculator, RelaxationRequest
from mixsite.calculators.store import Store
from mixsite.files import read_json
from mixsite.workflow.job import logged
from mixsite.workflow.plans import BATCH_FORMAT


def relax_batch(marker: Path) -> None:
    batch = read_json(marker.with_suffix(".json"), *BATCH_FORMAT)
    job = [RelaxationRequest.from_json(content) for content in batch["requests"]]
    PotentialCalculator(job[0].potential, Store(batch["store"])).compute(job)
    marker.touch()


if __name__ == "__main__":
    with logged(sys.argv[2]):
        relax_batch(Path(sys.argv[1]))
