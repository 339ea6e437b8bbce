"""Kernels are right at the edges of vectors, and sums stay accurate."""

import numpy as np
import pytest

import meshir as mi


@pytest.mark.parametrize("source", [np.int64, np.int32, np.float64])
@pytest.mark.parametrize("target", [np.int32, np.int16, np.int8, np.float16])
def test_a_narrowing_store_stays_within_its_window(source, target):
    def update(base, *blocks):
        return [mi.dynamic_update_slice(base, x.astype(target), [0]) for x in blocks]

    blocks = [np.ones(size, source) for size in (3, 9, 17, 25, 33, 41, 65)]
    assert mi.check(mi.jit(update, mesh=mi.Mesh(1)), np.full(80, 7, target), *blocks) == 0


@pytest.mark.parametrize("devices", [1, 3])
def test_a_long_sum_is_not_one_chain_of_additions(devices):
    x = np.full(5_000_002, 0.1, np.float32)
    assert mi.check(mi.jit(np.sum, mesh=mi.Mesh(devices), in_specs=mi.P(0)), x) < 1e-5
