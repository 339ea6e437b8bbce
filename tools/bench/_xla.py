"""Counts the bytes that a function compiled by XLA moves, by the rules of our own report."""

import math
import re
from collections.abc import Iterator
from typing import Any

_COMPUTATION = re.compile(r"^(ENTRY )?%(\S+) [^\n]*\{\n(.*?)^\}", re.M | re.S)
_COLLECTIVE = re.compile(
    r"= (.*?) (all-gather|all-reduce|all-to-all|reduce-scatter|collective-permute)\("
)
_CALLEES = re.compile(r"(?:body|condition|calls|to_apply|_computations?)=\{?((?:%[\w.-]+,? ?)+)")


def _size(types: str) -> int:
    """The bytes of a type or a tuple, such as `(f32[8,4]{1,0}, pred[])`."""
    return sum(
        max(int(bits or 8) // 8, 1) * math.prod(map(int, filter(None, shape.split(","))))
        for bits, shape in re.findall(r"\b[a-z]+(\d*)\w*\[([\d,]*)\]", types)
    )


def _group_size(line: str) -> int:
    if match := re.search(r"replica_groups=mesh\[(.*?)\].*?\{(.*?)\}", line):
        sizes = dict(re.findall(r"'(.*?)'=(\d+)", match[1]))
        axes = re.findall(r"'(.*?)'(?::\(\d+\)(\d+))?", match[2])
        return math.prod(int(part or sizes[name]) for name, part in axes)
    if match := re.search(r"replica_groups=\[\d+,(\d+)\]", line):
        return int(match[1])
    if match := re.search(r"replica_groups=\{\{(.*?)\}", line):
        return match[1].count(",") + 1
    raise ValueError(f"cannot read the device groups of: {line}")


def _moved(line: str) -> float:
    if not (match := _COLLECTIVE.search(line)):
        return 0
    result, kind = _size(match[1]), match[2]
    if kind == "collective-permute":
        return result
    g = _group_size(line)
    return result * {"all-reduce": 2, "reduce-scatter": g}.get(kind, 1) * (g - 1) / g


def traffic(compiled: Any) -> int:
    """Bytes per device for one run of `jax.jit(f).lower(...).compile()`."""
    found = _COMPUTATION.findall(compiled.as_text())
    bodies = {name: body for _, name, body in found}

    def costs(name: str) -> Iterator[float]:
        for line in bodies[name].splitlines():
            yield _moved(line)
            trips = re.search(r'"known_trip_count":\{"n":"(\d+)"', line)
            for callee in re.findall(r"%([\w.-]+)", " ".join(_CALLEES.findall(line))):
                yield sum(costs(callee)) * (int(trips[1]) if trips else 1)

    return round(sum(costs(next(name for is_entry, name, _ in found if is_entry))))
