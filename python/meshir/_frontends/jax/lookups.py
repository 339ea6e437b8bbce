"""Primitives that read or write at computed indices. Out of range, they do as JAX does."""

import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from meshir._core.errors import Error
from meshir._core.types import DType, is_float, widened
from meshir._frontends import numpy as traced
from meshir._ops import kernels
from meshir._ops.primitives import Shape, accumulate, elementwise, full, generic, iota, lift
from meshir._ops.scalar import BOOL, INT64, Scalar, index_constant, loop_index
from meshir._ops.tracer import Tracer

Combiner = Callable[[Scalar, Scalar], Scalar]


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
    room = np.subtract(x.shape, slice_sizes).tolist()
    starts = _starts(indices, numbers.start_index_map, room)

    def element(*elements: Scalar) -> Scalar:
        at = {dim: loop_index(loop) for dim, loop in loops.items()}
        for dim, start in zip(starts, elements, strict=True):
            # A window that spans its dimension follows its loop, and so keeps its sharding.
            if room[dim]:
                offset = start.cast(INT64) + _position(loops[dim]) if dim in loops else start
                at[dim] = offset.to_index()
        where = [at[dim] if dim in at else index_constant(0) for dim in range(x.ndim)]
        return Scalar.extract(x.value, x.dtype, *where)

    clamped = [start for start, _ in starts.values()]
    result = generic(element, clamped, [batch] * len(starts), shape, x.dtype)
    if mode.name != "FILL_OR_DROP" or not starts:
        return result
    fits = functools.reduce(np.logical_and, [fits for _, fits in starts.values()])
    return np.where(np.expand_dims(fits, numbers.offset_dims), result, x.dtype.type(fill_value))


class _Scatter:
    """Where the updates of one scatter go."""

    def __init__(self, x: Any, indices: Tracer, updates: Any, numbers: Any, mode: Any) -> None:
        dropped = (*numbers.inserted_window_dims, *numbers.operand_batching_dims)
        kept = [dim for dim in range(x.ndim) if dim not in dropped]
        self.windows = dict(zip(kept, numbers.update_window_dims, strict=True))
        self.batch = [dim for dim in range(updates.ndim) if dim not in numbers.update_window_dims]
        pairs = zip(
            numbers.operand_batching_dims, numbers.scatter_indices_batching_dims, strict=True
        )
        self.batching = {dim: self.batch[own] for dim, own in pairs}
        self.extents = [
            updates.shape[self.windows[dim]] if dim in self.windows else 1 for dim in range(x.ndim)
        ]
        self.room = np.subtract(x.shape, self.extents).tolist()
        starts = _starts(indices, numbers.scatter_dims_to_operand_dims, self.room)
        self.starts = {dim: start for dim, (start, _) in starts.items() if self.room[dim]}
        # For each window, whether it is kept.
        conditions = [] if mode.name == "CLIP" else [fits for _, fits in starts.values()]
        self.fits = functools.reduce(
            operator.and_, conditions, full(indices.shape[:-1], True, BOOL)
        )

    @property
    def has_one_window(self) -> bool:
        """For each example, if there are batching dimensions."""
        return len(self.batch) == len(self.batching)

    def update_window(self, x: Tracer, updates: Tracer, combine: Combiner) -> Tracer:
        """Where there is one window, each element of `x` meets at most one update."""
        if self.batching:
            return self._update_each_example(x, updates, combine)
        at = [self.starts.get(dim, 0) for dim in range(x.ndim)]
        old = traced.dynamic_slice(x, at, self.extents)
        new = elementwise(combine, [old, updates.reshape(self.extents)], x.dtype)
        return traced.dynamic_update_slice(x, np.where(self.fits, new, old), at)

    def _update_each_example(self, x: Tracer, updates: Tracer, combine: Combiner) -> Tracer:
        def element(old: Scalar, is_hit: Scalar, *starts: Scalar) -> Scalar:
            offsets = dict(zip(self.starts, starts, strict=True))
            at = {own: loop_index(dim) for dim, own in (self.windows | self.batching).items()}
            for dim, extent in enumerate(self.extents):
                if self.room[dim] and dim not in self.batching:
                    place = _position(dim) - (offsets[dim].cast(INT64) if dim in offsets else 0)
                    is_hit &= (place >= 0) & (place < extent)
                    if dim in self.windows:
                        at[self.windows[dim]] = is_hit.select(place, 0).to_index()
            update = Scalar.extract(updates.value, x.dtype, *map(at.get, range(updates.ndim)))
            return is_hit.select(combine(old, update), old)

        examples = tuple(sorted(self.batching, key=self.batching.__getitem__))
        maps = [tuple(range(x.ndim))] + [examples] * (1 + len(self.starts))
        return generic(element, [x, self.fits, *self.starts.values()], maps, x.shape, x.dtype)

    def reduce(self, x: Tracer, updates: Tracer, combine: Combiner, identity: Any) -> Tracer:
        """Reduces over all updates for each element of `x`, so that any dimension can be split."""
        # A dimension of `updates` shares the loop of the dimension of `x` that it spans, if any.
        shared = {own: dim for dim, own in self.windows.items() if not self.room[dim]}
        shared |= {own: dim for dim, own in self.batching.items()}
        others = iter(range(x.ndim, x.ndim + updates.ndim))
        loops = tuple(shared[dim] if dim in shared else next(others) for dim in range(updates.ndim))

        def body(update: Scalar, is_hit: Scalar, *rest: Scalar) -> Scalar:
            offsets = dict(zip(self.starts, rest, strict=False))
            for dim in sorted(set(range(x.ndim)) - set(shared.values())):
                inside = _position(loops[self.windows[dim]]) if dim in self.windows else 0
                start = offsets[dim].cast(INT64) if dim in offsets else 0
                is_hit &= _position(dim) - inside == start
            return combine(rest[-1], is_hit.select(update, identity))

        maps = [loops] + [tuple(loops[dim] for dim in self.batch)] * (1 + len(self.starts))
        return accumulate(body, [updates, self.fits, *self.starts.values()], maps, x)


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
        scatter = _Scatter(x, indices, updates, dimension_numbers, mode)
        if scatter.has_one_window:
            return scatter.update_window(x, updates, combine)
        return scatter.reduce(x, updates, combine, identity(dtype))

    return rule


_scatter_add = _scatter_with(kernels.add, lambda _: 0)


def _scatter(
    x: Any,
    indices: Any,
    updates: Any,
    *,
    update_jaxpr: Any,
    dimension_numbers: Any,
    mode: Any,
    **_: Any,
) -> Any:
    """Of the updates that hit one element, the last wins."""
    if update_jaxpr is not None:
        raise Error("a scatter that applies a function is not supported; use .at[...].set")
    if 0 in (x.size, updates.size):
        return x
    scatter = _Scatter(x, indices, updates, dimension_numbers, mode)
    if scatter.has_one_window:
        return scatter.update_window(lift(x), lift(updates), lambda _, update: update)
    order = iota((updates.size,), 0, INT64).reshape(updates.shape)
    last: Any = scatter.reduce(full(x.shape, -1, INT64), order, kernels.maximum, -1)
    return np.where(last < 0, x, lift(updates).ravel()[last])


RULES: dict[str, Callable[..., Any]] = {
    "gather": _gather,
    "scatter": _scatter,
    "scatter-add": _scatter_add,
    "scatter-sub": lambda x, at, updates, **rest: _scatter_add(x, at, -updates, **rest),
    "scatter-mul": _scatter_with(kernels.multiply, lambda _: 1),
    "scatter-max": _scatter_with(kernels.maximum, lambda dtype: _extremes(dtype)[0]),
    "scatter-min": _scatter_with(kernels.minimum, lambda dtype: _extremes(dtype)[1]),
    # JAX has wrapped negative starts already, and clamps those that still are.
    "dynamic_slice": lambda x, *starts, slice_sizes, **_: traced.dynamic_slice(
        x, starts, slice_sizes, allow_negative_indices=False
    ),
    "dynamic_update_slice": lambda x, update, *starts, **_: traced.dynamic_update_slice(
        x, update, starts, allow_negative_indices=False
    ),
}
