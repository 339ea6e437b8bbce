"""One device with every core, against one device for each core."""

import os

import numpy as np

import meshir as mi
from _timing import alternate
from meshir import P


def mlp(x, up, down):
    return np.tanh(x @ up) @ down


def attention(q, k, v):
    return softmax(q @ k.swapaxes(1, 2) / 8) @ v


def softmax(x):
    e = np.exp(x - x.max(-1, keepdims=True))
    return e / e.sum(-1, keepdims=True)


WORKLOADS = {
    "MLP": (mlp, [(1024, 512), (512, 2048), (2048, 512)], (P(0), P(), P())),
    "MLP of one row": (mlp, [(1, 2048), (2048, 4096), (4096, 2048)], (P(), P(None, 0), P(0))),
    "attention": (attention, [(8, 1024, 64)] * 3, (P(0),) * 3),
    "softmax": (softmax, [(4096, 1024)], (P(0),)),
}


def prepare(function, arrays, specs, devices):
    mesh = mi.Mesh(devices)
    placed = [mi.device_put(x, mesh, spec) for x, spec in zip(arrays, specs, strict=True)]
    run = mi.jit(function, mesh=mesh)
    return lambda: run(*placed)


if __name__ == "__main__":
    print(__doc__)
    cores, generator = len(os.sched_getaffinity(0)), np.random.default_rng(0)
    for name, (function, shapes, specs) in WORKLOADS.items():
        arrays = [generator.normal(0, 0.05, shape).astype(np.float32) for shape in shapes]
        calls = [prepare(function, arrays, specs, devices) for devices in (1, cores)]
        np.testing.assert_allclose(calls[0](), calls[1](), atol=1e-4)
        one, many = alternate(*calls, rounds=15, repeats=2)
        print(
            f"{name:15} 1 device {one * 1e3:6.2f} ms   {cores} devices {many * 1e3:6.2f} ms   "
            f"speed ratio {many / one:.2f}"
        )
