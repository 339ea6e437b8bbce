"""Stock models of Flax, NNX and Equinox, with optax and random numbers."""

import functools

import equinox as eqx
import jax
import numpy as np
import optax
import pytest
from flax import linen as nn
from jax import numpy as jnp

import meshir as mi
from meshir import Mesh, P

RNG = np.random.default_rng(0)
LABELS = RNG.integers(0, 4, 4, np.int32)


class Convolutional(nn.Module):
    @nn.compact
    def __call__(self, x):
        x = nn.max_pool(nn.relu(nn.Conv(4, (3, 3))(x)), (2, 2), (2, 2))
        x = nn.Dropout(0.25, deterministic=False)(x.reshape(len(x), -1))
        return nn.Dense(4)(x)


class Transformer(nn.Module):
    @nn.compact
    def __call__(self, tokens):
        x = nn.Embed(10, 8)(tokens)
        attention = nn.MultiHeadDotProductAttention(2, dropout_rate=0.1, deterministic=False)
        x += attention(nn.LayerNorm()(x), mask=nn.make_causal_mask(tokens))
        return nn.Dense(4)(nn.gelu(x)).mean(1)


MODELS = {
    "convolutional": (Convolutional(), RNG.standard_normal((4, 6, 6, 2), np.float32)),
    "transformer": (Transformer(), RNG.integers(0, 10, (4, 5), np.int32)),
}
OPTIMIZER = optax.sgd(0.1, momentum=0.9)


def train(step, state, inputs):
    key, losses = jax.random.key(1), []
    for _ in range(3):
        state, key, loss = step(state, key, inputs)
        losses.append(float(loss))
    return losses


@functools.cache
def prepare(name):
    model, inputs = MODELS[name]

    def step(state, key, inputs):
        key, dropout = jax.random.split(key)

        def loss(weights):
            logits = model.apply(weights, inputs, rngs={"dropout": dropout})
            return optax.softmax_cross_entropy_with_integer_labels(logits, LABELS).mean()

        value, gradient = jax.value_and_grad(loss)(state[0])
        updates, moments = OPTIMIZER.update(gradient, state[1])
        return (optax.apply_updates(state[0], updates), moments), key, value

    types = jax.eval_shape(model.init, jax.random.key(0), inputs)
    rng = np.random.default_rng(1)
    weights = jax.tree.map(lambda x: rng.standard_normal(x.shape, np.float32) / 4, types)
    state = weights, OPTIMIZER.init(weights)
    return step, state, inputs, train(jax.jit(step), state, inputs)


@pytest.mark.parametrize("plan", ["data", "tensor", "fully-sharded"])
@pytest.mark.parametrize("name", MODELS)
def test_training_has_the_losses_of_jax(name, plan):
    step, state, inputs, expected = prepare(name)

    def spec(x):
        return {"data": P(), "tensor": P(*[None] * (x.ndim - 1), "x"), "fully-sharded": P("x")}[
            plan
        ]

    specs, batch = jax.tree.map(spec, state), P() if plan == "tensor" else P("x")
    options = {"in_specs": (specs, P(), batch), "out_specs": (specs, P(), P())}
    ours = mi.jit(mi.from_jax(step), mesh=Mesh(2, "x"), **options)
    np.testing.assert_allclose(train(ours, state, inputs), expected, 1e-4)


@pytest.mark.parametrize("mesh", [Mesh((1, 1), ("a", "b")), Mesh((2, 3), ("a", "b"))])
def test_random_bits_are_the_same_on_any_mesh_and_move_nothing(mesh):
    def draw(key):
        return jax.random.bits(key, (5, 7)), jax.random.uniform(jax.random.fold_in(key, 3), (5, 7))

    f = mi.jit(mi.from_jax(draw), mesh=mesh, out_specs=P("a", "b"))
    key = jax.random.key(7)
    for ours, theirs in zip(f(key), draw(key), strict=True):
        np.testing.assert_array_equal(ours, theirs)
    assert f.trace(jax.eval_shape(jax.random.key, 0)).report().collectives == []


def test_typed_keys_are_results():
    f = mi.jit(mi.from_jax(lambda key: jax.random.split(key, 3)), mesh=Mesh(2))
    key = jax.random.key(5)
    assert (f(key) == jax.random.split(key, 3)).all()
    assert mi.check(f, key) == 0


def test_modules_are_pytrees():
    x = np.ones((4, 3), np.float32)

    def descend(model, x):
        gradient = eqx.filter_grad(lambda m: jnp.sin(jax.vmap(m)(x)).sum())(model)
        return eqx.apply_updates(model, gradient)

    model = eqx.nn.MLP(3, 2, 4, 1, key=jax.random.key(0))
    specs = jax.tree.map(lambda _: P("x"), model)
    f = mi.jit(mi.from_jax(descend), mesh=Mesh(2, "x"), in_specs=(specs, P()), out_specs=specs)
    new = f(f(model, x), x)
    assert type(new) is eqx.nn.MLP and new.layers[0].weight.spec == P("x")
    assert mi.check(f, model, x) < 1e-5


def test_the_state_of_nnx():
    # It reads JAX's private names, so it can lag behind a release.
    nnx = pytest.importorskip("flax.nnx", exc_type=ImportError)
    x = RNG.standard_normal((4, 3), np.float32)
    graph, state = nnx.split(nnx.Linear(3, 2, rngs=nnx.Rngs(0)))
    gradient = mi.from_jax(jax.grad(lambda state, x: nnx.merge(graph, state)(x).sum()))
    f = mi.jit(gradient, mesh=Mesh(2, "x"), in_specs=(P(), P("x")))
    assert type(f(state, x)) is type(state)
    assert mi.check(f, state, x) < 1e-5


def test_locations_are_the_lines_that_call_a_library():
    model, inputs = MODELS["convolutional"]
    weights = jax.eval_shape(model.init, jax.random.key(0), inputs)
    apply = mi.from_jax(lambda w, x: model.apply(w, x, rngs={"dropout": jax.random.key(0)}))
    program = mi.jit(apply, mesh=Mesh(2)).trace(weights, inputs)
    (convolution,) = (op for op in program.walk() if op.name == "mesh.convolution")
    line = Convolutional.__call__.__wrapped__.__code__.co_firstlineno + 2
    assert f'"{__file__}":{line}:' in str(convolution.location)
