"""Subscripts, `take`, and slices whose start is known only at run time."""

import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from meshir._core.errors import Error
from meshir._core.mesh import is_integer
from meshir._core.types import INT64, Shape, format_type
from meshir._frontends.numpy.judging import checking_arguments, judge
from meshir._frontends.numpy.operands import as_operand, broadcast_shapes, lift
from meshir._frontends.numpy.shapes import along, as_shape, flip
from meshir._frontends.numpy.ufuncs import result_type
from meshir._ops.constants import as_constant
from meshir._ops.context import active_reference, active_trace
from meshir._ops.lookups import lookup, lookup_along
from meshir._ops.shapes import with_shape
from meshir._ops.slices import clamp_start, extract_slice, insert_slice
from meshir._ops.tracer import Operand, Tracer, implements, is_weak

_ALL = slice(None)


def _as_index(item: Any) -> Any:
    """`None`, `...`, a slice, an int, or an array of integers or bools."""
    if item is None or item is ... or isinstance(item, slice):
        return item
    if is_integer(item):
        return int(item)
    array = as_operand(item)
    if isinstance(item, list | tuple) and array.size == 0:
        return array.astype(INT64)
    if is_weak(array) and not isinstance(array, Tracer) or array.dtype.kind not in "iub":
        raise Error(f"an index is an integer, a slice, None, ... or an integer array, not {item!r}")
    if array.dtype.kind == "b" and (isinstance(array, Tracer) or array.ndim == 0):
        raise Error("a traced or scalar mask cannot index, as shapes are static; use np.where")
    return array


def _is_array(item: object) -> bool:
    return isinstance(item, Tracer | np.ndarray)


def _is_mask(item: Any) -> bool:
    return _is_array(item) and item.dtype.kind == "b"


def _check_range(item: Any, axis: int, size: int) -> None:
    """Traced indices are checked when the program runs."""
    if isinstance(item, Tracer):
        if size == 0 and item.size:
            raise Error(f"axis {axis} has size 0, so every index is out of bounds")
    elif np.size(item):
        for index in (int(np.min(item)), int(np.max(item))):
            if not -size <= index < size:
                raise Error(f"index {index} is out of bounds for axis {axis} with size {size}")


def _spell_out(x: Tracer, items: list[Any]) -> list[Any]:
    """One checked item per dimension, and the `None`s: no ellipsis and no mask."""
    used = sum(i.ndim if _is_mask(i) else i is not None and i is not ... for i in items)
    ellipses = sum(item is ... for item in items)
    if used > x.ndim:
        raise Error(f"{format_type(x.shape, x.dtype)} takes at most {x.ndim} indices, not {used}")
    if ellipses > 1:
        raise Error("an index may hold only one ellipsis")
    result: list[Any] = []
    axis = 0
    for item in items if ellipses else [*items, ...]:
        if item is ...:
            new: Sequence[Any] = [_ALL] * (x.ndim - used)
        elif _is_mask(item):
            if item.shape != (expected := x.shape[axis : axis + item.ndim]):
                raise Error(f"a mask at axis {axis} must have shape {expected}, not {item.shape}")
            new = np.nonzero(item)
        else:
            new = [item]
            if item is not None and not isinstance(item, slice):
                _check_range(item, axis, x.shape[axis])
        result += new
        axis += 0 if item is None else len(new)
    return result


def _slice(x: Tracer, items: list[Any]) -> Tracer:
    """Applies slices, ints and `None`s, and leaves whole the dimensions that arrays index."""
    runs: list[range] = []
    shape = []
    for item in items:
        if item is None:
            shape.append(1)
            continue
        with checking_arguments():
            run = range(x.shape[len(runs)])[_ALL if _is_array(item) else item]
        runs.append(range(run, run + 1) if isinstance(run, int) else run)
        shape += [] if isinstance(run, int) else [len(run)]
    starts = [min(run[0], run[-1]) if run else 0 for run in runs]
    steps = [abs(run.step) if len(run) > 1 else 1 for run in runs]
    x = extract_slice(x, starts, tuple(map(len, runs)), steps)
    return with_shape(flip(x, [i for i, run in enumerate(runs) if run.step < 0]), tuple(shape))


@implements("indexing")
def _getitem(x: Tracer, index: object) -> Tracer:
    written = [_as_index(item) for item in (index if isinstance(index, tuple) else (index,))]
    items = _spell_out(x, written)
    sliced = _slice(x, items)
    if not any(map(_is_array, items)):
        return sliced
    # NumPy puts the looked-up dimensions first unless the arrays and ints are all adjacent.
    places = [i for i, item in enumerate(written) if _is_array(item) or isinstance(item, int)]
    are_adjacent = places[-1] - places[0] == len(places) - 1
    remaining = [item for item in items if not isinstance(item, int)]
    indices = {axis: lift(item) for axis, item in enumerate(remaining) if _is_array(item)}
    common = broadcast_shapes(list(indices.values()))
    return lookup(sliced, indices, common, min(indices) if are_adjacent else 0)


@implements(np.take)
def _take(a: object, indices: Operand, axis: object = None, *, mode: str = "raise") -> Tracer:
    x, axis = along(lift(a), axis)
    index = as_operand(indices)
    if result_type(index).kind == "b" or (mode != "raise" and result_type(index).kind in "iu"):
        index = lift(index, INT64)
    if mode == "wrap":
        index = index % x.shape[axis]
    elif mode == "clip":
        index = np.clip(index, 0, x.shape[axis] - 1)
    elif mode != "raise":
        raise Error(f"the mode of take is 'raise', 'wrap' or 'clip', not {mode!r}")
    return x[(*[_ALL] * axis, index if np.size(index) else np.zeros(np.shape(index), INT64))]


@implements(np.take_along_axis)
def _take_along_axis(arr: Tracer, indices: Tracer, axis: int = -1) -> Tracer:
    (x, axis), index = along(lift(arr), axis), _as_index(indices)
    if not _is_array(index) or index.ndim != x.ndim or _is_mask(index):
        raise Error(f"take_along_axis needs an integer array of rank {x.ndim}, not {index!r}")
    _check_range(index, axis, x.shape[axis])
    shape = judge(
        np.broadcast_shapes,
        index.shape,
        tuple(1 if i == axis else n for i, n in enumerate(x.shape)),
    )
    return lookup_along(x, lift(index), axis, shape)


def as_integer_scalar(value: Any, what: str) -> Any:
    """A tracer of rank 0, or an int."""
    if is_integer(value):
        return int(value)
    x = value if isinstance(value, Tracer) else as_constant(value)
    if x.shape or x.dtype.kind not in "iu":
        raise Error(f"{what} must be an integer scalar, not {format_type(x.shape, x.dtype)}")
    return x if isinstance(x, Tracer) else operator.index(x)


def _starts(x: Any, start_indices: Any, sizes: Shape, wraps: Any) -> list[Any]:
    type = format_type(x.shape, x.dtype)
    if len(sizes) != x.ndim or any(map(operator.gt, sizes, x.shape)):
        raise Error(f"a slice of shape {sizes} does not fit in {type}")
    starts = list(start_indices) if np.iterable(start_indices) else None
    if starts is None or len(starts) != x.ndim:
        raise Error(f"a slice of {type} needs a sequence of {x.ndim} starts, not {start_indices!r}")
    starts = [as_integer_scalar(start, "the start of a slice") for start in starts]
    return list(
        map(clamp_start, starts, x.shape, sizes, judge(np.broadcast_to, wraps, x.ndim).tolist())
    )


def _window(starts: list[int], sizes: Shape) -> tuple[Any, ...]:
    return (*[slice(start, start + size) for start, size in zip(starts, sizes, strict=True)], ...)


def dynamic_slice(
    operand: object,
    start_indices: Any,
    slice_sizes: Sequence[int],
    *,
    allow_negative_indices: Any = True,
) -> Any:
    """The block of shape `slice_sizes` at `start_indices`, which are wrapped and then clamped."""
    x = lift(operand) if active_trace() else as_constant(operand)
    sizes = as_shape(slice_sizes)
    starts = _starts(x, start_indices, sizes, allow_negative_indices)
    if isinstance(x, Tracer):
        return extract_slice(x, starts, sizes)
    return x[_window(starts, sizes)].copy()


def dynamic_update_slice(
    operand: object, update: object, start_indices: Any, *, allow_negative_indices: Any = True
) -> Any:
    """A copy of `operand` with `update` at `start_indices`, which are wrapped and then clamped."""
    convert: Any = lift if active_trace() else as_constant
    x, block = convert(operand), convert(update)
    # In `check`'s reference one of the two may have been widened.
    if block.dtype != x.dtype and (active_trace() or not active_reference()):
        raise Error(
            f"an update of {format_type(x.shape, x.dtype)} must have its dtype, not {block.dtype}; "
            "use astype"
        )
    starts = _starts(x, start_indices, block.shape, allow_negative_indices)
    if isinstance(x, Tracer):
        return insert_slice(x, block, starts)
    result = x.copy()
    result[_window(starts, block.shape)] = block
    return result
