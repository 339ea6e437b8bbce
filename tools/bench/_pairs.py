"""Pairs of shardings, and what meshir needs to get from one to the other."""

import itertools
import math
import random

import meshir as mi

Split = list[list[int]]

CASES = [(mesh, shape) for mesh in [(2, 4), (2, 2, 2)] for shape in [(64, 64), (16, 16, 16)]]
SAMPLE_SIZE = 100


def shardings(mesh_rank: int, rank: int) -> list[Split]:
    """Every way to split `rank` dimensions: for each, its mesh axes in order."""
    found: list[Split] = [[[] for _ in range(rank)]]
    for axis in range(mesh_rank):
        found += [
            [*split[:dim], [*axes[:place], axis, *axes[place:]], *split[dim + 1 :]]
            for split in found
            for dim, axes in enumerate(split)
            for place in range(len(axes) + 1)
        ]
    return found


def pairs(mesh_rank: int, rank: int) -> list[tuple[Split, ...]]:
    return list(itertools.permutations(shardings(mesh_rank, rank), 2))


def sample(mesh_rank: int, rank: int, limit: int = SAMPLE_SIZE) -> list[tuple[Split, ...]]:
    every = pairs(mesh_rank, rank)
    return random.Random(0).sample(every, min(limit, len(every)))


def measure(
    mesh: tuple[int, ...], shape: tuple[int, ...], source: Split, target: Split
) -> tuple[int, float]:
    """The bytes moved per device, and the largest tensor over the larger of the two shards."""
    type = f"tensor<{'x'.join(map(str, shape))}xf32>"
    program = mi.Program.parse(f"""
        mesh.cluster @m(shape = {"x".join(map(str, mesh))})
        func.func @main(%x: {type} {{mesh.sharding = #mesh.shard<@m, {source}>}})
            -> ({type} {{mesh.sharding = #mesh.shard<@m, {target}>}}) {{
          return %x : {type}
        }}""").partition()
    held = [math.prod(getattr(r.type, "shape", ())) for op in program.walk() for r in op.results]
    devices = min(math.prod(mesh[a] for axes in split for a in axes) for split in (source, target))
    return program.report().bytes_per_device, max(held, default=0) * devices / math.prod(shape)
