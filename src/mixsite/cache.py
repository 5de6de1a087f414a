"""Where programs, weights and compiled code are kept between runs."""

import os
import stat
import sys
import tempfile
from pathlib import Path


def cache_folder() -> Path:
    """The user's cache. On a cluster the compute nodes must see it, but need not write to it."""
    from platformdirs import user_cache_path

    return Path(os.environ.get("MIXSITE_CACHE") or user_cache_path("mixsite")).absolute()


def writable_cache() -> Path:
    """The cache or, where that cannot be written, a temporary folder that only this user can."""
    if _is_writable(cache_folder()):
        return cache_folder()
    folder = Path(tempfile.gettempdir(), f"mixsite-{os.getuid()}")
    folder.mkdir(mode=0o700, exist_ok=True)
    status = folder.lstat()
    # Numba runs what it finds there, and anyone could have made a folder of that name.
    private = status.st_uid == os.getuid() and status.st_mode == stat.S_IFDIR | 0o700
    return folder if private else Path(tempfile.mkdtemp(prefix="mixsite-"))


def place_caches() -> None:
    """Give Numba and Snakemake somewhere to write if their usual folders are read-only."""
    if not _is_writable(Path(__file__).with_name("__pycache__")):
        _place("NUMBA_CACHE_DIR", "numba")
        if numba := sys.modules.get("numba"):
            numba.core.config.reload_config()
    if not _is_writable(Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache").expanduser()):
        # mixsite's own cache must not move with the others': it may have been filled elsewhere.
        os.environ["MIXSITE_CACHE"] = str(cache_folder())
        _place("XDG_CACHE_HOME", "others")


def _place(variable: str, name: str) -> None:
    if not (os.environ.get(variable) and _is_writable(Path(os.environ[variable]))):
        os.environ[variable] = str(writable_cache() / name)


def _is_writable(folder: Path) -> bool:
    """Whether the folder can be written to, or else be made."""
    nearest = next(path for path in (folder, *folder.absolute().parents) if os.path.exists(path))  # noqa: PTH110 (never raises)
    return nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK)
