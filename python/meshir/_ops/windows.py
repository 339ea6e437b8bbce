"""Reads and updates windows whose starts are known only at run time, as StableHLO does."""

import functools
import operator
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from meshir._core.types import BOOL, INT64, Number, Shape, bounds_of
from meshir._ops import kernels
from meshir._ops.constants import full, iota
from meshir._ops.elementwise import broadcast_loops, map_elements
from meshir._ops.lookups import lookup
from meshir._ops.scalar import Combiner, Scalar, index_constant, loop_index
from meshir._ops.shapes import with_shape
from meshir._ops.slices import clamp_start, extract_slice, insert_slice, slice_along
from meshir._ops.structured import accumulate, generic
from meshir._ops.tracer import Tracer


class WindowDims(NamedTuple):
    """How the dimensions of an operand, its indices and the windows correspond.

    The last dimension of the indices holds the start of one window.
    """

    # Those of the windows' tensor that lie within a window.
    window: Shape
    # Those of the operand along which a window has size 1 and no dimension.
    collapsed: Shape
    # Those of the operand that the entries of a start refer to.
    indexed: Shape
    # Those of the operand and of the indices that pair up.
    operand_batch: Shape = ()
    index_batch: Shape = ()


def _both(a: Tracer, b: Tracer) -> Tracer:
    return map_elements(operator.and_, [a, b], BOOL)


def _starts(indices: Tracer, dims: Shape, room: Sequence[int]) -> dict[int, tuple[Tracer, Tracer]]:
    """By dimension, where windows start once clamped, and whether they started there anyway."""

    def clamp(position: int, most: float) -> tuple[Tracer, Tracer]:
        given = with_shape(slice_along(indices, indices.ndim - 1, position, 1), indices.shape[:-1])
        clamped = map_elements(lambda start: start.maximum(0).minimum(most), [given], given.dtype)
        return clamped, map_elements(operator.eq, [clamped, given], BOOL)

    _, greatest = bounds_of(indices.dtype)
    return {dim: clamp(position, min(room[dim], greatest)) for position, dim in enumerate(dims)}


def gather(
    x: Tracer, indices: Tracer, dims: WindowDims, slice_sizes: Shape, fill: Number | None = None
) -> Tracer:
    """The windows of `x`. One that does not fit holds `fill`, or without that is clamped."""
    dropped = (*dims.collapsed, *dims.operand_batch)
    kept = [dim for dim in range(x.ndim) if dim not in dropped]
    rank = len(kept) + indices.ndim - 1
    batch = tuple(loop for loop in range(rank) if loop not in dims.window)
    # The loop of the result that runs along each dimension of `x`, if one does.
    loops = dict(zip(kept, dims.window, strict=True))
    sizes = {loops[dim]: slice_sizes[dim] for dim in kept}
    sizes.update(zip(batch, indices.shape, strict=False))
    shape = tuple(sizes[loop] for loop in range(rank))
    batching = zip(dims.operand_batch, dims.index_batch, strict=True)
    loops |= {dim: batch[own] for dim, own in batching}
    room = np.subtract(x.shape, slice_sizes).tolist()
    starts = _starts(indices, dims.indexed, room)

    def element(*elements: Scalar) -> Scalar:
        at = {dim: loop_index(loop) for dim, loop in loops.items()}
        for dim, start in zip(starts, elements, strict=True):
            # A window that spans its dimension follows its loop, and so keeps its sharding.
            if room[dim]:
                offset = start.cast(INT64) + Scalar.position(loops[dim]) if dim in loops else start
                at[dim] = offset.to_index()
        where = [at[dim] if dim in at else index_constant(0) for dim in range(x.ndim)]
        return Scalar.extract(x.value, x.dtype, *where)

    clamped = [start for start, _ in starts.values()]
    result = generic(element, clamped, [batch] * len(starts), shape, x.dtype)
    if fill is None or not starts:
        return result
    fits = functools.reduce(_both, [fits for _, fits in starts.values()])
    fits = with_shape(fits, tuple(size if i in batch else 1 for i, size in enumerate(shape)))
    maps = [broadcast_loops(fits.shape, shape), tuple(range(rank))]
    return generic(lambda fit, found: fit.select(found, fill), [fits, result], maps, shape, x.dtype)


class _Scatter:
    """Where the updates of one scatter go."""

    def __init__(
        self, x: Tracer, indices: Tracer, updates: Tracer, dims: WindowDims, clamps: bool
    ) -> None:
        dropped = (*dims.collapsed, *dims.operand_batch)
        kept = [dim for dim in range(x.ndim) if dim not in dropped]
        self.windows = dict(zip(kept, dims.window, strict=True))
        self.batch = [dim for dim in range(updates.ndim) if dim not in dims.window]
        pairs = zip(dims.operand_batch, dims.index_batch, strict=True)
        self.batching = {dim: self.batch[own] for dim, own in pairs}
        self.extents = [
            updates.shape[self.windows[dim]] if dim in self.windows else 1 for dim in range(x.ndim)
        ]
        self.room = np.subtract(x.shape, self.extents).tolist()
        starts = _starts(indices, dims.indexed, self.room)
        self.starts = {dim: start for dim, (start, _) in starts.items() if self.room[dim]}
        # For each window, whether it is kept.
        conditions = [] if clamps else [fits for _, fits in starts.values()]
        self.fits = functools.reduce(_both, conditions, full(indices.shape[:-1], True, BOOL))

    @property
    def has_one_window(self) -> bool:
        """For each example, if there are batching dimensions."""
        return len(self.batch) == len(self.batching)

    def update_window(self, x: Tracer, updates: Tracer, combine: Combiner) -> Tracer:
        """Where there is one window, each element of `x` meets at most one update."""
        if self.batching:
            return self._update_each_example(x, updates, combine)
        sizes = enumerate(zip(x.shape, self.extents, strict=True))
        at = [clamp_start(self.starts.get(dim, 0), size, extent) for dim, (size, extent) in sizes]
        old = extract_slice(x, at, tuple(self.extents))
        new = map_elements(combine, [old, with_shape(updates, old.shape)], x.dtype)
        return insert_slice(x, map_elements(Scalar.select, [self.fits, new, old], x.dtype), at)

    def _update_each_example(self, x: Tracer, updates: Tracer, combine: Combiner) -> Tracer:
        def element(old: Scalar, is_hit: Scalar, *starts: Scalar) -> Scalar:
            offsets = dict(zip(self.starts, starts, strict=True))
            at = {own: loop_index(dim) for dim, own in (self.windows | self.batching).items()}
            for dim, extent in enumerate(self.extents):
                if self.room[dim] and dim not in self.batching:
                    place = Scalar.position(dim) - (
                        offsets[dim].cast(INT64) if dim in offsets else 0
                    )
                    is_hit &= (place >= 0) & (place < extent)
                    if dim in self.windows:
                        at[self.windows[dim]] = is_hit.select(place, 0).to_index()
            update = Scalar.extract(
                updates.value, x.dtype, *map(at.__getitem__, range(updates.ndim))
            )
            return is_hit.select(combine(old, update), old)

        examples = tuple(sorted(self.batching, key=self.batching.__getitem__))
        maps = [tuple(range(x.ndim))] + [examples] * (1 + len(self.starts))
        return generic(element, [x, self.fits, *self.starts.values()], maps, x.shape, x.dtype)

    def reduce(self, x: Tracer, updates: Tracer, combine: Combiner, identity: Number) -> Tracer:
        """Reduces over all updates for each element of `x`, so that any dimension can be split."""
        # A dimension of `updates` shares the loop of the dimension of `x` that it spans, if any.
        shared = {own: dim for dim, own in self.windows.items() if not self.room[dim]}
        shared |= {own: dim for dim, own in self.batching.items()}
        others = iter(range(x.ndim, x.ndim + updates.ndim))
        loops = tuple(shared[dim] if dim in shared else next(others) for dim in range(updates.ndim))

        def body(update: Scalar, is_hit: Scalar, *rest: Scalar) -> Scalar:
            offsets = dict(zip(self.starts, rest, strict=False))
            for dim in sorted(set(range(x.ndim)) - set(shared.values())):
                inside = Scalar.position(loops[self.windows[dim]]) if dim in self.windows else 0
                start = offsets[dim].cast(INT64) if dim in offsets else 0
                is_hit &= Scalar.position(dim) - inside == start
            return combine(rest[-1], is_hit.select(update, identity))

        maps = [loops] + [tuple(loops[dim] for dim in self.batch)] * (1 + len(self.starts))
        return accumulate(body, [updates, self.fits, *self.starts.values()], maps, x)


def scatter(
    x: Tracer,
    indices: Tracer,
    updates: Tracer,
    dims: WindowDims,
    combine: Combiner | None = None,
    identity: Number = 0,
    clamps: bool = False,
) -> Tracer:
    """Combines the windows of `x` with `updates`, which have its dtype.

    Without `combine`, the last update of an element replaces it. A window that does not fit is
    clamped, or else dropped.
    """
    if 0 in (x.size, updates.size):
        return x
    targets = _Scatter(x, indices, updates, dims, clamps)
    if targets.has_one_window:
        return targets.update_window(x, updates, combine or (lambda _, update: update))
    if combine:
        return targets.reduce(x, updates, combine, identity)
    order = with_shape(iota((updates.size,), 0, INT64), updates.shape)
    last = targets.reduce(full(x.shape, -1, INT64), order, kernels.maximum, -1)
    is_kept = map_elements(lambda position: position < 0, [last], BOOL)
    new = lookup(with_shape(updates, (updates.size,)), {0: last}, last.shape, 0)
    return map_elements(Scalar.select, [is_kept, x, new], x.dtype)
