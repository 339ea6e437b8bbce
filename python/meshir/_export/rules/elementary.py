"""The math dialect's functions of floats. CHLO expands those that StableHLO lacks."""

import functools
import math

import ml_dtypes
from jax.extend.mlir.dialects import stablehlo

from meshir._core.types import is_float, widened
from meshir._export.hlo.intervals import limits
from meshir._export.hlo.values import Value, apply, bitcast, convert, select, sign_extend, signed
from meshir._export.rules.arithmetic import ops, register
from meshir._export.translator import Translator, rule
from meshir.mlir import ir


def _widen(x: Value) -> Value:
    return convert(x, widened(x.dtype)) if is_float(x.dtype) else x


def _logarithm(base: int, x: Value) -> Value:
    """It is exact on the powers of `base`."""
    estimate = apply("log", x) / math.log(base)
    whole = apply("round_nearest_even", estimate)
    return select(apply("power", base, whole) == x, whole, estimate)


def _copy_sign(magnitude: Value, sign: Value) -> Value:
    bits = signed(magnitude)
    sign_bit, others = limits(bits.dtype)
    return bitcast((bits & others) | (signed(sign) & sign_bit), magnitude.dtype)


def _power_by_integer(x: Value, exponent: Value) -> Value:
    """As a float, a large exponent would lose its parity."""
    exponent = sign_extend(exponent, signed(x).dtype) if exponent.dtype.kind == "b" else exponent
    magnitude = apply("power", apply("abs", x), convert(exponent, x.dtype))
    return select((exponent & 1) != 0, _copy_sign(magnitude, x), magnitude)


def _multiply_add(a: Value, b: Value, c: Value) -> Value:
    """Older releases have no such op, and leave it to XLA to round once."""
    return apply("fma", a, b, c) if hasattr(stablehlo, "FmaOp") else a * b + c


_SAME_NAMES = ("atan2", "cbrt", "ceil", "floor", "log", "rsqrt", "sqrt", "tan", "tanh")
_FROM_CHLO = ("acos", "acosh", "asin", "asinh", "atan", "atanh", "cosh", "erf", "erfc", "sinh")
_FUNCTIONS = ops(**{name: name for name in _SAME_NAMES})
_FUNCTIONS |= ops(**{name: f"chlo.{name}" for name in _FROM_CHLO})
_FUNCTIONS |= ops(absf="abs", cos="cosine", sin="sine", powf="power", log1p="log_plus_one")
_FUNCTIONS |= ops(exp="exponential", expm1="exponential_minus_one")
_FUNCTIONS |= ops(round="round_nearest_afz", roundeven="round_nearest_even")
_FUNCTIONS |= {
    "exp2": functools.partial(apply, "power", 2),
    "log2": functools.partial(_logarithm, 2),
    "log10": functools.partial(_logarithm, 10),
    "fpowi": _power_by_integer,
    "copysign": _copy_sign,
    "trunc": lambda x: select(x < 0, apply("ceil", x), apply("floor", x)),
    "fma": _multiply_add,
    "clampf": lambda x, low, high: x.minimum(high).maximum(low),
    "sincos": lambda x: [apply("sine", x), apply("cosine", x)],
    "isnan": lambda x: x != x,
    "isinf": lambda x: apply("abs", x) == math.inf,
    "isfinite": lambda x: apply("abs", x) < math.inf,
}
register("math", _widen, _FUNCTIONS)


@rule("math.isnormal")
def _is_normal(_: Translator, op: ir.Operation, x: Value) -> Value:
    magnitude = apply("abs", _widen(x))
    return (magnitude < math.inf) & (magnitude >= float(ml_dtypes.finfo(x.dtype).smallest_normal))
