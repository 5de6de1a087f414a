"""Which side of the split a compound falls on."""

import hashlib
from collections.abc import Iterable

from mixsite.classify.settings import Split

TRAINING, VALIDATION, TEST = "training", "validation", "test"


def combination(elements: Iterable[str]) -> str:
    """The elements in alphabetical order. Hydrogen is left out, since many files omit it."""
    return "-".join(sorted(set(elements) - {"H"})) or "H"


def hash_fraction(text: str) -> float:
    """A number in [0, 1) that depends on the text alone, on any machine and in any release."""
    return int.from_bytes(hashlib.sha256(text.encode()).digest()[:6]) / 2**48


def side(elements: str, split: Split) -> str:
    """The side of a `combination`. It stays the same when the collection grows."""
    drawn = hash_fraction(elements)
    if drawn < split.test:
        return TEST
    return VALIDATION if drawn < split.test + split.validation else TRAINING
