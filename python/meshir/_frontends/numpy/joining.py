"""Functions that join arrays, cut them, or extend their edges."""

import functools
import itertools
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index
from numpy.typing import DTypeLike

from meshir._core.errors import Error
from meshir._core.types import format_type, replaced
from meshir._frontends.numpy.judging import checking_arguments, hollow, judge, judge_dtype, sample
from meshir._frontends.numpy.operands import as_operand, check_fits, lift
from meshir._frontends.numpy.shapes import broadcast_to
from meshir._ops.shapes import concatenate, pad_with, roll
from meshir._ops.slices import slice_along
from meshir._ops.tracer import Operand, Tracer, implements

# The modes of np.pad that copy elements of the array.
_COPYING_MODES = ("edge", "reflect", "symmetric", "wrap")
_MAX_SLICES = 4


def _mismatch(verb: str, first: Tracer, other: Tracer, rule: str) -> Error:
    types = " and ".join(format_type(x.shape, x.dtype) for x in (first, other))
    return Error(f"cannot {verb} {types}: {rule}")


@implements(np.concatenate)
def _concatenate(
    arrays: Any, axis: int = 0, *, dtype: DTypeLike | None = None, casting: str = "same_kind"
) -> Tracer:
    parts = [lift(x) for x in arrays]
    dtype = judge_dtype(np.concatenate, [*map(sample, parts)], axis, dtype=dtype, casting=casting)
    if axis is None:
        parts, axis = [check_fits(x, dtype).ravel() for x in parts], 0
    first = parts[0]
    axis = normalize_axis_index(axis, first.ndim)
    for x in parts:
        if replaced(x.shape, axis, 0) != replaced(first.shape, axis, 0):
            raise _mismatch("concatenate", first, x, f"only axis {axis} may differ")
    return concatenate([lift(x, dtype) for x in parts], axis)


@implements(np.stack)
def _stack(
    arrays: Any, axis: int = 0, *, dtype: DTypeLike | None = None, casting: str = "same_kind"
) -> Tracer:
    parts: list[Any] = [lift(x) for x in arrays]
    for x in parts:
        if x.shape != parts[0].shape:
            raise _mismatch("stack", parts[0], x, "their shapes must be equal")
    return _concatenate(
        [np.expand_dims(x, axis) for x in parts], axis, dtype=dtype, casting=casting
    )


@implements(np.hstack)
def _hstack(tup: Any, *, dtype: DTypeLike | None = None, casting: str = "same_kind") -> Tracer:
    parts = [x.reshape(x.shape or 1) for x in map(lift, tup)]
    return _concatenate(parts, min(parts[0].ndim - 1, 1), dtype=dtype, casting=casting)


@implements(np.vstack)
def _vstack(tup: Any, *, dtype: DTypeLike | None = None, casting: str = "same_kind") -> Tracer:
    parts = [x.reshape((1,) * (2 - x.ndim) + x.shape) for x in map(lift, tup)]
    return _concatenate(parts, dtype=dtype, casting=casting)


def _cut(function: Any, ary: Operand, indices_or_sections: Any, axis: int = 0) -> list[Tracer]:
    x = lift(ary)
    views = judge(function, hollow(x), indices_or_sections, axis)
    axis = normalize_axis_index(axis, x.ndim)
    sizes = [view.shape[axis] for view in views]
    if np.ndim(indices_or_sections):
        starts = [slice(cut, None).indices(x.shape[axis])[0] for cut in [0, *indices_or_sections]]
    else:
        starts = [0, *itertools.accumulate(sizes[:-1])]
    runs = zip(starts, sizes, strict=True)
    return [x[(*[slice(None)] * axis, slice(start, start + size))] for start, size in runs]


implements(np.split)(functools.partial(_cut, np.split))
implements(np.array_split)(functools.partial(_cut, np.array_split))


@implements(np.roll)
def _roll(a: Tracer, shift: Any, axis: Any = None) -> Tracer:
    if axis is None:
        return _roll(a.ravel(), shift, 0).reshape(a.shape)
    judge(np.roll, sample(a), shift, axis)
    shifts = [0] * a.ndim
    with checking_arguments():
        for amount, dimension in np.broadcast(shift, axis):
            shifts[normalize_axis_index(dimension, a.ndim)] += int(amount)
    return roll(a, shifts)


@checking_arguments()
def _pad_widths(pad_width: object, rank: int) -> list[list[int]]:
    if isinstance(pad_width, dict):
        given = {normalize_axis_index(axis, rank): width for axis, width in pad_width.items()}
        pad_width = [np.broadcast_to(given.get(axis, 0), 2) for axis in range(rank)]
    widths = np.asarray(pad_width)
    if widths.dtype.kind not in "iu" or np.any(widths < 0):
        raise Error(f"pad widths are non-negative integers, not {pad_width!r}")
    return np.broadcast_to(widths, (rank, 2)).tolist()


def _copies_of(x: Tracer, sources: np.ndarray, axis: int) -> list[Tracer]:
    """Slices if a few will do, since a stencil can then read `x` itself."""
    runs = np.split(sources, np.flatnonzero(np.diff(sources) != 1) + 1)
    if len(runs) > _MAX_SLICES:
        return [x.take(sources, axis)]
    return [slice_along(x, axis, int(run[0]), len(run)) for run in runs if len(run)]


@implements(np.pad)
def _pad(array: Tracer, pad_width: object, mode: object = "constant", **options: object) -> Tracer:
    widths = _pad_widths(pad_width, array.ndim)
    modes = ("constant", *_COPYING_MODES)
    if not isinstance(mode, str) or mode not in modes:
        raise Error(f"np.pad is traced in the modes {modes}, not {mode!r}")
    constant_values = as_operand(options.get("constant_values", 0))
    if isinstance(constant_values, Tracer):
        options["constant_values"] = sample(constant_values)
    judge(np.pad, sample(array), 0, mode, **options)
    if options.get("reflect_type", "even") != "even":
        raise Error("np.pad is traced only with reflect_type='even'")
    if mode in _COPYING_MODES:
        for axis, width in enumerate(widths):
            if any(width):
                sources = judge(np.pad, np.arange(array.shape[axis]), width, mode)
                edges = np.split(sources, [width[0], len(sources) - width[1]])[::2]
                head, tail = (_copies_of(array, edge, axis) for edge in edges)
                array = _concatenate([*head, array, *tail], axis)
        return array
    if not isinstance(constant_values, Tracer) and np.ndim(constant_values) == 0:
        number = np.asarray(constant_values).astype(array.dtype)
        return pad_with(array, [w[0] for w in widths], [w[1] for w in widths], number)
    values = judge(np.broadcast_to, check_fits(constant_values, array.dtype), (array.ndim, 2))
    for axis, width in enumerate(widths):
        before, after = (
            broadcast_to(lift(values[axis, side], array.dtype), replaced(array.shape, axis, size))
            for side, size in enumerate(width)
        )
        array = _concatenate([before, array, after], axis)
    return array
