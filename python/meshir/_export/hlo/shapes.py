"""Ops that move boxes of whole tensors."""

import math
from collections.abc import Sequence

from meshir._core.errors import Error
from meshir._core.types import INT64, DType, Shape, replaced
from meshir._export.hlo.values import Value, emit, full, move, scalar


def iota(label: int, size: int, dtype: DType = INT64) -> Value:
    positions = emit("iota", [], (size,), dtype, iota_dimension=0).labelled([label])
    return positions.within((0, max(size - 1, 0)))


def reshape(x: Value, shape: Sequence[int]) -> Value:
    if math.prod(shape) != math.prod(x.shape) or min(shape, default=0) < 0:
        raise Error(f"a tensor of shape {x.shape} cannot be reshaped to {tuple(shape)}")
    return x.labelled() if x.shape == tuple(shape) else move("reshape", x, tuple(shape))


def slice_box(
    x: Value, starts: Sequence[Value], shape: Shape, steps: Sequence[int] | None = None
) -> Value:
    """The box must lie within `x`, and the steps be positive."""
    steps = steps or [1] * len(shape)
    spans = tuple((size - 1) * step + 1 for size, step in zip(shape, steps, strict=True))
    firsts = [start.number for start in starts]
    if None in firsts:
        x, firsts = move("dynamic_slice", x, spans, *starts, slice_sizes=spans), [0] * len(shape)
    if x.shape == shape:
        return x
    ends = [first + span for first, span in zip(firsts, spans, strict=True)]
    return move("slice", x, shape, start_indices=firsts, limit_indices=ends, strides=steps)


def slice_along(x: Value, dim: int, start: Value | int, size: int) -> Value:
    starts = [scalar(0, INT64)] * len(x.shape)
    starts[dim] = start if isinstance(start, Value) else scalar(start, INT64)
    return slice_box(x, starts, replaced(x.shape, dim, size))


def update_box(x: Value, update: Value, starts: Sequence[Value]) -> Value:
    if update.shape == x.shape:
        return update.labelled()
    return emit("dynamic_update_slice", [x, update, *starts], x.shape, x.dtype)


def pad(x: Value, filler: Value, low: Sequence[int], high: Sequence[int]) -> Value:
    """Negative amounts cut elements off, or even more than there are."""
    shape = tuple(map(sum, zip(low, x.shape, high, strict=True)))
    if not any((*low, *high)):
        return x
    if any(min(a, 0) + n + min(b, 0) <= 0 for a, n, b in zip(low, x.shape, high, strict=True)):
        return move("broadcast_in_dim", filler, shape, broadcast_dimensions=[])
    padding = {"edge_padding_low": low, "edge_padding_high": high}
    return emit("pad", [x, filler], shape, x.dtype, interior_padding=[0] * len(shape), **padding)


def concatenate(parts: Sequence[Value], dim: int) -> Value:
    shape = replaced(parts[0].shape, dim, sum(x.shape[dim] for x in parts))
    for x in parts:
        if replaced(x.shape, dim, shape[dim]) != shape:
            raise Error(f"tensors of shapes {parts[0].shape} and {x.shape} cannot be joined")
    if 0 in shape:
        return full(shape, 0, parts[0].dtype)
    parts = [x for x in parts if x.shape[dim]]
    if len(parts) == 1:
        return parts[0]
    return emit("concatenate", parts, shape, parts[0].dtype, dimension=dim)
