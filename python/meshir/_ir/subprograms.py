"""The programs that an op runs, whichever op it is."""

from meshir._core.errors import Error
from meshir.mlir import ir
from meshir.mlir._mlir_libs import _meshir


def subprograms(op: ir.Operation | ir.OpView) -> dict[str, ir.Region]:
    """The regions that `op` runs, by role; empty for most ops.

    A call and `mesh.manual` have `call_program`, a loop with one region has `body_program`, and
    any other op has `region0_program`, `region1_program` and so on.
    """
    if not isinstance(op, ir.Operation | ir.OpView):
        raise Error(f"subprograms takes an ir.Operation, not a {type(op).__name__}")
    op = op.operation
    regions = list(op.regions)
    if (callee := _meshir.get_callee(op)) is not None:
        return {"call_program": callee.regions[0]}
    if len(regions) == 1 and op.name == "mesh.manual":
        return {"call_program": regions[0]}
    if len(regions) == 1 and _meshir.is_loop(op):
        return {"body_program": regions[0]}
    return {f"region{i}_program": region for i, region in enumerate(regions)}
