"""What propagation achieves from the shardings of arguments and results alone."""

import re
import runpy
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import meshir as mi
from _models import WORKLOADS, Workload, mlp
from _pairs import CASES, measure, sample
from meshir import Mesh, P

ROOT = Path(__file__).parents[2]
MESH = Mesh((2, 3), ("x", "y"))


def published(row):
    """Our bytes in a row of the manual, so that a plan cannot change without its figure."""
    page = (ROOT / "docs/performance.md").read_text()
    (figure,) = re.findall(rf"^\| {re.escape(row)} (?:\| \S+ )+\| ([\d,]+) \|", page, re.M | re.I)
    return int(figure.replace(",", ""))


def f32(*shape):
    return mi.ShapedArray(shape, np.float32)


def report(function, in_specs, out_specs, *args, mesh=MESH, **options):
    jitted = mi.jit(function, mesh=mesh, in_specs=in_specs, out_specs=out_specs, **options)
    return jitted.trace(*args).partition().report()


def report_on(workload, shape):
    return report(
        partial(workload.model, np),
        tuple(P(*spec) for spec in workload.in_specs),
        P(*workload.out_spec),
        *(f32(*shape) for shape in workload.shapes),
        mesh=Mesh(shape, tuple(workload.mesh)),
    )


def ops(report):
    return [collective.op.removeprefix("mesh.") for collective in report.collectives]


@pytest.mark.parametrize("name", WORKLOADS)
def test_workloads_move_few_bytes_and_share_their_work(name):
    workload = WORKLOADS[name]
    shape = tuple(workload.mesh.values())
    split, whole = report_on(workload, shape), report_on(workload, (1,) * len(shape))
    assert split.bytes_per_device == published(name)
    assert split.flops_per_device <= 1.05 * whole.flops_per_device / np.prod(shape)


@pytest.mark.parametrize("plan", ["data", "tensor", "fully-sharded"])
def test_a_training_step_moves_the_published_bytes(plan):
    pytest.importorskip("jax")
    train = SimpleNamespace(**runpy.run_path(ROOT / "examples/train.py"))
    arguments = *train.initial_state(), *train.make_batch(np.random.default_rng(0))
    found = train.partitioned_step(train.PLANS[plan]).trace(*arguments).report()
    assert found.bytes_per_device == published(f"`{plan}`")


@pytest.mark.parametrize(("mesh", "shape"), CASES)
def test_resharding_moves_the_published_bytes(mesh, shape):
    moved = sum(measure(mesh, shape, *pair)[0] for pair in sample(len(mesh), len(shape)))
    assert moved == published(f"[{','.join(map(str, shape))}] on {'x'.join(map(str, mesh))}")


def test_a_report_needs_no_devices():
    shapes = [(4096, 1024), (1024, 4096), (4096, 1024)]
    specs = [(("a", "b"),), (None, "c"), ("c",)]
    workload = Workload(mlp, dict.fromkeys("abc", 16), shapes, specs, specs[0])
    assert report_on(workload, (16, 16, 16)).bytes_per_device == 2 * 15 * 16 * 1024 * 4 // 16


def test_a_value_needed_twice_in_one_layout_moves_once():
    def twice(a):
        return np.exp(a), np.tanh(a)

    assert ops(report(twice, (P("x"),), (P(), P()), f32(8, 6))) == ["all_gather"]


def test_a_pending_sum_is_scattered_to_a_split_user():
    found = report(np.matmul, (P(None, "y"), P("y")), P("y"), f32(6, 300), f32(300, 4))
    assert ops(found) == ["reduce_scatter"]


def test_a_sum_stays_pending_while_linear_ops_shrink_it():
    def total(a, b):
        return (2 * (a @ b).T).sum(0)

    found = report(total, (P(None, "x"), P("x")), P(), f32(10, 64), f32(64, 50))
    assert (ops(found), found.bytes_per_device) == (["all_reduce"], 10 * 4)


def test_a_loop_accumulates_before_it_reduces():
    def accumulate(a, b):
        return mi.fori_loop(0, 9, lambda _, total: total + a @ b, np.zeros((4, 5), np.float32))

    found = report(accumulate, (P(None, "x"), P("x")), P(), f32(4, 64), f32(64, 5))
    assert [(c.trips, c.bytes) for c in found.collectives] == [(1, 4 * 5 * 4)]


def test_a_lookup_leaves_a_table_split_by_rows():
    ids = mi.ShapedArray((7,), np.int32)
    found = report(lambda table, i: table[i], (P("y"), P()), P(), f32(50_257, 6), ids)
    assert ops(found) == ["all_reduce"]
    assert found.bytes_per_device == 2 * 2 * 7 * 6 * 4 // 3


def test_a_shifted_slice_moves_only_the_boundary():
    found = report(lambda a: a[1:] - a[:-1], (P("y"),), P("y"), f32(300, 5))
    assert found.bytes_per_device == 5 * 4


def test_reasons_name_the_axis_and_the_line():
    def project(a, b):
        product = a @ b
        return np.tanh(product)

    (collective,) = report(project, (P(None, "y"), P("y")), P(), f32(2, 90), f32(90, 1)).collectives
    assert collective.reason == "contraction over `y`"
    assert f"test_traffic.py:{project.__code__.co_firstlineno + 1}" in str(collective.location)


def test_without_implicit_collectives_only_constraints_move_data():
    specs = (P(None, "y"), P("y"))
    args = f32(2, 90), f32(90, 4)
    with pytest.raises(mi.Error, match=r"test_traffic.py:\d+.*contraction over `y`"):
        report(lambda a, b: np.tanh(a @ b), specs, P(), *args, implicit_collectives=False)

    def asked(a, b):
        return np.tanh(mi.constrain(a @ b, P()))

    assert ops(report(asked, specs, P(), *args, implicit_collectives=False)) == ["all_reduce"]


def test_a_mean_that_is_computed_twice_is_reduced_once():
    def standardize(x):
        return (x - x.mean(0)) / x.std(0)

    f = mi.jit(standardize, mesh=mi.Mesh(3), in_specs=mi.P(0), out_specs=mi.P(0))
    x = np.random.default_rng(0).standard_normal((7, 4))
    assert [c.op for c in f.trace(x).report().collectives] == ["all_reduce"] * 2
    assert mi.check(f, x) < 1e-12


@pytest.mark.parametrize(
    ("function", "rows"),
    [
        (lambda x: x[::-1], 8),
        (lambda x: np.roll(x, 1, 0), 1),
        (lambda x: np.roll(x, -3, 0), 3),
        (lambda x: np.roll(x, 32, 0), 8),
        (lambda x: x[1::2], 0),
        (lambda x: x[1:] - x[:-1], 1),
    ],
)
def test_only_rows_that_change_hands_move(function, rows):
    f = mi.jit(function, mesh=mi.Mesh(8), in_specs=mi.P(0), out_specs=mi.P(0))
    x = np.arange(64, dtype=np.int32)[:, None]
    assert f.trace(x).report().bytes_per_device == 4 * rows
    assert mi.check(f, x) == 0


@pytest.mark.parametrize(("devices", "runs"), [(5, True), (64, True), (100_000, False)])
def test_a_small_slice_does_not_gather_its_source(devices, runs):
    f = mi.jit(
        lambda x: x[5 : 5 + 3 * devices], mesh=mi.Mesh(devices), in_specs=mi.P(0), out_specs=mi.P(0)
    )
    report = f.trace(mi.ShapedArray((1000 * devices,), np.int32)).report()
    assert len(report.collectives) == 1
    assert report.bytes_per_device < 4 * 3 * devices
    assert not runs or mi.check(f, np.arange(1000 * devices)) == 0


def test_a_scan_gathers_one_layer_at_a_time():
    def layers(x, ws):
        return mi.scan(lambda x, w: (np.tanh(x @ w), None), x, ws)[0]

    f = mi.jit(layers, mesh=mi.Mesh(8), in_specs=(mi.P(0), mi.P(None, 0)), out_specs=mi.P(0))
    x, ws = mi.ShapedArray((4096, 256), np.float32), mi.ShapedArray((64, 256, 256), np.float32)
    assert [(c.op, c.trips) for c in f.trace(x, ws).report().collectives] == [("all_gather", 64)]
