"""What a finished study predicts for each measured fact of the atlas, and how far off that is."""

import json
from pathlib import Path

import ase.io
import numpy as np
import pandas as pd
import spglib

KINDS = {"ordering": "chemical", "separation": "phase separation", "magnetic": "magnetic"}
PRIMITIVE_ATOMS = {"B2": 2, "L1_0": 2, "L1_1": 2, "L1_2": 4, "D0_22": 4, "B19": 4}
"""A space group alone would not tell L1₀ from thicker layers along the same axis."""
PHASE_FACTS = ("ordering", "separation", "no transition above")


def score(fact: dict, results: Path) -> dict:
    """The prediction, its band, the potential, and for a transition whether the phase is right."""
    read = {"inversion": _inversion, "mean voltage": _voltage}.get(fact["quantity"], _transition)
    origin = json.loads((results / "energy_origin.json").read_text())
    return read(fact, results) | {"potential": origin["potential"]}


def _transition(fact: dict, results: Path) -> dict:
    found = pd.read_csv(results / "thermodynamics/transitions.csv")
    found = found[(found["kind"] == "magnetic") == (fact["quantity"] == "magnetic")]
    solution = fact["quantity"] == "no transition above"
    if found.empty:
        return {"phase": "no transition", "right": solution}
    hottest = found.loc[found["temperature"].idxmax()]
    phase, right = "separates", hottest["kind"] == KINDS.get(fact["quantity"])
    if hottest["kind"] == "chemical":
        state = pd.read_csv(results / "ground_states.csv").query("rank == 1").iloc[0]
        phase = state["space_group"]
        right &= _is_phase(fact, state, results / "ground_states" / state["cif"])
    elif hottest["kind"] == "magnetic":
        phase, right = f"spins at {hottest['wavevector']}", None
    return {
        "predicted": hottest["temperature"],
        "low": hottest["low"],
        "high": hottest["high"],
        "phase": phase,
        "right": hottest["temperature"] <= fact["value"] if solution else right,
    }


def _is_phase(fact: dict, state: pd.Series, cif: Path) -> bool:
    atoms = ase.io.read(cif)
    layout = atoms.cell.array, atoms.get_scaled_positions(), atoms.numbers
    size = len(spglib.find_primitive(layout, 0.01)[2])
    same_size = PRIMITIVE_ATOMS.get(fact["ordered_phase"], size) == size
    return state["space_group_number"] == fact["space_group_number"] and same_size


def _inversion(fact: dict, results: Path) -> dict:
    """Of a spinel's two cation sites, the tetrahedral one has fewer positions."""
    sites = json.loads((results / "composition.json").read_text())["cif_sites"]
    tetrahedral = min(sites, key=lambda label: sites[label]["positions"])
    rows = pd.read_csv(results / "thermodynamics/occupancies.csv")
    rows = rows[(rows["site"] == tetrahedral) & (rows["species"] == "Al")]
    return {
        name: np.interp(fact["temperature"], rows["temperature"], rows[column])
        for name, column in {"predicted": "value", "low": "low", "high": "high"}.items()
    }


def _voltage(fact: dict, results: Path) -> dict:
    return {"predicted": json.loads((results / "voltage.json").read_text())["mean"]}


def table(rows: list[dict]) -> str:
    """In Markdown, as the manual has it."""
    lines = [
        "| Crystal | Quantity | Measured | Origin | Predicted (90% band) | Phase | CPU s |",
        "|---|---|---|---|---|---|---|",
    ]
    for row in rows:
        digits = 0 if row["unit"] == "K" else 2
        unit = f" {row['unit']}" if isinstance(row["unit"], str) else ""
        where = f" at {row['temperature']:.0f} K" if row["temperature"] > 0 else ""
        where += f" to {row['ordered_phase']}" if row["quantity"] == "ordering" else ""
        predicted = f"{row['predicted']:.{digits}f}" if "predicted" in row else ""
        predicted += (
            f" ({row['low']:.{digits}f} to {row['high']:.{digits}f})" if "low" in row else ""
        )
        phase = row.get("phase", "")
        cells = [
            row["crystal"],
            row["quantity"] + where,
            f"{row['value']:.{digits}f}{unit}",
            row["origin"],
            row.get("problem", predicted),
            f"**{phase}: wrong**" if _is_wrong(row) else phase,
            f"{row['cpu_seconds']:.0f}" if "cpu_seconds" in row else "",
        ]
        lines.append(f"| {' | '.join(cells)} |")
    return "\n".join(lines)


def _is_wrong(row: dict) -> bool:
    return row.get("right") is not None and not row["right"]


def summary(rows: list[dict]) -> str:
    """A crystal that failed counts as a wrong phase. So do temperatures of wrong phases count."""
    potentials = sorted({row["potential"] for row in rows if "potential" in row})
    lines = [f"Potential: {', '.join(potentials) or 'none ran'}"]
    rows = [row for row in rows if row.get("problem") != "not run"]
    if phases := [bool(row.get("right")) for row in rows if row["quantity"] in PHASE_FACTS]:
        lines.append(f"Right phase: {sum(phases)} of {len(phases)}")
    if hot := [row for row in rows if row["quantity"] in KINDS and "cpu_seconds" in row]:
        errors = [abs(row.get("predicted", 0) / row["value"] - 1) for row in hot]
        held = sum(row.get("low", 0) <= row["value"] <= row.get("high", 0) for row in hot)
        lines.append(
            f"Temperatures: median error {np.median(errors):.0%}; {held} of {len(hot)} bands hold "
            "the measurement"
        )
    for quantity, unit in ("inversion", ""), ("mean voltage", " V"):
        found = [row for row in rows if row["quantity"] == quantity and "predicted" in row]
        if misses := [row["predicted"] - row["value"] for row in found]:
            lines.append(
                f"{quantity.capitalize()}: rms {np.mean(np.square(misses)) ** 0.5:.3f}{unit}"
            )
    seconds = {row["crystal"]: row["cpu_seconds"] for row in rows if "cpu_seconds" in row}
    lines.append(f"CPU: {sum(seconds.values()) / 60:.0f} min for {len(seconds)} crystals")
    return "\n".join(lines)


def plot(rows: list[dict], path: Path) -> None:
    from matplotlib.figure import Figure

    rows = [row for row in rows if row["quantity"] in KINDS and "predicted" in row]
    figure = Figure(figsize=(7, 0.27 * len(rows) + 1.2), layout="constrained")
    axes = figure.subplots()
    for place, row in enumerate(rows):
        value, low, high = (row[key] / row["value"] for key in ("predicted", "low", "high"))
        colour, label = ("C3", "wrong phase") if _is_wrong(row) else ("C0", "right phase")
        axes.plot([low, high], [place] * 2, color=colour)
        axes.plot(value, place, "x" if _is_wrong(row) else "o", color=colour, label=label)
    axes.axvline(1, color="0.4", linewidth=1)
    axes.set_yticks(range(len(rows)), [f"{row['crystal']}, {row['value']:.0f} K" for row in rows])
    axes.set(xlabel="predicted over measured transition temperature, with its 90% band")
    axes.set(xlim=(0, None), ylim=(len(rows) - 0.5, -0.5))
    marks = dict(zip(*axes.get_legend_handles_labels()[::-1], strict=True))
    figure.legend(marks.values(), marks, loc="outside upper right", ncols=2, frameon=False)
    figure.savefig(path, dpi=110)
