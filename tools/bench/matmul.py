"""Matrix products on one device, beside NumPy on one OpenBLAS thread."""

import argparse
import math
import os
import statistics
from pathlib import Path

import numpy as np
from rich.console import Console
from rich.table import Table
from threadpoolctl import threadpool_info, threadpool_limits

import meshir as mi
from _chart import bar_chart
from _peak import peak_flops
from _timing import alternate

MESH = mi.Mesh(1)
# Batch dimensions, then M, K and N.
SHAPES = [(1024,) * 3, (2048, 768, 3072), (1001, 1023, 515), (64, 4096, 1024), (96, 256, 64, 256)]
FORMS = {"a @ b": lambda a, b: a @ b, "a @ b.T": lambda a, b: a @ b.mT}


def random(*shape: int, dtype: type = np.float32) -> np.ndarray:
    return np.random.default_rng(0).standard_normal(shape, dtype)


def placed_call(function, *arrays):
    """Checks `function`, and returns a call of it whose arguments are in place."""
    jitted = mi.jit(function, mesh=MESH)
    placed = [mi.device_put(array, MESH, mi.P()) for array in arrays]
    mi.check(jitted, *placed)
    return lambda: jitted(*placed)


def rates(shape: tuple[int, ...], form: str, dtype: type = np.float32) -> list[float]:
    """Our FLOP/s and NumPy's. Its result is allocated once, which spares it page faults."""
    *batch, m, k, n = shape
    a, out = random(*batch, m, k, dtype=dtype), np.empty((*batch, m, n), dtype)
    b = random(*batch, *((k, n) if form == "a @ b" else (n, k)), dtype=dtype)
    right = b if form == "a @ b" else b.mT
    times = alternate(placed_call(FORMS[form], a, b), lambda: np.matmul(a, right, out=out))
    return [2 * math.prod(shape) / seconds for seconds in times]


def measure() -> dict[str, list[float]]:
    with threadpool_limits(1):
        return {f"{'x'.join(map(str, s))}, {f}": rates(s, f) for s in SHAPES for f in FORMS}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--chart", type=Path, help="an SVG file to write")
    chart = parser.parse_args().chart

    results, peak = measure(), peak_flops()
    if chart:
        chart.write_text(bar_chart(results, ("meshir", "OpenBLAS"), peak))
    table = Table("float32, M x K x N", "GFLOP/s", "OpenBLAS", "speed-up", "of peak")
    for name, (ours, theirs) in results.items():
        cells = f"{ours / 1e9:.0f} {theirs / 1e9:.0f} {ours / theirs:.2f} {ours / peak:.0%}"
        table.add_row(name, *cells.split())
    Console().print(table)
    ratios = [ours / theirs for ours, theirs in results.values()]
    mean = statistics.geometric_mean(ratios)
    print(f"{min(ratios):.2f}x to {max(ratios):.2f}x, with a geometric mean of {mean:.2f}x")
    print(f"the core's FMA peak is {peak / 1e9:.0f} GFLOP/s")

    with threadpool_limits(1):
        ours, theirs = rates(SHAPES[0], "a @ b", np.float64)
    print(f"float64 1024x1024x1024: {ours / theirs:.2f}x")
    a, b = random(2048, 768), random(768, 3072)
    stacked, flat = alternate(*[placed_call(np.matmul, x, b) for x in (a[:, None], a)])
    print(f"[2048,1,768] @ [768,3072]: {flat / stacked:.2f}x the speed of the 2-D product")


if __name__ == "__main__":
    os.environ["MESHIR_NUM_THREADS"] = "1"
    # `OPENBLAS_CORETYPE` can hold it to slower ones than the processor allows.
    print("OpenBLAS uses its kernels for", *[blas["architecture"] for blas in threadpool_info()])
    main()
