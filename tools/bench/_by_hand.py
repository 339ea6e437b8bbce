"""The plans that an expert writes for _large_models.py, on a mesh of `data` by `model`.

Weights are fully sharded over `data`, and gathered for each layer. Over `model` a transformer has
Megatron's tensor and sequence parallelism, and a U-Net splits the rows of its images. Where `model`
has size 1, that leaves plain FSDP.
"""

import functools
from collections.abc import Callable, Iterator

import jax
from jax import Array

import _large_models as models
import meshir as mi
from _large_models import Block, Job, Tree, llama
from meshir import Mesh, P

Spec = tuple[str | None, ...]

# A stack of layers, or of experts, adds whole dimensions in front.
WEIGHTS: dict[str, Spec] = {
    **dict.fromkeys(["attention_norm", "feed_forward_norm", "norm"], (None,)),
    **dict.fromkeys(["query", "key", "value"], ("data", "model", None)),
    **dict.fromkeys(["gate", "up", "unembedding"], ("data", "model")),
    **dict.fromkeys(["down", "embedding"], ("model", "data")),
    "output": ("model", None, "data"),
    "router": ("data", None),
}
SEQUENCES: Spec = ("data",)
PIECES: Spec = ("data", "model")


def meshes(devices: int, widest: int) -> Iterator[Mesh]:
    for model in range(1, min(devices, widest) + 1):
        if devices % model == 0:
            yield Mesh((devices // model, model), ("data", "model"))


def move(x: Array, source: Spec, target: Spec) -> Array:
    """Takes `x` from one layout to another, and its gradient back."""

    def pin(x: Array, spec: Spec) -> Array:
        return jax.lax.with_sharding_constraint(x, jax.P(*spec))

    moved = jax.custom_vjp(lambda x: pin(x if source == target else pin(x, source), target))
    moved.defvjp(lambda x: (moved(x), None), lambda _, gradient: (pin(gradient, source),))
    return moved(x)


def stored(name: str, weight: Array | mi.ShapedArray) -> Spec:
    return (None,) * (len(weight.shape) - len(WEIGHTS[name])) + WEIGHTS[name]


def gather(name: str, weight: Array) -> Array:
    spec = stored(name, weight)
    return move(weight, spec, tuple(None if axis == "data" else axis for axis in spec))


def gather_ends(weights: Tree) -> Tree:
    return {name: w if name == "layers" else gather(name, w) for name, w in weights.items()}


def weight_specs(weights: Tree) -> Tree:
    return jax.tree.map_with_path(lambda path, w: P(*stored(path[-1].key, w)), weights)


def layer(
    x: Array,
    w: Tree,
    attention: Block = llama.attention,
    feed_forward: Block = llama.feed_forward,
    between: Spec = PIECES,
) -> Array:
    """Each block works on whole sequences. Between blocks they are laid out as `between`."""

    def wrap(block: Block) -> Block:
        return lambda x, w: reduce(block(move(x, between, SEQUENCES), w))

    @jax.custom_vjp
    def reduce(x: Array) -> Array:
        return move(x, between, between)

    reduce.defvjp(lambda x: (reduce(x), None), lambda _, g: (move(g, between, SEQUENCES),))
    gathered = {name: gather(name, weight) for name, weight in w.items()}
    return llama.layer(move(x, between, between), gathered, wrap(attention), wrap(feed_forward))


def jit(job: Job, mesh: Mesh, in_specs: Tree, result: Spec, narrow_sums: bool = False) -> mi.Jitted:
    specs = {"mesh": mesh, "in_specs": in_specs, "out_specs": (in_specs[0], P(*result))}
    return mi.jit(mi.from_jax(job.function), **specs, donate_argnums=0, narrow_sums=narrow_sums)


def train(
    job: Job, mesh: Mesh, loss: Callable[..., Array], weights: Tree, data: Spec, **options: bool
) -> mi.Jitted:
    state = dict.fromkeys(["weights", "mean", "square"], weights) | {"count": P()}
    job = job._replace(function=functools.partial(llama.train_step, loss=loss))
    return jit(job, mesh, (state, P(*data), P(*data)), (), **options)


def transformer(
    job: Job,
    mesh: Mesh,
    attention: Block = llama.attention,
    policy: Callable[..., bool] | None = None,
    **options: bool,
) -> mi.Jitted:
    weights = job.types[0]["weights"]
    block = models.mixture if "router" in weights["layers"] else llama.feed_forward
    pinned = functools.partial(layer, attention=attention, feed_forward=block)

    def loss(weights: Tree, tokens: Array, targets: Array) -> Array:
        return llama.loss(gather_ends(weights), tokens, targets, pinned, policy)

    return train(job, mesh, loss, weight_specs(weights), SEQUENCES, **options)


def decoder(job: Job, mesh: Mesh) -> mi.Jitted:
    """One token cannot be split by position."""

    def step(cache: Tree, weights: Tree, tokens: Array, position: Array) -> Tree:
        pinned = functools.partial(layer, between=SEQUENCES)
        return models.decode_step(cache, gather_ends(weights), tokens, position, pinned)

    specs = P(None, "data", None, "model"), weight_specs(job.types[1]), P("data"), P()
    return jit(job._replace(function=step), mesh, specs, SEQUENCES)


def unet(job: Job, mesh: Mesh) -> mi.Jitted:
    def split(weight: Array | mi.ShapedArray) -> Spec:
        return (None, None, None, "data") if len(weight.shape) == 4 else ()

    def convolve(x: Array, w: Array) -> Array:
        return move(models.convolve(move(x, PIECES, PIECES), w), PIECES, PIECES)

    def loss(weights: Tree, images: Array, labels: Array) -> Array:
        whole = jax.tree.map(lambda w: move(w, split(w), ()), weights)
        return models.unet_loss(whole, images, labels, convolve)

    specs = jax.tree.map(lambda w: P(*split(w)), job.types[0]["weights"])
    return train(job, mesh, loss, specs, PIECES)
