"""Rewrites a module of jaxlib's in place, so that fewer forms are left to read."""

import functools
import re

from jax.extend.mlir import ir, passmanager
from jax.extend.mlir.dialects import stablehlo

from meshir._core.errors import ProgramError
from meshir._frontends.stablehlo.attributes import names_of
from meshir._frontends.stablehlo.bodies import REDUCTIONS
from meshir._frontends.stablehlo.interpreter import RULES

_DECOMPOSED = (
    "chlo.",
    "stablehlo.dynamic_conv",
    "stablehlo.dynamic_gather",
    "stablehlo.dynamic_pad",
    "stablehlo.real_dynamic_slice",
)
# JAX 0.12 calls its own kernels for these.
_SPECIAL_FUNCTION = re.compile(rb"(?:cpu|cu|hip)_(lgamma|digamma)_ffi")
_PASSES = "builtin.module(func.func(chlo-legalize-to-stablehlo,stablehlo-canonicalize-dynamism))"


@functools.cache
def _register_passes() -> None:
    stablehlo.register_stablehlo_passes()


def _replace(op: ir.Operation, name: str, attributes: dict[str, ir.Attribute]) -> ir.Operation:
    operation = name, [x.type for x in op.results], list(op.operands), attributes
    replacement = ir.Operation.create(*operation, loc=op.location, ip=ir.InsertionPoint(op))
    for old, new in zip(op.results, replacement.results, strict=True):
        old.replace_all_uses_with(new)
    op.erase()
    return replacement.operation


def _hide_in_custom_call(op: ir.Operation, target: str, **strings: str) -> None:
    attributes = {name: op.attributes[name] for name in names_of(op.attributes)}
    strings["call_target_name"] = target
    attributes |= {name: ir.StringAttr.get(text) for name, text in strings.items()}
    _replace(op, "stablehlo.custom_call", attributes)


def _running_reduction(op: ir.Operation) -> str | None:
    """If `op` is a `chlo.scan` that gives a running total, as JAX writes for a GPU, its kind."""
    if op.name != "chlo.scan" or len(op.operands) != 2 or len(op.results) != 2:
        return None
    block = op.regions[0].blocks[0]
    step, *rest = (x.operation for x in block.operations)
    if len(rest) != 1 or set(step.operands) != set(block.arguments):
        return None
    is_total = list(rest[0].operands) == [*step.results] * 2 and 0 not in op.operands[0].type.shape
    return REDUCTIONS.get(step.name.removeprefix("stablehlo.")) if is_total else None


def _decompose(module: ir.Module, ops: list[ir.Operation]) -> None:
    """Has upstream rewrite the ops that are defined by simpler ones, such as `chlo.lgamma`."""
    if all(op.name in RULES for op in ops):
        return
    # The pass takes every CHLO op, even those with rules of their own.
    for op in ops:
        if op.name in RULES:
            _hide_in_custom_call(op, op.name)
        elif reduction := _running_reduction(op):
            _hide_in_custom_call(op, "meshir.scan", reduction=reduction)
    _register_passes()
    try:
        passmanager.PassManager.parse(_PASSES).run(module.operation)
    except ir.MLIRError as error:
        raise ProgramError(f"jaxlib cannot decompose an op: {error!s:.300}") from None


def _attach(constraint: ir.Operation) -> None:
    """In Shardy, a constraint whose result is unused holds for its operand."""
    (x,) = constraint.operands
    if isinstance(x.owner, ir.Block):
        first = x.owner.operations[0].operation
        if first != constraint:
            constraint.move_before(first)
    else:
        constraint.move_after(x.owner)
    x.replace_all_uses_except(constraint.result, constraint)


def prepare(module: ir.Module) -> None:
    compound, dangling, calls = [], [], []

    def note(op: ir.Operation) -> ir.WalkResult:
        if (name := op.name).startswith(_DECOMPOSED):
            compound.append(op)
        elif name == "sdy.sharding_constraint" and not list(op.result.uses):
            dangling.append(op)
        elif name == "stablehlo.custom_call":
            calls.append(op)
        return ir.WalkResult.ADVANCE

    module.operation.walk(note)
    for constraint in dangling:
        _attach(constraint)
    for call in calls:
        found = _SPECIAL_FUNCTION.fullmatch(call.attributes["call_target_name"].value_bytes)
        if found and [x.type for x in call.operands] == [x.type for x in call.results][:1]:
            compound.append(_replace(call, f"chlo.{found[1].decode()}", {}))
    _decompose(module, compound)
