"""Ops that combine the elements along dimensions."""

from collections.abc import Sequence

from meshir._core.types import INT64, Number, bounds_of
from meshir._ir.attributes import i64_array
from meshir._ops import kernels
from meshir._ops.constants import full
from meshir._ops.scalar import Combiner, Scalar
from meshir._ops.structured import generic, structured
from meshir._ops.tracer import Tracer


def reduce(combine: Combiner, x: Tracer, axes: Sequence[int], identity: Number) -> Tracer:
    """Drops `axes`. The partitioner can split them if `combine` is a single arith op."""
    if not axes:
        return x
    init = full(tuple(n for i, n in enumerate(x.shape) if i not in axes), identity, x.dtype)
    if x.size == 0:
        return init
    return structured("linalg.reduce", [x], init, {"dimensions": i64_array(sorted(axes))}, combine)


def first_position(x: Tracer, wanted: Tracer, axes: Sequence[int]) -> Tracer:
    """The least row-major position within `axes` that holds `wanted` or a NaN, as an int64.

    `wanted` has the shape of the result.
    """
    _, nowhere = bounds_of(INT64)

    def position_if_found(element: Scalar, target: Scalar) -> Scalar:
        position = Scalar.constant(0, INT64)
        for axis in axes:
            position = position * x.shape[axis] + Scalar.position(axis)
        return ((element == target) | (element != element)).select(position, nowhere)

    loops = tuple(range(x.ndim))
    maps = [loops, tuple(loop for loop in loops if loop not in axes)]
    positions = generic(position_if_found, [x, wanted], maps, x.shape, INT64)
    return reduce(kernels.minimum, positions, axes, nowhere)
