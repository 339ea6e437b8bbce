"""The dialect's kinds of reduction, and products that sum over labels."""

import functools
from collections.abc import Collection

import numpy as np
from jax.extend.mlir import ir
from jax.extend.mlir.dialects import stablehlo

from meshir._core.errors import Error
from meshir._core.types import BOOL, FLOAT32, DType, bounds_of, is_float, widened
from meshir._export.hlo.values import (
    Value,
    apply,
    bitcast,
    convert,
    create,
    define,
    emit,
    scalar,
    select,
    unsigned,
)

_OPS = {"sum": "add", "product": "multiply", "max": "maximum", "min": "minimum"}
_OPS |= {"bitwise_and": "and", "bitwise_or": "or", "bitwise_xor": "xor"}
_ON_BOOLS = dict.fromkeys(["sum", "max", "umax"], "bitwise_or")
_ON_BOOLS |= dict.fromkeys(["product", "min", "umin"], "bitwise_and")


def operand_for(kind: str, x: Value) -> tuple[str, Value]:
    """A kind that `combine` takes, and `x` in the type that it accumulates in."""
    if kind == "generic":
        raise Error("cannot export a 'generic' reduction; name its kind, such as sum or max")
    if x.dtype == BOOL:
        return _ON_BOOLS.get(kind, kind), x
    if kind in ("umax", "umin"):
        return kind[1:], unsigned(x)
    return kind, convert(x, widened(x.dtype))


def result_as(x: Value, dtype: DType) -> Value:
    """Undoes `operand_for`."""
    return convert(x, dtype) if is_float(dtype) else bitcast(x, dtype)


def combine(kind: str, a: Value, b: Value) -> Value:
    if kind in _OPS:
        return apply(_OPS[kind], a, b)
    return select(a != a, b, select(b != b, a, combine(kind.removesuffix("num"), a, b)))


def identity(kind: str, dtype: DType) -> Value:
    least, greatest = bounds_of(dtype)
    numbers = {"sum": -0.0, "product": 1, "max": least, "min": greatest, "bitwise_and": -1}
    return scalar(np.nan if kind.endswith("num") else numbers.get(kind, 0), dtype)


def define_combiner(op: ir.Operation, kind: str, dtype: DType, region: int = 0) -> None:
    define(op.regions[region], [dtype] * 2, functools.partial(combine, kind))


def reduce(kind: str, x: Value, labels: Collection[int], init: Value | None = None) -> Value:
    """Combines `init`, which has the other labels, with the elements along `labels`."""
    dtype, kept = x.dtype, {k: size for k, size in x.sizes.items() if k not in labels}
    plain, x = operand_for(kind, x)
    start = identity(plain, x.dtype)
    # StableHLO may combine the start in any number of times.
    is_idempotent = plain not in ("sum", "product", "bitwise_xor")
    if init and init.number is not None and (is_idempotent or init.number == start.number):
        start, init = scalar(init.number, x.dtype), None
    dims = [dim for dim, label in enumerate(x.labels) if label in labels]
    op, (total,) = create(
        "reduce", [x, start], [(tuple(kept.values()), x.dtype)], 1, dimensions=dims
    )
    define_combiner(op, plain, x.dtype)
    total = total.labelled(tuple(kept))
    if init is not None:
        total = combine(plain, total, operand_for(kind, init)[1])
    return result_as(total, dtype)


def factors_for(a: Value, b: Value, dtype: DType) -> tuple[Value, Value, DType]:
    """The operands of a product that gives `dtype`, and the type that it sums in."""
    total = np.dtype(np.int32) if dtype == BOOL else widened(dtype)
    if not (total == FLOAT32 and a.dtype == b.dtype and widened(a.dtype) == FLOAT32):
        return convert(convert(a, dtype), total), convert(convert(b, dtype), total), total
    # Matrix units take narrow floats as they are.
    return (a, b, total) if dtype == total else (convert(a, dtype), convert(b, dtype), total)


def precision_config(factor: Value, precision: str) -> ir.Attribute:
    """Without it an accelerator rounds float32 factors to fewer bits."""
    name = precision.upper() if factor.dtype == FLOAT32 else "DEFAULT"
    return ir.ArrayAttr.get([stablehlo.PrecisionAttr.get(name)] * 2)


def contract(
    a: Value, b: Value, labels: Collection[int], init: Value, precision: str = "highest"
) -> Value:
    """Adds to `init` the products of `a` and `b` along `labels`, which both have."""
    a, b, dtype = factors_for(a, b, init.dtype)
    batch = [label for label in a.labels if label in b.labels and label not in labels]
    summed = [label for label in a.labels if label in labels]
    free = [label for label in a.labels + b.labels if label not in batch + summed]
    numbers = stablehlo.DotDimensionNumbers.get(
        *[[x.labels.index(label) for label in part] for part in (batch, summed) for x in (a, b)]
    )
    shape = tuple((a.sizes | b.sizes)[label] for label in batch + free)
    config = precision_config(a, precision)
    total = emit(
        "dot_general", [a, b], shape, dtype, dot_dimension_numbers=numbers, precision_config=config
    ).labelled(batch + free)
    return convert(total if init.number == 0 else total + convert(init, dtype), init.dtype)
