"""Primitives that read or write at computed indices. Out of range, they do as JAX does."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from meshir import _trace
from meshir._errors import Error
from meshir._trace import kernels
from meshir._trace.primitives import Shape, accumulate, full, generic, iota, lift
from meshir._trace.scalar import INT64, Scalar, index_constant, loop_index
from meshir._trace.tracer import Tracer
from meshir._types import DType, is_float, widened


def _starts(indices: Tracer, dims: Sequence[int], room: Sequence[int]) -> dict[int, Any]:
    """By dimension, where windows start once clamped, and whether they started there anyway."""
    found = {}
    for position, dim in enumerate(dims):
        given = indices[..., position]
        clamped: Any = np.clip(given, 0, room[dim])
        found[dim] = clamped, clamped == given
    return found


def _position(loop: int) -> Scalar:
    return Scalar.from_index(loop_index(loop))


def _gather(
    x: Any,
    indices: Tracer,
    *,
    dimension_numbers: Any,
    slice_sizes: Shape,
    mode: Any,
    fill_value: Any,
    **_: Any,
) -> Any:
    x, numbers = lift(x), dimension_numbers
    dropped = (*numbers.collapsed_slice_dims, *numbers.operand_batching_dims)
    kept = [dim for dim in range(x.ndim) if dim not in dropped]
    rank = len(kept) + indices.ndim - 1
    batch = tuple(loop for loop in range(rank) if loop not in numbers.offset_dims)
    # The loop of the result that runs along each dimension of `x`, if one does.
    loops = dict(zip(kept, numbers.offset_dims, strict=True))
    sizes = {loops[dim]: slice_sizes[dim] for dim in kept}
    sizes.update(zip(batch, indices.shape, strict=False))
    shape = tuple(sizes[loop] for loop in range(rank))
    batching = zip(numbers.operand_batching_dims, numbers.start_indices_batching_dims, strict=True)
    loops |= {dim: batch[own] for dim, own in batching}
    starts = _starts(indices, numbers.start_index_map, np.subtract(x.shape, slice_sizes).tolist())

    def element(*elements: Scalar) -> Scalar:
        at = {dim: loop_index(loop) for dim, loop in loops.items()}
        for dim, start in zip(starts, elements, strict=True):
            at[dim] = (
                start.cast(INT64) + _position(loops[dim]) if dim in loops else start
            ).to_index()
        where = [at[dim] if dim in at else index_constant(0) for dim in range(x.ndim)]
        return Scalar.extract(x.value, x.dtype, *where)

    clamped = [start for start, _ in starts.values()]
    result = generic(element, clamped, [batch] * len(starts), shape, x.dtype)
    if mode.name != "FILL_OR_DROP" or not starts:
        return result
    fits = functools.reduce(np.logical_and, [fits for _, fits in starts.values()])
    return np.where(np.expand_dims(fits, numbers.offset_dims), result, x.dtype.type(fill_value))


def _combine_at(
    x: Tracer,
    indices: Tracer,
    updates: Tracer,
    numbers: Any,
    mode: Any,
    combine: Callable[[Scalar, Scalar], Scalar],
    identity: Any,
) -> Tracer:
    """Reduces over all updates for each element of `x`, so that any dimension can be split."""
    dropped = (*numbers.inserted_window_dims, *numbers.operand_batching_dims)
    kept = [dim for dim in range(x.ndim) if dim not in dropped]
    windows = dict(zip(kept, numbers.update_window_dims, strict=True))
    batch = [dim for dim in range(updates.ndim) if dim not in numbers.update_window_dims]
    extents = [updates.shape[windows[dim]] if dim in windows else 1 for dim in range(x.ndim)]
    room = np.subtract(x.shape, extents).tolist()
    starts = {
        # A window that starts at the end matches nothing.
        dim: start if mode.name == "CLIP" else np.where(fits, lift(start, INT64), x.shape[dim])
        for dim, (start, fits) in _starts(
            indices, numbers.scatter_dims_to_operand_dims, room
        ).items()
    }

    # A dimension of `updates` shares the loop of the dimension of `x` that it spans, if any.
    shared = {own: dim for dim, own in windows.items() if not room[dim] and dim not in starts}
    batching = zip(
        numbers.scatter_indices_batching_dims, numbers.operand_batching_dims, strict=True
    )
    shared |= {batch[own]: dim for own, dim in batching}
    reductions = iter(range(x.ndim, x.ndim + updates.ndim))
    loops = tuple(shared[dim] if dim in shared else next(reductions) for dim in range(updates.ndim))

    def body(update: Scalar, *rest: Scalar) -> Scalar:
        offsets = dict(zip(starts, rest, strict=False))
        for dim in sorted(set(range(x.ndim)) - set(shared.values())):
            place = _position(dim) - (_position(loops[windows[dim]]) if dim in windows else 0)
            is_hit = place == (offsets[dim].cast(INT64) if dim in offsets else 0)
            update = is_hit.select(update, identity)
        return combine(rest[-1], update)

    maps = [loops] + [tuple(loops[dim] for dim in batch)] * len(starts)
    inputs: list[Any] = [updates, *starts.values()]
    return accumulate(body, inputs, maps, x)


def _extremes(dtype: DType) -> tuple[Any, Any]:
    if dtype.kind in "iu":
        return np.iinfo(dtype).min, np.iinfo(dtype).max
    return (-np.inf, np.inf) if is_float(dtype) else (False, True)


def _scatter_with(combine: Any, identity: Callable[[DType], Any]) -> Callable[..., Any]:
    def rule(
        x: Any, indices: Any, updates: Any, *, dimension_numbers: Any, mode: Any, **_: Any
    ) -> Any:
        if 0 in (x.size, updates.size):
            return x
        dtype = widened(x.dtype)
        x, updates = lift(x, dtype), lift(updates, dtype)
        return _combine_at(x, indices, updates, dimension_numbers, mode, combine, identity(dtype))

    return rule


_scatter_add = _scatter_with(kernels.add, lambda _: 0)
_scatter_max = _scatter_with(kernels.maximum, lambda dtype: _extremes(dtype)[0])


def _scatter(x: Any, indices: Any, updates: Any, *, update_jaxpr: Any, **parameters: Any) -> Any:
    """Of the updates that hit one element, the last wins."""
    if update_jaxpr is not None:
        raise Error("a scatter that applies a function is not supported; use .at[...].set")
    if 0 in (x.size, updates.size):
        return x
    order = iota((updates.size,), 0, INT64).reshape(updates.shape)
    last = _scatter_max(full(x.shape, -1, INT64), indices, order, **parameters)
    return np.where(last < 0, x, lift(updates).ravel()[last])


def _unwrapped(starts: Sequence[Any]) -> list[Any]:
    """JAX has wrapped negative starts already, and clamps those that still are."""
    return [np.maximum(start, 0) for start in starts]


RULES: dict[str, Callable[..., Any]] = {
    "gather": _gather,
    "scatter": _scatter,
    "scatter-add": _scatter_add,
    "scatter-sub": lambda x, at, updates, **rest: _scatter_add(x, at, -updates, **rest),
    "scatter-mul": _scatter_with(kernels.multiply, lambda _: 1),
    "scatter-max": _scatter_max,
    "scatter-min": _scatter_with(kernels.minimum, lambda dtype: _extremes(dtype)[1]),
    "dynamic_slice": lambda x, *starts, slice_sizes, **_: _trace.dynamic_slice(
        x, _unwrapped(starts), slice_sizes
    ),
    "dynamic_update_slice": lambda x, update, *starts, **_: _trace.dynamic_update_slice(
        x, update, _unwrapped(starts)
    ),
}
