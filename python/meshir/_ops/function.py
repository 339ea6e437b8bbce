"""Traces a whole function into a module."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from meshir._core.errors import Error
from meshir._core.mesh import Mesh, PartitionSpec, layout_of
from meshir._core.tree import Structure, broadcast_specs, flatten, paths
from meshir._core.types import DType, ManualAxisType, format_type
from meshir._ir.context import caller_location, diagnostics, new_context
from meshir._ir.types import tensor_type
from meshir._ops.context import MESH_SYMBOL, Trace, i64_array, tracing
from meshir._ops.primitives import Shape, lift
from meshir._ops.tracer import Tracer
from meshir.mlir import ir
from meshir.mlir.passmanager import PassManager


class Parameter(NamedTuple):
    name: str
    shape: Shape
    dtype: DType
    weak: bool
    spec: PartitionSpec | None


class Traced(NamedTuple):
    """What a call must know of a trace, beside its module."""

    results: Structure
    # The Python integers among the arguments, by position, that must fit in a narrower type.
    narrowed: set[tuple[int, DType]]
    manual_types: dict[Any, ManualAxisType]
    settings: dict[Callable[[], Any], Any]

    def is_current(self) -> bool:
        return not self.settings or all(get() == value for get, value in self.settings.items())


def _declare_mesh(mesh: Mesh, module: ir.Module) -> None:
    dynamic = ir.ShapedType.get_dynamic_size()
    attributes = {
        "sym_name": ir.StringAttr.get(MESH_SYMBOL),
        "shape": i64_array([size or dynamic for size in mesh.shape]),
    }
    if mesh.axis_names:
        attributes["names"] = ir.ArrayAttr.get(list(map(ir.StringAttr.get, mesh.axis_names)))
    ir.Operation.create("mesh.cluster", attributes=attributes, ip=ir.InsertionPoint(module.body))


def _port_attributes(trace: Trace, ports: Sequence[Parameter]) -> ir.Attribute:
    def attributes_of(shape: Shape, dtype: DType, spec: Any, name: str) -> ir.Attribute:
        attributes = {"mesh.unsigned": ir.UnitAttr.get()} if dtype.kind == "u" else {}
        if spec is not None:
            key = (spec, len(shape))
            if key not in shardings:
                what = f"{name}, a {format_type(shape, dtype)},"
                shardings[key] = trace.sharding(layout_of(trace.mesh, spec, len(shape), what))
            attributes["mesh.sharding"] = shardings[key]
        return ir.DictAttr.get(attributes)

    shardings: dict[Any, ir.Attribute] = {}
    return ir.ArrayAttr.get([attributes_of(p.shape, p.dtype, p.spec, p.name) for p in ports])


def _lift_result(value: Any, name: str) -> Tracer:
    try:
        return lift(value)
    except Error as error:
        raise Error(f"{name}: {error.message}") from None


def _check_manual_types(module: ir.Module) -> None:
    pipeline = "builtin.module(mesh-verify-manual-types{strict})"
    with diagnostics(module.context, "a shard_map is not well typed"):
        PassManager.parse(pipeline, context=module.context).run(module.operation)


def _run(function: Callable[[list[Tracer]], Any], arguments: list[Tracer]) -> Any:
    try:
        return function(arguments)
    except RecursionError as error:
        raise Error(
            "calls nest past Python's recursion limit; write a loop, or use sys.setrecursionlimit"
        ) from error


def trace_function(
    function: Callable[[list[Tracer]], Any],
    name: str,
    mesh: Mesh,
    parameters: Sequence[Parameter],
    out_specs: Any,
) -> tuple[ir.Module, Traced]:
    """Calls `function` with a tracer for each parameter."""
    with new_context(), caller_location():
        module = ir.Module.create()
        _declare_mesh(mesh, module)
        op = ir.Operation.create("func.func", regions=1, ip=ir.InsertionPoint(module.body))
        inputs = [tensor_type(p.shape, p.dtype) for p in parameters]
        body = ir.Block.create_at_start(op.regions[0], inputs)
        with tracing(Trace(mesh, module, body)) as trace:
            op.attributes["arg_attrs"] = _port_attributes(trace, parameters)
            arguments = [Tracer(v, *p[1:]) for v, p in zip(body.arguments, parameters, strict=True)]
            trace.positions = {id(x): i for i, x in enumerate(arguments)}
            leaves, structure = flatten(_run(function, arguments))
            names = paths(structure, "the result")
            results = list(map(_lift_result, leaves, names))
            trace.emit("func.return", [x.value for x in results])

            specs = broadcast_specs(out_specs, structure, "out_specs")
            described = zip(names, results, specs, strict=True)
            ports = [Parameter(n, x.shape, x.dtype, False, spec) for n, x, spec in described]
            op.attributes["res_attrs"] = _port_attributes(trace, ports)
            type = ir.FunctionType.get(inputs, [x.value.type for x in results])
        op.attributes["function_type"] = ir.TypeAttr.get(type)
        op.attributes["sym_name"] = ir.StringAttr.get(name)
    if trace.has_regions:
        _check_manual_types(module)
    return module, Traced(structure, trace.narrowed, trace.manual_types, trace.settings)
