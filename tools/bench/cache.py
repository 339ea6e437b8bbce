"""GPT-2's first result on 4 devices, in a process that finds the cache on disk empty or full.

The model is that of examples/gpt2.py, with the 124M model's sizes. Its weights are placed first.
"""

import json
import os
import runpy
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import meshir as mi
from meshir._core.tree import flatten

LAYERS, WIDTH, HEADS, WORDS, TOKENS, ROUNDS = 12, 768, 12, 50257, 24, 3


def make_weights():
    def full(*shape):
        return np.broadcast_to(np.float32(0.01), shape)

    def pair(inputs, outputs):
        return {"w": full(*inputs, *outputs), "b": full(*outputs)}

    heads, norm = (HEADS, WIDTH // HEADS), pair([], [WIDTH])
    layer = dict.fromkeys("qkv", pair([WIDTH], heads)) | {
        "out": pair(heads, [WIDTH]),
        "up": pair([WIDTH], [4 * WIDTH]),
        "down": pair([4 * WIDTH], [WIDTH]),
        "before_attention": norm,
        "before_mlp": norm,
    }
    tables = {"words": full(WORDS, WIDTH), "places": full(1024, WIDTH)}
    return tables | {"last": norm, "layers": [layer] * LAYERS}


def measure():
    gpt2 = runpy.run_path(str(Path(__file__).parents[2] / "examples/gpt2.py"))
    mesh = mi.Mesh(4, "model")
    args = mi.device_put(make_weights(), mesh, gpt2["weight_specs"](LAYERS)), np.arange(TOKENS), 5
    predict = mi.jit(gpt2["next_token"], mesh=mesh, out_specs=mi.P(), static_argnames="epsilon")
    times = [time.perf_counter()]
    program = predict.trace(*args, 1e-5)
    times.append(time.perf_counter())
    executable = program.compile()
    times.append(time.perf_counter())
    arrays = flatten(args)[0]
    int(executable(*arrays))
    times.append(time.perf_counter())
    print(json.dumps(np.diff(times).tolist()))


def main():
    rounds = []
    for _ in range(ROUNDS):
        with tempfile.TemporaryDirectory() as folder:
            command = [sys.executable, __file__, "--process"]
            environment = os.environ | {"MESHIR_CACHE_DIR": folder}
            rounds.append(
                [json.loads(subprocess.check_output(command, env=environment)) for _ in range(2)]
            )
    print(__doc__)
    for name, (trace, compile, run) in zip(["empty", "full"], np.median(rounds, 0), strict=True):
        print(f"{name:6} trace {trace:.3f} s   compile {compile:.3f} s   first call {run:.3f} s")
    print(f"speed-up {statistics.median(sum(first) / sum(second) for first, second in rounds):.1f}")


if __name__ == "__main__":
    measure() if sys.argv[1:] == ["--process"] else main()
