"""Writes vector code for Numba: arithmetic on 8 or 16 floats at a time, held in registers.

Numba unrolls neither a tensor product's loops nor its zeros. A function under `traced` runs once,
at compile time, so its Python loops unroll and each operation on `Lanes` becomes one instruction.
LLVM maps those to whatever vector instructions the processor has. Nothing here checks bounds.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any, TypeAlias

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import intrinsic

# Numba keeps its compiled code apart by these features, so the width can follow them.
WIDTH = 16 if "+avx512f" in cpu_target.target_context.codegen().magic_tuple()[2] else 8
Index: TypeAlias = ir.Value
"""An integer that is known only when the kernel runs."""
_VECTOR = ir.VectorType(ir.FloatType(), WIDTH)
_INDEX = ir.IntType(64)
_FUSED = ("contract", "nsz")


@dataclass(frozen=True)
class Lanes:
    builder: ir.IRBuilder
    value: ir.Value

    def __add__(self, other: "Lanes") -> "Lanes":
        return Lanes(self.builder, self.builder.fadd(self.value, other.value, flags=_FUSED))

    def __mul__(self, other: "Lanes | float") -> "Lanes":
        factor = other.value if isinstance(other, Lanes) else _VECTOR([float(other)] * WIDTH)
        return Lanes(self.builder, self.builder.fmul(self.value, factor, flags=_FUSED))


@dataclass(frozen=True)
class Row:
    """Floats in memory. Item k is the k-th run of `WIDTH` of them."""

    builder: ir.IRBuilder
    start: ir.Value

    def __getitem__(self, item: int | Index) -> Lanes:
        return Lanes(self.builder, self.builder.load(self._address(item), align=4))

    def __setitem__(self, item: int | Index, lanes: Lanes) -> None:
        self.builder.store(lanes.value, self._address(item), align=4)

    def read(self, count: int) -> list[Lanes]:
        return [self[item] for item in range(count)]

    def spread(self, place: int) -> Lanes:
        """The single float at this place, in every lane."""
        number = self.builder.load(self.builder.gep(self.start, [_INDEX(place)]))
        first = self.builder.insert_element(_VECTOR(None), number, _INDEX(0))
        everywhere = ir.VectorType(ir.IntType(32), WIDTH)(None)
        return Lanes(self.builder, self.builder.shuffle_vector(first, first, everywhere))

    def _address(self, item: int | Index) -> ir.Value:
        vectors = self.builder.bitcast(self.start, _VECTOR.as_pointer())
        return self.builder.gep(vectors, [_INDEX(item) if isinstance(item, int) else item])


class Array:
    """A C-ordered NumPy array, indexed by what `loop` and `integers` give."""

    def __init__(self, context: Any, builder: ir.IRBuilder, kind: types.Array, value: Any) -> None:
        array = context.make_array(kind)(context, builder, value)
        self.builder, self.data = builder, array.data
        self.shape = cgutils.unpack_tuple(builder, array.shape)

    def row(self, *index: Index) -> Row:
        """The floats from this place on."""
        return Row(self.builder, self._address(index))

    def ends_in(self, *sizes: int) -> None:
        """Promise the sizes of the last axes, which makes the steps along them constants."""
        self.shape[-len(sizes) :] = map(_INDEX, sizes)

    def integers(self, index: Index, count: int) -> list[Index]:
        first = self._address([index])
        return [self.builder.load(self.builder.gep(first, [_INDEX(k)])) for k in range(count)]

    def loop(
        self, axis: int = 0, start: Index | None = None, stop: Index | None = None
    ) -> Iterator[Index]:
        """A loop along an axis that runs when the kernel does. Its body is traced once."""
        with cgutils.for_range(self.builder, stop or self.shape[axis], start) as loop:
            yield loop.index

    def zeros(self, count: int) -> Row:
        """Lanes that carry a sum through a `loop`."""
        slots = cgutils.alloca_once(self.builder, ir.ArrayType(_VECTOR, count))
        self.builder.store(slots.type.pointee(None), slots)
        return Row(self.builder, slots)

    def _address(self, index: Sequence[Index]) -> ir.Value:
        offset = _INDEX(0)
        for size, place in zip_longest(self.shape, index, fillvalue=_INDEX(0)):
            offset = self.builder.add(self.builder.mul(offset, size), place)
        return self.builder.gep(self.data, [offset], inbounds=True)


def traced(kernel: Callable[..., None], variants: Sequence[object]) -> Callable[..., None]:
    """For Numba code to call as f(number, arrays): runs `kernel(variants[number], *arrays)`.

    An integer among the arrays arrives as an `Index`.
    """

    def build(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> Any:
        values = cgutils.unpack_tuple(builder, arguments[1])
        arrays = [
            Array(context, builder, kind, value) if isinstance(kind, types.Array) else value
            for kind, value in zip(signature.args[1], values, strict=True)
        ]
        for number, variant in enumerate(variants):
            with builder.if_then(builder.icmp_signed("==", arguments[0], _INDEX(number))):
                kernel(variant, *arrays)
        return context.get_dummy_value()

    return intrinsic(lambda typing, number, arrays: (types.void(types.int64, arrays), build))
