"""Whole workloads, each written for JAX and for PyTorch. meshir runs the JAX function."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import torch
from torch.nn import functional

import meshir as mi

Array = Any
WHOLE, ROWS, COLUMNS = mi.P(), mi.P(0), mi.P(None, 0)


@dataclass(frozen=True)
class Workload:
    function: Callable[..., Any]
    in_torch: Callable[..., Any]
    arguments: list[np.ndarray]
    specs: list[mi.PartitionSpec]
    # The first few arguments are donated, and the first few results replace them.
    state: int = 0
    # The bytes that must come from memory, where those set the pace.
    streamed: int = 0
    tolerance: float = 1e-3
    # Puts an argument in the order in memory that suits PyTorch.
    arrange: Callable[[torch.Tensor], torch.Tensor] = lambda x: x


@functools.cache
def _noise() -> np.ndarray:
    return np.random.default_rng(0).standard_normal(4_194_319, np.float32)


def _random(*shape: int, scale: float = 1, dtype: Any = np.float32, seed: int = 0) -> np.ndarray:
    """Repeats one stock of numbers, since drawing them all would take longer than the runs."""
    stock = _noise()[7919 * seed :][: np.prod(shape)]
    return np.resize((stock * np.float32(scale)).astype(dtype), shape)


def decode(dtype: Any) -> Workload:
    """One token through 8 layers of width 1024 with 16 heads, and a cache of 2,048."""
    layers, width, heads, length = 8, 1024, 16, 2048
    size, position = width // heads, length - 1

    def by_layer(arrays: tuple[Array, ...]) -> list[tuple[Array, ...]]:
        caches, weights = arrays[: 2 * layers], arrays[2 * layers :]
        return [caches[2 * i : 2 * i + 2] + weights[6 * i : 6 * i + 6] for i in range(layers)]

    def norm(x: Array) -> Array:
        return x * jax.lax.rsqrt(jnp.mean(x * x, -1, keepdims=True) + 1e-5)

    def function(*arguments: Array) -> tuple[Array, ...]:
        *arrays, x, at = arguments
        caches = []
        for keys, values, wq, wk, wv, wo, w1, w2 in by_layer(tuple(arrays)):
            q, k, v = ((norm(x) @ w).reshape(heads, 1, size) for w in (wq, wk, wv))
            keys = jax.lax.dynamic_update_slice(keys, k, (0, at, 0))
            values = jax.lax.dynamic_update_slice(values, v, (0, at, 0))
            scores = jnp.einsum("hqd,hkd->hqk", q, keys) * size**-0.5
            scores = jnp.where(jnp.arange(length) <= at, scores, -jnp.inf)
            x = x + (jax.nn.softmax(scores) @ values).reshape(1, width) @ wo
            x = x + jax.nn.relu(norm(x) @ w1) @ w2
            caches += [keys, values]
        return *caches, x

    def in_torch(*arguments: Array) -> Array:
        *arrays, x, _ = arguments
        for keys, values, wq, wk, wv, wo, w1, w2 in by_layer(tuple(arrays)):
            h = functional.rms_norm(x, [width], eps=1e-5)
            q, k, v = ((h @ w).view(heads, size) for w in (wq, wk, wv))
            keys[:, position], values[:, position] = k, v
            seen = functional.scaled_dot_product_attention(
                q[None, :, None], keys[None], values[None]
            )
            x = x + seen.view(1, width) @ wo
            x = x + (functional.rms_norm(x, [width], eps=1e-5) @ w1).relu() @ w2
        return x

    shapes = [(width, width)] * 4 + [(width, 4 * width), (4 * width, width)]
    arrays = [_random(heads, length, size, dtype=dtype, seed=i) for i in range(2 * layers)]
    arrays += [
        _random(*shape, scale=shape[0] ** -0.5, dtype=dtype, seed=i)
        for i, shape in enumerate(shapes * layers)
    ]
    specs = [ROWS] * 2 * layers + [COLUMNS, COLUMNS, COLUMNS, ROWS, COLUMNS, ROWS] * layers
    return Workload(
        function,
        in_torch,
        [*arrays, _random(1, width, dtype=dtype), np.array(position, np.int32)],
        [*specs, WHOLE, WHOLE],
        state=2 * layers,
        arrange=lambda x: x.T.contiguous().T if x.ndim == 2 else x,  # As `nn.Linear` has weights.
        streamed=sum(array.nbytes for array in arrays),
        tolerance=1e-3 if dtype == np.float32 else 1e-1,
    )


def attention() -> Workload:
    """Causal, with 8 heads of 64 over 2,048 tokens."""

    def function(q: Array, k: Array, v: Array) -> Array:
        scores = q @ k.swapaxes(-1, -2) * q.shape[-1] ** -0.5
        return jax.nn.softmax(jnp.where(jnp.tri(q.shape[-2], dtype=bool), scores, -jnp.inf)) @ v

    in_torch = functools.partial(functional.scaled_dot_product_attention, is_causal=True)
    arguments = [_random(1, 8, 2048, 64, seed=i) for i in range(3)]
    return Workload(function, in_torch, arguments, [COLUMNS] * 3)


def convolutions(channels_last: bool) -> Workload:
    """The first four of a ResNet, on 8 images of 112x112."""
    layers = [(3, 64, 7, 2), (64, 64, 3, 1), (64, 128, 3, 2), (128, 128, 3, 1)]
    names = ("NHWC", "HWIO", "NHWC") if channels_last else ("NCHW", "OIHW", "NCHW")

    def function(x: Array, *kernels: Array) -> Array:
        for kernel, (_, _, size, stride) in zip(kernels, layers, strict=True):
            padding = [(size // 2, size // 2)] * 2
            x = jax.lax.conv_general_dilated(
                x, kernel, (stride, stride), padding, dimension_numbers=names
            )
            x = jax.nn.relu(x)
        return x

    def in_torch(x: Array, *kernels: Array) -> Array:
        x = x.permute(0, 3, 1, 2) if channels_last else x
        for kernel, (_, _, size, stride) in zip(kernels, layers, strict=True):
            kernel = kernel.permute(3, 2, 0, 1) if channels_last else kernel
            x = functional.conv2d(x, kernel, stride=stride, padding=size // 2).relu_()
        return x.permute(0, 2, 3, 1) if channels_last else x

    arguments = [_random(8, 112, 112, 3) if channels_last else _random(8, 3, 112, 112)]
    for inputs, outputs, size, _ in layers:
        shape = (size, size, inputs, outputs) if channels_last else (outputs, inputs, size, size)
        arguments.append(_random(*shape, scale=inputs**-0.5 / size))
    return Workload(function, in_torch, arguments, [ROWS] + [WHOLE] * 4)


def product() -> Workload:
    """bfloat16 [2048,1024] @ [1024,2048]."""
    arguments = [_random(*shape, dtype=jnp.bfloat16) for shape in [(2048, 1024), (1024, 2048)]]
    return Workload(jnp.matmul, torch.matmul, arguments, [ROWS, WHOLE], tolerance=2e-2)


def training() -> Workload:
    """A step of SGD with a tied table [32000,256] and 512 tokens."""

    def loss(table: Array, tokens: Array, labels: Array) -> Array:
        logits = jax.nn.log_softmax(jnp.tanh(table[tokens]) @ table.T)
        return -jnp.take_along_axis(logits, labels[:, None], 1).mean()

    def function(table: Array, tokens: Array, labels: Array) -> tuple[Array, Array]:
        value, gradient = jax.value_and_grad(loss)(table, tokens, labels)
        return table - 0.1 * gradient, value

    def in_torch(table: Array, tokens: Array, labels: Array) -> Array:
        leaf = table.detach().requires_grad_()
        hidden = functional.embedding(tokens, leaf).tanh()
        value = functional.cross_entropy(hidden @ leaf.T, labels.long())
        table.sub_(torch.autograd.grad(value, leaf)[0], alpha=0.1)
        return value.detach()

    tokens = np.random.default_rng(0).integers(32000, size=(2, 512), dtype=np.int32)
    arguments = [_random(32000, 256, scale=0.1), *tokens]
    return Workload(function, in_torch, arguments, [ROWS, WHOLE, WHOLE], state=1)


def jacobi() -> Workload:
    """Ten sweeps of the interior of [2048,2048]."""

    def average(u: Array) -> Array:
        return 0.25 * (u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:])

    def function(u: Array) -> tuple[Array]:
        return (jax.lax.fori_loop(0, 10, lambda _, u: u.at[1:-1, 1:-1].set(average(u)), u),)

    def in_torch(u: Array) -> Array:
        total = torch.empty_like(u[1:-1, 1:-1])
        for _ in range(10):
            torch.add(u[:-2, 1:-1], u[2:, 1:-1], out=total).add_(u[1:-1, :-2]).add_(u[1:-1, 2:])
            torch.mul(total, 0.25, out=u[1:-1, 1:-1])
        return u

    return Workload(function, in_torch, [_random(2048, 2048)], [ROWS], state=1)


def softmax() -> Workload:
    """Standardize, then softmax, the rows of [4096,1024]."""

    def function(x: Array) -> Array:
        mean, variance = x.mean(-1, keepdims=True), x.var(-1, keepdims=True)
        return jax.nn.softmax((x - mean) * jax.lax.rsqrt(variance + 1e-5))

    def in_torch(x: Array) -> Array:
        return functional.layer_norm(x, x.shape[1:]).softmax(-1)

    return Workload(function, in_torch, [_random(4096, 1024)], [ROWS])


def sort() -> Workload:
    """The rows of [128,4096]."""
    return Workload(jnp.sort, lambda x: x.sort().values, [_random(128, 4096)], [ROWS])


def top_k() -> Workload:
    """The 50 greatest of each row of [64,32000]."""
    return Workload(
        lambda x: jax.lax.top_k(x, 50)[0], lambda x: x.topk(50).values, [_random(64, 32000)], [ROWS]
    )


def scatter(*row: int) -> Workload:
    """Adds 4M numbers, singly or in rows, to a table of 32,000 entries."""
    count = 2**22 // int(np.prod(row))
    indices = np.random.default_rng(0).integers(32000, size=count, dtype=np.int32)
    return Workload(
        lambda table, at, updates: (table.at[at].add(updates),),
        lambda table, at, updates: table.index_add_(0, at, updates),
        [_random(32000, *row), indices, _random(count, *row)],
        [COLUMNS, WHOLE, COLUMNS] if row else [WHOLE, ROWS, ROWS],
        state=1,
    )


MODELS: dict[str, Callable[[], Workload]] = {
    "decode": lambda: decode(np.float32),
    "decode-bf16": lambda: decode(jnp.bfloat16),
    "attention": attention,
    "conv-nchw": lambda: convolutions(channels_last=False),
    "conv-nhwc": lambda: convolutions(channels_last=True),
    "matmul-bf16": product,
    "training": training,
    "jacobi": jacobi,
    "softmax": softmax,
}
KERNELS: dict[str, Callable[[], Workload]] = {
    "sort": sort,
    "top-k": top_k,
    "scatter": scatter,
    "scatter-rows": lambda: scatter(256),
}
