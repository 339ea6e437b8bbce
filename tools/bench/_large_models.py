"""Models that are too large to run here, in JAX, written for one device.

Their parts can be replaced, so that _by_hand.py can wrap the same arithmetic in constraints.
"""

import functools
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np
from jax import Array, lax
from jax import numpy as jnp

import meshir as mi

sys.path.append(str(Path(__file__).parents[2] / "examples"))
import plan_llama as llama

Tree = Any
Block = Callable[[Array, Tree], Array]


class Job(NamedTuple):
    """A JAX function and the types of its arguments. The first argument is donated."""

    function: Callable[..., Tree]
    types: tuple[Tree, ...]


def training(loss: Callable[..., Array], weights: Tree, inputs: Tree, targets: Tree) -> Job:
    step = functools.partial(llama.train_step, loss=loss)
    return Job(step, (llama.state_types(weights), inputs, targets))


def dense(config: llama.Config, batch: int, length: int = 4096, unrolled: bool = False) -> Job:
    weights = llama.weight_types(config, llama.layer_shapes(config), unrolled)
    tokens = mi.ShapedArray((batch, length), np.int32)
    return training(llama.loss, weights, tokens, tokens)


def route(x: Array, router: Array) -> Array:
    """The weight of each token in each seat of each expert: [batch, position, expert, seat].

    A token goes to its two likeliest experts. Each has seats for an even share of a sequence, and
    a token that finds them taken is dropped.
    """
    experts = router.shape[1]
    scores, chosen = lax.top_k((x @ router).astype(jnp.float32), 2)
    picks = jax.nn.one_hot(chosen, experts)
    weights = (jax.nn.softmax(scores)[..., None] * picks).sum(2)
    wanted = picks.sum(2).astype(jnp.int32)
    seats = jax.nn.one_hot(wanted.cumsum(1) * wanted - 1, 2 * x.shape[1] // experts, dtype=x.dtype)
    return weights.astype(x.dtype)[..., None] * seats


def mixture(x: Array, w: Tree) -> Array:
    seats = route(x, w["router"])
    seated = jnp.einsum("bsec,bsd->becd", (seats > 0).astype(x.dtype), x)
    gate, up = (jnp.einsum("becd,edf->becf", seated, w[name]) for name in ("gate", "up"))
    answers = jnp.einsum("becf,efd->becd", jax.nn.silu(gate) * up, w["down"])
    return jnp.einsum("bsec,becd->bsd", seats, answers)


def sparse(config: llama.Config, batch: int, length: int = 4096, experts: int = 8) -> Job:
    shapes = llama.layer_shapes(config) | {"router": (config.hidden, experts)}
    shapes |= {name: (experts, *shapes[name]) for name in ("gate", "up", "down")}
    loss = functools.partial(llama.loss, layer=functools.partial(llama.layer, feed_forward=mixture))
    tokens = mi.ShapedArray((batch, length), np.int32)
    return training(loss, llama.weight_types(config, shapes), tokens, tokens)


def decode_step(
    cache: Tree, weights: Tree, tokens: Array, position: Array, layer: Callable = llama.layer
) -> Tree:
    """The cache with `tokens` added at `position`, and the likeliest next tokens."""

    def advance(carry: Tree, w: Tree) -> Tree:
        x, cache, index = carry

        def attention(x: Array, w: Tree) -> Array:
            nonlocal cache
            q, *new = llama.project(x, w, position[None])
            cache = tuple(
                lax.dynamic_update_slice(old, row[None], (index, 0, position, 0, 0))
                for old, row in zip(cache, new, strict=True)
            )
            return llama.attend(q, cache[0][index], cache[1][index], w, position[None])

        x = layer(x, w, attention=attention)
        return (x, cache, index + 1), None

    start = weights["embedding"][tokens[:, None]], cache, 0
    (x, cache, _), _ = lax.scan(advance, start, weights["layers"])
    return cache, (llama.rms_norm(x[:, 0], weights["norm"]) @ weights["unembedding"]).argmax(-1)


def decoding(config: llama.Config, batch: int, length: int = 4096) -> Job:
    shape = config.layers, batch, length, config.kv_heads, config.head
    cache = (mi.ShapedArray(shape, jnp.bfloat16),) * 2
    weights = llama.weight_types(config, llama.layer_shapes(config), dtype=jnp.bfloat16)
    tokens, position = mi.ShapedArray((batch,), np.int32), mi.ShapedArray((), np.int32)
    return Job(decode_step, (cache, weights, tokens, position))


def convolve(x: Array, w: Array) -> Array:
    layouts = "NHWC", "HWIO", "NHWC"
    return jax.nn.relu(lax.conv_general_dilated(x, w, (1, 1), "SAME", dimension_numbers=layouts))


def unet_loss(weights: Tree, images: Array, labels: Array, convolve: Block = convolve) -> Array:
    x, skips = functools.reduce(convolve, weights["down"][0], images), []
    for pair in weights["down"][1:]:
        skips.append(x)
        pooled = lax.reduce_window(x, -np.inf, lax.max, (1, 2, 2, 1), (1, 2, 2, 1), "VALID")
        x = functools.reduce(convolve, pair, pooled)
    for enlarge, *pair in weights["up"]:
        x = jnp.concatenate([skips.pop(), lax.conv_transpose(x, enlarge, (2, 2), "VALID")], -1)
        x = functools.reduce(convolve, pair, x)
    return llama.cross_entropy(x @ weights["classes"], labels)


def unet(batch: int, side: int, width: int = 64, levels: int = 5) -> Job:
    def kernel(size: int, inputs: int, outputs: int) -> mi.ShapedArray:
        return mi.ShapedArray((size, size, inputs, outputs), np.float32)

    widths = [width << level for level in range(levels)]
    weights = {
        "down": [
            (kernel(3, a, b), kernel(3, b, b)) for a, b in zip([3, *widths], widths, strict=False)
        ],
        "up": [(kernel(2, 2 * n, n), kernel(3, 2 * n, n), kernel(3, n, n)) for n in widths[-2::-1]],
        "classes": mi.ShapedArray((width, 2), np.float32),
    }
    images = mi.ShapedArray((batch, side, side, 3), jnp.bfloat16)
    return training(unet_loss, weights, images, mi.ShapedArray((batch, side, side), np.int32))
