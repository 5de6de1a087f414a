"""Installs a conda environment file into the user's cache, without conda."""

from pathlib import Path

from mixsite.cache import cache_folder
from mixsite.errors import MixsiteError
from mixsite.files import PathLike, digest, packaged, write_json

DFT = "envs/dft.yaml"
SSSP = "envs/sssp.yaml"
RECEIPT = "mixsite-installed.json"


def _read(environment: PathLike) -> dict[str, list[str]]:
    from mixsite.yaml_file import read_yaml

    content = read_yaml(Path(environment))
    return {key: content[key] for key in ("channels", "dependencies")}


def prefix_of(environment: PathLike | None = None) -> Path:
    """Where an environment file is, or would be, installed. Its comments do not count."""
    path = Path(environment or packaged(DFT))
    return cache_folder() / "envs" / f"{path.stem}-{digest(_read(path))[:12]}"


def installed(environment: PathLike | None = None) -> bool:
    return (prefix_of(environment) / RECEIPT).exists()


def install(environment: PathLike | None = None) -> Path:
    """Install an environment file (by default pw.x's) unless that is done; return its prefix."""
    path = Path(environment or packaged(DFT))
    prefix = prefix_of(path)
    if installed(path):
        return prefix

    import asyncio
    import shutil

    import rattler
    from filelock import FileLock

    async def solve_and_link(channels: list[str], dependencies: list[str]) -> list[str]:
        records = await rattler.solve(
            channels,
            dependencies,
            gateway=rattler.Gateway(cache_dir=cache_folder() / "repodata"),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        await rattler.install(
            records, prefix, cache_dir=cache_folder() / "packages", show_progress=False
        )
        return sorted(record.file_name for record in records)

    try:
        prefix.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{prefix}.lock"):
            if not installed(path):
                shutil.rmtree(prefix, ignore_errors=True)  # what an interrupted attempt left
                packages = asyncio.run(solve_and_link(**_read(path)))
                write_json(prefix / RECEIPT, "environment", 1, {"packages": packages})
    except Exception as error:  # rattler's errors share no base class
        raise MixsiteError(
            f"{path}: cannot be installed into {prefix} ({error}). Run this once on a machine "
            "with internet access, or set MIXSITE_CACHE to a folder with more space."
        ) from error
    return prefix
