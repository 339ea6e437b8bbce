"""Every op of the dialect on the thread runtime."""

import itertools

import numpy as np
import pytest

import collective_cases as cases
from collective_cases import DTYPES, per_device, tensor

ORDERS = [list(axes) for n in range(4) for axes in itertools.permutations(range(3), n)]


@pytest.mark.parametrize("element", DTYPES)
def test_every_element_type(element):
    cases.check_all((2, 1, 3), [[2], [2, 0]], element)


@pytest.mark.parametrize("axes", ORDERS, ids=str)
def test_every_order_of_axes(axes):
    cases.check_all((2, 3, 2), [axes], "f32")


@pytest.mark.parametrize("element", ["i8", "bf16"])
@pytest.mark.parametrize("middle", [0, 1, 211])
def test_empty_and_large_tensors(element, middle):
    cases.check_all((2, 1, 3), [[1], [2, 1, 0]], element, middle=middle)


def test_dynamic_sizes():
    cases.check_all((2, 3), [[1, 0], [0]], "f32", dynamic=True)


@pytest.mark.parametrize("element", ["f16", "bf16", "f32", "f64"])
def test_special_floats(element):
    cases.check_special_floats(element)


@pytest.mark.parametrize("element", ["f16", "bf16"])
def test_narrow_sums_round_once(element):
    every = np.arange(2**16, dtype=np.uint16).view(DTYPES[element])
    x = np.stack([every, np.roll(every, 700), np.random.default_rng(0).permutation(every)])
    type = tensor([2**16], element)
    body = f"%y = mesh.all_reduce %x on @m mesh_axes = [0] : {type} -> {type} return %y : {type}"
    result = per_device(3, f"(%x: {type}) -> {type}", body)(x)
    with np.errstate(all="ignore"):
        expected = x.astype(np.float32).sum(0).astype(x.dtype)
        np.testing.assert_array_equal(result.astype(float), [expected.astype(float)] * 3)


def test_messages():
    cases.check_messages()


@pytest.mark.parametrize(
    ("source", "target", "kind", "values", "expected"),
    [
        ("i8", "i32", "sum", [-100, -100, -1], -201),
        ("i8", "i32", "umax", [-1, 5, 7], 255),
        ("i8", "i32", "min", [-1, 5, 7], -1),
        ("i1", "i32", "sum", [True, False, True], 2),
        ("i32", "i8", "max", [255, 3, 256], 3),
        ("f16", "f32", "sum", [60000, 60000, 1], 120001),
        ("f64", "f32", "sum", [1 + 2.0**-30, -1, 0], 0),
        ("bf16", "f16", "sum", [1, 2, 0.5], 3.5),
        ("i32", "f32", "sum", [-7, 2, 1], -4),
        ("f32", "i32", "sum", [1.75, 1.75, -0.5], 2),
    ],
)
def test_reductions_convert_first(source, target, kind, values, expected):
    t, u, one = tensor([3], source), tensor([3], target), tensor([1], target)
    on = f"%x on @m mesh_axes = [0] reduction = <{kind}>"
    body = f"""%a = mesh.all_reduce {on} : {t} -> {u}
        %b = mesh.reduce {on} root = [1] : ({t}) -> {u}
        %c = mesh.reduce_scatter {on} scatter_axis = 0 : {t} -> {one}
        return %a, %b, %c : {u}, {u}, {one}"""
    x = np.array([values] * 3, DTYPES[source]).T
    everywhere, at_root, scattered = per_device(3, f"(%x: {t}) -> ({u}, {u}, {one})", body)(x)
    assert everywhere.dtype == DTYPES[target]
    assert everywhere.tolist() == [[expected] * 3] * 3
    assert at_root.tolist() == [[0] * 3, [expected] * 3, [0] * 3]
    assert scattered.tolist() == [[expected]] * 3


def test_each_group_has_its_own_run_time_root():
    broadcast = per_device(
        "2x3x2",
        "(%x: tensor<f32>, %i: index) -> tensor<f32>",
        """%y = mesh.broadcast %x on @m mesh_axes = [2, 1] root = [1, %i]
            : (tensor<f32>, index) -> tensor<f32>
        return %y : tensor<f32>""",
    )
    result = broadcast(np.arange(12, dtype=np.float32), np.repeat([2, 0], 6))
    assert result.tolist() == [5] * 6 + [7] * 6


def test_queries():
    types = ", ".join(["index"] * 8)
    query = per_device(
        "2x3x4",
        f"() -> ({types})",
        f"""%i = mesh.process_linear_index on @m : index
        %all:3 = mesh.process_multi_index on @m : index, index, index
        %some:2 = mesh.process_multi_index on @m axes = [2, 0] : index, index
        %size:2 = mesh.cluster_shape @m axes = [2, 1] : index, index
        return %i, %all#0, %all#1, %all#2, %some#0, %some#1, %size#0, %size#1 : {types}""",
    )
    a, b, c = np.indices((2, 3, 4)).reshape(3, -1)
    np.testing.assert_array_equal(query(), [range(24), a, b, c, c, a, [4] * 24, [3] * 24])


def test_the_most_devices():
    type = "tensor<i32>"
    body = f"%y = mesh.all_reduce %x on @m mesh_axes = [1, 0] : {type} -> {type} return %y : {type}"
    result = per_device("32x32", f"(%x: {type}) -> {type}", body)(np.arange(1024, dtype=np.int32))
    assert result.tolist() == [1023 * 512] * 1024
