"""Reads the attributes of meshir's ops as plain values."""

import math
import re
from typing import Any

import numpy as np

from meshir._core.errors import Error
from meshir._core.types import DType
from meshir._ir.entry import attribute
from meshir._ir.types import dtype_of, shape_of
from meshir.mlir import ir
from meshir.mlir._mlir_libs import _meshir


def result_dtype(op: ir.Operation, number: int = 0) -> DType:
    return signless_dtype(op.results[number].type)


def signless_dtype(type: ir.Type) -> DType:
    """Within a function every integer is held as a signed one."""
    dtype = dtype_of(type)
    return np.dtype(f"i{dtype.itemsize}") if dtype.kind == "u" else dtype


def result_shape(op: ir.Operation) -> tuple[Any, ...]:
    return shape_of(op.results[0].type)


def integer(op: ir.Operation, name: str, default: int = 0) -> int:
    return op.attributes[name].value if name in op.attributes else default


def integers(op: ir.Operation, name: str) -> list[int]:
    return list(op.attributes[name]) if name in op.attributes else []


def reduction_kind(op: ir.Operation) -> str | None:
    if "reduction" not in op.attributes:
        return None
    return re.findall(r"\w+", str(op.attributes["reduction"]))[-1]


def precision(op: ir.Operation) -> str:
    """How exact a product of float32 must be."""
    if (given := attribute(op, "precision")) is None:
        return "highest"
    if getattr(given, "value", None) not in ("default", "high", "highest"):
        raise Error(f'precision must be "default", "high" or "highest", not {given}')
    return given.value


def elements(given: Any) -> np.ndarray:
    """A number or the elements of a tensor. A splat has rank 0."""
    dtype = signless_dtype(given.type)
    if isinstance(given, ir.IntegerAttr | ir.BoolAttr):
        return np.array(given.value % 2**64, np.uint64).astype(dtype)
    if isinstance(given, ir.FloatAttr):
        return np.array(given.value, dtype)
    data, shape = _meshir.get_element_bytes(given), shape_of(given.type)
    if isinstance(given, ir.DenseElementsAttr) and given.is_splat:
        shape = ()
    if None in shape or len(data) != math.prod(shape) * dtype.itemsize:
        raise Error(f"the data of this constant is missing or does not fit {given.type}")
    return np.frombuffer(data, dtype).reshape(shape)
