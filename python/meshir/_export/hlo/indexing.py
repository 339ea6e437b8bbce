"""Reads and writes a table at computed positions, as one slice, gather or scatter."""

import functools
import math
import operator
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jax.extend.mlir.dialects import stablehlo

from meshir._core.types import BOOL, INT64, is_float
from meshir._export.hlo import reductions
from meshir._export.hlo.shapes import concatenate, iota, reshape, slice_box, update_box
from meshir._export.hlo.values import (
    Sizes,
    Value,
    common_sizes,
    create,
    define,
    full,
    move,
    scalar,
    select,
    spread,
    unsigned,
)


class Run(NamedTuple):
    """The positions from 0 to `size`, along `label`."""

    label: int
    size: int


# Where a dimension is accessed: at int64 positions, or in order.
Index = Value | Run


def positions(index: Index) -> Value:
    return iota(*index) if isinstance(index, Run) else index


def is_inside(index: Value, size: int) -> Value:
    return unsigned(index) < size


def clamp(index: Value, size: int) -> Value:
    """The nearest position inside."""
    return index if is_inside(index, size).number else index.minimum(size - 1).maximum(0)


class _Access:
    """Sorts a table's dimensions into those that are taken whole and those that are indexed."""

    def __init__(self, table: Value, indices: Sequence[Index]) -> None:
        labels = [(i.label,) if isinstance(i, Run) else i.labels for i in indices]
        uses = [label for each in labels for label in each]
        # By dimension: the label of each whole one, and the positions along each other.
        self.whole: dict[int, int] = {}
        self.indexed: dict[int, Value] = {}
        for dim, (index, size) in enumerate(zip(indices, table.shape, strict=True)):
            if isinstance(index, Run) and index.size == size and uses.count(index.label) == 1:
                self.whole[dim] = index.label
            else:
                self.indexed[dim] = positions(index)
        self.table = table
        self.window = {label: table.shape[dim] for dim, label in self.whole.items()}
        self.box = tuple(n if dim in self.whole else 1 for dim, n in enumerate(table.shape))
        self.points = common_sizes(list(self.indexed.values()))

    def is_inside(self) -> Value:
        tests = [is_inside(i, self.table.shape[dim]) for dim, i in self.indexed.items()]
        return functools.reduce(operator.and_, tests) if tests else scalar(True, BOOL)

    def starts(self) -> list[Value]:
        """For one point. XLA would clamp them too, but not once it has merged two slices."""
        starts = [scalar(0, INT64)] * len(self.box)
        for dim, index in self.indexed.items():
            starts[dim] = clamp(reshape(index, ()), self.table.shape[dim])
        return starts

    def vectors(self, points: Sizes) -> Value:
        """A last dimension holds each point's positions."""
        shape = (*points.values(), 1)
        columns = [reshape(spread(index, points), shape) for index in self.indexed.values()]
        return concatenate(columns, len(points))


def read(table: Value, indices: Sequence[Index], fill: Value | None = None) -> Value:
    """The result has the labels of `indices`. Outside the table it is `fill`, or any element."""
    access = _Access(table, indices)
    sizes = access.points | access.window
    if 0 in table.shape or 0 in sizes.values():
        return full(sizes, 0, table.dtype) if fill is None else spread(fill, sizes)
    if access.points:
        numbers = stablehlo.GatherDimensionNumbers.get(
            offset_dims=list(range(len(access.points), len(sizes))),
            collapsed_slice_dims=list(access.indexed),
            operand_batching_dims=[],
            start_indices_batching_dims=[],
            start_index_map=list(access.indexed),
            index_vector_dim=len(access.points),
        )
        shape, vectors = tuple(sizes.values()), access.vectors(access.points)
        found = move(
            "gather", table, shape, vectors, dimension_numbers=numbers, slice_sizes=access.box
        )
    elif access.indexed:
        found = reshape(slice_box(table, access.starts(), access.box), list(sizes.values()))
    else:
        return table.labelled(tuple(sizes))
    found = found.labelled(tuple(sizes))
    return found if fill is None else select(access.is_inside(), found, fill)


def _write_box(access: _Access, updates: Value, kind: str | None) -> Value:
    starts = access.starts()
    old, new = slice_box(access.table, starts, access.box), reshape(updates, access.box)
    new = reductions.combine(kind, old, new) if kind else new
    return update_box(access.table, select(reshape(access.is_inside(), ()), new, old), starts)


def _scatter(access: _Access, points: Sizes, updates: Value, kind: str | None) -> Value:
    table, rank = access.table, len(points)
    numbers = stablehlo.ScatterDimensionNumbers.get(
        update_window_dims=list(range(rank, rank + len(access.window))),
        inserted_window_dims=list(access.indexed),
        input_batching_dims=[],
        scatter_indices_batching_dims=[],
        scattered_dims_to_operand_dims=list(access.indexed),
        index_vector_dim=rank,
    )
    operands = [table, access.vectors(points), spread(updates, {**points, **access.window})]
    op, (result,) = create(
        "scatter", operands, [(table.shape, table.dtype)], 1, scatter_dimension_numbers=numbers
    )
    if kind:
        reductions.define_combiner(op, kind, table.dtype)
    else:
        define(op.regions[0], [table.dtype] * 2, lambda old, new: new)
    return result


def _drop_overwritten(access: _Access, points: Sizes) -> None:
    """A scatter may keep any of the writes to one place, so all but the last are sent outside."""
    count = math.prod(points.values())
    dtype = np.dtype(np.int32) if count < 2**31 else INT64
    order = reshape(iota(0, count, dtype), list(points.values())).labelled(tuple(points))
    places = list(access.indexed.values())
    latest = full(tuple(access.table.shape[dim] for dim in access.indexed), -1, dtype)
    latest = _scatter(_Access(latest, places), points, order, "max")
    first = next(iter(access.indexed))
    access.indexed[first] = select(read(latest, places) == order, places[0], -1)


def write(
    table: Value,
    indices: Sequence[Index],
    updates: Value,
    kind: str | None = None,
    are_distinct: bool = False,
) -> Value:
    """Replaces elements, or combines them by `kind`, in row-major order of the sorted labels.

    A position outside the table is skipped.
    """
    access = _Access(table, indices)
    labels = sorted((access.points | updates.sizes).items())
    points = {label: size for label, size in labels if label not in access.window}
    if 0 in table.shape or 0 in points.values():
        return table
    if not (kind or points or access.indexed):
        return spread(updates, access.window).labelled()
    # Widening a table of floats would cost more than the update.
    if kind and not is_float(table.dtype):
        _, access.table = reductions.operand_for(kind, table)
        kind, updates = reductions.operand_for(kind, updates)
    if math.prod(points.values()) == 1:
        written = _write_box(access, spread(updates, points | access.window), kind)
    elif not access.indexed:
        # A scatter needs a dimension to index.
        row = reshape(access.table, (1, *table.shape))
        written = reshape(write(row, [scalar(0, INT64), *indices], updates, kind), table.shape)
    else:
        if not (kind or are_distinct):
            _drop_overwritten(access, points)
        written = _scatter(access, points, updates, kind)
    return reductions.result_as(written, table.dtype)
