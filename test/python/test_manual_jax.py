"""The collectives of a manual region give what JAX's give for the same arguments."""

import numpy as np
import pytest

import meshir as mi

jax = pytest.importorskip("jax")

SHAPE, NAMES = (2, 1, 3), ("x", "y", "z")
DATA = np.random.default_rng(0).integers(-9, 9, (36, 6, 3)).astype(np.float32)
AXES = ["x", "y", "z", ("x", "z"), ("z", "x")]


def collectives(lax, a, axis):
    size = lax.psum(1, axis)
    ring = [(i, (i + 1) % size) for i in range(size)]
    # A permutation counts axes in the mesh's order, and newer releases of JAX refuse any other.
    around = axis if lax is mi or isinstance(axis, str) else tuple(sorted(axis))
    return {
        "psum": lax.psum(a, axis),
        "pmax": lax.pmax(a, axis),
        "pmin": lax.pmin(a, axis),
        "stacked gather": lax.all_gather(a, axis, axis=1),
        "tiled gather": lax.all_gather(a, axis, axis=2, tiled=True),
        "scatter": lax.psum_scatter(a[:size], axis),
        "tiled scatter": lax.psum_scatter(a, axis, scatter_dimension=1, tiled=True),
        "exchange": lax.all_to_all(a[:size], axis, 0, 2),
        "exchange backwards": lax.all_to_all(a[:, :size], axis, 1, 0),
        "tiled exchange": lax.all_to_all(a, axis, 1, 0, tiled=True),
        "ring": lax.ppermute(a, around, ring),
        "chain": lax.ppermute(a, around, ring[:-1]),
        "index": lax.axis_index(axis)[None],
    }


def subgroups(lax, a, axis):
    groups = {"axis_index_groups": [[4, 0, 3], [1, 2, 5]]}
    return {
        "max": lax.pmax(a, axis, **groups),
        "gather": lax.all_gather(a, axis, **groups),
        "scatter": lax.psum_scatter(a, axis, tiled=True, **groups),
        "exchange": lax.all_to_all(a, axis, 1, 0, tiled=True, **groups),
    }


@pytest.mark.parametrize(
    ("body", "axis"), [*[(collectives, axis) for axis in AXES], (subgroups, ("x", "z"))]
)
def test_same_values(body, axis):
    mesh = jax.sharding.Mesh(np.reshape(jax.devices()[:6], SHAPE), NAMES)
    specs = {"in_specs": jax.P(NAMES), "out_specs": jax.P(NAMES)}
    region = jax.shard_map(lambda a: body(jax.lax, a, axis), mesh=mesh, check_vma=False, **specs)
    expected = jax.jit(region)(DATA)

    region = mi.shard_map(lambda a: body(mi, a, axis), in_specs=mi.P(NAMES), out_specs=mi.P(NAMES))
    ours = mi.jit(region, mesh=mi.Mesh(SHAPE, NAMES))
    for name, actual in ours(DATA).items():
        np.testing.assert_array_equal(np.asarray(actual), expected[name], name, strict=True)
    assert mi.check(ours, DATA) == 0
