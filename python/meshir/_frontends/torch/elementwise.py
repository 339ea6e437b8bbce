"""Ops that compute each element on its own, with PyTorch's promotion of types."""

import operator
from collections.abc import Callable, Sequence

import numpy as np
import torch

from meshir._core.torch_tensors import numpy_dtype, torch_dtype
from meshir._core.types import BOOL, DType, is_float, widened
from meshir._frontends.torch.rules import RULES, Result, rule
from meshir._ops import kernels
from meshir._ops.elementwise import broadcast_loops, map_broadcast
from meshir._ops.scalar import Kernel, Scalar
from meshir._ops.tracer import Tracer

Operand = Tracer | float


def number_as(number: float, dtype: DType) -> np.ndarray:
    """An integer wraps around, as in PyTorch."""
    with np.errstate(all="ignore"):
        return np.asarray(number).astype(dtype)


def _map(
    kernel: Kernel, operands: Sequence[Operand], dtypes: Sequence[DType], result: DType
) -> Tracer:
    inputs = [x for x in operands if isinstance(x, Tracer)]
    shape = np.broadcast_shapes(*[x.shape for x in inputs])

    def element(*elements: Scalar) -> Scalar:
        given = iter(elements)
        scalars = [
            next(given).cast(dtype)
            if isinstance(x, Tracer)
            else Scalar.constant(number_as(x, dtype), dtype)
            for x, dtype in zip(operands, dtypes, strict=True)
        ]
        return kernel(*scalars)

    maps = [broadcast_loops(x.shape, shape) for x in inputs]
    return map_broadcast(element, inputs, maps, shape, result)


def apply(kernel: Kernel, operands: Sequence[Operand], dtype: DType) -> Tracer:
    """Broadcasts `operands`, and computes in `dtype`, or in float32 if that is a narrow float."""
    return _map(kernel, operands, [widened(dtype)] * len(operands), dtype)


def choose(condition: Tracer, a: Operand, b: Operand, dtype: DType) -> Tracer:
    return _map(Scalar.select, [condition, a, b], [BOOL, dtype, dtype], dtype)


def _common_dtype(*operands: Operand) -> DType:
    """PyTorch's answer, for which only the kind of a number and whether a rank is 0 count."""
    samples = [
        torch.empty([1] * min(x.ndim, 1), dtype=torch_dtype(x.dtype))
        if isinstance(x, Tracer)
        else x
        for x in operands
    ]
    return numpy_dtype(torch.result_type(samples[0], samples[-1]))


def compare(kernel: Kernel, *operands: Operand) -> Tracer:
    return _map(kernel, operands, [_common_dtype(*operands)] * len(operands), BOOL)


def _arithmetic(kernel: Kernel) -> Callable[..., Tracer]:
    return lambda out, *operands: apply(kernel, operands, out.dtype)


def _predicate(kernel: Kernel) -> Callable[..., Tracer]:
    return lambda out, *operands: compare(kernel, *operands)


def _rounding(name: str) -> Kernel:
    return lambda a: a.math(name) if is_float(a.dtype) else a


def _sum_of(combine: Kernel) -> Callable[..., Tracer]:
    def scaled(out: Result, a: Operand, b: Operand, alpha: Operand = 1) -> Tracer:
        if not isinstance(alpha, Tracer) and alpha == 1:
            return apply(combine, [a, b], out.dtype)
        return apply(lambda x, y, k: combine(x, kernels.multiply(y, k)), [a, b, alpha], out.dtype)

    return scaled


def _truncating_divide(a: Scalar, b: Scalar) -> Scalar:
    if is_float(a.dtype):
        return (a / b).math("trunc")
    return kernels.floor_divide(a - kernels.fmod(a, b), b)


@rule("div")
def _divide(out: Result, a: Operand, b: Operand, rounding_mode: str | None = None) -> Tracer:
    modes = {None: operator.truediv, "floor": kernels.floor_divide, "trunc": _truncating_divide}
    return apply(modes[rounding_mode], [a, b], out.dtype)


@rule("pow")
def _power(out: Result, base: Operand, exponent: Operand) -> Tracer:
    """The exponents that PyTorch treats apart."""
    if isinstance(exponent, Tracer) or exponent not in (0, 1, 2, 3, -1, -2, 0.5, -0.5):
        return apply(kernels.power, [base, exponent], out.dtype)
    size = abs(exponent)

    def power(a: Scalar) -> Scalar:
        result = a.math("sqrt") if size == 0.5 else kernels.power_by(a, int(size))
        return kernels.reciprocal(result) if exponent < 0 else result

    return apply(power, [base], out.dtype)


@rule("clamp")
def _clamp(
    out: Result, x: Tracer, min: Operand | None = None, max: Operand | None = None
) -> Tracer:
    for bound, limit in ((min, kernels.maximum), (max, kernels.minimum)):
        x = x if bound is None else apply(limit, [x, bound], out.dtype)
    return x


@rule("where.self")
def _where(out: Result, condition: Tracer, a: Tracer, b: Tracer) -> Tracer:
    return choose(condition, a, b, out.dtype)


@rule("round.decimals")
def _round(out: Result, x: Tracer, *, decimals: int) -> Tracer:
    up, down = (operator.mul, operator.truediv)[:: 1 if decimals >= 0 else -1]
    scale = 10.0 ** abs(decimals)
    return apply(lambda a: down(up(a, scale).math("roundeven"), scale), [x], out.dtype)


def _ignoring_nan(kernel: Kernel) -> Kernel:
    return lambda a, b: (a != a).select(b, (b != b).select(a, kernel(a, b)))


def _hypot(a: Scalar, b: Scalar) -> Scalar:
    """Scaled, so that no square overflows."""
    large, small = (
        pick(*map(kernels.absolute, (a, b))) for pick in (Scalar.maximum, Scalar.minimum)
    )
    ratio = (large == 0).select(0, small / large)
    length = large * (ratio * ratio + 1).math("sqrt")
    return (kernels.is_inf(a) | kernels.is_inf(b)).select(np.inf, length)


def _sign_bit(a: Scalar) -> Scalar:
    return (a.like(1).math("copysign", a) if is_float(a.dtype) else a) < 0


_MATH = (
    "exp exp2 expm1 log log2 log10 log1p sqrt rsqrt sin cos tan asin acos atan atan2 sinh cosh "
    "tanh asinh acosh atanh erf erfc copysign"
)
_ARITHMETIC: dict[str, Kernel] = {
    **{name: kernels.math(name) for name in _MATH.split()},
    **{name: _rounding(name) for name in ("floor", "ceil", "trunc")},
    "round": _rounding("roundeven"),
    "mul": kernels.multiply,
    "neg": operator.neg,
    "abs": kernels.absolute,
    "sign": lambda a: a if a.dtype == BOOL else (a != a).select(0, kernels.sign(a)),
    "reciprocal": kernels.reciprocal,
    "remainder": kernels.remainder,
    "fmod": kernels.fmod,
    "maximum": kernels.maximum,
    "minimum": kernels.minimum,
    "fmax": _ignoring_nan(kernels.maximum),
    "fmin": _ignoring_nan(kernels.minimum),
    "hypot": _hypot,
    "ldexp": lambda a, b: a * b.math("exp2"),
    "relu": lambda a: a.maximum(0),
    "sigmoid": lambda a: a.like(1) / ((-a).math("exp") + 1),
    "bitwise_left_shift": kernels.left_shift,
    "__lshift__": kernels.left_shift,
    "bitwise_right_shift": kernels.right_shift,
    "__rshift__": kernels.right_shift,
    # A logical op has a result of bools, to which its operands are converted.
    **{f"{kind}_and": operator.and_ for kind in ("bitwise", "logical")},
    **{f"{kind}_or": operator.or_ for kind in ("bitwise", "logical")},
    **{f"{kind}_xor": operator.xor for kind in ("bitwise", "logical")},
    **{f"{kind}_not": operator.invert for kind in ("bitwise", "logical")},
}
_PREDICATES: dict[str, Kernel] = {
    **{name: getattr(operator, name) for name in ("eq", "ne", "lt", "le", "gt", "ge")},
    "isnan": lambda a: a != a,
    "isinf": kernels.is_inf,
    "signbit": _sign_bit,
}

RULES.update({name: _arithmetic(kernel) for name, kernel in _ARITHMETIC.items()})
RULES.update({name: _predicate(kernel) for name, kernel in _PREDICATES.items()})
RULES.update(add=_sum_of(kernels.add), sub=_sum_of(operator.sub))
