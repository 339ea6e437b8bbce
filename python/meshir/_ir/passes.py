"""Runs passes."""

from meshir._core.errors import Error
from meshir._ir.context import diagnostics, isolated
from meshir.mlir import ir
from meshir.mlir.passmanager import PassManager


@isolated
def run_pipeline(module: ir.Module, pipeline: str, failure: str, verify_each: bool = True) -> None:
    """Changes `module`, which must be valid. Without `verify_each` only the result is verified."""
    anchored = pipeline.strip()
    if not anchored.startswith("builtin.module"):
        anchored = f"builtin.module({anchored})"
    try:
        manager = PassManager.parse(anchored, context=module.context)
    except (TypeError, ValueError) as error:
        raise Error(f"bad pipeline {pipeline!r}: {str(error).strip()}") from None
    manager.enable_verifier(verify_each)
    with diagnostics(module.context, failure):
        manager.run(module.operation)
        if not verify_each:
            module.operation.verify()


def partition(module: ir.Module, implicit_collectives: bool = True) -> None:
    """Verifying takes about as long as a step of this pipeline, so it is done once."""
    pipeline = "mesh-spmd" if implicit_collectives else "mesh-spmd{implicit-collectives=false}"
    run_pipeline(module, pipeline, f"{pipeline} failed", verify_each=False)
