"""Each kind of op, sharded at random, gives what it gives on one device."""

import os
import random
import re
from pathlib import Path

import numpy as np
import pytest

import meshir as mi
from meshir._runtime.blocks import _poisoned_padding
from random_annotations import annotate_at_random, shard_signature_at_random

TEXTS = (Path(__file__).parent / "Inputs/partition_ops.mlir").read_text().split("// -----")
PROGRAMS = {re.search(r"func @(\w+)", text)[1]: text for text in TEXTS}
MESHES = [(2, 3), (3, 1), (2, 2, 2), (4,)]
DTYPES = {"f32": np.float32, "i8": np.int8, "i32": np.int32, "i64": np.int64}


def find_entry(program):
    return next(op for op in program.walk() if op.name == "func.func").opview


def run(program, entry, args):
    with _poisoned_padding("max"):
        results = program.compile(entry)(*args)
    return [np.asarray(r) for r in (results if isinstance(results, tuple) else [results])]


@pytest.mark.parametrize("name", PROGRAMS)
def test_matches_one_device(name):
    whole = mi.Program.parse(PROGRAMS[name])
    for seed in range(int(os.environ.get("MESHIR_EXAMPLES", 100)) // 25):
        rng, data = random.Random(f"{name}{seed}"), np.random.default_rng(seed)
        args = [
            data.integers(1, 4, tensor.shape).astype(DTYPES[str(tensor.element_type)])
            for tensor in find_entry(whole).type.inputs
        ]
        shape = MESHES[seed // 2 % len(MESHES)]
        cluster = f"mesh.cluster @m(shape = {'x'.join(map(str, shape))})\n"
        program = mi.Program.parse(cluster + PROGRAMS[name])
        shard_signature_at_random(rng, find_entry(program), "@m", len(shape))
        if seed % 2:
            annotate_at_random(rng, program, len(shape))
        local = program.run_passes("mesh-partition" if seed % 2 else "mesh-spmd")

        for got, expected in zip(run(local, name, args), run(whole, name, args), strict=True):
            np.testing.assert_allclose(got, expected, rtol=1e-5, err_msg=str(program), strict=True)
