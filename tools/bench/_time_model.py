"""The estimates of `Report.seconds`, against runs on this machine and published ones."""

import functools
import itertools
import math
import os
import statistics
from typing import NamedTuple

import jax
import numpy as np
from jax import numpy as jnp
from rich.table import Table

import _by_hand as by_hand
import _large_models as models
import meshir as mi
from _timing import alternate
from meshir import Mesh, P


def mlp(x: np.ndarray, up: np.ndarray, down: np.ndarray) -> np.ndarray:
    return np.maximum(x @ up, 0) @ down


def against_runs_here() -> Table:
    """Twelve layouts of an MLP's arguments, and the one that meshir chooses."""
    hardware = mi.Hardware.measure()
    mesh = Mesh(max(2, len(os.sched_getaffinity(0))), "x")
    shapes = (256, 1024), (1024, 4096), (4096, 1024)
    arrays = [np.random.default_rng(0).random(shape, np.float32) for shape in shapes]
    whole, rows, columns = P(), P("x"), P(None, "x")
    weights = (whole, whole), (columns, rows), (rows, rows), (rows, columns)

    functions = {}
    for x, pair in itertools.product((whole, rows, columns), weights):
        specs = x, *pair
        name = " ".join({whole: "whole", rows: "rows", columns: "columns"}[s] for s in specs)
        functions[name] = specs, mi.jit(mlp, mesh=mesh, in_specs=specs, out_specs=x)
    chosen = mi.plan(mlp, *arrays, devices=mesh.size, hardware=hardware)[0]
    options = {"mesh": chosen.mesh, "in_specs": chosen.in_specs, "out_specs": chosen.out_specs}
    functions["meshir's own"] = chosen.in_specs, mi.jit(mlp, hardware=hardware, **options)

    calls, estimates = [], []
    for specs, function in functions.values():
        on = chosen.mesh if specs is chosen.in_specs else mesh
        placed = [mi.device_put(a, on, spec) for a, spec in zip(arrays, specs, strict=True)]
        calls.append(functools.partial(function, *placed))
        estimates.append(function.trace(*placed).report(hardware=hardware).seconds)
    times = alternate(*calls, rounds=9)

    table, errors = Table("x, up, down", "measured ms", "estimated ms", "error"), []
    for name, took, estimate in zip(functions, times, estimates, strict=True):
        errors.append(estimate / took - 1)
        table.add_row(name, f"{took * 1e3:.1f}", f"{estimate * 1e3:.1f}", f"{errors[-1]:+.0%}")
    table.caption = (
        f"median error {statistics.median(map(abs, errors)):.0%}; "
        f"meshir's own plan takes {times[-1] / min(times):.2f} of the fastest"
    )
    return table


class Run(NamedTuple):
    """From MaxText's configs/tpu/v5e and v5p. Sizes follow from `global_parameter_scale`."""

    name: str
    chips: int
    tensor_parallel: int
    sequences_per_chip: int
    keeps_products: bool  # Its "minimal" recomputation, on the chip or offloaded.
    utilization: float


SIZES = {
    "16B": (32, 4096, 28_672, 64),
    "32B": (32, 8192, 28_672, 64),
    "64B": (64, 8192, 28_672, 64),
    "128B": (64, 8192, 57_344, 128),
    "256B": (64, 16_384, 57_344, 128),
    "512B": (128, 16_384, 57_344, 128),
    "1024B": (128, 16_384, 114_688, 256),
}
RUNS = {
    "tpu-v5e": [
        Run("16B", 256, 1, 6, False, 0.611),
        Run("32B", 256, 1, 4, False, 0.669),
        Run("64B", 256, 1, 2, False, 0.599),
        Run("128B", 256, 16, 1, True, 0.561),
    ],
    "tpu-v5p": [
        Run("32B", 64, 4, 6, True, 0.715),
        Run("64B", 64, 4, 3, True, 0.703),
        Run("128B", 128, 8, 1, True, 0.687),
        Run("256B", 512, 8, 1, True, 0.671),
        Run("512B", 512, 8, 2, False, 0.640),
        Run("1024B", 2048, 16, 2, False, 0.648),
    ],
}
LENGTH = 2048


def fused_attention(x: jax.Array, w: models.Tree) -> jax.Array:
    """Stands for a fused kernel, whose softmax never touches memory. Only the products remain."""
    q, k, v = models.llama.project(x, w, jnp.arange(x.shape[1]))
    mixed = jnp.einsum("bhst,bthf->bshf", jnp.einsum("bshf,bthf->bhst", q, k), v)
    return jnp.einsum("bshf,hfd->bsd", mixed, w["output"])


def write_run(run: Run) -> tuple[mi.Program, float]:
    """The per-device program, and the FLOPs that MFU credits each chip with."""
    sizes = SIZES[run.name]
    c = models.llama.Config(*sizes, kv_heads=sizes[-1], vocabulary=32_000)
    job = models.dense(c, run.chips * run.sequences_per_chip, LENGTH)
    mesh = Mesh((run.chips // run.tensor_parallel, run.tensor_parallel), ("data", "model"))
    products = jax.checkpoint_policies.dots_with_no_batch_dims_saveable
    policy = products if run.keeps_products else None
    step = by_hand.transformer(job, mesh, fused_attention, policy, narrow_sums=True)
    layer = sum(map(math.prod, models.llama.layer_shapes(c).values()))
    attention = 2 * LENGTH * c.heads * c.head
    per_token = 6 * (c.layers * (layer + attention) + c.hidden * c.vocabulary)
    return step.trace(*job.types).partition(), per_token * LENGTH * run.sequences_per_chip


def utilizations(program: mi.Program, flops: float, hardware: mi.Hardware) -> tuple[float, float]:
    """With work and traffic in turn, and overlapped."""
    report, ideal = program.report(hardware=hardware), flops / hardware.flops["bfloat16"]
    return ideal / report.seconds, ideal / report.overlapped_seconds


def against_maxtext() -> Table:
    table = Table("chip", "efficiency", "model", "published MFU", "in turn", "overlapped")
    errors = []
    for chip, runs in RUNS.items():
        hardware = mi.Hardware.preset(chip)
        for run in runs:
            found = utilizations(*write_run(run), hardware)
            errors.append([abs(ours / run.utilization - 1) for ours in found])
            shares = (f"{share:.1%}" for share in (run.utilization, *found))
            table.add_row(chip, f"{hardware.efficiency}", run.name, *shares)
    in_turn, overlapped = np.mean(errors, 0)
    table.caption = f"mean error {in_turn:.0%} in turn, and {overlapped:.0%} overlapped"
    return table


class Measured(NamedTuple):
    """A collective over the last axis of `mesh`, of an array that has `size` bytes when whole."""

    chip: str
    mesh: tuple[int, ...]
    op: str
    size: float
    seconds: float


def measured_collectives() -> list[Measured]:
    cases = []
    # From AutoParallel's nccl_cost_model.py: GB/s at 1 GB, and microseconds when small.
    gathers = {2: (537, 8), 4: (434, 17), 8: (394, 30)}
    reductions = {2: (324, 10), 4: (236, 15), 8: (267, 31)}
    ops = {"all_gather": gathers, "reduce_scatter": gathers, "all_reduce": reductions}
    for op, figures in ops.items():
        for devices, (rate, latency) in figures.items():
            cases.append(Measured("h100", (devices,), op, 1e9, 1 / rate))
            cases.append(Measured("h100", (devices,), op, 1024, latency * 1e-6))
    return [
        *cases,
        Measured("h100", (8,), "all_to_all", 1024, 50e-6),
        # From How to Scale Your Model. The first moves 150 GB/s over each link.
        Measured("h100", (8,), "all_reduce", 58e6, 2 * 7 / 8 * 58e6 / 150e9),
        Measured("h100", (8,), "all_gather", 537e6, 1.5e-3),
        Measured("tpu-v5e", (8, 4), "all_gather", 34e6, 680e-6),
        Measured("tpu-v5e", (8, 4), "all_gather", 131e3, 8e-6),
    ]


def estimate(case: Measured) -> float:
    axis = len(case.mesh) - 1
    source, target = {
        "all_gather": (P(axis), P()),
        "reduce_scatter": (P(unreduced=(axis,)), P(axis)),
        "all_reduce": (P(unreduced=(axis,)), P()),
        "all_to_all": (P(axis), P(None, axis)),
    }[case.op]
    move = mi.jit(lambda x: x, mesh=Mesh(case.mesh), in_specs=source, out_specs=target)
    program = move.trace(mi.ShapedArray((8, 8 * round(case.size / 256)), np.float32))
    (collective,) = program.report(hardware=mi.Hardware.preset(case.chip)).collectives
    return collective.seconds


def against_collectives() -> Table:
    table = Table("chip", "devices", "op", "bytes", "measured µs", "estimated µs", "error")
    errors = []
    for case in measured_collectives():
        ours = estimate(case)
        errors.append(ours / case.seconds - 1)
        names = case.chip, f"{case.mesh[-1]}", case.op, f"{case.size:.3g}"
        times = (f"{seconds * 1e6:,.0f}" for seconds in (case.seconds, ours))
        table.add_row(*names, *times, f"{errors[-1]:+.0%}")
    table.caption = f"median error {statistics.median(map(abs, errors)):.0%}"
    return table
