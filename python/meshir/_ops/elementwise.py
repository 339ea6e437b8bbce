"""Ops that compute each element on its own."""

from collections.abc import Sequence

from meshir._core.types import DType, Shape
from meshir._ops.scalar import Kernel
from meshir._ops.structured import Loops, generic
from meshir._ops.tracer import Tracer


def broadcast_loops(operand: Shape, result: Shape, offset: int = 0) -> Loops:
    """Aligns `operand` with the end of `result`, whose first loop is `offset`."""
    sizes = enumerate(operand, len(result) - len(operand))
    return tuple([offset + loop if size == result[loop] else None for loop, size in sizes])


def map_broadcast(
    kernel: Kernel, inputs: Sequence[Tracer], dims: Sequence[Loops], shape: Shape, dtype: DType
) -> Tracer:
    """Applies `kernel` to an element of each input, and casts what it returns to `dtype`.

    `dims` gives for each dimension of each input that of the result, or `None` if it has size 1.
    """
    return generic(kernel, inputs, dims, shape, dtype)


def map_elements(kernel: Kernel, inputs: Sequence[Tracer], dtype: DType) -> Tracer:
    """`map_broadcast` for inputs of one shape. Some may have rank 0 instead."""
    shape = max((x.shape for x in inputs), key=len)
    return generic(kernel, inputs, [tuple(range(x.ndim)) for x in inputs], shape, dtype)


def cast(x: Tracer, dtype: DType) -> Tracer:
    """Converts as `Scalar.cast` does."""
    if x.dtype != dtype:
        return map_elements(lambda element: element, [x], dtype)
    return Tracer(x.value, x.shape, dtype) if x.weak else x
