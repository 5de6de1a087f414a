"""One path of an equivariant convolution (Batzner et al., doi:10.1038/s41467-022-29939-5).

    out[i, k, u] = Σ over atoms j, and m and n, of  c[m, n, k] · x[j, m, u] · filter[i, j, n, u]
    filter[i, j, n, u] = Σ over the edges e from i to an image of j, of  w[e, u] · y[e, n]

for features x in channels u, spherical harmonics y, radial weights w and Clebsch-Gordan
coefficients c. Three things save most of the work:

- The images are summed first, which leaves few pairs in a small cell.
- One filter serves both directions of a pair: reversing an edge only turns odd harmonics' sign.
- Where no degree is 0, both atoms get one `shared` product, that of x[j] ± x[i]. What each then
  has sent to itself is taken back once per atom, from the `totals` of its filters.

Names that start with d_ are derivatives of the energy. Numba notices no edit of lanes.py or
harmonics.py, so delete this folder's __pycache__ after one.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import reduce
from itertools import product
from operator import add

import numpy as np
from numba import njit

from mixsite.calculators.potential.equivariant.edges import Graph
from mixsite.calculators.potential.equivariant.harmonics import DEGREES, coupling
from mixsite.calculators.potential.equivariant.lanes import WIDTH, Array, Index, Lanes, Row, traced

Degrees = tuple[int, int, int]
"""Of a path's features, its harmonics and its output."""
PATHS: list[Degrees] = [
    (a, b, c) for a, b, c in product(DEGREES, repeat=3) if abs(a - b) <= c <= a + b
]


def _product(c: np.ndarray, a: Sequence[Lanes], b: Sequence[Lanes]) -> Iterator[Lanes]:
    """Σ c[m, n, k] a[m] b[n] for each k, with one multiplication for each size of coefficient."""
    for matrix in np.moveaxis(c, 2, 0):
        groups = defaultdict(list)
        for m, n in np.argwhere(matrix).tolist():
            groups[round(abs(matrix[m, n]), 12)].append(a[m] * b[n] * np.sign(matrix[m, n]))
        yield reduce(add, (reduce(add, terms) * size for size, terms in groups.items()))


def _radial(spline: Row, place: Lanes) -> tuple[Lanes, Lanes]:
    """A cubic and its slope, by Horner's rule."""
    value = slope = spline[3]
    for power in (2, 1):
        value = value * place + spline[power]
        slope = slope * place + value
    return value * place + spline[0], slope


def _harmonic(edge: Row, n: int, size: int) -> Lanes | float:
    return edge.spread(n) if size > 1 else 1.0


def _sum(first: Row, second: Row, count: int, sign: int = 1) -> list[Lanes]:
    return [first[m] * sign + second[m] for m in range(count)]


def _add(lanes: Iterable[Lanes], *targets: tuple[Row, int]) -> None:
    """Add the same lanes to each row, with that row's sign."""
    for k, one in enumerate(lanes):
        for row, sign in targets:
            row[k] += one * sign


def _forward(
    path: Degrees,
    pairs: Array,
    knots: Array,
    edges: Array,
    radial: Array,
    x: Array,
    out: Array,
    totals: Array,
) -> None:
    c, sign, shared = coupling(*path), (-1) ** path[1], min(path) > 0
    inputs, size, outputs = c.shape
    edges.ends_in(size + 1)
    for array, count in (radial, 4), (x, inputs), (out, outputs), (totals, size):
        array.ends_in(count, WIDTH)
    for pair in pairs.loop():
        i, j, first, last = pairs.integers(pair, 4)
        for block in x.loop(1):
            sums = edges.zeros(size)
            for e in edges.loop(start=first, stop=last):
                edge = edges.row(e)
                w, _ = _radial(radial.row(*knots.integers(e, 1), block), edge.spread(size))
                _add((w * _harmonic(edge, n, size) for n in range(size)), (sums, 1))
            filters = sums.read(size)
            x_i, x_j, out_i, out_j = (one.row(at, block) for one in (x, out) for at in (i, j))
            if shared:
                _add(filters, (totals.row(i, block), sign), (totals.row(j, block), 1))
                _add(_product(c, _sum(x_i, x_j, inputs, sign), filters), (out_i, 1), (out_j, 1))
            else:
                _add(_product(c, x_j.read(inputs), filters), (out_i, 1))
                _add(_product(c, x_i.read(inputs), filters), (out_j, sign))
    for i in x.loop() if shared else ():
        for block in x.loop(1):
            own = _product(c, x.row(i, block).read(inputs), totals.row(i, block).read(size))
            _add(own, (out.row(i, block), -1))


def _backward(
    path: Degrees,
    pairs: Array,
    knots: Array,
    edges: Array,
    radial: Array,
    x: Array,
    totals: Array,
    d_out: Array,
    d_x: Array,
    d_totals: Array,
    d_edges: Array,
) -> None:
    c, sign, shared = coupling(*path), (-1) ** path[1], min(path) > 0
    inputs, size, outputs = c.shape
    edges.ends_in(size + 1)
    counts = 4, inputs, inputs, outputs, size, size, size + 1
    for array, count in zip(
        (radial, x, d_x, d_out, totals, d_totals, d_edges), counts, strict=True
    ):
        array.ends_in(count, WIDTH)
    to_x, to_filters = c.T, c.swapaxes(1, 2)
    for i in x.loop() if shared else ():
        for block in x.loop(1):
            d_own = d_out.row(i, block).read(outputs)
            _add(_product(to_x, d_own, totals.row(i, block).read(size)), (d_x.row(i, block), -1))
            d_total = _product(to_filters, x.row(i, block).read(inputs), d_own)
            _add(d_total, (d_totals.row(i, block), -1))
    for pair in pairs.loop():
        i, j, first, last = pairs.integers(pair, 4)
        for block in x.loop(1):
            x_i, x_j, d_i, d_j = (one.row(at, block) for one in (x, d_out) for at in (i, j))
            if shared:
                both = _sum(x_i, x_j, inputs, sign), _sum(d_i, d_j, outputs)
                terms = list(_product(to_filters, *both))
                others = _sum(d_totals.row(i, block), d_totals.row(j, block), size, sign)
            else:
                terms = list(_product(to_filters, x_j.read(inputs), d_i.read(outputs)))
                others = list(_product(sign * to_filters, x_i.read(inputs), d_j.read(outputs)))
            d_filters, sums = list(map(add, terms, others)), edges.zeros(size)
            for e in edges.loop(start=first, stop=last):
                edge, d_edge = edges.row(e), d_edges.row(e)
                w, slope = _radial(radial.row(*knots.integers(e, 1), block), edge.spread(size))
                d_w: list[Lanes] = []
                for n in range(size):
                    y = _harmonic(edge, n, size)
                    d_w = [reduce(add, d_w, d_filters[n] * y)]
                    sums[n] += w * y
                    if size > 1:  # degree 0 is a constant
                        d_edge[n] += w * d_filters[n]
                d_edge[size] += slope * d_w[0]
            filters, d_x_i, d_x_j = sums.read(size), d_x.row(i, block), d_x.row(j, block)
            if shared:
                _add(_product(to_x, _sum(d_i, d_j, outputs), filters), (d_x_i, sign), (d_x_j, 1))
            else:
                _add(_product(to_x, d_i.read(outputs), filters), (d_x_j, 1))
                _add(_product(to_x, d_j.read(outputs), filters), (d_x_i, sign))


def _copy(packing: bool, offset: Index, features: Array, packed: Array) -> None:
    """Copy channels from `offset` on into blocks, or add the blocks back to them."""
    for atom in packed.loop():
        for m in packed.loop(2):
            channels = features.row(atom, m, offset)
            for block in packed.loop(1):
                if packing:
                    packed.row(atom, block, m)[0] = channels[block]
                else:
                    channels[block] += packed.row(atom, block, m)[0]


_run_forward, _run_backward = traced(_forward, PATHS), traced(_backward, PATHS)
_run_copy = traced(_copy, [False, True])


@njit(cache=True, nogil=True)
def _in_blocks(features: np.ndarray, offset: int, blocks: int) -> np.ndarray:
    """(atoms, blocks, components, WIDTH) from the channels that start at `offset`."""
    packed = np.empty((len(features), blocks, features.shape[1], WIDTH), np.float32)
    _run_copy(True, (offset, features, packed))
    return packed


@njit(cache=True, nogil=True)
def convolve(
    path: int, graph: Graph, radial: np.ndarray, x: np.ndarray, out: np.ndarray, offset: int
) -> np.ndarray:
    """Add `PATHS[path]` of the features x to `out`, from channel `offset` on.

    Features are (atoms, components, channels). `radial` is (knots, blocks of channels, 4, WIDTH):
    a cubic's coefficients from each knot on. Returns the `totals` that `convolve_back` needs.
    """
    (pairs, knots, edges), blocks = graph, radial.shape[1]
    sums = np.zeros((len(x), blocks, out.shape[1], WIDTH), np.float32)
    totals = np.zeros((len(x), blocks, edges.shape[1] - 1, WIDTH), np.float32)
    _run_forward(path, (pairs, knots, edges, radial, _in_blocks(x, 0, blocks), sums, totals))
    _run_copy(False, (offset, out, sums))
    return totals


@njit(cache=True, nogil=True)
def convolve_back(
    path: int,
    graph: Graph,
    radial: np.ndarray,
    x: np.ndarray,
    d_out: np.ndarray,
    offset: int,
    totals: np.ndarray,
    d_x: np.ndarray,
    d_edges: np.ndarray,
) -> None:
    """From the energy's derivative by `convolve`'s `out`, add to those by x and by the edges."""
    (pairs, knots, edges), blocks = graph, radial.shape[1]
    sent, d_sums = _in_blocks(x, 0, blocks), _in_blocks(d_out, offset, blocks)
    d_sent, d_totals = np.zeros_like(sent), np.zeros_like(totals)
    arrays = pairs, knots, edges, radial, sent, totals, d_sums, d_sent, d_totals, d_edges
    _run_backward(path, arrays)
    _run_copy(False, (0, d_x, d_sent))
