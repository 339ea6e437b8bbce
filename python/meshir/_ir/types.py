"""How NumPy's element types and shapes map to MLIR's."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from meshir._core.errors import Error
from meshir._core.types import DType, as_dtype, is_float
from meshir.mlir import ir

# By the name of the dtype.
_FLOAT_TYPES: dict[str, Any] = {
    "float16": ir.F16Type,
    "float32": ir.F32Type,
    "float64": ir.F64Type,
    "bfloat16": ir.BF16Type,
    "float8_e4m3fn": ir.Float8E4M3FNType,
    "float8_e5m2": ir.Float8E5M2Type,
}


def element_type(dtype: DType, context: ir.Context | None = None) -> ir.Type:
    if is_float(dtype):
        return _FLOAT_TYPES[dtype.name].get(context=context)
    width = 1 if dtype.kind == "b" else 8 * dtype.itemsize
    return ir.IntegerType.get_signless(width, context=context)


def tensor_type(
    shape: Sequence[int | None], dtype: DType, context: ir.Context | None = None
) -> ir.RankedTensorType:
    sizes = [ir.ShapedType.get_dynamic_size() if size is None else size for size in shape]
    location = ir.Location.unknown(context=context)
    return ir.RankedTensorType.get(sizes, element_type(dtype, context), loc=location)


def dtype_of(type: ir.Type, unsigned: bool = False) -> DType:
    """The dtype of a scalar type or of a tensor's elements. `index` is int64."""
    if isinstance(type, ir.RankedTensorType):
        type = type.element_type
    if isinstance(type, ir.IndexType):
        return np.dtype(np.int64)
    if isinstance(type, ir.IntegerType) and type.width == 1:
        return np.dtype(np.bool_)
    if isinstance(type, ir.IntegerType) and type.width in (8, 16, 32, 64):
        return np.dtype(f"{'u' if unsigned or type.is_unsigned else 'i'}{type.width // 8}")
    for name, kind in _FLOAT_TYPES.items():
        if isinstance(type, kind):
            return as_dtype(name)
    raise Error(
        f"{type} has no dtype; use i1, i8, i16, i32, i64, index, f16, bf16, f32 or f64, "
        "or f8E4M3FN or f8E5M2"
    )


def shape_of(type: ir.Type) -> tuple[Any, ...]:
    """The shape of a tensor type, with `None` for dynamic sizes; `()` for a scalar type."""
    sizes = type.shape if isinstance(type, ir.RankedTensorType) else ()
    return tuple(None if size < 0 else size for size in sizes)
