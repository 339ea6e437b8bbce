"""Reads and fixes the types of values."""

from typing import Any

import numpy as np

from meshir._errors import Error
from meshir._mesh import PartitionSpec, layout_of
from meshir._trace.context import active_trace, current_trace
from meshir._trace.primitives import as_constant, emit, lift
from meshir._trace.tracer import Tracer
from meshir._types import ShapedArray, as_dtype, format_type


def typeof(x: Any) -> ShapedArray:
    """The type of an array, a scalar or a traced value.

    A traced value has a spec only where one was given: on an argument, by `constrain` or by
    `shard_map`. In a manual region, the spec speaks only of the axes that are not manual.
    """
    if isinstance(x, ShapedArray):
        return x
    if isinstance(x, Tracer):
        trace = current_trace()
        if (region := trace.scope.region) is None:
            return ShapedArray(x.shape, x.dtype, x.spec)
        trace.type_queries += 1
        return ShapedArray(x.shape, x.dtype, region.free_part(x.spec), region.type_of(x.value))
    if isinstance(spec := getattr(x, "spec", None), PartitionSpec):
        return ShapedArray(x.shape, x.dtype, spec)
    array = x if isinstance(x, np.ndarray) else as_constant(x)
    return ShapedArray(array.shape, array.dtype)


def asarray(c: Any, dtype: Any = None) -> Any:
    """Lifts a constant into the trace. Outside a trace, this is `np.asarray`."""
    dtype = None if dtype is None else as_dtype(dtype)
    if active_trace() is None:
        return as_constant(c, dtype)
    x = lift(c, dtype)
    return lift(x, x.dtype)


def constrain(x: Any, spec: PartitionSpec) -> Any:
    """`x`, laid out as `spec` says. Outside a trace, `x` itself."""
    if not isinstance(spec, PartitionSpec):
        raise Error(f"constrain takes a spec such as P('data'), not {spec!r}")
    if (trace := active_trace()) is None:
        return x
    x = lift(x)
    layout = layout_of(trace.mesh, spec, x.ndim, format_type(x.shape, x.dtype))
    result = emit("mesh.shard", [x.value], x.shape, x.dtype, shard=trace.sharding(layout))
    result.weak, result.spec = x.weak, spec
    return result
