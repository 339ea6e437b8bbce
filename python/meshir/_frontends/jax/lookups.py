"""Primitives that read or write at computed indices. Out of range, they do as JAX does."""

from collections.abc import Callable
from typing import Any

from meshir._core.errors import Error
from meshir._core.types import DType, Number, Shape, bounds_of, widened
from meshir._frontends import numpy as traced
from meshir._frontends.numpy.operands import lift
from meshir._ops import kernels
from meshir._ops.scalar import Combiner
from meshir._ops.tracer import Tracer
from meshir._ops.windows import WindowDims, gather, scatter


def _gather(
    x: Any,
    indices: Tracer,
    *,
    dimension_numbers: Any,
    slice_sizes: Shape,
    mode: Any,
    fill_value: Any,
    **_: object,
) -> Tracer:
    # JAX lists its dimension numbers in the same order.
    fill = x.dtype.type(fill_value) if mode.name == "FILL_OR_DROP" else None
    return gather(lift(x), indices, WindowDims(*dimension_numbers), slice_sizes, fill)


def _scatter_with(
    combine: Combiner | None, identity: Callable[[DType], Number]
) -> Callable[..., Tracer]:
    def rule(
        x: Any,
        indices: Tracer,
        updates: object,
        *,
        update_jaxpr: object,
        dimension_numbers: Any,
        mode: Any,
        **_: object,
    ) -> Tracer:
        if combine is None and update_jaxpr is not None:
            raise Error("a scatter that applies a function is not supported; use .at[...].set")
        dtype = widened(x.dtype) if combine else x.dtype
        operands = lift(x, dtype), indices, lift(updates, dtype)
        dims = WindowDims(*dimension_numbers)
        return scatter(*operands, dims, combine, identity(dtype), mode.name == "CLIP")

    return rule


_scatter_add = _scatter_with(kernels.add, lambda _: 0)

RULES: dict[str, Callable[..., Any]] = {
    "gather": _gather,
    "scatter": _scatter_with(None, lambda _: 0),
    "scatter-add": _scatter_add,
    "scatter-sub": lambda x, at, updates, **rest: _scatter_add(x, at, -updates, **rest),
    "scatter-mul": _scatter_with(kernels.multiply, lambda _: 1),
    "scatter-max": _scatter_with(kernels.maximum, lambda dtype: bounds_of(dtype)[0]),
    "scatter-min": _scatter_with(kernels.minimum, lambda dtype: bounds_of(dtype)[1]),
    # JAX has wrapped negative starts already, and clamps those that still are.
    "dynamic_slice": lambda x, *starts, slice_sizes, **_: traced.dynamic_slice(
        x, starts, slice_sizes, allow_negative_indices=False
    ),
    "dynamic_update_slice": lambda x, update, *starts, **_: traced.dynamic_update_slice(
        x, update, starts, allow_negative_indices=False
    ),
}
