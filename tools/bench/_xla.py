"""Counts the bytes that a function compiled by XLA moves, by the rules of our own report.

XLA for CPUs spells a reduce-scatter as an all-reduce and a slice. That is counted as the
reduce-scatter that it would be on an accelerator.
"""

import math
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

_COMPUTATION = re.compile(r"^(ENTRY )?%(\S+) [^\n]*\{\n(.*?)^\}", re.M | re.S)
_INSTRUCTION = re.compile(r"^ *(ROOT )?%(\S+) = (.*?) ([a-z][\w-]*)\((.*?)\)(.*)$", re.M)
_CALLEES = re.compile(r"(?:body|condition|calls|to_apply|_computations?)=\{?((?:%[\w.-]+,? ?)+)")
_COLLECTIVES = {"all-gather", "all-reduce", "all-to-all", "reduce-scatter", "collective-permute"}
_RELABELLINGS = {"bitcast", "convert", "copy", "reshape", "transpose"}


class _Instruction(NamedTuple):
    """`ROOT %name = type opcode(operands), attributes`"""

    root: str
    name: str
    type: str
    opcode: str
    operands: str
    attributes: str


_Computations = dict[str, list[_Instruction]]


def _names(text: str) -> list[str]:
    return re.findall(r"%([\w.-]+)", text)


def _callees(op: _Instruction) -> list[str]:
    return _names(" ".join(_CALLEES.findall(op.attributes)))


def _arrays(type: str) -> list[tuple[int, int]]:
    """The elements, and the bytes of one, of each array in a type such as `(f32[8,4], pred[])`."""
    return [
        (math.prod(map(int, filter(None, shape.split(",")))), max(int(bits or 8) // 8, 1))
        for bits, shape in re.findall(r"\b[a-z]+(\d*)\w*\[([\d,]*)\]", type)
    ]


def _group_size(attributes: str) -> int:
    if match := re.search(r"replica_groups=mesh\[(.*?)\].*?\{(.*?)\}", attributes):
        sizes = dict(re.findall(r"'(.*?)'=(\d+)", match[1]))
        axes = re.findall(r"'(.*?)'(?::\(\d+\)(\d+))?", match[2])
        return math.prod(int(part or sizes[name]) for name, part in axes)
    if match := re.search(r"replica_groups=\[\d+,(\d+)\]", attributes):
        return int(match[1])
    if match := re.search(r"replica_groups=\{\{(.*?)\}", attributes):
        return match[1].count(",") + 1
    raise ValueError(f"cannot read the device groups in: {attributes}")


def _reads(module: _Computations, scope: str, value: _Instruction, index: int) -> Iterator[float]:
    """How many elements each use of array `index` of `value` reads. Infinity stands for all."""
    if value.root:
        yield math.inf
    for user in module[scope]:
        for position in (i for i, name in enumerate(_names(user.operands)) if name == value.name):
            if user.opcode == "dynamic-slice" and position == 0:
                yield _arrays(user.type)[0][0]
            elif user.opcode == "get-tuple-element":
                if re.search(rf"\bindex={index}\b", user.attributes):
                    yield from _reads(module, scope, user, 0)
            elif user.opcode in _RELABELLINGS:
                yield from _reads(module, scope, user, 0)
            elif user.opcode == "fusion":
                (fused,) = _callees(user)
                for op in module[fused]:
                    if (op.opcode, op.operands) == ("parameter", str(position)):
                        yield from _reads(module, fused, op, index)
            else:
                yield math.inf


def _moved(module: _Computations, scope: str, op: _Instruction) -> float:
    if op.opcode not in _COLLECTIVES:
        return 0
    result = sum(count * width for count, width in _arrays(op.type))
    if op.opcode == "collective-permute":
        return result
    g = _group_size(op.attributes)
    moved = result * (g if op.opcode == "reduce-scatter" else 1) * (g - 1) / g
    if op.opcode == "all-reduce":
        # After a reduce-scatter, a device gathers what it reads beyond its own block.
        for index, (count, width) in enumerate(_arrays(op.type)):
            read = min(max(_reads(module, scope, op, index), default=0), count)
            moved += max(read - count / g, 0) * width
    return moved


def count_bytes(hlo: str) -> int:
    """Bytes per device for one run of a module in HLO's text."""
    found = _COMPUTATION.findall(hlo)
    module = {
        name: [_Instruction(*fields) for fields in _INSTRUCTION.findall(body)]
        for _, name, body in found
    }

    def costs(scope: str) -> Iterator[float]:
        for op in module[scope]:
            yield _moved(module, scope, op)
            trips = re.search(r'"known_trip_count":\{"n":"(\d+)"', op.attributes)
            for callee in _callees(op):
                yield sum(costs(callee)) * (int(trips[1]) if trips else 1)

    return round(sum(costs(next(name for is_entry, name, _ in found if is_entry))))


def traffic(compiled: Any) -> int:
    """Bytes per device for one run of `jax.jit(f).lower(...).compile()`."""
    return count_bytes(compiled.as_text())
