"""`rng`, whose generator the specification leaves open. Here it is a hash of the position."""

import math

import numpy as np

from meshir._core.errors import warn
from meshir._core.types import UINT64, is_float
from meshir._frontends.stablehlo.interpreter import Interpreter, rule
from meshir._frontends.stablehlo.syntax import Op
from meshir._frontends.stablehlo.tensor import Tensor, elementwise, iota
from meshir._ops.scalar import Scalar

_WIDE = np.dtype(np.float64)


def _split_mix(x: Scalar) -> Scalar:
    """Steele, Lea and Flood's generator, at step `x`."""
    x = (x + 1) * 0x9E3779B97F4A7C15
    x = (x ^ x >> 30) * 0xBF58476D1CE4E5B9
    x = (x ^ x >> 27) * 0x94D049BB133111EB
    return x ^ x >> 31


def _fraction(bits: Scalar) -> Scalar:
    return (bits >> 11).cast(_WIDE) * 2.0**-53


def _uniform(bits: Scalar, low: Scalar, high: Scalar) -> Scalar:
    if not is_float(low.dtype):
        first = low.cast(UINT64)
        return first + bits % (high.cast(UINT64) - first).maximum(1)
    first = low.cast(_WIDE)
    x = (first + (high.cast(_WIDE) - first) * _fraction(bits)).cast(low.dtype)
    return (x < high).select(x, low)


def _normal(bits: Scalar, mean: Scalar, deviation: Scalar) -> Scalar:
    radius = ((-_fraction(bits)).math("log1p") * -2).math("sqrt")
    angle = _fraction(_split_mix(bits)) * math.tau
    return mean.cast(_WIDE) + deviation.cast(_WIDE) * radius * angle.math("cos")


@rule("rng")
def _rng(run: Interpreter, op: Op, a: Tensor, b: Tensor, shape: Tensor) -> Tensor:
    warn("stablehlo.rng keeps no state, so each run of the op draws the same numbers; use a key")
    draw = _normal if "NORMAL" in op["rng_distribution"] else _uniform
    seed = next(run.seeds)

    def kernel(a: Scalar, b: Scalar, *position: Scalar) -> Scalar:
        number = _split_mix(Scalar.constant(seed, UINT64))
        for dim, place in enumerate(position):
            number += place * math.prod(op.shape[dim + 1 :])
        return draw(_split_mix(number), a, b)

    places = [iota(op.shape, dim, UINT64) for dim in range(len(op.shape))]
    return elementwise(kernel, [a, b, *places], op.dtype)
