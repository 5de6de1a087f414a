"""The files of a result, held in memory until they are written."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar, Protocol, Self, TypeAlias, runtime_checkable

import pandas as pd
from pydantic import BaseModel, ConfigDict

from mixsite.files import PathLike, atomic_path, read_json, write_file, write_json
from mixsite.tables import write_csv

if TYPE_CHECKING:
    from ase import Atoms


class Record(BaseModel):
    """A JSON file with typed fields."""

    model_config = ConfigDict(frozen=True, defer_build=True)
    PATH: ClassVar[str]
    """Within a compound's results."""
    FORMAT: ClassVar[tuple[str, int]]

    @classmethod
    def read(cls, path: PathLike) -> Self:
        content = read_json(path, *cls.FORMAT)
        return cls(**{key: content[key] for key in content if key not in ("format", "version")})

    def save(self, path: PathLike) -> None:
        write_json(path, *self.FORMAT, self.model_dump())


@runtime_checkable
class Saveable(Protocol):
    def save(self, path: PathLike) -> None: ...


Content: TypeAlias = (
    "pd.DataFrame | str | bytes | list[Atoms] | Saveable | Callable[[Path], object]"
)
"""A table, a text, a picture, structures, a record or model, or a function that writes a path."""
Files: TypeAlias = dict[str, Content]
"""By their paths within a folder."""


def write_files(folder: PathLike, files: Mapping[str, Content]) -> None:
    for name, content in files.items():
        path = Path(folder, name)
        if isinstance(content, pd.DataFrame) and path.suffix == ".csv":
            write_csv(content, path)
        elif isinstance(content, pd.DataFrame):
            write_file(path, content.to_parquet())
        elif isinstance(content, str | bytes):
            write_file(path, content)
        elif isinstance(content, list):
            from ase.io.extxyz import write_extxyz

            with atomic_path(path) as scratch, scratch.open("w", encoding="utf-8") as file:
                write_extxyz(file, content)
        elif isinstance(content, Saveable):
            content.save(path)
        else:
            content(path)
