"""What every rule's script shares: its log, and errors without tracebacks."""

import os
import sys
import traceback
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Protocol

from mixsite.errors import MixsiteError
from mixsite.process import collect_rarely, show_progress

THERMAL_TABLES = (
    *("occupancies", "short_range_order", "long_range_order", "functions", "properties"),
    *("transitions", "phase_diagram", "phases", "tie_lines", "chemical_potentials"),
)
RETRY_FAILED = "MIXSITE_RETRY_FAILED"
"""The variable by which `mixsite run --retry-failed` tells the Snakefile."""
BRIEF = "MIXSITE_BRIEF"
"""The same for showing progress by stage, in place of every job."""


class Job(Protocol):
    """What is used here of the `snakemake` object that a rule's script is given."""

    rule: str
    wildcards: Mapping[str, str]
    input: Mapping[str, str]
    output: Sequence[str]
    threads: int
    resources: Mapping[str, object]
    params: Mapping[str, bool]


@contextmanager
def logged(path: str) -> Iterator[None]:
    """Send the job's output, libraries' included, to its log. Errors also reach the terminal."""
    collect_rarely()
    with os.fdopen(os.dup(2), "w") as terminal, Path(path).open("a", encoding="utf-8") as log:
        os.dup2(log.fileno(), 1)
        os.dup2(log.fileno(), 2)
        show_progress("%(asctime)s %(message)s")
        try:
            yield
        except Exception as error:
            known = isinstance(error, MixsiteError)
            message = f"Error: {error}" if known else traceback.format_exc()
            print(message, file=sys.stderr)
            print(message, file=terminal)
            sys.exit(1)


def asks_for_gpu(resources: Mapping[str, object]) -> bool:
    return bool(resources.get("gpu")) or "gpu" in str(resources.get("gres", ""))


def check_gpu(snakemake: Job) -> None:
    """A job that asked the cluster for a GPU must find one, unless the config allows the CPU."""
    if asks_for_gpu(snakemake.resources):
        from mixsite.accelerator import require_gpu
        from mixsite.calculators.cuda import load_cuda

        load_cuda()
        print("Training on", require_gpu(snakemake.params["allow_cpu"]))
