"""The models that the benchmarks run. `xp` is `numpy` or `jax.numpy`."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from types import ModuleType
from typing import Any

Array = Any
Spec = tuple[str | tuple[str, ...] | None, ...]

BATCH, SEQUENCE, WIDTH, HIDDEN, HEADS = 8, 256, 768, 3072, 12
COLUMNS, ROWS = (None, "m"), ("m",)


def mlp(xp: ModuleType, x: Array, w1: Array, w2: Array) -> Array:
    return xp.maximum(x @ w1, 0) @ w2


def normalize(xp: ModuleType, x: Array) -> Array:
    return (x - x.mean(-1, keepdims=True)) / xp.sqrt(x.var(-1, keepdims=True) + 1e-5)


def block(xp: ModuleType, x: Array, *weights: Array) -> Array:
    """Pre-norm attention and a GELU MLP, with residuals."""
    wq, wk, wv, wo, w1, w2 = weights
    h = normalize(xp, x)
    q, k, v = ((h @ w).reshape(*x.shape[:2], HEADS, -1).transpose(0, 2, 1, 3) for w in (wq, wk, wv))
    scores = q @ k.swapaxes(-1, -2) / math.sqrt(q.shape[-1])
    scores = xp.exp(scores - scores.max(-1, keepdims=True))
    attended = scores / scores.sum(-1, keepdims=True) @ v
    x = x + attended.transpose(0, 2, 1, 3).reshape(x.shape) @ wo
    h = normalize(xp, x) @ w1
    return x + 0.5 * h * (1 + xp.tanh(0.7978845608 * (h + 0.044715 * h * h * h))) @ w2


def experts(xp: ModuleType, x: Array, *rest: Array) -> Array:
    dispatch, combine, w1, w2 = rest
    h = xp.einsum("bsec,bsd->ebcd", dispatch, x)
    h = xp.maximum(xp.einsum("ebcd,edf->ebcf", h, w1), 0)
    return xp.einsum("bsec,ebcd->bsd", combine, xp.einsum("ebcf,efd->ebcd", h, w2))


def three_products(xp: ModuleType, *operands: Array) -> Array:
    a, b, c, wa, wb, wc = operands
    return a @ wa + b @ wb + c @ wc


def product(xp: ModuleType, a: Array, b: Array) -> Array:
    return a @ b


@dataclass
class Workload:
    """A model with float32 arguments, and shardings on its arguments and result only."""

    model: Callable[..., Array]
    mesh: dict[str, int]
    shapes: list[tuple[int, ...]]
    in_specs: list[Spec]
    out_spec: Spec


X, SQUARE, UP, DOWN = (BATCH, SEQUENCE, WIDTH), (WIDTH, WIDTH), (WIDTH, HIDDEN), (HIDDEN, WIDTH)
BLOCK_SHAPES = [X, SQUARE, SQUARE, SQUARE, SQUARE, UP, DOWN]
TENSOR_PARALLEL = [COLUMNS, COLUMNS, COLUMNS, ROWS, COLUMNS, ROWS]
ROUTING = (BATCH, SEQUENCE, 8, 64)
GRID = {"d": 2, "m": 4}

WORKLOADS = {
    "MLP": Workload(mlp, GRID, [X, UP, DOWN], [("d",), COLUMNS, ROWS], ("d",)),
    "MLP on 2x2x2": Workload(
        mlp,
        {"x": 2, "y": 2, "z": 2},
        [X, UP, DOWN],
        [(None, None, ("x", "y", "z")), ("x", ("y", "z")), (("y", "z"), "x")],
        (None, None, ("x", "y", "z")),
    ),
    "block, tensor parallel": Workload(
        block, GRID, BLOCK_SHAPES, [("d",), *TENSOR_PARALLEL], ("d",)
    ),
    "block, sequence parallel": Workload(
        block, GRID, BLOCK_SHAPES, [("d", "m"), *TENSOR_PARALLEL], ("d", "m")
    ),
    "block, fully sharded": Workload(block, GRID, BLOCK_SHAPES, [(("d", "m"),)] * 7, (("d", "m"),)),
    "mixture of experts": Workload(
        experts, {"e": 8}, [X, ROUTING, ROUTING, (8, *UP), (8, *DOWN)], [("e",)] * 5, ("e",)
    ),
    "three row-parallel products": Workload(
        three_products, GRID, [X] * 3 + [SQUARE] * 3, [("d", None, "m")] * 3 + [ROWS] * 3, ("d",)
    ),
    "[1001,1023] @ [1023,515]": Workload(
        product, GRID, [(1001, 1023), (1023, 515)], [("d", "m"), ROWS], ("d",)
    ),
}
