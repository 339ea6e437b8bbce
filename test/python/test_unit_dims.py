import numpy as np
import pytest

import meshir as mi
from meshir import Mesh, P


@pytest.mark.parametrize(
    ("pre", "post", "deleted", "inserted"),
    [
        ([], [], [], []),
        ([], [1, 1], [], [0, 1]),
        ([4, 1, 9], [1, 4, 9, 1], [1], [0, 3]),
        ([1, 1, 4], [1, 4], [1], []),
        ([1, 4], [4, 1], [0], [1]),
        ([0, 4], [1, 0, 4], [], [0]),
        ([None, 1], [None], [1], []),
    ],
)
def test_descriptor(pre, post, deleted, inserted):
    found = mi.inserted_or_deleted_unit_dims(pre, post)
    assert (found.deleted_dimensions, found.inserted_dimensions) == (deleted, inserted)


@pytest.mark.parametrize(
    ("pre", "post"), [([2, 3], [3, 2]), ([6], [2, 3]), ([0], [0, 0]), ([2], [])]
)
def test_other_reshapes_have_none(pre, post):
    assert mi.inserted_or_deleted_unit_dims(pre, post) is None


def test_an_uneven_sharding_crosses_a_unit_reshape_for_free():
    f = mi.jit(lambda a: a.reshape(1, 5, 7, 1), mesh=Mesh((2, 3)), in_specs=P(0, None, 1))
    a = np.arange(35).reshape(5, 1, 7)
    assert f(a).spec == P(None, 0, 1)
    assert f.trace(a).report().collectives == []
    assert mi.check(f, a) == 0
