"""The ways in which the dialect's ops combine two elements."""

import operator
from typing import Literal

from meshir._core.types import DType, bounds_of, is_float
from meshir._ir import attributes as attrs
from meshir._ops import kernels
from meshir._ops.scalar import Combiner
from meshir.mlir import ir

# Each means what it does for the dtype: `max` of unsigned integers is unsigned, `sum` of bools is
# an or. `maxnum` and `minnum` ignore NaN.
Reduction = Literal[
    "sum", "product", "max", "min", "maxnum", "minnum", "bitwise_and", "bitwise_or", "bitwise_xor"
]

COMBINERS: dict[Reduction, Combiner] = {
    "sum": kernels.add,
    "product": kernels.multiply,
    "max": kernels.maximum,
    "min": kernels.minimum,
    "maxnum": lambda a, b: a.maxnum(b) if is_float(a.dtype) else kernels.maximum(a, b),
    "minnum": lambda a, b: a.minnum(b) if is_float(a.dtype) else kernels.minimum(a, b),
    "bitwise_and": operator.and_,
    "bitwise_or": operator.or_,
    "bitwise_xor": operator.xor,
}


def identity_of(reduction: Reduction, dtype: DType) -> float:
    """What leaves any element as it is. `reduction` is neither `maxnum` nor `minnum`."""
    least, greatest = bounds_of(dtype)
    everything = -1 if dtype.kind == "i" else greatest
    identities = {"product": 1, "max": least, "min": greatest, "bitwise_and": everything}
    return identities.get(reduction, 0)


def reduction_attribute(reduction: Reduction, dtype: DType) -> ir.Attribute:
    kind = reduction if is_float(dtype) else reduction.removesuffix("num")
    return attrs.reduction(f"u{kind}" if dtype.kind == "u" and kind in ("max", "min") else kind)
