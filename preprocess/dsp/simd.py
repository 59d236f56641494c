"""Vectors of ``LANES`` floats for Numba kernels, which LLVM maps to whatever registers the processor has.

Numba vectorises only simple inner loops, behind checks that cost more than a short loop does. With these, a kernel is
written as if for one value and works on ``LANES`` at once. Vectors have ``+``, ``-``, ``*`` and ``/``, and ``max`` and
``min`` for each lane. ``<`` and ``<=`` give an integer with one bit for each lane.

The functions work only inside kernels, and check no bounds. Numba's cache does not notice a change to this file, so
delete the ``__pycache__`` folders after one.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core.cgutils import get_or_insert_function
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from preprocess.dsp.types import Array

LANES = 16
Vector = Any  # for annotations: it exists only in compiled code
_CACHE_LINE = 64  # bytes
_INDEX = ir.IntType(32)


def aligned(shape: tuple[int, ...], dtype: Any, fill: float | None = None) -> Array:
    """An array that starts on a cache line, since a vector that crosses one takes twice as long to move."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    memory = np.empty(size + _CACHE_LINE, np.uint8)
    start = -memory.ctypes.data % _CACHE_LINE
    array: Array = memory[start : start + size].view(dtype).reshape(shape)
    if fill is not None:
        array.fill(fill)
    return array


def whole_vectors(count: int) -> int:
    """``count``, rounded up to a multiple of ``LANES``."""
    return -(-count // LANES) * LANES


class _VectorType(types.Type):  # type: ignore[misc]
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"Vector({dtype})")


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, vector: _VectorType) -> None:
        super().__init__(manager, vector, ir.VectorType(manager.lookup(vector.dtype).get_value_type(), LANES))


def _is_plain(array: Any) -> bool:
    return isinstance(array, types.Array) and array.layout == "C" and isinstance(array.dtype, types.Float)


def _address(context: Any, builder: Any, array_type: Any, array: Any, index: Any) -> Any:
    first = builder.gep(context.make_array(array_type)(context, builder, array).data, [index])
    return builder.bitcast(first, context.get_value_type(_VectorType(array_type.dtype)).as_pointer())


@intrinsic  # type: ignore[untyped-decorator]
def load(_: Any, array: Any, index: Any) -> Any:
    """The values of a contiguous array from a flat index on."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, array, *arguments), align=1)

    return (_VectorType(array.dtype)(array, types.intp), generate) if _is_plain(array) else None


@intrinsic  # type: ignore[untyped-decorator]
def store(_: Any, array: Any, index: Any, vector: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _address(context, builder, array, *arguments[:2]), align=1)

    return (types.void(array, types.intp, _VectorType(array.dtype)), generate) if _is_plain(array) else None


@intrinsic  # type: ignore[untyped-decorator]
def splat(_: Any, array: Any, value: Any) -> Any:
    """``value`` in every lane, in the precision of ``array``."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        empty = ir.Constant(context.get_value_type(signature.return_type), ir.Undefined)
        first = builder.insert_element(empty, arguments[1], _INDEX(0))
        return builder.shuffle_vector(first, empty, ir.Constant(ir.VectorType(_INDEX, LANES), None))

    return _VectorType(array.dtype)(array, array.dtype), generate


@intrinsic  # type: ignore[untyped-decorator]
def largest(_: Any, vector: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind, name = arguments[0].type, f"llvm.vector.reduce.fmax.v{LANES}f{vector.dtype.bitwidth}"
        reduce = get_or_insert_function(builder.module, ir.FunctionType(kind.element, [kind]), name)
        return builder.call(reduce, arguments, fastmath=("nnan", "nsz"))

    return vector.dtype(vector), generate


@intrinsic  # type: ignore[untyped-decorator]
def first_lane(_: Any, bits: Any) -> Any:
    """The lowest lane for which a comparison held."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], ir.IntType(1)(0))

    return types.intp(types.intp), generate


def _define(function: Callable[..., Any], generate: Callable[[Any, Any, Any], Any], result: Any = None) -> None:
    """Give ``function`` a meaning for two vectors of one precision."""

    def typer(a: Any, b: Any) -> Any:
        return (result or a) if isinstance(a, _VectorType) and a == b else None

    type_callable(function)(lambda context: typer)
    lower_builtin(function, _VectorType, _VectorType)(lambda _, builder, __, pair: generate(builder, *pair))


def _comparison(sign: str) -> Callable[[Any, Any, Any], Any]:
    def generate(builder: Any, a: Any, b: Any) -> Any:
        bits = builder.bitcast(builder.fcmp_ordered(sign, a, b), ir.IntType(LANES))
        return builder.zext(bits, ir.IntType(types.intp.bitwidth))

    return generate


_define(operator.add, lambda builder, a, b: builder.fadd(a, b))
_define(operator.sub, lambda builder, a, b: builder.fsub(a, b))
_define(operator.mul, lambda builder, a, b: builder.fmul(a, b))
_define(operator.truediv, lambda builder, a, b: builder.fdiv(a, b))
_define(max, lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))
_define(min, lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b))
_define(operator.lt, _comparison("<"), types.intp)
_define(operator.le, _comparison("<="), types.intp)
