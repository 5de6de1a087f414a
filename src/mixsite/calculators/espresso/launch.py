"""Starts pw.x, under MPI if asked, and makes sure that it got the ranks it was promised."""

import math
import os
import shlex
import shutil
import subprocess
import time
from pathlib import Path

from mixsite.calculators import install
from mixsite.calculators.espresso.attempt import Attempt
from mixsite.calculators.espresso.calculation import Calculation
from mixsite.calculators.espresso.pw_output import ignores_hubbard, ranks_printed
from mixsite.calculators.espresso.settings import PwSettings
from mixsite.errors import MixsiteError

ATOMS_PER_RANK = 16
"""Every pool holds the whole density, so large cells need several ranks in each to fit memory."""


def choose_pools(calculation: Calculation, ranks: int) -> int:
    """The most pools that divide the ranks and that the k-points keep at least 80% busy."""
    most = ranks // math.ceil(len(calculation.symbols) / ATOMS_PER_RANK)
    if most < 2:
        return 1
    from mixsite.calculators.espresso.kmesh import irreducible_kpoints

    kpoints = irreducible_kpoints(calculation) * (2 if any(calculation.moments) else 1)
    return max(
        pools
        for pools in range(1, min(most, kpoints) + 1)
        if ranks % pools == 0 and kpoints >= 0.8 * pools * math.ceil(kpoints / pools)
    )


def run_pw(attempt: Attempt, pw: PwSettings, launcher: str | None, lock: int) -> int:
    """Run pw.x and return its exit code. It inherits the `lock` descriptor."""
    command, environment = _command(attempt, pw, launcher)
    folder = attempt.folder
    with (folder / "pw.out").open("wb") as stdout, (folder / "pw.err").open("wb") as stderr:
        try:
            process = subprocess.Popen(
                command,
                cwd=folder,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=stdout,
                stderr=stderr,
                pass_fds=[lock],
            )
        except (FileNotFoundError, PermissionError) as error:
            raise MixsiteError(
                f"{command[0]}: cannot be started ({error.strerror}). Check the launcher, which "
                "is the `mpi` resource in slurm/config.yaml."
            ) from error
    try:
        while process.poll() is None and ranks_printed(attempt.text("pw.out")) is None:
            time.sleep(0.1)
        # The banner already tells if the run will be of no use.
        if attempt.has_wrong_ranks() or ignores_hubbard(
            attempt.calculation, attempt.text("pw.out")
        ):
            return 1
        return process.wait()
    finally:
        process.terminate()
        process.wait()


def _command(
    attempt: Attempt, pw: PwSettings, launcher: str | None
) -> tuple[list[str], dict[str, str]]:
    environment = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    # Otherwise an abort loses the error message, which is still in gfortran's buffer.
    environment["GFORTRAN_UNBUFFERED_PRECONNECTED"] = "y"
    executable = os.path.expanduser(pw.executable or "pw.x")  # noqa: PTH111 (keeps "./")
    if not (pw.executable or pw.modules):
        programs = install.prefix_of() / "bin"
        environment["PATH"] = f"{programs}{os.pathsep}{environment.get('PATH', '')}"
        executable = str(programs / "pw.x")
    if not (pw.modules or shutil.which(executable)):
        raise MixsiteError(
            f"{executable}: no such program on {os.uname().nodename}. Check pw.executable. If "
            "mixsite installed it, set MIXSITE_CACHE to a folder that all nodes see."
        )
    if os.sep in executable:
        executable = str(Path(executable).absolute())

    command = [executable, "-nk", str(attempt.pools), "-in", "pw.in"]
    if launcher or attempt.ranks > 1:
        command = [*shlex.split(launcher or "mpirun"), "-n", str(attempt.ranks), *command]
    else:  # Open MPI would spend a second looking for a network
        environment |= {"OMPI_MCA_pml": "ob1", "OMPI_MCA_btl": "self"}
    if pw.modules:  # `module` is a function of the login shell
        steps = [["module", "load", *pw.modules], ["cd", str(attempt.folder)], ["exec", *command]]
        command = ["bash", "-lc", " && ".join(map(shlex.join, steps))]
    return command, environment
