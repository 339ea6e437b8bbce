"""Integers that are ordered as floats are. XLA compares floats its own way on each target."""

from collections.abc import Sequence

from meshir._core.types import DType, is_float
from meshir._export.hlo.intervals import limits
from meshir._export.hlo.values import Value, bitcast, create, define, select, signed, types_of


def sort_key(x: Value) -> Value:
    """NumPy's order: the two zeros are equal, and so are all NaNs, which come last."""
    if not is_float(x.dtype):
        return x
    bits = signed(x)
    _, greatest = limits(bits.dtype)
    magnitude = bits & greatest
    return select(x != x, greatest, select(bits < 0, -magnitude, magnitude))


def _mirror_negatives(bits: Value) -> Value:
    return select(bits < 0, bits ^ limits(bits.dtype)[1], bits)


def to_total_order(x: Value, is_nan_greatest: bool) -> Value:
    """-0 is below +0, and NaN is at one end."""
    bits = signed(x)
    return select(x != x, limits(bits.dtype)[is_nan_greatest], _mirror_negatives(bits))


def from_total_order(key: Value, dtype: DType) -> Value:
    return bitcast(_mirror_negatives(key), dtype)


def sort(keys: Sequence[Value], others: Sequence[Value], dim: int) -> list[Value]:
    """Sorts all of them, stably and ascending, by the first of `keys` that differs."""

    def is_before(*pairs: Value) -> Value:
        *leading, (a, b) = zip(pairs[: 2 * len(keys) : 2], pairs[1::2], strict=False)
        result = a < b
        for a, b in reversed(leading):
            result = select(a == b, result, a < b)
        return result

    operands = [*keys, *others]
    op, results = create("sort", operands, types_of(operands), 1, dimension=dim, is_stable=True)
    define(op.regions[0], [x.dtype for x in operands for _ in range(2)], is_before)
    return results
