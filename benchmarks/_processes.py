"""Time and peak memory of a whole process."""

import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[1]
MIXSITE = (sys.executable, "-m", "mixsite")
# A child starts with its parent's peak memory, so a small process goes between.
WATCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print("", time.perf_counter() - start, sum(used[:2]), used.ru_maxrss, file=sys.stderr)
"""


class Measured(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float
    """Of the largest process among the command and its children."""
    output: str


def measured(*command, cwd=None):
    done = subprocess.run(
        [sys.executable, "-Sc", WATCHER, *map(str, command)],
        cwd=cwd,
        capture_output=True,
        text=True,
    )
    if done.returncode:
        sys.exit(f"{command} failed:\n{done.stderr[-3000:]}")
    seconds, cpu_seconds, kilobytes = map(float, done.stderr.split()[-3:])
    return Measured(seconds, cpu_seconds, kilobytes / 1024, done.stdout)


def row(name, call, command, target, folder, calls=2):
    """CPU seconds of a call of the API, of a command and of a target of the workflow."""
    text = f"{name:17}{' ' * 8}"
    for _ in range(calls if call else 0):  # the first pays for the imports
        start = time.process_time()
        call()
        text = f"{name:17}{time.process_time() - start:8.2f}"
    for arguments in command, target and ["run", target]:
        found = arguments and measured(*MIXSITE, *arguments, cwd=folder)
        text += f" {found.cpu_seconds:9.2f} {found.megabytes:6.0f}" if found else " " * 17
    return text
