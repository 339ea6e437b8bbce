"""Functions that join arrays, cut them, or extend their edges."""

import itertools
import operator
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from meshir._errors import Error
from meshir._trace.context import i64_array, segment_sizes
from meshir._trace.primitives import emit, emit_with_body, full, lift
from meshir._trace.scalar import Scalar, index_constant, index_op
from meshir._trace.shapes import broadcast_to, reindex, replaced, slice_along
from meshir._trace.tracer import Tracer, implements
from meshir._trace.ufuncs import result_type
from meshir._types import as_dtype, format_type
from meshir.mlir import ir

# The modes of np.pad that copy elements of the array.
_COPYING_MODES = ("edge", "reflect", "symmetric", "wrap")


def _mismatch(verb: str, first: Tracer, other: Tracer, rule: str) -> Error:
    types = " and ".join(format_type(x.shape, x.dtype) for x in (first, other))
    return Error(f"cannot {verb} {types}: {rule}")


@implements(np.concatenate)
def concatenate(arrays: Any, axis: Any = 0, *, dtype: Any = None) -> Tracer:
    parts = [lift(x) for x in arrays]
    dtype = result_type(*parts) if dtype is None else as_dtype(dtype)
    if axis is None:
        parts, axis = [x.ravel() for x in parts], 0
    first = parts[0]
    axis = normalize_axis_index(axis, first.ndim)
    for x in parts:
        if x.ndim != first.ndim or replaced(x.shape, axis, 0) != replaced(first.shape, axis, 0):
            raise _mismatch("concatenate", first, x, f"only axis {axis} may differ")
    shape = replaced(first.shape, axis, sum(x.shape[axis] for x in parts))
    parts = [lift(x, dtype) for x in parts if x.size]
    if len(parts) < 2:
        return parts[0] if parts else full(shape, 0, dtype)
    dim = ir.IntegerAttr.get(ir.IntegerType.get_signless(64), axis)
    return emit("tensor.concat", [x.value for x in parts], shape, dtype, dim=dim)


@implements(np.stack)
def _stack(arrays: Any, axis: int = 0, *, dtype: Any = None) -> Tracer:
    parts: list[Any] = [lift(x) for x in arrays]
    for x in parts:
        if x.shape != parts[0].shape:
            raise _mismatch("stack", parts[0], x, "their shapes must be equal")
    axis = operator.index(axis)
    return concatenate([np.expand_dims(x, axis) for x in parts], axis, dtype=dtype)


@implements(np.hstack)
def _hstack(tup: Any, *, dtype: Any = None) -> Tracer:
    parts = [x.reshape(x.shape or 1) for x in map(lift, tup)]
    return concatenate(parts, min(parts[0].ndim - 1, 1), dtype=dtype)


@implements(np.vstack)
def _vstack(tup: Any, *, dtype: Any = None) -> Tracer:
    parts = [x.reshape((1,) * (2 - x.ndim) + x.shape) for x in map(lift, tup)]
    return concatenate(parts, dtype=dtype)


@implements(np.array_split)
def _array_split(ary: Any, indices_or_sections: Any, axis: int = 0) -> list[Tracer]:
    x = lift(ary)
    axis = normalize_axis_index(axis, x.ndim)
    positions = range(x.shape[axis])
    if np.ndim(indices_or_sections):
        cuts = [0, *indices_or_sections, None]
    elif (count := int(indices_or_sections)) > 0:
        size, longer = divmod(len(positions), count)
        cuts = [i * size + min(i, longer) for i in range(count + 1)]
    else:
        raise Error(f"the number of sections must be positive, not {count}")
    runs = (positions[start:stop] for start, stop in itertools.pairwise(cuts))
    return [slice_along(x, axis, run.start, len(run)) for run in runs]


@implements(np.split)
def _split(ary: Any, indices_or_sections: Any, axis: int = 0) -> list[Tracer]:
    parts = _array_split(ary, indices_or_sections, axis)
    if not np.ndim(indices_or_sections) and parts[0].shape != parts[-1].shape:
        raise Error(
            f"size {ary.shape[axis]} does not split into {len(parts)} equal sections; "
            "np.array_split allows unequal ones"
        )
    return parts


@implements(np.roll)
def _roll(a: Tracer, shift: Any, axis: Any = None) -> Tracer:
    if axis is None:
        return _roll(a.ravel(), shift, 0).reshape(a.shape)
    shifts = [0] * a.ndim
    for amount, dimension in np.broadcast(shift, axis):
        shifts[normalize_axis_index(dimension, a.ndim)] += int(amount)
    starts = [-shift % max(size, 1) for shift, size in zip(shifts, a.shape, strict=True)]

    def rotate(axis: int, index: ir.Value) -> ir.Value:
        if not starts[axis]:
            return index
        ahead = index_op("addi", index, index_constant(starts[axis]))
        return index_op("remui", ahead, index_constant(a.shape[axis]))

    return reindex(a, rotate) if any(starts) else a


def pad_with(x: Tracer, low: list[int], high: list[int], number: Any) -> Tracer:
    shape = tuple(map(sum, zip(low, x.shape, high, strict=True)))
    if shape == x.shape:
        return x
    if x.size == 0:
        return full(shape, number, x.dtype)
    value = Scalar.constant(number, x.dtype)
    attributes = {"static_low": i64_array(low), "static_high": i64_array(high)}
    attributes |= segment_sizes(1, 0, 0)
    indices = [ir.IndexType.get()] * x.ndim
    return emit_with_body(
        "tensor.pad", [x.value], shape, x.dtype, attributes, indices, lambda *_: value
    )


def _pad_widths(pad_width: Any, rank: int) -> list[list[int]]:
    if isinstance(pad_width, dict):
        given = {normalize_axis_index(axis, rank): width for axis, width in pad_width.items()}
        pad_width = [np.broadcast_to(given.get(axis, 0), 2) for axis in range(rank)]
    widths = np.asarray(pad_width)
    if widths.dtype.kind not in "iu" or np.any(widths < 0):
        raise Error(f"pad widths are non-negative integers, not {pad_width!r}")
    return np.broadcast_to(widths, (rank, 2)).tolist()


@implements(np.pad)
def _pad(array: Tracer, pad_width: Any, mode: Any = "constant", constant_values: Any = 0) -> Tracer:
    widths = _pad_widths(pad_width, array.ndim)
    if mode in _COPYING_MODES:
        for axis, width in enumerate(widths):
            if any(width):
                sources = np.pad(np.arange(array.shape[axis]), width, mode)
                edges = np.split(sources, [width[0], len(sources) - width[1]])[::2]
                before, after = (array.take(edge, axis) for edge in edges)
                array = concatenate([before, array, after], axis)
        return array
    if mode != "constant":
        raise Error(f"np.pad is traced in the modes {('constant', *_COPYING_MODES)}, not {mode!r}")
    if not isinstance(constant_values, Tracer) and np.ndim(constant_values) == 0:
        number = np.asarray(constant_values).astype(array.dtype)
        return pad_with(array, [w[0] for w in widths], [w[1] for w in widths], number)
    values = np.broadcast_to(constant_values, (array.ndim, 2))
    for axis, width in enumerate(widths):
        before, after = (
            broadcast_to(lift(values[axis, side], array.dtype), replaced(array.shape, axis, size))
            for side, size in enumerate(width)
        )
        array = concatenate([before, array, after], axis)
    return array
