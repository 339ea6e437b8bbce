"""Whole workloads with their arguments in place, beside JAX and PyTorch on all cores."""

import argparse
import os
import statistics
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import jax
import numpy as np
import torch

import meshir as mi
from _timing import alternate
from _workloads import KERNELS, MODELS, Workload


def stepping(function: Callable[..., Any], arguments: list[Any], state: int) -> Callable[[], Any]:
    """A call that feeds the state back, and returns the last result."""

    def step() -> Any:
        results = function(*arguments)
        if not state:
            return results
        arguments[:state] = results[:state]
        return results[-1]

    return step


def in_meshir(workload: Workload, devices: int) -> Callable[[], Any]:
    mesh = mi.Mesh(devices)
    function = mi.jit(
        mi.from_jax(workload.function),
        mesh=mesh,
        in_specs=workload.specs,
        donate_argnums=tuple(range(workload.state)),
    )
    pairs = zip(workload.arguments, workload.specs, strict=True)
    return stepping(function, [mi.device_put(x, mesh, spec) for x, spec in pairs], workload.state)


def in_jax(workload: Workload) -> Callable[[], Any]:
    function = jax.jit(workload.function, donate_argnums=tuple(range(workload.state)))
    arguments = [jax.device_put(x.copy()) for x in workload.arguments]
    step = stepping(function, arguments, workload.state)
    return lambda: step().block_until_ready()


def in_torch(workload: Workload) -> Callable[[], Any]:
    arguments = [
        torch.from_numpy(x.view(np.int16)).view(torch.bfloat16)
        if x.dtype.name == "bfloat16"
        else torch.from_numpy(x)
        for x in workload.arguments
    ]
    arguments = list(map(workload.arrange, arguments))
    return lambda: workload.in_torch(*arguments)


def measure_bandwidth(cores: int) -> float:
    """The bytes that `cores` cores read in a second, by the better of two libraries."""
    parts = [np.ones((2**17 // cores, 1024), np.float32) for _ in range(cores)]
    vector = torch.ones(1024)
    with ThreadPoolExecutor(cores) as pool:
        times = alternate(
            lambda: list(pool.map(np.max, parts)),
            lambda: [torch.from_numpy(part) @ vector for part in parts],
            rounds=5,
        )
    return sum(part.nbytes for part in parts) / min(times)


def compare(name: str, workload: Workload, devices: int, cores: int) -> float:
    """Prints a row, and returns the faster peer's time over ours."""
    calls = [in_meshir(workload, devices), in_jax(workload), in_torch(workload)]
    ours, expected = (np.asarray(call(), np.float32) for call in calls[:2])
    for actual in (ours, calls[2]().float().numpy()):
        np.testing.assert_allclose(actual, expected, atol=workload.tolerance * abs(expected).max())

    slowest = max(alternate(*calls, rounds=1))
    repeats = int(np.clip(0.1 / slowest, 1, 20))
    our_time, *times = alternate(*calls, rounds=9, repeats=repeats, settle=0.04)
    row = "".join(f"{seconds * 1e3:9.1f}" for seconds in (our_time, *times))
    note = ""
    if workload.streamed:
        # On a shared machine it changes from minute to minute.
        bandwidth = measure_bandwidth(cores)
        note = f"   {workload.streamed / our_time / bandwidth:.0%} of {bandwidth / 1e9:.0f} GB/s"
    print(f"{name:14}{row}{min(times) / our_time:10.2f}{note}", flush=True)
    return min(times) / our_time


def main() -> None:
    workloads = MODELS | KERNELS
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(workloads))
    parser.add_argument("--devices", type=int, default=2, help="meshir's; the default is 2")
    options = parser.parse_args()
    if unknown := [name for name in options.names if name not in workloads]:
        parser.error(f"no workload {unknown[0]}; there are {', '.join(workloads)}")

    cores = len(os.sched_getaffinity(0))
    torch.set_num_threads(cores)
    print(f"{__doc__}\nCores: {cores}.")
    print(f"{'milliseconds':14}{'meshir':>9}{'JAX':>9}{'PyTorch':>9}{'speed-up':>10}")
    ratios = {
        name: compare(name, workloads[name](), options.devices, cores)
        for name in options.names or workloads
    }
    if models := [ratio for name, ratio in ratios.items() if name in MODELS]:
        print(f"Geometric mean of {len(models)} models: {statistics.geometric_mean(models):.2f}")


if __name__ == "__main__":
    main()
