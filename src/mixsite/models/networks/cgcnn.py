"""The crystal graph convolutional network of Xie and Grossman, Phys. Rev. Lett. 120, 145301."""

from itertools import product
from math import ceil
from typing import TYPE_CHECKING

import numpy as np

from mixsite.files import PathLike
from mixsite.lattice.structures import Structures, atom_counts
from mixsite.models.networks.base import Design, NetworkModel
from mixsite.models.networks.batches import Samples
from mixsite.models.networks.graph import RESOLUTION, Edges, Graphs, find_edges
from mixsite.models.networks.settings import CgcnnSettings

if TYPE_CHECKING:
    from mixsite.models.networks.layers import Network

SEARCHED = ("radius", "neighbours", "convolutions", "hidden_layers", "step")


class CGCNN(NetworkModel):
    """Gated convolutions on the crystal's graph, its shape chosen by successive halving.

    With a `checkpoint` folder, a fit of the same data and settings continues where it was stopped.
    """

    name = "cgcnn"
    settings_type = CgcnnSettings
    default_steps = 1600

    def __init__(
        self, settings: CgcnnSettings | None = None, checkpoint: PathLike | None = None
    ) -> None:
        self.settings = settings
        self.checkpoint = checkpoint

    def _candidates(self, X: Structures) -> list[tuple[Design, Samples]]:
        settings = self._settings
        radii, counts, *shapes = (sorted(set(dict(settings)[name])) for name in SEARCHED)
        widest = find_edges(X, radii[-1], counts[-1])
        # A radius beyond the last neighbour changes nothing, nor do neighbours beyond the radius.
        distinct: dict[int, tuple[float, int]] = {}
        edges: dict[tuple[float, int], Edges] = {}
        for reach in product(radii, counts):
            found = widest.within(*reach)
            if distinct.setdefault(hash(found.centre.tobytes()), reach) == reach:
                edges[reach] = found
        grid = [(*reach, *shape) for reach in edges for shape in product(*shapes)]
        candidates: list[tuple[Design, Samples]] = []
        for point in spread(grid, settings.trials):
            design, found = dict(zip(SEARCHED, point, strict=True)), edges[point[:2]]
            longest = found.length.max(initial=0) * RESOLUTION
            design["gaussians"] = ceil(longest / design["step"]) + 2
            candidates.append((design, self._graphs(X, found, design)))
        return candidates

    def _samples(self, X: Structures) -> Samples:
        edges = find_edges(X, self.design_["radius"], self.design_["neighbours"])
        return self._graphs(X, edges, self.design_)

    def _graphs(self, X: Structures, edges: Edges, design: Design) -> Graphs:
        species = np.searchsorted(self.elements_, np.concatenate([atoms.numbers for atoms in X]))
        return Graphs(species, atom_counts(X), edges, design["neighbours"], design["convolutions"])

    def _network(self, design: Design) -> "Network":
        from mixsite.models.networks.layers import GraphNetwork

        shape = {name: design[name] for name in (*SEARCHED[2:], "gaussians")}
        return GraphNetwork(self._settings.seed, len(self.elements_), self._settings.width, **shape)


def spread(grid: list[tuple], count: int) -> list[tuple]:
    """The grid's first point, then each time the one that has least in common with those taken."""
    points = np.array(grid)
    likeness, chosen = np.zeros(len(grid)), []
    for _ in range(min(count, len(grid))):
        chosen.append(int(likeness.argmin()))
        likeness += (points == points[chosen[-1]]).sum(axis=1) ** 2
        likeness[chosen[-1]] = np.inf
    return [grid[index] for index in chosen]
