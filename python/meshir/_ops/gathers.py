"""Lookups and updates that are described as StableHLO's gather and scatter are."""

from typing import NamedTuple

import numpy as np

from meshir._core.types import INT64, Number, Shape, bounds_of
from meshir._ops.combiners import Reduction
from meshir._ops.elementwise import map_elements
from meshir._ops.indexing import Index, Selection, index_dtype, lookup, update
from meshir._ops.scalar import Scalar
from meshir._ops.shapes import with_shape
from meshir._ops.slices import slice_along
from meshir._ops.tracer import Tracer


class WindowDims(NamedTuple):
    """How the dimensions of an operand, its indices and the windows correspond."""

    # Those of the windows' tensor that lie within a window.
    window: Shape
    # Those of the operand along which a window has size 1 and no dimension.
    collapsed: Shape
    # Those of the operand that the entries of a start refer to.
    indexed: Shape
    # Those of the operand and of the indices that pair up.
    operand_batch: Shape = ()
    index_batch: Shape = ()
    # That of the indices which holds one start. It may be one past the last, which has size 1.
    index_vector: int = -1


class _Windows:
    """The windows of an operand, one for each start."""

    def __init__(self, operand: Shape, indices: Tracer, dims: WindowDims) -> None:
        if dims.index_vector == indices.ndim:
            vector, self.counts, entries = indices.ndim, indices.shape, [indices]
        else:
            vector = dims.index_vector % indices.ndim
            self.counts = (*indices.shape[:vector], *indices.shape[vector + 1 :])
            parts = [slice_along(indices, vector, i, 1) for i in range(len(dims.indexed))]
            entries = [with_shape(part, self.counts) for part in parts]
        self.operand = operand
        self.starts = dict(zip(dims.indexed, entries, strict=True))
        self.rank = len(dims.window) + len(self.counts)
        self.batch = tuple(dim for dim in range(self.rank) if dim not in dims.window)
        dropped = (*dims.collapsed, *dims.operand_batch)
        kept = [dim for dim in range(len(operand)) if dim not in dropped]
        # By dimension of the operand, that of the windows' tensor which runs along it.
        self.inside = dict(zip(kept, dims.window, strict=True))
        pairs = zip(dims.operand_batch, dims.index_batch, strict=True)
        self.batching = {dim: self.batch[own - (own > vector)] for dim, own in pairs}

    def select(self, shape: Shape, clamps: bool) -> Selection:
        """A window that does not fit is clamped, or else lies wholly outside the operand."""
        room = {
            dim: size - (shape[self.inside[dim]] if dim in self.inside else 1)
            for dim, size in enumerate(self.operand)
            if dim not in self.batching
        }
        indices: dict[int, Index] = {dim: np.zeros((), INT64) for dim in room}
        if clamps:
            indices |= {d: _clamp(x, room[d]) for d, x in self.starts.items() if room[d] > 0}
        else:
            indices |= self._drop_misfits(room)
        return Selection(shape, indices, self.batch, self.inside | self.batching)

    def _drop_misfits(self, room: dict[int, int]) -> dict[int, Tracer]:
        # A window that spans a dimension needs no index there, and so keeps its sharding.
        moving = {d: x for d, x in self.starts.items() if room[d] or d not in self.inside}
        # Where a window has size 1, the op itself drops it.
        wide = [dim for dim in self.starts if dim in self.inside]
        if not wide:
            return moving
        carrier = next(iter(moving or wide))
        given, outside = self.starts[carrier], self.operand[carrier]
        dtype = index_dtype(given, outside)

        def start_or_outside(start: Scalar, *checked: Scalar) -> Scalar:
            start = start.cast(dtype)
            for dim, other in zip(wide, map(lambda x: x.cast(INT64), checked), strict=True):
                start = ((other >= 0) & (other <= room[dim])).select(start, outside)
            return start

        operands = [given, *[self.starts[dim] for dim in wide]]
        return moving | {carrier: map_elements(start_or_outside, operands, dtype)}


def _clamp(start: Tracer, room: int) -> Tracer:
    most = min(room, bounds_of(start.dtype)[1])
    return map_elements(lambda first: first.maximum(0).minimum(most), [start], start.dtype)


def gather(
    x: Tracer, indices: Tracer, dims: WindowDims, slice_sizes: Shape, fill: Number | None = None
) -> Tracer:
    """The windows of `x`. One that does not fit holds `fill`, or without that is clamped."""
    windows = _Windows(x.shape, indices, dims)
    sizes = {own: slice_sizes[dim] for dim, own in windows.inside.items()}
    sizes.update(zip(windows.batch, windows.counts, strict=True))
    shape = tuple(sizes[dim] for dim in range(windows.rank))
    return lookup(x, windows.select(shape, clamps=fill is None), fill)


def scatter(
    x: Tracer,
    indices: Tracer,
    updates: Tracer,
    dims: WindowDims,
    reduction: Reduction | None = None,
    clamps: bool = False,
) -> Tracer:
    """Writes `updates` to the windows of `x`, or combines them. Both have one dtype.

    A window that does not fit is clamped, or else dropped.
    """
    return update(
        x, _Windows(x.shape, indices, dims).select(updates.shape, clamps), updates, reduction
    )
