"""Batch normalization, which is defined by simpler ops. They are written here in NumPy."""

from typing import Any

import numpy as np

from meshir._frontends.stablehlo.interpreter import Interpreter, rule
from meshir._frontends.stablehlo.syntax import Op
from meshir._frontends.stablehlo.tensor import Tensor


def _arrays(op: Op, x: Tensor, *features: Tensor) -> list[Any]:
    """The other dimensions than the features', then `x`, then vectors that broadcast with it."""
    others = tuple(dim for dim in range(x.ndim) if dim != op["feature_index"])
    shape = tuple(1 if dim in others else size for dim, size in enumerate(x.shape))
    return [others, x.tracer, *[vector.reshape(shape).tracer for vector in features]]


@rule("batch_norm_inference")
def _inference(run: Interpreter, op: Op, *operands: Tensor) -> Any:
    _, x, scale, offset, mean, variance = _arrays(op, *operands)
    return (x - mean) / np.sqrt(variance + op["epsilon"]) * scale + offset


@rule("batch_norm_training")
def _training(run: Interpreter, op: Op, *operands: Tensor) -> list[Any]:
    others, x, scale, offset = _arrays(op, *operands)
    mean, variance = x.mean(others, keepdims=True), x.var(others, keepdims=True)
    normalized = (x - mean) / np.sqrt(variance + op["epsilon"])
    return [normalized * scale + offset, mean.ravel(), variance.ravel()]


@rule("batch_norm_grad")
def _gradient(run: Interpreter, op: Op, *operands: Tensor) -> list[Any]:
    others, x, scale, mean, variance = _arrays(op, *operands[:-1])
    given: Any = operands[-1].tracer
    deviation = np.sqrt(variance + op["epsilon"])
    normalized = (x - mean) / deviation
    along = (given * normalized).mean(others, keepdims=True)
    across = given - given.mean(others, keepdims=True) - normalized * along
    return [across * scale / deviation, (given * normalized).sum(others), given.sum(others)]
