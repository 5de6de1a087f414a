"""Reads a PyTorch checkpoint as NumPy arrays, and runs no code that it names."""

import io
import pickle
import zipfile
from collections import OrderedDict
from collections.abc import Sequence
from typing import Any

import numpy as np


class _Unused:
    """Stands for what a checkpoint holds besides tensors and plain values."""

    def __init__(self, *_: object) -> None:
        pass

    def __setstate__(self, _: object) -> None:
        pass


def _tensor(
    storage: np.ndarray, offset: int, shape: Sequence[int], strides: Sequence[int], *_: object
) -> np.ndarray:
    """A view of the storage. NumPy refuses one that would reach past its end."""
    size = storage.itemsize
    return np.ndarray(shape, storage.dtype, storage, size * offset, [size * s for s in strides])


_KNOWN = {
    ("collections", "OrderedDict"): OrderedDict,
    ("torch._utils", "_rebuild_tensor_v2"): _tensor,
    ("torch", "FloatStorage"): np.dtype("<f4"),
}


def read_checkpoint(content: bytes) -> dict[str, Any]:
    archive = zipfile.ZipFile(io.BytesIO(content))
    folder = archive.namelist()[0].partition("/")[0]

    class Reader(pickle.Unpickler):
        def find_class(self, module: str, name: str) -> Any:
            return _KNOWN.get((module, name), _Unused)

        def persistent_load(self, reference: Any) -> np.ndarray:
            _, kind, key, *_ = reference
            return np.frombuffer(archive.read(f"{folder}/data/{key}"), kind)

    return Reader(archive.open(f"{folder}/data.pkl")).load()
