"""Primitives that make, rearrange, reduce or contract arrays."""

import itertools
import operator
import string
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from meshir._core.types import DType, Shape, is_float
from meshir._frontends import numpy as traced
from meshir._frontends.numpy.operands import lift
from meshir._ops.constants import full, iota
from meshir._ops.reductions import reduce
from meshir._ops.shapes import broadcast
from meshir._ops.tracer import Operand, Tracer

Rule = Callable[..., Any]


def _broadcast_in_dim(x: Operand, *, shape: Shape, broadcast_dimensions: Shape, **_: object) -> Any:
    if not isinstance(x, Tracer):
        return np.broadcast_to(x, shape)
    return broadcast(x, shape, broadcast_dimensions)


def _reshape(x: Any, *, new_sizes: Shape, dimensions: Any, **_: object) -> Tracer:
    return (x if dimensions is None else x.transpose(dimensions)).reshape(new_sizes)


def _slice(x: Any, *, start_indices: Shape, limit_indices: Shape, strides: Any, **_: object) -> Any:
    return x[tuple(map(slice, start_indices, limit_indices, strides or [1] * x.ndim))]


def _pad(x: Any, value: Any, *, padding_config: Sequence[Shape], **_: object) -> Any:
    """Each dimension has a low, a high and an interior width. The first two may be negative."""
    if x.ndim == 0:
        return x
    lows, highs, gaps = np.array(padding_config).T.tolist()
    for axis, (size, gap) in enumerate(zip(x.shape, gaps, strict=True)):
        if gap and size > 1:
            # Each element takes its gap along, so no element leaves its device.
            widths = [(0, gap * (dim == axis + 1)) for dim in range(x.ndim + 1)]
            x = np.pad(np.expand_dims(x, axis + 1), widths, constant_values=value)
            x = x.reshape(*x.shape[:axis], size * (gap + 1), *x.shape[axis + 2 :])
            highs[axis] -= gap
    x = np.pad(x, np.maximum([lows, highs], 0).T, constant_values=value)
    cuts = zip(lows, highs, strict=True)
    return x[tuple(slice(max(-low, 0), high if high < 0 else None) for low, high in cuts)]


def _dot_general(x: Any, y: Any, *, dimension_numbers: Any, dtype: DType, **_: Any) -> Tracer:
    contracting, batch = dimension_numbers
    left, right = list(range(x.ndim)), list(range(x.ndim, x.ndim + y.ndim))
    for i, j in itertools.chain(zip(*contracting, strict=True), zip(*batch, strict=True)):
        right[j] = i
    free = [label for label in left + right if (label in left) != (label in right)]
    a, b, result = (
        "".join(string.ascii_letters[label] for label in labels)
        for labels in (left, right, [*batch[0], *free])
    )
    # Operands are widened to the result's type, but never narrowed.
    common = max([dtype, x.dtype, y.dtype], key=lambda type: (is_float(type), type.itemsize))
    return np.einsum(f"{a},{b}->{result}", lift(x, common), lift(y, common))


def _reduction(function: Any) -> Rule:
    return lambda x, *, axes, **_: function(x, axis=tuple(axes))


def _accumulation(function: Any) -> Rule:
    """NumPy would widen integers, and so double the bytes that move."""
    return lambda x, *, axes, dtype, **_: function(
        x, axis=tuple(axes), dtype=None if is_float(dtype) else dtype
    )


def _bitwise(combine: Any, identity: int) -> Rule:
    return lambda x, *, axes, **_: reduce(combine, lift(x), axes, identity)


def _cumulative(along: Callable[[Any, int], Any]) -> Rule:
    def rule(x: Operand, *, axis: int, reverse: bool, **_: object) -> Tracer:
        return np.flip(along(np.flip(x, axis), axis), axis) if reverse else along(x, axis)

    return rule


def _running(combine: Any) -> Callable[[Any, int], Any]:
    def along(x: Any, axis: int) -> Any:
        rows = np.moveaxis(x, axis, 0)
        if len(rows) < 2:
            return x
        _, rest = traced.scan(lambda a, b: (combine(a, b),) * 2, rows[0], rows[1:])
        return np.moveaxis(np.concatenate([rows[:1], rest]), 0, axis)

    return along


def _tile(x: Any, *, reps: Shape, **_: object) -> Any:
    for axis, count in enumerate(reps):
        if count != 1:
            copies = np.repeat(np.expand_dims(x, axis), count, axis)
            x = copies.reshape(*x.shape[:axis], count * x.shape[axis], *x.shape[axis + 1 :])
    return x


RULES: dict[str, Rule] = {
    "iota": lambda *, shape, dimension, dtype, **_: iota(shape, dimension, dtype),
    "empty": lambda *, shape, dtype, **_: full(shape, 0, dtype),
    "empty2": lambda *, dtype, **_: full((), 0, dtype),
    "broadcast_in_dim": _broadcast_in_dim,
    "reshape": _reshape,
    "squeeze": lambda x, *, dimensions, **_: np.squeeze(x, tuple(dimensions)),
    "transpose": lambda x, *, permutation, **_: np.transpose(x, permutation),
    "rev": lambda x, *, dimensions, **_: np.flip(x, tuple(dimensions)),
    "slice": _slice,
    "pad": _pad,
    "tile": _tile,
    "concatenate": lambda *xs, dimension, **_: np.concatenate(xs, dimension),
    "stack": lambda *xs, axis, **_: np.stack(xs, axis),
    "split": lambda x, *, sizes, axis, **_: np.split(x, np.cumsum(sizes)[:-1], axis),
    "unstack": lambda x, *, axis, **_: list(np.moveaxis(x, axis, 0)),
    "dot_general": _dot_general,
    "reduce_sum": _accumulation(np.sum),
    "reduce_prod": _accumulation(np.prod),
    "reduce_max": _reduction(np.max),
    "reduce_min": _reduction(np.min),
    "argmax": lambda x, *, axes, **_: np.argmax(x, *axes),
    "argmin": lambda x, *, axes, **_: np.argmin(x, *axes),
    "cumsum": _cumulative(np.cumsum),
    "cumprod": _cumulative(np.cumprod),
    "cummax": _cumulative(_running(np.maximum)),
    "cummin": _cumulative(_running(np.minimum)),
    "cumlogsumexp": _cumulative(_running(np.logaddexp)),
    "reduce_and": _bitwise(operator.and_, -1),
    "reduce_or": _bitwise(operator.or_, 0),
    "reduce_xor": _bitwise(operator.xor, 0),
}
