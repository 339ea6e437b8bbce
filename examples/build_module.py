"""Builds, verifies, prints and runs a per-device function."""

import numpy as np

import meshir as mi
from meshir.mlir.dialects import mesh

with mi.build() as program:
    m = mesh.cluster("m", shape=(2, 3), names=("x", "y"))
    with program.function("main", [mi.ShapedArray((2,), np.float32)]) as f:
        total = mesh.all_reduce(f.args[0], m, mesh_axes=["y"])
        f.ret(mesh.all_gather(total, m, mesh_axes=["x"], gather_axis=0))
program.verify()
print(program)
print(program.compile().per_device(np.arange(12, dtype=np.float32).reshape(6, 2)))
