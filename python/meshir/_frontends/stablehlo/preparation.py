"""Rewrites a module of jaxlib's in place, so that fewer forms are left to read."""

import functools

from jax.extend.mlir import ir, passmanager
from jax.extend.mlir.dialects import stablehlo

from meshir._core.errors import ProgramError
from meshir._frontends.stablehlo.attributes import names_of
from meshir._frontends.stablehlo.interpreter import RULES

_DECOMPOSED = (
    "chlo.",
    "stablehlo.dynamic_conv",
    "stablehlo.dynamic_gather",
    "stablehlo.dynamic_pad",
    "stablehlo.real_dynamic_slice",
)
_PASSES = "builtin.module(func.func(chlo-legalize-to-stablehlo,stablehlo-canonicalize-dynamism))"


@functools.cache
def _register_passes() -> None:
    stablehlo.register_stablehlo_passes()


def _hide_in_custom_call(op: ir.Operation) -> None:
    attributes = {name: op.attributes[name] for name in names_of(op.attributes)}
    attributes["call_target_name"] = ir.StringAttr.get(op.name)
    operation = "stablehlo.custom_call", [x.type for x in op.results], list(op.operands)
    call = ir.Operation.create(*operation, attributes, loc=op.location, ip=ir.InsertionPoint(op))
    for old, new in zip(op.results, call.results, strict=True):
        old.replace_all_uses_with(new)
    op.erase()


def _decompose(module: ir.Module, ops: list[ir.Operation]) -> None:
    """Has upstream rewrite the ops that are defined by simpler ones, such as `chlo.lgamma`."""
    kept = [op for op in ops if op.name in RULES]
    if len(kept) == len(ops):
        return
    # The pass takes every CHLO op, even those with rules of their own.
    for op in kept:
        _hide_in_custom_call(op)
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
    compound, dangling = [], []

    def note(op: ir.Operation) -> ir.WalkResult:
        if (name := op.name).startswith(_DECOMPOSED):
            compound.append(op)
        elif name == "sdy.sharding_constraint" and not list(op.result.uses):
            dangling.append(op)
        return ir.WalkResult.ADVANCE

    module.operation.walk(note)
    for constraint in dangling:
        _attach(constraint)
    _decompose(module, compound)
