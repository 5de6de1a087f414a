"""Random ways to fill sites that exclude each other, however tightly they are packed.

By annealed importance sampling (Neal, Stat. Comput. 11, 125 (2001)): atoms placed at random are
moved under a rising penalty for each excluded pair that they fill. A draw that ends with none
carries a weight, and the mean weight is the share of all placements that are allowed.
"""

from collections.abc import Collection, Mapping, Sequence

import numpy as np
from numba import njit

_FIRST_SWEEPS = 100
_MOST_MOVES = 40_000_000
"""Of one round of calibration: about a second."""
_LAST_PENALTY = 14.0


class Annealer:
    """Places `atoms[home]` atoms on the columns of each home, never on both of one of `pairs`."""

    def __init__(self, homes: np.ndarray, atoms: Mapping[int, int], pairs: np.ndarray) -> None:
        self.homes, self.atoms, self.sweeps = homes.astype(np.int64), atoms, _FIRST_SWEEPS
        first, second = np.unique(np.vstack([pairs, pairs[:, ::-1]]), axis=0).T
        self.partners = np.ascontiguousarray(second, dtype=np.int64)
        self.starts = np.searchsorted(first, np.arange(len(homes) + 1))
        self.columns = np.concatenate([np.flatnonzero(homes == home) for home in sorted(atoms)])

    def draw(self, count: int, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """(count, columns) filled or not, and the logarithms of the weights: -inf for a failure."""
        filled = np.zeros((count, len(self.homes)), dtype=np.int64)
        for home, atoms in self.atoms.items():
            start = np.arange((self.homes == home).sum()) < atoms
            filled[:, self.homes == home] = random.permuted(np.tile(start, (count, 1)), axis=1)
        penalties = _LAST_PENALTY * np.linspace(0, 1, self.sweeps + 1) ** 2
        graph = (self.homes, self.columns, self.starts, self.partners)
        log_weights = np.array([_anneal(row, *graph, penalties, random) for row in filled])
        return filled > 0, log_weights

    def calibrate(self, random: np.random.Generator, tries: int, spread: float = np.inf) -> bool:
        """Anneal more and more slowly until half of `tries` draws succeed. False if none does.

        Their log weights must also have a standard deviation below `spread`, if time allows.
        """
        while True:
            logs = self.draw(tries, random)[1]
            logs = logs[np.isfinite(logs)]
            good = 2 * len(logs) >= tries and logs.std() < spread
            if good or 4 * self.sweeps * len(self.columns) * tries > _MOST_MOVES:
                return bool(len(logs))
            self.sweeps *= 4


def shuffled(
    contents: Sequence[np.ndarray],
    homes: np.ndarray,
    pairs: np.ndarray,
    number: int,
    random: np.random.Generator,
) -> np.ndarray | None:
    """`number` rows with `contents[home]` shuffled over each home, and no pair of columns filled.

    Without such pairs the draws are uniform. With them they are annealed, which makes them nearly
    so. None if no such arrangement is found.
    """
    atoms = {home: int(np.count_nonzero(contents[home])) for home in set(homes[pairs].flat)}
    filled = np.zeros((0 if atoms else number, len(homes)), dtype=bool)
    if atoms:
        annealer = Annealer(homes, atoms, pairs)
        while len(filled) < number:
            drawn, log_weights = annealer.draw(number - len(filled), random)
            filled = np.vstack([filled, drawn[np.isfinite(log_weights)]])
            if 2 * np.isfinite(log_weights).sum() < len(drawn):
                if annealer.sweeps * min(len(annealer.columns), 10_000) < _MOST_MOVES:
                    annealer.sweeps *= 2
                elif not len(filled):
                    return None
    return scatter(contents, homes, atoms, filled, random)


def scatter(
    contents: Sequence[np.ndarray],
    homes: np.ndarray,
    exclusive: Collection[int],
    filled: np.ndarray,
    random: np.random.Generator,
) -> np.ndarray:
    """Shuffle `contents[home]` over each home's columns; on `exclusive` ones, those `filled`."""
    rows = np.zeros(filled.shape, dtype=np.uint8)
    for home, species in enumerate(contents):
        sites = np.tile(homes == home, (len(rows), 1))
        if home in exclusive:
            species, sites = species[species > 0], sites & filled
        rows[sites] = random.permuted(np.tile(species, (len(rows), 1)), axis=1).ravel()
    return rows


@njit(cache=True)
def _clashes(filled: np.ndarray, starts: np.ndarray, partners: np.ndarray, column: int) -> int:
    clashes = 0
    for place in range(starts[column], starts[column + 1]):
        clashes += 2 if partners[place] == column else filled[partners[place]]
    return clashes


@njit(cache=True)
def _anneal(
    filled: np.ndarray,
    homes: np.ndarray,
    columns: np.ndarray,
    starts: np.ndarray,
    partners: np.ndarray,
    penalties: np.ndarray,
    random: np.random.Generator,
) -> float:
    clashes, placed = 0, np.zeros_like(filled)
    for column in columns[filled[columns] > 0]:
        clashes += _clashes(placed, starts, partners, column)
        placed[column] = 1
    low = np.searchsorted(homes[columns], homes[columns])
    sizes = np.searchsorted(homes[columns], homes[columns], side="right") - low
    log_weight = 0.0
    for sweep in range(1, len(penalties)):
        log_weight -= (penalties[sweep] - penalties[sweep - 1]) * clashes
        for pick, a in enumerate(columns):
            # Swaps anywhere alternate with hops to an excluded site, which a tight packing needs.
            if sweep % 2 or starts[a] == starts[a + 1]:
                b = columns[low[pick] + int(random.random() * sizes[pick])]
            else:
                b = partners[starts[a] + int(random.random() * (starts[a + 1] - starts[a]))]
            if filled[a] == filled[b] or homes[a] != homes[b]:
                continue
            old, new = (a, b) if filled[a] else (b, a)
            filled[old] = 0
            change = _clashes(filled, starts, partners, new)
            change -= _clashes(filled, starts, partners, old)
            # A swap that changes nothing is not always made, or a pair would flip back each sweep.
            if random.random() < 0.8 and (
                change <= 0 or random.random() < np.exp(-penalties[sweep] * change)
            ):
                filled[new], clashes = 1, clashes + change
            else:
                filled[old] = 1
    return -np.inf if clashes else log_weight
