"""An array that arrives in another layout goes through a compiled program."""

import itertools

import numpy as np
import pytest

import meshir as mi
from meshir import Mesh, P
from meshir._runtime import array, reshard

PLACES = [
    (Mesh((2, 3)), P(0, 1)),
    (Mesh((2, 3)), P((1, 0))),
    (Mesh((2, 3)), P(None, 0, unreduced=1)),
    (Mesh((3, 2)), P(1, 0)),
    (Mesh((3, 1, 2)), P(0, unreduced=2)),
    (Mesh(6), P()),
]
X = np.arange(35, dtype=np.float32).reshape(5, 7) - 9


def assert_holds(moved, x, mesh, spec):
    np.testing.assert_array_equal(moved, x)
    for actual, expected in zip(moved.shards, mi.device_put(x, mesh, spec).shards, strict=True):
        np.testing.assert_array_equal(actual, expected)


@pytest.mark.parametrize(("source", "target"), list(itertools.permutations(PLACES, 2)))
def test_no_data_passes_through_the_host(monkeypatch, source, target):
    placed = mi.device_put(X, *source)
    with monkeypatch.context() as patch:
        patch.delattr(array, "_fetch")
        moved = mi.device_put(placed, *target)
    assert_holds(moved, X, *target)


@pytest.mark.parametrize("shape", [(), (0, 3), (1,)])
@pytest.mark.parametrize("dtype", [np.bool_, np.uint8, np.float16])
def test_addends_are_summed_on_another_mesh(shape, dtype):
    addends = [np.full(shape, device % 3, dtype) for device in range(6)]
    placed = mi.ShardedArray.from_shards(addends, Mesh((2, 3)), P(unreduced=1), shape)
    target = Mesh((3, 2)), P(unreduced=1)
    assert_holds(mi.device_put(placed, *target), np.full(shape, 3, dtype), *target)


def test_a_call_compiles_each_change_once(monkeypatch):
    double = mi.jit(lambda x: 2 * x, mesh=Mesh(3), in_specs=P(None, 0))
    placed = mi.device_put(X, Mesh(3), P(0))
    np.testing.assert_array_equal(double(placed), 2 * X)
    monkeypatch.delattr(reshard, "_compile")
    np.testing.assert_array_equal(double(placed), 2 * X)


def test_other_devices_get_their_blocks():
    placed = mi.device_put(X, Mesh((2, 2)), P(0, unreduced=1))
    assert_holds(mi.device_put(placed, Mesh(3), P(None, 0)), X, Mesh(3), P(None, 0))
