"""SIMD vectors for compiled loops, and the exponential and softmax that are built on them.

A SIMD vector holds a few numbers, on all of which the processor does one operation at once. Numba's own vectoriser
keeps no running vector in registers across an outer loop, and vectorises a sum only if it may reorder it. With explicit
vectors the source fixes the order of every operation, so a row gets the same answer wherever it stands in a batch.

A loop gets a vector from `load` or `fill`, and writes one with `store`. Arithmetic and comparisons work element by
element, and a scalar operand stands for itself in every element. Nothing checks bounds: callers pad their arrays to a
whole number of vectors. A *tile* is TILE rows of a table, stored so that one attribute of them all is one vector.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from isopt.core import Floats, Ints, allocation_free, in_place

TILE = 32  # the rows in a tile, which are processed side by side
STEP = 8  # the elements in a vector, where a loop runs along one array

Vector = Any  # a value of type `SimdType`, which exists only in compiled code
Position = int | np.int64  # Compiled callers pass `np.int64(0)`, for a literal would compile the callee again.
_INDEX = ir.IntType(32)


def tiled(values: Floats) -> Floats:
    """Regroup rows as tiles x attributes x TILE, with zeros after the last row."""
    whole, rest = divmod(len(values), TILE)
    tiles = np.zeros((whole + (rest > 0), values.shape[1], TILE))
    tiles[:whole] = values[: whole * TILE].reshape(whole, TILE, values.shape[1]).transpose(0, 2, 1)
    tiles[whole:, :, :rest] = values[whole * TILE :].T
    return tiles


class SimdType(types.Type):
    """The Numba type of `count` floats, unsigned integers or booleans."""

    def __init__(self, dtype: Any, count: int) -> None:
        self.dtype, self.count = dtype, count
        super().__init__(f"Vector({dtype}, {count})")


@register_model(SimdType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector_type: SimdType) -> None:
        scalar = manager.lookup(vector_type.dtype).get_value_type()
        super().__init__(manager, vector_type, ir.VectorType(scalar, vector_type.count))


def _first_vector(*kinds: Any) -> Any:
    return next((kind for kind in kinds if isinstance(kind, SimdType)), None)


def _broadcast(context: Any, builder: Any, value: Any, kind: Any, vector_type: SimdType) -> Any:
    """Return `value` itself if it is a vector, and else a vector that holds it in every element."""
    if isinstance(kind, SimdType):
        return value
    blank = context.get_value_type(vector_type)(ir.Undefined)
    first = builder.insert_element(blank, context.cast(builder, value, kind, vector_type.dtype), _INDEX(0))
    return builder.shuffle_vector(first, blank, ir.VectorType(_INDEX, vector_type.count)(None))


def _operands(context: Any, builder: Any, kinds: Any, values: Any) -> list[Any]:
    vector_type = _first_vector(*kinds)
    return [_broadcast(context, builder, value, kind, vector_type) for value, kind in zip(values, kinds, strict=True)]


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """Return the address of `array[index]`, the first two arguments. A lone index counts through the whole array."""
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
    """Give a function of two arguments a element-by-element meaning."""

    def result(left: Any, right: Any) -> Any:
        vector_type = _first_vector(left, right)
        return SimdType(types.boolean, vector_type.count) if vector_type and compares else vector_type

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return emit(builder, *_operands(context, builder, signature.args, arguments))

    type_callable(function)(lambda context: result)
    for kinds in (SimdType, SimdType), (SimdType, types.Number), (types.Number, SimdType):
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
    """Return the smaller value in each element, or `right` where either is NaN."""
    raise NotImplementedError("Only for compiled code.")


def greater(left: Vector, right: Vector) -> Vector:
    """Return the larger value in each element, or `right` where either is NaN."""
    raise NotImplementedError("Only for compiled code.")


_define(lesser, _extreme("<"))
_define(greater, _extreme(">"))


@intrinsic(prefer_literal=True)
def fill(typing: Any, value: Any, count: Any) -> Any:
    """Return a vector with `value` in each of its elements, whose `count` is a constant."""
    vector_type = SimdType(types.unliteral(value), count.literal_value)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _broadcast(context, builder, arguments[0], value, vector_type)

    return vector_type(value, count), generate


@intrinsic(prefer_literal=True)
def load(typing: Any, array: Any, index: Any, count: Any) -> Any:
    """Return the `count` entries of a C-ordered array from `index` on."""
    vector_type = SimdType(array.dtype, count.literal_value)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _address(context, builder, signature, arguments)
        return builder.load(builder.bitcast(address, context.get_value_type(vector_type).as_pointer()), align=1)

    return (vector_type(array, index, count), generate) if array.layout == "C" else None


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
    """Return the entries of a float array that lie `offsets` (whole floats) past `index`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address, found = _address(context, builder, signature, arguments), arguments[2]
        steps = builder.fptosi(found, ir.VectorType(_INDEX, offsets.count))
        for element in map(_INDEX, range(offsets.count)):
            entry = builder.load(builder.gep(address, [builder.extract_element(steps, element)]))
            found = builder.insert_element(found, entry, element)
        return found

    return offsets(array, index, offsets), generate


@intrinsic
def where(typing: Any, mask: Any, chosen: Any, other: Any) -> Any:
    """Choose as `np.where` does. One of the two choices may be a scalar."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.select(arguments[0], *_operands(context, builder, signature.args[1:], arguments[1:]))

    return _first_vector(chosen, other)(mask, chosen, other), generate


@intrinsic
def or_else(typing: Any, vector: Any, substitute: Any) -> Any:
    """Return the vector with `substitute` in place of NaN."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        values, substitutes = _operands(context, builder, signature.args, arguments)
        return builder.select(_compare(builder, "==", values, values), values, substitutes)

    return vector(vector, substitute), generate


@intrinsic
def multiply_add(typing: Any, left: Any, right: Any, addend: Any) -> Any:
    """Return `left * right + addend`, in one instruction where the processor has it."""
    vector_type = _first_vector(left, right, addend)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = context.get_value_type(vector_type)
        kind, name = ir.FunctionType(vector, [vector] * 3), f"llvm.fmuladd.v{vector_type.count}f64"
        function = cgutils.get_or_insert_function(builder.module, kind, name)
        return builder.call(function, _operands(context, builder, signature.args, arguments))

    return vector_type(left, right, addend), generate


@intrinsic
def lowest_bit(typing: Any, word: Any) -> Any:
    """Return the position of the lowest bit that is set in a 64-bit integer."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], cgutils.true_bit)

    return types.uint64(word), generate


@intrinsic
def reinterpret(typing: Any, vector: Any) -> Any:
    """Return the same bits as uint64 if they were float64, and the other way round."""
    vector_type = SimdType(types.uint64 if vector.dtype == types.float64 else types.float64, vector.count)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.bitcast(arguments[0], context.get_value_type(vector_type))

    return vector_type(vector), generate


def _reduction(combine: Callable[..., Any]) -> Any:
    """Return a function that folds a vector in halves until one element is left."""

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


def exp_series(degree: int) -> tuple[float, ...]:
    """Return Taylor's coefficients, the highest first. Degree 10 gives `exp` 12 digits, and 12 gives it 14."""
    return tuple(1 / math.factorial(power) for power in range(degree, -1, -1))


_SERIES = exp_series(12)
_ROUNDER = 1.5 * 2.0**52 + 1023  # adding it leaves a rounded number's float exponent in the low bits
_LOG_2 = math.log(2)
_LEAST_POWER = -700.0  # a little below this, floats lose digits and arithmetic becomes slow


def probabilities_of(scores: Floats) -> Floats:
    """Return the softmax of classes x rows of scores, as rows x classes."""
    n_classes, n_rows = scores.shape
    probabilities = np.empty(scores.shape)
    whole_vectors = np.zeros((n_classes, padded(n_rows, STEP)))
    whole_vectors[:, :n_rows] = scores
    write_softmax(whole_vectors, np.arange(n_classes, dtype=np.int32), probabilities, 0, n_rows)
    return probabilities.T


@allocation_free
def padded(count: int, multiple: int) -> int:
    """Round `count` up to a multiple."""
    return (count + multiple - 1) // multiple * multiple


@in_place
def write_softmax(scores: Floats, classes: Ints, out: Floats, first: int, count: int) -> None:
    """Turn a padded line of scores for each of `classes` into `out[classes, first : first + count]`."""
    for i in range(0, count, STEP):
        top = load(scores, (0, i), STEP)
        for line in range(1, len(classes)):
            top = greater(load(scores, (line, i), STEP), top)
        total = fill(0.0, STEP)
        for line in range(len(classes)):
            power = or_else(load(scores, (line, i), STEP) - top, 0.0)  # infinite scores tie
            odds = where(power < _LEAST_POWER, 0.0, exp(greater(power, _LEAST_POWER), _SERIES))
            store(scores, (line, i), odds)
            total += odds
        share = 1.0 / total
        for line in range(len(classes)):
            store(scores, (line, i), load(scores, (line, i), STEP) * share)
    for line in range(len(classes)):
        for i in range(np.uint64(count)):
            out[classes[line], np.uint64(first) + i] = scores[line, i]


@allocation_free
def exp(power: Vector, series: tuple[float, ...]) -> Vector:
    """Raise e to a power between -700 and 0, by a series of even degree."""
    rounded = multiply_add(power, 1 / _LOG_2, _ROUNDER)
    rest = multiply_add(rounded - _ROUNDER, -_LOG_2, power)
    square = rest * rest
    even = fill(series[0], STEP)  # two short chains run faster than a long one
    odd = fill(0.0, STEP)
    for term in range(1, len(series), 2):
        odd = multiply_add(odd, square, series[term])
        even = multiply_add(even, square, series[term + 1])
    return multiply_add(odd, rest, even) * reinterpret(reinterpret(rounded) << 52)
