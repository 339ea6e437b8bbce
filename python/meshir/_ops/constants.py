"""Tensors that are made of no others."""

import numpy as np

from meshir._core.errors import Error
from meshir._core.torch_tensors import from_torch_tensor
from meshir._core.types import DType, Number, Shape, as_dtype
from meshir._ir import attributes as attrs
from meshir._ops.context import current_trace
from meshir._ops.elementwise import broadcast_loops, cast
from meshir._ops.scalar import Scalar
from meshir._ops.structured import emit, generic, splat
from meshir._ops.tracer import Tracer, is_weak


def as_constant(value: object, dtype: DType | None = None) -> np.ndarray:
    """`value` as an array of a supported type. A Python integer must fit it."""
    if isinstance(value, np.ma.MaskedArray) and value.mask.any():
        raise Error("an array with masked elements cannot be traced; fill them first")
    try:
        with np.errstate(over="ignore", invalid="ignore"):
            array = np.asarray(from_torch_tensor(value), dtype if is_weak(value) else None)
            if array.dtype.kind == "O" and type(value) is int:
                raise OverflowError("it does not fit in 64 bits; pass a float")
            if array.dtype.kind in "OSU":
                raise TypeError("it is not numeric")
            own = as_dtype(array.dtype)
            return array.astype(own if dtype is None else dtype, copy=False)
    except (TypeError, ValueError, OverflowError) as error:
        raise Error(f"{value!r:.60} cannot be used as an array: {error}") from None


def without_repeats(array: np.ndarray) -> np.ndarray:
    """`array` with size 1 in each dimension along which it is broadcast."""
    return array[*[slice(None if stride else 1) for stride in array.strides], ...]


def iota(shape: Shape, dimension: int, dtype: DType) -> Tracer:
    return generic(lambda: Scalar.position(dimension), [], [], shape, dtype)


def constant(array: np.ndarray, dtype: DType | None = None) -> Tracer:
    """A copy of `array`, converted to `dtype` if that is given. A broadcast stays one."""
    if (core := without_repeats(array)).size < array.size:
        core = as_constant(core, dtype)
        if core.size == 1:
            return full(array.shape, core.flat[0], core.dtype)
        x = constant(core)
        loops = broadcast_loops(x.shape, array.shape)
        return generic(lambda element: element, [x], [loops], array.shape, x.dtype)
    array = as_constant(array, dtype)
    if array.size == 0 or not any(array.strides):
        return full(array.shape, array.flat[0] if array.size else 0, array.dtype)
    value = attrs.elements(array, current_trace().type(array.shape, array.dtype))
    return emit("arith.constant", [], array.shape, array.dtype, value=value)


def as_tensor(value: object, dtype: DType | None = None) -> Tracer:
    """A tensor, a number or an array in the trace, converted to `dtype` if that is given."""
    if isinstance(value, Tracer):
        return value if dtype is None else cast(value, dtype)
    if not is_weak(value):
        return constant(as_constant(value), dtype)
    result = constant(as_constant(value, dtype))
    result.weak = dtype is None
    return result


def fill(shape: Shape, element: Scalar) -> Tracer:
    """`full` for an element that is computed."""
    return splat(shape, element)


def full(shape: Shape, number: Number, dtype: DType) -> Tracer:
    return splat(shape, Scalar.constant(number, dtype))
