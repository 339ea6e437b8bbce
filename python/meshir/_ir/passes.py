"""Runs passes."""

import re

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


def _spell_option(name: str, value: str | bool) -> str:
    # The syntax of pipelines has no way to quote any text.
    if isinstance(value, str) and not re.fullmatch(r"[\w.+-]+", value):
        raise Error(f"{value!r} is no valid {name}; write it as one word, such as h100 or 16GiB")
    return f"{name.replace('_', '-')}={value if isinstance(value, str) else str(value).lower()}"


def partition(
    module: ir.Module, implicit_collectives: bool = True, **options: str | bool | None
) -> None:
    """Verifying takes about as long as a step of this pipeline, so it is done once."""
    given = {"implicit_collectives": bool(implicit_collectives), **options}
    spelled = " ".join(
        _spell_option(name, value) for name, value in given.items() if value is not None
    )
    name = "mesh-spmd" if implicit_collectives else "mesh-spmd{implicit-collectives=false}"
    run_pipeline(module, f"mesh-spmd{{{spelled}}}", f"{name} failed", verify_each=False)
