"""Times `mesh-opt --mesh-spmd` as a whole process, beside upstream's partitioner.

The program is a chain of tensor-parallel MLP layers. The peer is `mlir-opt-22` if that is on the
PATH, and else the `mlir-opt` of the MLIR that meshir is built with.
"""

import os
import shutil
import statistics
import subprocess
import tempfile
import time
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

X, HIDDEN = "tensor<4096x1024xf32>", "tensor<4096x4096xf32>"
UP, DOWN = "tensor<1024x4096xf32>", "tensor<4096x1024xf32>"
RUNS = 7


class Usage(NamedTuple):
    seconds: float
    kibibytes: int


def chain(layers: int, mesh: list[int], upstream: bool) -> str:
    """The last mesh axis splits the hidden layer, and the others the batch."""
    *data, model = range(len(mesh))
    splits = {"rows": [data], "up": [[], [model]], "down": [[model]]}
    shape = "x".join(map(str, mesh))

    def shard(value: str, split: str, tensor: str, role: str = "") -> str:
        to = f"%{split}" if upstream else f"<@m, {splits[split]}>"
        dialect = "shard" if upstream else "mesh"
        return f"%s{value} = {dialect}.shard %{value} to {to} {role} : {tensor}"

    weights = "".join(f", %u{i}: {UP}, %d{i}: {DOWN}" for i in range(layers))
    lines = [
        f"{'shard.grid' if upstream else 'mesh.cluster'} @m(shape = {shape})",
        f"func.func @main(%x: {X}{weights}) -> {X} {{",
    ]
    if upstream:
        lines += [
            f"%{name} = shard.sharding @m split_axes = {split} : !shard.sharding"
            for name, split in splits.items()
        ]
    lines.append(shard("x", "rows", X))
    x = "%sx"
    for i in range(layers):
        lines += [
            shard(f"u{i}", "up", UP),
            shard(f"d{i}", "down", DOWN),
            f"%w{i} = arith.constant dense<0.0> : {HIDDEN}",
            f"%n{i} = arith.constant dense<0.0> : {X}",
            f"%h{i} = linalg.matmul ins({x}, %su{i} : {X}, {UP}) "
            f"outs(%w{i} : {HIDDEN}) -> {HIDDEN}",
            f"%r{i} = linalg.max ins(%h{i}, %w{i} : {HIDDEN}, {HIDDEN}) "
            f"outs(%w{i} : {HIDDEN}) -> {HIDDEN}",
            f"%y{i} = linalg.matmul ins(%r{i}, %sd{i} : {HIDDEN}, {DOWN}) outs(%n{i} : {X}) -> {X}",
        ]
        x = f"%y{i}"
    last = f"y{layers - 1}"
    return "\n".join([*lines, shard(last, "rows", X), f"return %s{last} : {X}", "}"])


def run(command: list[str]) -> Usage:
    start = time.perf_counter()
    with subprocess.Popen([*command, "-o", os.devnull]) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        raise SystemExit(f"{command[0]} failed")
    return Usage(time.perf_counter() - start, usage.ru_maxrss)


def main() -> None:
    bundled = Path(find_spec("mlir").submodule_search_locations[0], "bin/mlir-opt")
    peer = shutil.which("mlir-opt-22") or str(bundled)
    cases = {
        "upstream": (1000, [2, 4], True),
        "base": (1000, [2, 4], False),
        "deep": (10_000, [2, 4], False),
        "8 devices": (1000, [2, 2, 2], False),
        "4096 devices": (1000, [16, 16, 16], False),
    }
    with tempfile.TemporaryDirectory() as folder:
        commands = {}
        for name, (layers, mesh, upstream) in cases.items():
            path = Path(folder, f"{name}.mlir")
            path.write_text(chain(layers, mesh, upstream))
            passes = "--pass-pipeline=any(func.func(sharding-propagation,shard-partition))"
            commands[name] = [*([peer, passes] if upstream else ["mesh-opt", "--mesh-spmd"]), path]
        rounds = [{name: run(command) for name, command in commands.items()} for _ in range(RUNS)]

    middle = {name: statistics.median_low(usages[name] for usages in rounds) for name in cases}
    for label, case, reference in [
        (f"1,000 layers / {Path(peer).name}", "base", "upstream"),
        ("10,000 layers / 1,000", "deep", "base"),
        ("16x16x16 devices / 2x2x2", "4096 devices", "8 devices"),
    ]:
        ours, theirs = middle[case], middle[reference]
        print(
            f"{label:32} time {ours.seconds / theirs.seconds:5.2f}x "
            f"({ours.seconds:.2f} s / {theirs.seconds:.2f} s)  "
            f"memory {ours.kibibytes / theirs.kibibytes:5.2f}x"
        )


if __name__ == "__main__":
    main()
