"""What the counting commands have to remark."""

import sys
from collections.abc import Iterable


def print_notes(notes: Iterable[str]) -> None:
    for note in notes:
        print(f"Note: {note}", file=sys.stderr)
