"""Random configurations, with weights that make sums over the sample estimate sums over the space.

Arrangements are drawn uniformly and made canonical until one configuration too many turns up. That
last draw is dropped, which leaves the others exchangeable, so a configuration's share of the draws
is an unbiased estimate of its share of the arrangements.
"""

import logging
import math
from collections import defaultdict
from dataclasses import replace
from itertools import chain

import numpy as np

from mixsite.crystal.rows import listing
from mixsite.errors import MixsiteError
from mixsite.lattice.configurations import Configurations, concatenate
from mixsite.lattice.states import VACANCY
from mixsite.orderings.canonical import canonical
from mixsite.orderings.compositions import Composition
from mixsite.orderings.counting import KIND_BITS, Effort, Packing, TooHard
from mixsite.orderings.generation import Generator, arrangements
from mixsite.orderings.packing import Annealer, scatter
from mixsite.orderings.space import Progress, Space


def sample(space: Space, progress: Progress | None = None) -> Configurations:
    """`keep` distinct configurations of each composition, or all it has, in the order drawn."""
    keep = space.settings.keep or 0
    exponent = max(0, int(math.log10(space.arrangements)) - 299)
    generator = Generator(space)
    parts = []
    for composition in space.compositions:
        # Seeded by the composition too, so that widening a range keeps the earlier samples.
        random = np.random.default_rng([space.settings.seed, *chain(*composition)])
        urn = _Urn(space, composition)
        if urn.size <= 4 * (keep + 1) * len(space.geometry.permutations):
            listed = concatenate(space.geometry, (job() for job in generator.jobs(composition)))
            parts.append(_from_list(listed, keep, random, 1 / 10**exponent))
            if progress:
                progress(len(parts[-1]))
        else:
            parts.append(_from_urn(space, urn, keep, random, exponent, progress))
    empty = [one for one, part in zip(space.compositions, parts, strict=True) if not len(part)]
    no_room(space, empty)
    return replace(concatenate(space.geometry, parts), weight_exponent=exponent)


def no_room(space: Space, compositions: list[Composition]) -> None:
    """Warn that these compositions gave no configuration, or refuse the space if none did."""
    cause = "without filling sites that exclude each other"
    if len(compositions) == len(space.compositions):
        raise MixsiteError(
            f"{space.source}: no way was found to place these counts {cause}. Give lower counts, "
            "or lower exclusion_distance."
        )
    if compositions:
        shares = [share for one in space.mixed for share in one.shares]
        names = [
            " ".join(
                f"{share.name}={atoms}"
                for share, atoms in zip(shares, chain(*composition), strict=True)
                if share.state.number != VACANCY
            )
            for composition in compositions
        ]
        logging.getLogger(__name__).warning(
            f"{space.source}: {len(names)} of {len(space.compositions)} compositions are left out, "
            f"as no way was found to place them {cause}: {listing(names)}."
        )


def _from_list(
    listed: Configurations, keep: int, random: np.random.Generator, unit: float
) -> Configurations:
    """A sample of a listed composition, distributed as `_from_urn`'s, with weights times `unit`.

    The draws are simulated, as waiting for the last few of a small space would take very long.
    """
    rates = listed.multiplicities
    if len(listed) <= keep:
        return replace(listed, weights=rates * unit)
    first_drawn = random.exponential(size=len(listed)) / rates
    order = np.argsort(first_drawn)
    rows, end = order[:keep], first_drawn[order[keep]]
    draws = 1 + random.poisson(rates[rows] * (end - first_drawn[rows]))
    return replace(listed[rows], weights=draws / draws.sum() * rates.sum() * unit)


def _from_urn(
    space: Space,
    urn: "_Urn",
    keep: int,
    random: np.random.Generator,
    exponent: int,
    progress: Progress | None,
) -> Configurations:
    shares: dict[bytes, list[float]] = defaultdict(list)
    multiplicities, draws, batch, full = [], 0, 8, False
    if urn.annealed and not urn.annealer.calibrate(random, tries=8, spread=1):
        # In a range, a composition may well have no room at all.
        return concatenate(space.geometry, [])
    while not full:
        # Uniform draws end long before this; it stops annealing that keeps failing or repeating.
        if urn.annealed and draws > 200 + 20 * keep:
            if len(shares) == keep:
                break
            raise _too_tight(space, keep, len(shares))
        batch, before = min(2 * batch, 64 if urn.annealed else 4096), len(shares)
        rows, log_weights = urn.draw(batch, random)
        for row, size, log_weight in zip(
            *canonical(space.geometry, rows), log_weights, strict=True
        ):
            if log_weight > -math.inf:
                if row.tobytes() not in shares:
                    if full := len(shares) == keep:
                        break
                    multiplicities.append(size)
                shares[row.tobytes()].append(log_weight)
            draws += 1
        if progress:
            progress(len(shares) - before)
    log_unit = math.log(urn.size) - exponent * math.log(10)
    weights = [sum(math.exp(log + log_unit) for log in logs) / draws for logs in shares.values()]
    return Configurations(
        space.geometry,
        np.frombuffer(b"".join(shares), dtype=np.uint8).reshape(-1, len(space.geometry.mixed)),
        np.array(multiplicities, dtype=np.int64),
        weights=np.array(weights),
    )


def _too_tight(space: Space, keep: int, found: int) -> MixsiteError:
    return MixsiteError(
        f"{space.source}: sites that exclude each other leave so little room that only {found} of "
        f"the {keep} configurations asked for were found. Keep fewer, give lower counts, or lower "
        "exclusion_distance."
    )


class _Urn:
    """The arrangements of one composition.

    Which of the sites that exclude each other are filled is drawn first: uniformly, from the
    tables that count the ways, or, if those are too large, by annealing.
    `size` is then only a bound, and each draw carries the logarithm of its weight relative to it.
    """

    def __init__(self, space: Space, composition: Composition) -> None:
        self.homes = space.homes[space.geometry.mixed]
        self.contents = list(map(np.repeat, (one.numbers for one in space.mixed), composition))
        self.size = arrangements(composition)
        exclusive = np.unique(self.homes[space.exclusions]).tolist()
        self.atoms = {home: sum(composition[home][1:]) for home in exclusive}
        self.completions: list[dict[tuple[int, int], int]] = []
        if not exclusive:
            return
        self.annealer = Annealer(self.homes, self.atoms, space.exclusions)
        placements = math.prod(
            math.comb(sum(composition[home]), atoms) for home, atoms in self.atoms.items()
        )
        kinds = {c: exclusive.index(h) for c, h in enumerate(self.homes.tolist()) if h in exclusive}
        starts, partners = self.annealer.starts, self.annealer.partners
        neighbours = {c: set(partners[starts[c] : starts[c + 1]].tolist()) for c in kinds}
        self.packing = Packing(neighbours, kinds, list(self.atoms.values()))
        try:
            stages = list(self.packing.stages(Effort()))
        except TooHard:
            return
        goal = sum(atoms << KIND_BITS * kind for kind, atoms in enumerate(self.atoms.values()))
        ways = {(0, goal): 1}
        for place in reversed(range(len(self.packing.nodes))):
            self.completions.insert(0, ways)
            ways = {
                filling: number
                for filling in stages[place]
                if (number := sum(ways.get(move, 0) for move in self.packing.moves(place, filling)))
            }
        self.size = self.size // placements * ways.get((0, 0), 0)

    @property
    def annealed(self) -> bool:
        return bool(self.atoms) and not self.completions

    def draw(self, count: int, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        filled = np.zeros((count, len(self.homes)), dtype=bool)
        log_weights = np.zeros(count)
        if self.completions:
            self._fill_uniformly(filled, random)
        elif self.atoms:
            filled, log_weights = self.annealer.draw(count, random)
        rows = np.zeros(filled.shape, dtype=np.uint8)
        alive = log_weights > -math.inf
        rows[alive] = scatter(self.contents, self.homes, self.atoms, filled[alive], random)
        return rows, log_weights

    def _fill_uniformly(self, filled: np.ndarray, random: np.random.Generator) -> None:
        for row in filled:
            filling = (0, 0)
            for place, chance in enumerate(random.random(len(self.completions)).tolist()):
                moves = self.packing.moves(place, filling)
                ways = [self.completions[place].get(move, 0) for move in moves]
                row[self.packing.nodes[place]] = fill = chance >= ways[0] / sum(ways)
                filling = moves[fill]
