"""The networks' results side by side, as the paper's tables 2 to 5."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mixsite.classify.networks.results import COLUMNS
from mixsite.classify.networks.training import scores
from mixsite.files import PathLike, atomic_path
from mixsite.tables import write_csv

DEMONSTRATION = (
    "**Demonstration.** The collection was generated from a few prototypes, so these figures say "
    "nothing about real crystals. Set `classification.collection` to your own CIFs."
)


def result_tables(results: Mapping[str, Mapping[str, Any]]) -> dict[str, pd.DataFrame]:
    """One long table per entry of COLUMNS, from each network's result."""
    rows: dict[str, list[dict[str, Any]]] = {name: [] for name in COLUMNS}
    for network, result in results.items():
        for name, found in {**result, **_from_confusion(result)}.items():
            if name in rows:
                rows[name] += [{"network": network, **row} for row in found]
    return {name: pd.DataFrame(rows[name], columns=["network", *COLUMNS[name]]) for name in rows}


def _from_confusion(result: Mapping[str, Any]) -> dict[str, list[dict[str, Any]]]:
    types, matrix = result["types"], np.array(result["confusion"])
    table = pd.DataFrame({"type": types, "compounds": matrix.sum(axis=1), **scores(matrix)})
    mean = {
        "type": "mean",
        "compounds": matrix.sum(),
        **table[["precision", "recall", "f1"]].mean(),
    }
    return {
        "scores": [*table.to_dict("records"), mean],
        "confusion": [
            {"label": types[row], "answer": types[column], "compounds": count}
            for (row, column), count in np.ndenumerate(matrix)
        ],
    }


def write_tables(
    results: Mapping[str, Mapping[str, Any]], summary: PathLike, demonstration: bool
) -> None:
    """A CSV file per table, beside the Markdown page `summary`."""
    tables = result_tables(results)
    for name, table in tables.items():
        write_csv(table, Path(summary).with_name(f"{name}.csv"))

    def percent(name: str, rows: str, value: str) -> pd.DataFrame:
        table = 100 * tables[name].pivot_table(value, rows, "network", sort=False)
        return table.loc[sorted(table.index, key=lambda row: row == "mean")]

    retrieved = tables["retrieved"].assign(confirmed=lambda t: t["answer"] == t["corrected"])
    sections = {
        "Precision on the test compounds, %": percent("scores", "type", "precision"),
        "Recall on the test compounds, %": percent("scores", "type", "recall"),
        "Recall of the unused others by number of sites, %": percent(
            "unused_others", "sites", "recall"
        ).sort_index(),
        "Compounds retrieved from the others, and confirmed by the geometric rules": (
            retrieved.groupby("network")["confirmed"].agg(retrieved="size", confirmed="sum")
        ),
        "Lattice parameters from the last hidden layer (errors in Å²)": tables[
            "lattices"
        ].set_index("network"),
        "Mean precision with a block of features hidden, %": percent(
            "ablation", "hidden", "precision"
        ),
    }
    parts = ["# Structure-type networks", *([DEMONSTRATION] if demonstration else [])]
    for title, table in sections.items():
        parts += [f"## {title}", _markdown(table) if len(table) else "No compounds for this table."]
    with atomic_path(summary) as scratch:
        scratch.write_text("\n\n".join(parts) + "\n", encoding="utf-8")


def _markdown(table: pd.DataFrame) -> str:
    table = table.reset_index()
    cells = table.map(lambda x: x if not isinstance(x, float) else "" if x != x else f"{x:.4g}")
    rows = [table.columns, ["---"] * table.shape[1], *cells.to_numpy()]
    return "\n".join(f"| {' | '.join(map(str, row))} |" for row in rows)
