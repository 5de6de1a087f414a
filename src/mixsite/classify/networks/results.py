"""What training a network reports. The workflow stores it as JSON, and tabulates it."""

from typing import NotRequired, TypedDict

Cell = str | int | float
COLUMNS = {
    "scores": ["type", "compounds", "precision", "recall", "f1"],
    "confusion": ["label", "answer", "compounds"],
    "unused_others": ["sites", "compounds", "recall"],
    "retrieved": [
        "file", "formula", "space_group", "wyckoff", "answer", "probability", "corrected",
    ],
    "lattices": [
        "structure", "parameters", "fitted", "tested", "r2_fit", "mse_fit", "mse_test",
        "mse_test_of_mean",
    ],
    "ablation": ["hidden", "precision"],
}  # fmt: skip
"""Each table's columns, after that of the network's name."""


class Result(TypedDict):
    """The lists of rows are the tables of `COLUMNS`, from the paper's networks."""

    types: list[str]
    epochs: int | list[int]
    """How many were run; one number for each member of the default network."""
    training_compounds: int
    confusion: list[list[int]]
    """On the test compounds; rows are the labels, and columns the answers."""
    temperature: NotRequired[float]
    unused_others: NotRequired[list[dict[str, Cell]]]
    retrieved: NotRequired[list[dict[str, Cell]]]
    lattices: NotRequired[list[dict[str, Cell]]]
    ablation: NotRequired[list[dict[str, Cell]]]
