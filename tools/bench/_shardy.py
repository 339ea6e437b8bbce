"""Counts the bytes that Shardy's own partitioner, which is in jaxlib, would move.

It is stopped once it has placed its collectives. The later passes only make shapes local, and abort
the process on a product that feeds a reduce-scatter.
"""

import math
import re
from collections.abc import Mapping
from typing import Any

from jax.extend.mlir import ir, passmanager

# For jaxlib 0.10. Canonicalizing joins an all-reduce and a slice into a reduce-scatter.
_PIPELINE = """builtin.module(
    inline,
    sdy-propagation-pipeline,
    func.func(sdy-insert-explicit-reshards{enable-full-version=true}),
    sdy-resolve-permutation-factors,
    func.func(sdy-reshard-to-collectives, canonicalize, cse))"""
# The attribute that holds each op's axes.
_AXES = {
    "sdy.all_gather": "gathering_axes",
    "sdy.all_reduce": "reduction_axes",
    "sdy.all_to_all": "params",
    "sdy.reduce_scatter": "reduce_scatter_axes",
    "sdy.collective_permute": "out_sharding",
}


def _devices(axes: str, mesh: Mapping[str, int]) -> int:
    """`"x":(1)2` is a part of size 2 of the axis x."""
    found = re.findall(r'"(\w+)"(?::\(\d+\)(\d+))?', axes)
    return math.prod(int(part or mesh[name]) for name, part in found)


def _moved(op: ir.Operation, mesh: Mapping[str, int]) -> float:
    """By the rules of our own report."""
    type, split = op.result.type, str(op.attributes["out_sharding"]).partition("]")[0]
    shard = math.prod(type.shape) * -(-type.element_type.width // 8) / _devices(split, mesh)
    if op.name == "sdy.collective_permute":
        return shard
    group = _devices(str(op.attributes[_AXES[op.name]]), mesh)
    times = {"sdy.reduce_scatter": group, "sdy.all_reduce": 2}.get(op.name, 1)
    return shard * times * (group - 1) / group


def shardy_traffic(lowered: Any, mesh: Mapping[str, int]) -> int:
    """Bytes per device for one run of `jax.jit(f).lower(...)`, which has no loops."""
    module, moved = lowered.compiler_ir("stablehlo"), []

    def visit(op: ir.Operation) -> ir.WalkResult:
        if op.name in _AXES:
            moved.append(_moved(op, mesh))
        return ir.WalkResult.ADVANCE

    with module.context:
        copy = module.operation.clone()
        passmanager.PassManager.parse(_PIPELINE).run(copy)
        copy.walk(visit)
    return round(sum(moved))
