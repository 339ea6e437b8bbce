"""Builds a module op by op, with no context, location or insertion point in sight."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from meshir._core.errors import PACKAGE_FOLDER, Error
from meshir._core.types import ShapedArray, from_jax_type
from meshir._ir import attributes as attrs
from meshir._ir.builders import Cluster, as_name, as_value, check_open, emit, is_closed, items
from meshir._ir.context import caller_location, new_context
from meshir._ir.types import tensor_type
from meshir._program.program import Program
from meshir.mlir import ir
from meshir.mlir.dialects import _ods_common
from meshir.mlir.dialects.mesh import ClusterOp

# Upstream's builders then blame their caller, as ours do.
_ods_common._cext.globals.register_traceback_file_exclusion(PACKAGE_FOLDER)


def _port(type: object, mesh: object) -> tuple[ir.Type, ir.DictAttr]:
    """The type and the attributes of an argument or a result."""
    if isinstance(type, ir.Type):
        if type.context is not ir.Context.current:
            raise Error(f"the type {type} belongs to another program; make it in this one")
        return type, ir.DictAttr.get()
    if not isinstance(type := from_jax_type(type), ShapedArray):
        raise Error(f"a type is an ir.Type or a ShapedArray, not {type!r}")
    sharding = None if type.spec is None else Cluster(mesh).sharding(type.spec, type.ndim)
    return tensor_type(type.shape, type.dtype), attrs.port(type.dtype, sharding)


class FunctionBuilder:
    """A function under construction."""

    def __init__(self, op: ir.Operation, mesh: ClusterOp | str | None) -> None:
        self._op = op
        self._mesh = mesh
        self._body = op.regions[0].blocks[0]

    @property
    def args(self) -> tuple[ir.Value, ...]:
        return tuple(self._body.arguments)

    def ret(self, *values: ir.Value, types: Sequence[ir.Type | ShapedArray] | None = None) -> None:
        """Returns `values`. Give `types` for results that have a spec or are unsigned."""
        if check_open().block != self._body:
            raise Error("ret belongs directly in the `with` block of its function")
        operands = [as_value(value) for value in values]
        actual = [value.type for value in operands]
        declared = actual if types is None else items(types, "types")
        ports = [_port(type, self._mesh) for type in declared]
        if (expected := [type for type, _ in ports]) != actual:
            found, wanted = (", ".join(map(str, side)) for side in (actual, expected))
            raise Error(f"ret is given values of ({found}), but its types are ({wanted})")
        signature = ir.FunctionType.get([value.type for value in self.args], actual)
        self._op.attributes["function_type"] = ir.TypeAttr.get(signature)
        if any(len(attributes) for _, attributes in ports):
            self._op.attributes["res_attrs"] = ir.ArrayAttr.get([port[1] for port in ports])
        emit("func.return", operands)


class ProgramBuilder(Program):
    """A `Program` to which functions can be added."""

    @contextmanager
    def _inside(self, block: ir.Block) -> Iterator[None]:
        with (
            self.module.context as context,
            caller_location(context),
            ir.InsertionPoint(block),
            ir.loc_tracebacks(max_depth=1),
        ):
            yield

    @contextmanager
    def function(
        self,
        name: str,
        arg_types: Sequence[ir.Type | ShapedArray] = (),
        *,
        mesh: ClusterOp | str | None = None,
    ) -> Iterator[FunctionBuilder]:
        """Adds a function, whose body the block builds. Without `ret` it returns nothing.

        Specs refer to `mesh`, or else to the program's only cluster.
        """
        with self._inside(self.module.body):
            symbol = as_name(name)
            ports = [_port(type, mesh) for type in items(arg_types, "arg_types")]
            types = [type for type, _ in ports]
            attributes = {
                "sym_name": symbol,
                "function_type": ir.TypeAttr.get(ir.FunctionType.get(types, [])),
            }
            if any(len(port) for _, port in ports):
                attributes["arg_attrs"] = ir.ArrayAttr.get([port for _, port in ports])
            op = ir.Operation.create(
                "func.func", attributes=attributes, regions=1, loc=caller_location()
            )
            body = ir.Block.create_at_start(op.regions[0], types, [op.location] * len(types))
            function = FunctionBuilder(op, mesh)
            with ir.InsertionPoint(body):
                yield function
                if not is_closed(body):
                    function.ret()


@contextmanager
def build() -> Iterator[ProgramBuilder]:
    """Yields an empty program, to which the builders called in the block add their ops."""
    program = ProgramBuilder(ir.Module.create(caller_location(new_context())))
    with program._inside(program.module.body):
        yield program
