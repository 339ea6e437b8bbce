"""Reads and writes boxes of a tensor."""

from collections.abc import Sequence

from meshir._core.types import INT64, UINT64, Shape, replaced
from meshir._ir.attributes import Attributes, i64_array, segment_sizes
from meshir._ops.constants import full
from meshir._ops.scalar import Scalar
from meshir._ops.structured import emit
from meshir._ops.tracer import Tracer
from meshir.mlir import ir

# Where a box starts along a dimension: a number, or what `clamp_start` has computed.
Start = int | ir.Value


def _slice_attributes(
    starts: Sequence[Start], sizes: Shape, steps: Sequence[int] | None
) -> Attributes:
    dynamic = ir.ShapedType.get_dynamic_stride_or_offset()
    return {
        "static_offsets": i64_array([s if isinstance(s, int) else dynamic for s in starts]),
        "static_sizes": i64_array(sizes),
        "static_strides": i64_array(steps or [1] * len(sizes)),
    }


def extract_slice(
    x: Tracer, starts: Sequence[Start], sizes: Shape, steps: Sequence[int] | None = None
) -> Tracer:
    """The box must lie within `x`."""
    if sizes == x.shape:
        return x
    if 0 in sizes:
        return full(sizes, 0, x.dtype)
    offsets = [start for start in starts if not isinstance(start, int)]
    attributes = _slice_attributes(starts, sizes, steps) | segment_sizes(1, len(offsets), 0, 0)
    return emit("tensor.extract_slice", [x.value, *offsets], sizes, x.dtype, **attributes)


def insert_slice(
    x: Tracer, update: Tracer, starts: Sequence[Start], steps: Sequence[int] | None = None
) -> Tracer:
    if update.shape == x.shape:
        return update
    if update.size == 0:
        return x
    offsets = [start for start in starts if not isinstance(start, int)]
    attributes = _slice_attributes(starts, update.shape, steps)
    attributes |= segment_sizes(1, 1, len(offsets), 0, 0)
    operands = [update.value, x.value, *offsets]
    return emit("tensor.insert_slice", operands, x.shape, x.dtype, **attributes)


def slice_along(x: Tracer, axis: int, start: Start, size: int) -> Tracer:
    return extract_slice(x, replaced([0] * x.ndim, axis, start), replaced(x.shape, axis, size))


def clamp_start(start: int | Tracer, size: int, length: int, wraps: bool = False) -> Start:
    """May wrap a negative `start`; then moves it so that `length` elements fit in `size`."""
    if isinstance(start, int):
        return max(0, min(start + size * (wraps and start < 0), size - length))
    if length == size:
        return 0
    first = Scalar.of(start)
    if start.dtype.kind == "u":
        return first.cast(UINT64).minimum(size - length).to_index()
    first = first.cast(INT64)
    first = (first < 0).select(first + size, first) if wraps else first
    return first.maximum(0).minimum(size - length).to_index()
