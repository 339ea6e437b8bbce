"""The memory that a call takes, beside the report's peak. Needs Linux."""

import multiprocessing
import re
from pathlib import Path

import numpy as np

import meshir as mi
from _models import WORKLOADS
from _rivals import our_mesh, ours


def resident(field: str) -> int:
    return 1024 * int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1])


def measure(name: str) -> None:
    workload = WORKLOADS[name]
    mesh, types = our_mesh(workload), [mi.ShapedArray(s, np.float32) for s in workload.shapes]
    program = ours(workload).trace(*types)
    run, reported = program.compile(), program.report().peak_bytes * mesh.size

    Path("/proc/self/clear_refs").write_text("5")  # Resets the high-water mark.
    before = resident("VmRSS")
    arguments = [
        mi.device_put(np.broadcast_to(np.float32(0.01), shape), mesh, mi.P(*spec))
        for shape, spec in zip(workload.shapes, workload.in_specs, strict=True)
    ]
    for _ in range(3):
        run(*arguments)
    peak = resident("VmHWM") - before
    print(
        f"{name:28} measured {peak / 2**20:4.0f} MiB   reported {reported / 2**20:4.0f} MiB   "
        f"ratio {peak / reported:.2f}"
    )


if __name__ == "__main__":
    print(__doc__, flush=True)
    for name in WORKLOADS:
        process = multiprocessing.get_context("spawn").Process(target=measure, args=(name,))
        process.start()
        process.join()
        if process.exitcode:
            raise SystemExit(f"{name} failed")
