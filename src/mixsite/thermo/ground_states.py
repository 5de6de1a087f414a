"""Tables of each composition's lowest orderings, and of the convex hull."""

import numpy as np
import pandas as pd

from mixsite.lattice.configurations import Configurations
from mixsite.lattice.states import VACANCY, species_name
from mixsite.thermo.ensemble import BAND
from mixsite.thermo.hull import TIE
from mixsite.thermo.landscape import UNLIKELY, Landscape


def formula(one: Configurations, reduce: bool = False) -> str:
    """That of the first row's whole cell, or with the smallest whole numbers."""
    elements, counts = one.compositions
    listed = [z for numbers in one.geometry.allowed for z in numbers]
    numbers = counts[0] // (max(1, np.gcd.reduce(counts[0])) if reduce else 1)
    pairs = sorted(
        zip(elements.tolist(), numbers.tolist(), strict=True),
        key=lambda pair: listed.index(pair[0]) if pair[0] in listed else len(listed),
    )
    return "".join(species_name(z) + str(n) * (n > 1) for z, n in pairs if n) or "vacancy"


def formulas(landscape: Landscape) -> np.ndarray:
    """Each composition's: of the whole cell if there is one, and otherwise reduced."""
    X = landscape.orderings
    return np.array([formula(X.one(row), len(X.parts) > 1) for row in landscape.lowest])


def sources(landscape: Landscape, rows: np.ndarray, trusted: str = "DFT") -> np.ndarray:
    """Where each energy is from: `trusted` if computed, else the potential or the model."""
    others = np.where(landscape.settled[rows], "potential", "predicted")
    return np.where(landscape.computed[rows], trusted, others)


def ground_states(landscape: Landscape, count: int, trusted: str = "DFT") -> pd.DataFrame:
    winners, levels = landscape.odds.winners, landscape.levels
    records = []
    for group, (name, members) in enumerate(
        zip(formulas(landscape), landscape.compositions.members, strict=True)
    ):
        rows = list(landscape.ranked(members, count))
        ranks = list(range(1, len(rows) + 1))
        for row in landscape.ranked(members[landscape.computed[members]], 1):
            if row not in rows:
                rows.append(row)
                ranks.append(1 + int((levels[members] < levels[row]).sum()))
        gaps = (levels[rows] - levels[rows[0]]).clip(0) / landscape.atoms[rows]
        origins = sources(landscape, np.array(rows), trusted)
        for index, row in enumerate(rows):
            ordering = landscape.orderings.one(row)
            symbol, number = ordering.space_group(0)
            records.append(
                {
                    "composition": name,
                    "rank": ranks[index],
                    "row": row,
                    "id": ordering.ids[0],
                    "space_group": symbol,
                    "space_group_number": number,
                    "multiplicity": ordering.multiplicities[0],
                    "atoms": ordering.atom_counts[0],
                    "energy": landscape.energies[row],
                    "energy_std": landscape.std[row],
                    "above_lowest": 1000 * gaps[index],
                    "tied": index > 0 and bool(gaps[index] <= landscape.precision),
                    "computed": landscape.computed[row],
                    "source": origins[index],
                    "probability_lowest": (winners[:, group] == row).mean(),
                }
            )
    return pd.DataFrame(records)


def composition_summary(landscape: Landscape, searched: bool = True) -> pd.DataFrame:
    """Unless the orderings were `searched` for low ones, or are all, nothing is confirmed."""
    groups, lowest = landscape.compositions.groups, landscape.orderings[landscape.lowest]
    lower = landscape.probability_lower
    return pd.DataFrame(
        {
            "composition": formulas(landscape),
            "atoms": lowest.atom_counts,
            "configurations": np.bincount(groups),
            "computed": np.bincount(groups, landscape.computed).astype(int),
            "ground_state": lowest.ids,
            "confirmed": landscape.computed[landscape.lowest] & (lower <= UNLIKELY) & searched,
            "probability_lower": lower if searched else np.nan,
        }
    )


def convex_hull(landscape: Landscape) -> tuple[pd.DataFrame, np.ndarray | None]:
    """Each composition's ground state against the hull, and every row's mixing energy."""
    compositions, rows, odds = landscape.compositions, landscape.lowest, landscape.odds
    levels, per_atom = landscape.levels[rows], 1000 / landscape.atoms[rows]
    reference = compositions.hull(levels, compositions.ends)
    mixing = (levels - reference) * per_atom
    mixing[compositions.ends] = 0
    drawn = [minima - compositions.hull(minima, compositions.ends) for minima in odds.minima]
    low, high = np.quantile(drawn, BAND, axis=0) * per_atom
    above = levels - compositions.hull(levels)
    species, x = _share_along(landscape)
    table = pd.DataFrame(
        {
            "composition": formulas(landscape),
            "id": landscape.orderings[rows].ids,
            "row": rows,
            "x": x,
            "x_of": species,
            "mixing_energy": mixing,
            "low": np.minimum(low, mixing),
            "high": np.maximum(high, mixing),
            "above_hull": np.where(above < TIE, 0, above) * per_atom,
            "on_hull": above < TIE,
            "probability_on_hull": odds.on_hull.mean(axis=0),
            "computed": landscape.computed[rows],
        }
    )
    if len(compositions) == 1:
        return table[:0], None
    groups = compositions.groups
    return table, (landscape.levels - reference[groups]) * per_atom[groups]


def _share_along(landscape: Landscape) -> tuple[str, np.ndarray | float]:
    """For compositions on a line: the heaviest element that varies, and its share of the sites
    that can hold it. So x is the Au of Cu(1-x)Au(x), and the Li of Li(x)CoO2."""
    compositions = landscape.compositions
    if compositions.coordinates.shape[1] != 1:
        return "", np.nan
    varies = (np.ptp(compositions.counts, axis=0) > 1e-9) & (
        np.array(compositions.species) != VACANCY
    )
    column = int(np.flatnonzero(varies)[-1])
    number, row = compositions.species[column], landscape.lowest[0]
    X = landscape.orderings
    sites = (
        sum(number in own and len(own) > 1 for own in X.one(row).geometry.allowed) / X.sizes[row]
    )
    return species_name(number), compositions.counts[:, column] / sites
