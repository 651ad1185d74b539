"""Short vectors of numbers for compiled loops, which LLVM maps to the processor's SIMD registers.

Numba's own vectoriser keeps no running vector in registers across an outer loop, and vectorises a sum only
if it may reorder it. With explicit lanes the order of every operation is fixed by the source, so a row gets
the same answer wherever it stands in a batch.

Arithmetic and comparisons work lane by lane, and a scalar operand stands for itself in every lane. Nothing
checks bounds: callers pad their arrays to a whole number of vectors. Numba's cache does not watch this
file, so delete `__pycache__` after changing it.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from isopt.core import Floats

TILE = 32  # rows that are processed side by side

Vector = Any  # a value of type `Lanes`, which exists only in compiled code
_INDEX = ir.IntType(32)


def tiled(values: Floats) -> Floats:
    """Rows regrouped as tiles x attributes x TILE, with zeros after the last row."""
    whole, rest = divmod(len(values), TILE)
    tiles = np.zeros((whole + (rest > 0), values.shape[1], TILE))
    tiles[:whole] = values[: whole * TILE].reshape(whole, TILE, values.shape[1]).transpose(0, 2, 1)
    tiles[whole:, :, :rest] = values[whole * TILE :].T
    return tiles


class Lanes(types.Type):
    """The Numba type of `count` floats, unsigned integers or booleans."""

    def __init__(self, dtype: Any, count: int) -> None:
        self.dtype, self.count = dtype, count
        super().__init__(f"Lanes({dtype}, {count})")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        element = manager.lookup(lanes.dtype).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(element, lanes.count))


def _first_lanes(*kinds: Any) -> Any:
    return next((kind for kind in kinds if isinstance(kind, Lanes)), None)


def _spread(context: Any, builder: Any, value: Any, kind: Any, lanes: Lanes) -> Any:
    """`value` itself if it is a vector, else a vector that holds it in every lane."""
    if isinstance(kind, Lanes):
        return value
    blank = context.get_value_type(lanes)(ir.Undefined)
    first = builder.insert_element(blank, context.cast(builder, value, kind, lanes.dtype), _INDEX(0))
    return builder.shuffle_vector(first, blank, ir.VectorType(_INDEX, lanes.count)(None))


def _operands(context: Any, builder: Any, kinds: Any, values: Any) -> list[Any]:
    lanes = _first_lanes(*kinds)
    return [_spread(context, builder, value, kind, lanes) for value, kind in zip(values, kinds, strict=True)]


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """Where `array[index]` is, for the first two arguments. A lone index counts through the whole array."""
    array_kind, index_kind = signature.args[:2]
    array = context.make_array(array_kind)(context, builder, arguments[0])
    if not isinstance(index_kind, types.BaseTuple):
        return builder.gep(array.data, [context.cast(builder, arguments[1], index_kind, types.intp)])
    parts = zip(cgutils.unpack_tuple(builder, arguments[1]), index_kind, strict=True)
    index = [context.cast(builder, part, kind, types.intp) for part, kind in parts]
    return cgutils.get_item_pointer(context, builder, array_kind, array, index)


def _compare(builder: Any, symbol: str, left: Any, right: Any) -> Any:
    if isinstance(left.type.element, ir.IntType):
        return builder.icmp_unsigned(symbol, left, right)
    return builder.fcmp_ordered(symbol, left, right)


def _define(function: Callable[..., Any], emit: Callable[..., Any], *, compares: bool = False) -> None:
    """Give a function of two arguments a lane-by-lane meaning."""

    def result(left: Any, right: Any) -> Any:
        lanes = _first_lanes(left, right)
        return Lanes(types.boolean, lanes.count) if lanes and compares else lanes

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return emit(builder, *_operands(context, builder, signature.args, arguments))

    type_callable(function)(lambda context: result)
    for kinds in (Lanes, Lanes), (Lanes, types.Number), (types.Number, Lanes):
        lower_builtin(function, *kinds)(generate)


def _arithmetic(instruction: str) -> Callable[..., Any]:
    def emit(builder: Any, left: Any, right: Any) -> Any:
        prefix = "" if isinstance(left.type.element, ir.IntType) else "f"
        return getattr(builder, prefix + instruction)(left, right)

    return emit


def _comparison(symbol: str) -> Callable[..., Any]:
    return lambda builder, left, right: _compare(builder, symbol, left, right)


def _extreme(symbol: str) -> Callable[..., Any]:
    return lambda builder, left, right: builder.select(_compare(builder, symbol, left, right), left, right)


_define(operator.add, _arithmetic("add"))
_define(operator.iadd, _arithmetic("add"))
_define(operator.sub, _arithmetic("sub"))
_define(operator.mul, _arithmetic("mul"))
_define(operator.truediv, _arithmetic("div"))
_define(operator.and_, ir.IRBuilder.and_)
_define(operator.or_, ir.IRBuilder.or_)
_define(operator.lshift, ir.IRBuilder.shl)
_define(operator.eq, _comparison("=="), compares=True)
_define(operator.lt, _comparison("<"), compares=True)
_define(operator.gt, _comparison(">"), compares=True)


def lesser(left: Vector, right: Vector) -> Vector:
    """The smaller value in each lane, or `right` where either is NaN."""
    raise NotImplementedError("Only for compiled code.")


def greater(left: Vector, right: Vector) -> Vector:
    """The larger value in each lane, or `right` where either is NaN."""
    raise NotImplementedError("Only for compiled code.")


_define(lesser, _extreme("<"))
_define(greater, _extreme(">"))


@intrinsic(prefer_literal=True)
def fill(typing: Any, value: Any, count: Any) -> Any:
    """A vector with `value` in each of its lanes, whose `count` is a constant."""
    lanes = Lanes(types.unliteral(value), count.literal_value)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _spread(context, builder, arguments[0], value, lanes)

    return lanes(value, count), generate


@intrinsic(prefer_literal=True)
def load(typing: Any, array: Any, index: Any, count: Any) -> Any:
    """The `count` entries of a C-ordered array from `index` on."""
    lanes = Lanes(array.dtype, count.literal_value)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _address(context, builder, signature, arguments)
        return builder.load(builder.bitcast(address, context.get_value_type(lanes).as_pointer()), align=1)

    return (lanes(array, index, count), generate) if array.layout == "C" else None


@intrinsic
def store(typing: Any, array: Any, index: Any, vector: Any) -> Any:
    """Write a vector into a C-ordered array from `index` on."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = _address(context, builder, signature, arguments)
        builder.store(arguments[2], builder.bitcast(address, arguments[2].type.as_pointer()), align=1)

    fits = array.layout == "C" and array.dtype == vector.dtype
    return (types.void(array, index, vector), generate) if fits else None


@intrinsic
def look_up(typing: Any, array: Any, index: Any, offsets: Any) -> Any:
    """The entries of a float array that lie `offsets` (whole floats) past `index`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address, found = _address(context, builder, signature, arguments), arguments[2]
        steps = builder.fptosi(found, ir.VectorType(_INDEX, offsets.count))
        for lane in map(_INDEX, range(offsets.count)):
            entry = builder.load(builder.gep(address, [builder.extract_element(steps, lane)]))
            found = builder.insert_element(found, entry, lane)
        return found

    return offsets(array, index, offsets), generate


@intrinsic
def where(typing: Any, mask: Any, chosen: Any, other: Any) -> Any:
    """Like `np.where`. One of the two choices may be a scalar."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.select(arguments[0], *_operands(context, builder, signature.args[1:], arguments[1:]))

    return _first_lanes(chosen, other)(mask, chosen, other), generate


@intrinsic
def or_else(typing: Any, vector: Any, substitute: Any) -> Any:
    """The vector with `substitute` in place of NaN."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        values, substitutes = _operands(context, builder, signature.args, arguments)
        return builder.select(_compare(builder, "==", values, values), values, substitutes)

    return vector(vector, substitute), generate


@intrinsic
def multiply_add(typing: Any, left: Any, right: Any, addend: Any) -> Any:
    """`left * right + addend`, in one instruction where the processor has it."""
    lanes = _first_lanes(left, right, addend)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = context.get_value_type(lanes)
        kind, name = ir.FunctionType(vector, [vector] * 3), f"llvm.fmuladd.v{lanes.count}f64"
        function = cgutils.get_or_insert_function(builder.module, kind, name)
        return builder.call(function, _operands(context, builder, signature.args, arguments))

    return lanes(left, right, addend), generate


@intrinsic
def lowest_bit(typing: Any, word: Any) -> Any:
    """The position of the lowest bit that is set in a 64-bit integer."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], cgutils.true_bit)

    return types.uint64(word), generate


@intrinsic
def reinterpret(typing: Any, vector: Any) -> Any:
    """The same bits as uint64 if they were float64, and the other way round."""
    lanes = Lanes(types.uint64 if vector.dtype == types.float64 else types.float64, vector.count)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.bitcast(arguments[0], context.get_value_type(lanes))

    return lanes(vector), generate


def _reduction(combine: Callable[..., Any]) -> Any:
    """A function that folds a vector in halves until one lane is left."""

    def reduce(typing: Any, vector: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            folded = arguments[0]
            while half := folded.type.count // 2:
                picks = (ir.VectorType(_INDEX, half)(list(range(at, at + half))) for at in (0, half))
                folded = combine(builder, *(builder.shuffle_vector(folded, folded, pick) for pick in picks))
            return builder.extract_element(folded, _INDEX(0))

        return vector.dtype(vector), generate

    return intrinsic(reduce)


sum_of = _reduction(_arithmetic("add"))
product_of = _reduction(_arithmetic("mul"))
any_of = _reduction(ir.IRBuilder.or_)
greatest_of = _reduction(_extreme(">"))
least_of = _reduction(_extreme("<"))
