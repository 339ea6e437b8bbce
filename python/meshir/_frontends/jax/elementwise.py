"""Elementwise primitives. Where NumPy and XLA differ, they give what XLA gives."""

import operator
from collections.abc import Callable
from typing import Any

import ml_dtypes
import numpy as np

from meshir._core.errors import Error
from meshir._core.types import DType, is_float, widened
from meshir._frontends.numpy.operands import elementwise
from meshir._ops import kernels
from meshir._ops.scalar import Scalar
from meshir._ops.tracer import Operand, Tracer

Rule = Callable[..., Any]

_MATH = (
    "exp exp2 expm1 log log1p sqrt rsqrt cbrt sin cos tan asin acos atan atan2 sinh cosh tanh "
    "asinh acosh atanh erf erfc floor ceil"
)


def _rule(kernel: Callable[..., Scalar]) -> Rule:
    """Applies `kernel` to each element, with narrow floats as float32."""

    def rule(*operands: Any, dtype: DType, **_: object) -> Tracer:
        return elementwise(kernel, operands, dtype, [widened(x.dtype) for x in operands])

    return rule


def _math(name: str) -> Rule:
    return _rule(lambda a, *others: a.math(name, *others))


def _multiply(x: Operand, y: Operand, *, dtype: DType, **_: object) -> Tracer:
    return elementwise(kernels.multiply, [x, y], dtype, [widened(dtype)] * 2)


def _divide(a: Scalar, b: Scalar) -> Scalar:
    if is_float(a.dtype):
        return a / b
    return (b == 0).select(-1, kernels.floor_divide(a - kernels.fmod(a, b), b))


def _remainder(a: Scalar, b: Scalar) -> Scalar:
    return a % b if is_float(a.dtype) else (b == 0).select(a, kernels.fmod(a, b))


def _shift_right(kind: str) -> Rule:
    def kernel(*elements: Scalar) -> Scalar:
        return kernels.right_shift(
            *[x.cast(np.dtype(f"{kind}{x.dtype.itemsize}")) for x in elements]
        )

    return _rule(kernel)


def _integer_pow(x: Operand, *, y: int, dtype: DType) -> Tracer:
    def kernel(a: Scalar) -> Scalar:
        power = kernels.power_by(a, abs(y))
        return power if y >= 0 else a.like(1) / power

    return _rule(kernel)(x, dtype=dtype)


def _select(index: Scalar, result: Scalar, *cases: Scalar) -> Scalar:
    for number, case in enumerate(cases, 1):
        result = (index if index.dtype.kind == "b" else index >= number).select(case, result)
    return result


def _convert(x: Any, *, dtype: DType, **_: object) -> Any:
    if x.dtype == dtype:
        return x
    if not is_float(x.dtype) or dtype.kind not in "iu":
        return elementwise(lambda a: a, [x], dtype)
    limits = np.iinfo(dtype)

    def saturate(a: Scalar) -> Scalar:
        inside = (a <= limits.min).select(limits.min, a.cast(dtype))
        return (a != a).select(0, (a >= limits.max).select(limits.max, inside))

    return _rule(saturate)(x, dtype=dtype)


def _bitcast(x: Any, *, dtype: DType, **_: object) -> Tracer:
    if x.dtype.itemsize != dtype.itemsize:
        raise Error(f"bitcast_convert_type needs types of one width, not {x.dtype} and {dtype}")

    return elementwise(lambda a: a.bitcast(dtype), [x], dtype)


def _reduce_precision(x: Operand, *, exponent_bits: int, mantissa_bits: int, dtype: DType) -> Any:
    """`jax.checkpoint` emits this with all bits kept."""
    own = ml_dtypes.finfo(dtype)
    if exponent_bits < own.nexp or mantissa_bits < own.nmant:
        raise Error(f"reduce_precision cannot drop bits of {dtype}; use astype")
    return x


def _round(x: Operand, *, rounding_method: Any, dtype: DType) -> Tracer:
    return _math("roundeven" if rounding_method.name == "TO_NEAREST_EVEN" else "round")(
        x, dtype=dtype
    )


_KERNELS: dict[str, Callable[..., Scalar]] = {
    **{
        name: getattr(operator, name)
        for name in ["eq", "ne", "lt", "le", "gt", "ge", "neg", "sub", "xor"]
    },
    "add": kernels.add,
    "add_any": kernels.add,
    "div": _divide,
    "rem": _remainder,
    "pow": lambda a, b: kernels.power(a, b.cast(a.dtype)),
    "square": lambda a: a * a,
    "logistic": lambda a: a.like(1) / ((-a).math("exp") + 1),
    "max": kernels.maximum,
    "min": kernels.minimum,
    "clamp": lambda low, a, high: kernels.minimum(kernels.maximum(a, low), high),
    "abs": kernels.absolute,
    "sign": kernels.sign,
    "is_finite": kernels.is_finite,
    "and": operator.and_,
    "or": operator.or_,
    "not": operator.invert,
    "shift_left": kernels.left_shift,
    "select_n": _select,
}

RULES: dict[str, Rule] = {
    **{name: _math(name) for name in _MATH.split()},
    **{name: _rule(kernel) for name, kernel in _KERNELS.items()},
    "mul": _multiply,
    "integer_pow": _integer_pow,
    "round": _round,
    "shift_right_logical": _shift_right("u"),
    "shift_right_arithmetic": _shift_right("i"),
    "convert_element_type": _convert,
    "bitcast_convert_type": _bitcast,
    "reduce_precision": _reduce_precision,
}
