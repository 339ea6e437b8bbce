"""Expresses each reduction by an operation and a type that every MPI has."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import ml_dtypes
import numpy as np
from mpi4py import MPI

_FLOATS = {
    "f16": np.float16,
    "bf16": ml_dtypes.bfloat16,
    "f32": np.float32,
    "f64": np.float64,
    "f8E4M3FN": ml_dtypes.float8_e4m3fn,
    "f8E5M2": ml_dtypes.float8_e5m2,
}
_OPS = {
    "sum": MPI.SUM,
    "product": MPI.PROD,
    "max": MPI.MAX,
    "min": MPI.MIN,
    "maxnum": MPI.MAX,
    "minnum": MPI.MIN,
    "umax": MPI.MAX,
    "umin": MPI.MIN,
    "bitwise_and": MPI.BAND,
    "bitwise_or": MPI.BOR,
    "bitwise_xor": MPI.BXOR,
}

Conversion = Callable[[np.ndarray], np.ndarray]


class Reduction(NamedTuple):
    """`decode(op(encode(x), ...))` on arrays of `dtype`; without the two, on the buffers."""

    op: MPI.Op
    dtype: np.dtype
    encode: Conversion | None = None
    decode: Conversion | None = None


@functools.cache
def find_reduction(element: str, kind: str) -> Reduction:
    op = _OPS[kind]
    if element == "i1":
        return Reduction(MPI.BOR if kind == "sum" else op, np.dtype(np.int8))
    if element not in _FLOATS:
        return _on_integers(op, kind, np.dtype(f"i{int(element[1:]) // 8}"))
    dtype = np.dtype(_FLOATS[element])
    if op in (MPI.MAX, MPI.MIN):
        return _by_order(op, dtype, nan_wins=kind in ("max", "min"))
    if dtype.itemsize < 4:
        return Reduction(op, dtype, lambda x: x.astype(np.float32), lambda x: x.astype(dtype))
    return Reduction(op, dtype)


def _on_integers(op: MPI.Op, kind: str, signed: np.dtype) -> Reduction:
    if kind in ("umax", "umin"):
        # Open MPI 4.1 compares some unsigned types as signed, so order them as signed ones.
        def flip(bits: np.ndarray) -> np.ndarray:
            return bits ^ np.iinfo(signed).min

        return Reduction(op, signed, flip, flip)
    if kind in ("max", "min"):
        return Reduction(op, signed)
    if kind in ("sum", "product") and signed.itemsize < 4:
        # Open MPI's vector code saturates these instead of wrapping around.
        return Reduction(op, signed, lambda x: x.astype(np.uint32), lambda x: x.astype(signed))
    return Reduction(op, np.dtype(f"u{signed.itemsize}"))


def _by_order(op: MPI.Op, dtype: np.dtype, nan_wins: bool) -> Reduction:
    """Compares floats as integers, since MPI leaves open what becomes of NaN and of -0."""
    info = np.iinfo(f"i{dtype.itemsize}")

    def flip(bits: np.ndarray) -> np.ndarray:
        return bits ^ ((bits >> (info.bits - 1)) & info.max)

    def encode(x: np.ndarray) -> np.ndarray:
        keys = flip(x.view(info.dtype))
        # Both extremes flip back to a NaN.
        keys[np.isnan(x)] = info.max if (op == MPI.MAX) == nan_wins else info.min
        return keys

    return Reduction(op, dtype, encode, lambda keys: flip(keys).view(dtype))
