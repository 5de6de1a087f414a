"""Atomic writes, format versions and content hashes for the files that mixsite stores."""

import dataclasses
import hashlib
import json
import os
import re
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from mixsite.errors import MixsiteError

PathLike = str | os.PathLike[str]
Fields = TypeVar("Fields")


@contextmanager
def atomic_path(path: PathLike) -> Iterator[Path]:
    """Yield a scratch path, with the same suffix, that replaces `path` if the block succeeds."""
    path = Path(path)
    scratch = path.with_name(f".{uuid.uuid4().hex[:12]}.{path.name}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield scratch
        with scratch.open("rb") as written:
            os.fsync(written.fileno())
        scratch.replace(path)
    except OSError as error:
        raise MixsiteError(
            f"{path}: cannot be written ({error.strerror or error}). "
            "Check the folder's free space, quota and permissions, then run again."
        ) from error
    finally:
        if scratch.exists():
            scratch.unlink()


def write_file(path: PathLike, content: str | bytes) -> None:
    """Write bytes, or text in UTF-8, atomically."""
    with atomic_path(path) as scratch:
        scratch.write_bytes(content.encode() if isinstance(content, str) else content)


def stamp(kind: str, version: int) -> dict[str, Any]:
    """The keys that say what a stored file is."""
    return {"format": f"mixsite-{kind}", "version": version}


def check_stamp(header: Any, kind: str, version: int, source: PathLike) -> None:
    """Refuse a file of another kind, or one from a later mixsite."""
    if not isinstance(header, Mapping) or header.get("format") != f"mixsite-{kind}":
        raise MixsiteError(f"{source}: not a mixsite {kind} file. Check the path.")
    if header["version"] > version:
        raise MixsiteError(
            f"{source}: written in {kind} format {header['version']}, and this mixsite reads "
            f"up to {version}. Upgrade mixsite."
        )


def write_json(path: PathLike, kind: str, version: int, content: Mapping[str, Any]) -> None:
    text = json.dumps({**stamp(kind, version), **content}, indent=1, allow_nan=False)
    write_file(path, text + "\n")


def read_json(path: PathLike, kind: str, version: int) -> dict[str, Any]:
    try:
        content = json.loads(Path(path).read_bytes())
    except (OSError, ValueError) as error:
        raise MixsiteError(
            f"{path}: cannot be read as a mixsite {kind} file ({error}). Check the path."
        ) from error
    check_stamp(content, kind, version, path)
    return content


def from_fields(kind: type[Fields], content: Mapping[str, Any]) -> Fields:
    """A dataclass from those keys of a stored file that are its fields."""
    names = {field.name for field in dataclasses.fields(kind)}  # type: ignore[arg-type]
    return kind(**{name: value for name, value in content.items() if name in names})


def digest(value: Any) -> str:
    """The SHA-256 of a JSON value, whatever the order of its keys."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def file_digest(path: PathLike) -> str:
    with Path(path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def cached_digest(path: PathLike) -> str:
    """`file_digest`, computed again only once the file's size or date has changed."""
    status = Path(path).stat()
    return _digest_of_version(Path(path).absolute(), status.st_size, status.st_mtime_ns)


@cache
def _digest_of_version(path: Path, _size: int, _modified: int) -> str:
    return file_digest(path)


def safe_name(text: str) -> str:
    """The text with only such characters as any file system and shell take in a name."""
    return re.sub(r"[^A-Za-z0-9._+-]+", "_", text).strip("._+-")[:60] or "compound"


def packaged(name: str) -> Path:
    """A file of the workflow: in the wheel, or at the top of the checkout."""
    package = Path(__file__).parent
    carried = package / "_workflow"
    return (carried if carried.is_dir() else package.parents[1]) / name
