"""The models of the planning benchmarks, at tiny sizes."""

import jax
import numpy as np
import pytest

import _by_hand as by_hand
import _large_models as models
from meshir import Mesh

TINY = models.llama.MODELS["tiny"]


def draw(job):
    random = np.random.default_rng(0)

    def array(type):
        if type.dtype == np.int32:
            return random.integers(2, size=type.shape, dtype=np.int32)
        return np.asarray(random.uniform(0.01, 0.2, type.shape), type.dtype)

    return jax.tree.map(array, job.types)


@pytest.mark.parametrize(
    ("job", "plan"),
    [
        pytest.param(models.dense(TINY, 4, 6), by_hand.transformer, id="dense"),
        pytest.param(models.decoding(TINY, 4, 6), by_hand.decoder, id="decoding"),
        pytest.param(models.unet(2, 8, width=2, levels=2), by_hand.unet, id="unet"),
    ],
)
def test_the_plan_by_hand_computes_what_one_device_does(job, plan):
    arguments = draw(job)
    expected = jax.tree.leaves(jax.jit(job.function)(*arguments))
    found = jax.tree.leaves(plan(job, Mesh((2, 2), ("data", "model")))(*arguments))
    for ours, theirs in zip(found, expected, strict=True):
        if theirs.dtype != np.int32:  # The likeliest token is a matter of rounding.
            np.testing.assert_allclose(
                np.asarray(ours, np.float32), np.asarray(theirs, np.float32), rtol=0.05, atol=0.01
            )


def test_each_token_with_a_seat_gets_its_two_likeliest_experts():
    random = np.random.default_rng(0)
    x, router = random.normal(size=(2, 12, 5)), random.normal(size=(5, 4))
    seats = np.asarray(jax.jit(models.route)(x, router))
    assert ((seats > 0).sum(1) <= 1).all()
    scores = (x @ router)[:, :6]  # There are six seats, so these tokens all find one.
    likely = np.exp(scores) * (scores >= np.sort(scores)[..., -2:-1])
    np.testing.assert_allclose(seats[:, :6].sum(-1), likely / likely.sum(-1)[..., None], rtol=1e-4)
