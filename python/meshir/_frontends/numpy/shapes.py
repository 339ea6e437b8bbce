"""Functions that rearrange one array, or make one like it."""

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from meshir._core.errors import Error
from meshir._core.mesh import as_tuple
from meshir._core.types import as_dtype, check_limits, format_type
from meshir._frontends.numpy.judging import checking_arguments, hollow, judge, sample
from meshir._ops.context import i64_array, segment_sizes
from meshir._ops.primitives import (
    Shape,
    as_operand,
    broadcast_loops,
    check_fits,
    emit,
    full,
    generic,
    lift,
    permute,
)
from meshir._ops.scalar import Scalar, index_constant, index_op, loop_index
from meshir._ops.tracer import Tracer, implements
from meshir.mlir import ir


def as_shape(shape: Any) -> Shape:
    with checking_arguments():
        sizes = tuple(map(operator.index, as_tuple(shape)))
    if any(size < 0 for size in sizes):
        raise Error(f"a shape holds non-negative integers, not {sizes}")
    return sizes


def _groups(source: Shape, target: Shape) -> list[tuple[list[int], list[int]]]:
    """The shortest runs of dimensions with equal products. Spare units join the next run."""
    groups: list[tuple[list[int], list[int]]] = []
    i = j = 0
    while i < len(source) and j < len(target):
        left, right = [i], [j]
        have, want = source[i], target[j]
        while have != want:
            if have < want:
                left.append(i := i + 1)
                have *= source[i]
            else:
                right.append(j := j + 1)
                want *= target[j]
        groups.append((left, right))
        i, j = i + 1, j + 1
    if groups:
        groups[-1][0].extend(range(i, len(source)))
        groups[-1][1].extend(range(j, len(target)))
    return groups


def _reassociation(groups: Sequence[Sequence[int]]) -> ir.Attribute:
    i64 = ir.IntegerType.get_signless(64)
    return ir.ArrayAttr.get(
        [ir.ArrayAttr.get([ir.IntegerAttr.get(i64, i) for i in group]) for group in groups]
    )


def with_shape(x: Tracer, shape: Shape) -> Tracer:
    """Reshapes, merging no more dimensions than it must, so that the others keep their split."""
    if x.shape == shape:
        return x
    if x.size == 0:
        return full(shape, 0, x.dtype)
    groups = _groups(x.shape, shape)
    merged = tuple(math.prod(x.shape[i] for i in left) for left, _ in groups)
    if x.shape != merged:
        runs = _reassociation([left for left, _ in groups])
        x = emit("tensor.collapse_shape", [x.value], merged, x.dtype, reassociation=runs)
    if shape != merged:
        runs = _reassociation([right for _, right in groups])
        attributes = {"reassociation": runs, "static_output_shape": i64_array(shape)}
        x = emit("tensor.expand_shape", [x.value], shape, x.dtype, **attributes)
    return x


def _slice_attributes(starts: Sequence[Any], sizes: Shape, steps: Any) -> dict[str, ir.Attribute]:
    dynamic = ir.ShapedType.get_dynamic_stride_or_offset()
    return {
        "static_offsets": i64_array([s if isinstance(s, int) else dynamic for s in starts]),
        "static_sizes": i64_array(sizes),
        "static_strides": i64_array(steps or [1] * len(sizes)),
    }


def extract_slice(x: Tracer, starts: Sequence[Any], sizes: Shape, steps: Any = None) -> Tracer:
    """A start is an int or an `index` value, and must be in range."""
    if sizes == x.shape:
        return x
    if 0 in sizes:
        return full(sizes, 0, x.dtype)
    offsets = [start for start in starts if not isinstance(start, int)]
    attributes = _slice_attributes(starts, sizes, steps) | segment_sizes(1, len(offsets), 0, 0)
    return emit("tensor.extract_slice", [x.value, *offsets], sizes, x.dtype, **attributes)


def insert_slice(x: Tracer, update: Tracer, starts: Sequence[Any], steps: Any = None) -> Tracer:
    if update.shape == x.shape:
        return update
    if update.size == 0:
        return x
    offsets = [start for start in starts if not isinstance(start, int)]
    attributes = _slice_attributes(starts, update.shape, steps)
    attributes |= segment_sizes(1, 1, len(offsets), 0, 0)
    operands = [update.value, x.value, *offsets]
    return emit("tensor.insert_slice", operands, x.shape, x.dtype, **attributes)


def replaced(items: Sequence[Any], position: int, item: Any) -> tuple[Any, ...]:
    return (*items[:position], item, *items[position + 1 :])


def slice_along(x: Tracer, axis: int, start: Any, size: int) -> Tracer:
    return extract_slice(x, replaced([0] * x.ndim, axis, start), replaced(x.shape, axis, size))


@implements(np.shape)
def _shape(a: Tracer) -> Shape:
    return a.shape


@implements(np.ndim)
def _ndim(a: Tracer) -> int:
    return a.ndim


@implements(np.size)
def _size(a: Tracer, axis: Any = None) -> int:
    return judge(np.size, hollow(a), axis)


@implements(np.copy)
def _copy(a: Tracer) -> Tracer:
    return lift(a, a.dtype)


@implements(np.reshape)
def _reshape(a: Tracer, shape: Any, order: str = "C", *, copy: Any = None) -> Tracer:
    if order not in ("C", "F"):
        raise Error(f"a traced array is reshaped in order 'C' or 'F', not {order!r}")
    judge(np.asarray, np.empty(0), copy=copy)
    sizes = judge(hollow(a).reshape, shape).shape
    return with_shape(a, sizes) if order == "C" else with_shape(a.T, sizes[::-1]).T


@implements(np.ravel)
def _ravel(a: Tracer, order: str = "C") -> Tracer:
    return _reshape(a, -1, order)


@implements(np.expand_dims)
def _expand_dims(a: Tracer, axis: Any) -> Tracer:
    return with_shape(a, judge(np.expand_dims, hollow(a), axis).shape)


@implements(np.squeeze)
def _squeeze(a: Tracer, axis: Any = None) -> Tracer:
    return with_shape(a, judge(np.squeeze, hollow(a), axis).shape)


def _permute_as(function: Callable[..., Any], a: Tracer, *args: Any) -> Tracer:
    # The strides tell where each dimension went.
    numbered = np.lib.stride_tricks.as_strided(np.False_, [0] * a.ndim, range(a.ndim))
    return permute(a, judge(function, numbered, *args).strides)


@implements(np.transpose)
def _transpose(a: Tracer, axes: Any = None) -> Tracer:
    if axes is not None and len(as_tuple(axes)) != a.ndim:
        raise Error(f"transposing {format_type(a.shape, a.dtype)} takes {a.ndim} axes, not {axes}")
    return _permute_as(np.transpose, a, axes)


@implements(np.swapaxes)
def _swapaxes(a: Tracer, axis1: int, axis2: int) -> Tracer:
    return _permute_as(np.swapaxes, a, axis1, axis2)


@implements(np.matrix_transpose, np.linalg.matrix_transpose)
def _matrix_transpose(x: Tracer) -> Tracer:
    return _permute_as(np.matrix_transpose, x)


@implements(np.moveaxis)
def _moveaxis(a: Tracer, source: Any, destination: Any) -> Tracer:
    return _permute_as(np.moveaxis, a, source, destination)


@implements(np.broadcast_to)
def broadcast_to(array: Any, shape: Any, subok: bool = False) -> Tracer:
    x, sizes = lift(array), as_shape(shape)
    check_limits(sizes, x.dtype)
    pairs = zip(x.shape[::-1], sizes[::-1], strict=False)
    if x.ndim > len(sizes) or any(have not in (1, want) for have, want in pairs):
        raise Error(f"{format_type(x.shape, x.dtype)} cannot be broadcast to the shape {sizes}")
    if x.shape == sizes:
        return lift(x, x.dtype)
    return generic(lambda element: element, [x], [broadcast_loops(x.shape, sizes)], sizes, x.dtype)


def along(x: Tracer, axis: Any) -> tuple[Tracer, int]:
    """For `repeat`, `take` and the like: without an axis, or at rank 0, they see `x` as flat."""
    judge(np.take, sample(x), 0, axis)
    return (x.ravel(), 0) if axis is None or x.ndim == 0 else (x, operator.index(axis) % x.ndim)


@implements(np.repeat)
def _repeat(a: Any, repeats: Any, axis: Any = None) -> Any:
    x, axis = along(lift(a), axis)
    if np.ndim(as_operand(repeats)):
        return np.take(x, judge(np.arange(x.shape[axis]).repeat, repeats), axis)
    # NumPy converts the count in its own way, and an empty row costs nothing to repeat.
    count = judge(np.empty((1, 0)).repeat, repeats, 0).shape[0]
    shape = (*x.shape[: axis + 1], count, *x.shape[axis + 1 :])
    loops = tuple(loop for loop in range(len(shape)) if loop != axis + 1)
    copies = generic(lambda element: element, [x], [loops], shape, x.dtype)
    return with_shape(copies, replaced(x.shape, axis, shape[axis] * shape[axis + 1]))


def reindex(x: Tracer, source_of: Callable[[int, ir.Value], ir.Value]) -> Tracer:
    """Reads each element from the index that `source_of(axis, index)` gives along each axis."""

    def element() -> Scalar:
        return Scalar.extract(
            x.value, x.dtype, *[source_of(i, loop_index(i)) for i in range(x.ndim)]
        )

    return generic(element, [], [], x.shape, x.dtype)


@implements(np.flip)
def flip(m: Tracer, axis: Any = None) -> Tracer:
    with checking_arguments():
        axes = range(m.ndim) if axis is None else normalize_axis_tuple(axis, m.ndim)
    if all(m.shape[i] <= 1 for i in axes):
        return m

    def mirror(axis: int, index: ir.Value) -> ir.Value:
        last = m.shape[axis] - 1
        return index_op("subi", index_constant(last), index) if last and axis in axes else index

    return reindex(m, mirror)


def _triangle(m: Tracer, k: Any, keeps: Any) -> Tracer:
    if m.ndim == 0:
        raise Error("a triangle needs an array of rank 1 or more, not a scalar")
    x = broadcast_to(m, m.shape * 2) if m.ndim == 1 else m
    with checking_arguments():
        diagonal = max(-x.shape[-2], min(operator.index(k), x.shape[-1]))

    def element(value: Scalar) -> Scalar:
        row, column = (Scalar.from_index(loop_index(x.ndim - i)) for i in (2, 1))
        return keeps(column - row, diagonal).select(value, 0)

    return generic(element, [x], [tuple(range(x.ndim))], x.shape, x.dtype)


@implements(np.tril)
def _tril(m: Tracer, k: int = 0) -> Tracer:
    return _triangle(m, k, operator.le)


@implements(np.triu)
def _triu(m: Tracer, k: int = 0) -> Tracer:
    return _triangle(m, k, operator.ge)


@implements(np.full_like)
def _full_like(a: Tracer, fill_value: Any, dtype: Any = None, *, shape: Any = None) -> Tracer:
    dtype = a.dtype if dtype is None else as_dtype(dtype)
    sizes = a.shape if shape is None else as_shape(shape)
    value = as_operand(fill_value)
    if isinstance(value, Tracer) or np.ndim(value):
        return broadcast_to(lift(check_fits(value, dtype), dtype), sizes)
    return full(sizes, judge(np.full, (), value, dtype), dtype)


@implements(np.zeros_like, np.empty_like)
def _zeros_like(a: Tracer, dtype: Any = None, *, shape: Any = None) -> Tracer:
    return _full_like(a, 0, dtype, shape=shape)


@implements(np.ones_like)
def _ones_like(a: Tracer, dtype: Any = None, *, shape: Any = None) -> Tracer:
    return _full_like(a, 1, dtype, shape=shape)
