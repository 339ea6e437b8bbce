"""What the dialect's builders share: turning plain values into IR, and emitting checked ops.

These checks are only about Python types. The rules of the IR are the verifier's.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, TypeVar

from meshir._core.errors import Error
from meshir._core.foreign import from_jax_spec
from meshir._core.mesh import Mesh, PartitionSpec, as_tuple, axis_number, is_integer, layout_of
from meshir._core.types import as_dtype
from meshir._ir.context import caller_location, diagnostics, isolated
from meshir._ir.types import element_type
from meshir.mlir import ir
from meshir.mlir._mlir_libs import _meshir

DYNAMIC = ir.ShapedType.get_dynamic_size()

_Enum = TypeVar("_Enum", _meshir.PartialAttr, _meshir.ManualStateAttr)


def _insertion_point() -> ir.InsertionPoint:
    try:
        return ir.InsertionPoint.current
    except ValueError:
        raise Error("a builder must be called inside `with meshir.build()`") from None


def is_closed(block: ir.Block) -> bool:
    """Whether `block` ends in a terminator."""
    try:
        ir.InsertionPoint.at_block_terminator(block)
    except ValueError:
        return False
    return True


def check_open() -> ir.InsertionPoint:
    """The current insertion point, once it is known to accept an op."""
    point = _insertion_point()
    if point.ref_operation is None and is_closed(point.block):
        raise Error("nothing may follow the `ret` or `yield_` that ends a block")
    return point


def ancestors() -> Iterator[ir.Operation]:
    """The ops around the insertion point, innermost first."""
    op = _insertion_point().block.owner.operation
    while op is not None:
        yield op
        op = op.parent


def _module() -> ir.Block:
    for op in ancestors():
        if op.name == "builtin.module":
            return op.regions[0].blocks[0]
    raise Error("a builder must be called inside a module")


def module_level() -> ir.InsertionPoint:
    """The insertion point, or if that is in a function, the place before the function."""
    point = _insertion_point()
    for op in ancestors():
        if op.name == "builtin.module":
            break
        point = ir.InsertionPoint(op)
    return point


def items(values: object, what: str) -> list[object]:
    if isinstance(values, str | bytes) or not isinstance(values, Iterable):
        raise Error(f"{what} must be a list, not {values!r}")
    return list(values)


def as_integer(value: object, what: str) -> int:
    # The least integer is the IR's mark for a dynamic size.
    if not is_integer(value) or not DYNAMIC < int(value) < 2**63:
        raise Error(f"{what} takes integers of up to 64 bits, not {value!r}")
    return int(value)


def index_attr(value: object, what: str) -> ir.Attribute:
    return ir.IntegerAttr.get(ir.IndexType.get(), as_integer(value, what))


def integers_attr(values: object, what: str) -> ir.Attribute:
    return ir.DenseI64ArrayAttr.get([as_integer(value, what) for value in items(values, what)])


def flag_attr(value: object, what: str) -> ir.Attribute | None:
    if not isinstance(value, bool):
        raise Error(f"{what} must be True or False, not {value!r}")
    return ir.UnitAttr.get() if value else None


def enum_attr(kind: type[_Enum], value: object, what: str) -> _Enum:
    name = value.value if isinstance(value, kind) else value
    if not isinstance(name, str) or not name.isascii():
        raise Error(f"{what} must be a name from the IR, not {value!r}")
    return kind.get(name)


def as_name(name: object) -> ir.Attribute:
    """The name of a new symbol."""
    if not (isinstance(name, str) and name and name.isprintable()):
        raise Error(f"a name is a non-empty printable string, not {name!r}")
    attribute = ir.StringAttr.get(name, context=_module().owner.context)
    for op in _module():
        if "sym_name" in op.attributes and op.attributes["sym_name"] == attribute:
            raise Error(f"the program already has a {op.operation.name} called {name!r}")
    return attribute


def _check_visible(owner: ir.Operation, what: str) -> None:
    """Checks that what is defined in the regions of `owner` may be used here."""
    for op in ancestors():
        if op == owner:
            return
        if op.name in ("func.func", "mesh.manual"):
            break
    raise Error(f"{what} belongs to another program, function or region; pass it as an argument")


def as_value(value: object) -> ir.Value:
    """An operand: a value, or an op that has one result."""
    if isinstance(value, ir.Operation | ir.OpView) and len(value.results) == 1:
        value = value.result
    if not isinstance(value, ir.Value):
        raise Error(f"an operand must be an ir.Value, not {type(value).__name__}")
    home = value.owner
    parent = home.owner.operation if isinstance(home, ir.Block) else home.operation.parent
    _check_visible(parent, f"the value of type {value.type}")
    return value


def emit(
    name: str,
    operands: Sequence[ir.Value] = (),
    types: Sequence[ir.Type] = (),
    point: ir.InsertionPoint | None = None,
    **attributes: ir.Attribute | None,
) -> ir.Operation:
    """Inserts an op. If it is invalid, raises and leaves the program as it was."""
    given = {key: value for key, value in attributes.items() if value is not None}
    op = ir.Operation.create(
        name, types, operands, given, loc=caller_location(), ip=point or check_open()
    )
    try:
        verify(op)
    except Error:
        op.operation.erase()
        raise
    return op


@isolated
def verify(op: ir.Operation | ir.OpView) -> None:
    with diagnostics(op.context, f"cannot build {op.operation.name}"):
        _meshir.verify_all(op)


def _find_cluster(mesh: Any) -> ir.Operation | ir.OpView:
    """The cluster that `mesh` is or names; for `None`, the only one."""
    is_op = isinstance(mesh, ir.Operation | ir.OpView)
    if is_op and mesh.operation.name == "mesh.cluster" and mesh.operation.parent == _module().owner:
        return mesh
    clusters = {
        op.attributes["sym_name"].value: op
        for op in _module()
        if op.operation.name == "mesh.cluster"
    }
    if mesh is None and len(clusters) == 1:
        return clusters.popitem()[1]
    if isinstance(mesh, str) and mesh in clusters:
        return clusters[mesh]
    given = f"this {mesh.operation.name}" if is_op else repr(mesh)
    raise Error(
        f"mesh must be a cluster of this program or its name, not {given}; "
        f"`mesh.cluster` has declared {list(clusters)}"
    )


class Cluster:
    """A builder's `mesh` argument, which resolves axis names."""

    def __init__(self, mesh: object) -> None:
        self.op = _find_cluster(mesh)
        attributes = self.op.attributes
        self.name = attributes["sym_name"].value
        self.symbol = ir.FlatSymbolRefAttr.get(self.name)
        self.mesh = Mesh(
            [None if size == DYNAMIC else size for size in attributes["shape"]],
            [name.value for name in attributes["names"]] if "names" in attributes else None,
        )

    def numbers(self, axes: object) -> list[int]:
        """`None`, one axis or several, by name or number. The verifier checks the range."""
        numbers = []
        for axis in () if axes is None else as_tuple(axes):
            if not isinstance(axis, str) and not is_integer(axis):
                raise Error(f"a mesh axis is a name or a number, not {axis!r}")
            fits = not isinstance(axis, str) and abs(int(axis)) < 2**15
            numbers.append(int(axis) if fits else axis_number(self.mesh, axis))
        return numbers

    def axes(self, axes: object) -> ir.Attribute:
        return ir.DenseI16ArrayAttr.get(self.numbers(axes))

    def sharding(self, sharding: object, rank: int) -> _meshir.MeshShardingAttr:
        """The attribute for a `P`, for a list of each dimension's axes, or for an attribute."""
        if isinstance(sharding, _meshir.MeshShardingAttr):
            if sharding.context is not self.op.context:
                raise Error(f"{sharding} belongs to another program; make it in this one")
            return sharding
        if not isinstance(sharding := from_jax_spec(sharding, self.mesh), PartitionSpec):
            split = [self.numbers(axes) for axes in items(sharding, "a sharding")]
            return _meshir.MeshShardingAttr.get(self.name, split)
        layout = layout_of(self.mesh, sharding, rank, "the tensor")
        entries = layout.split[: len(sharding)]
        return _meshir.MeshShardingAttr.get(
            self.name, entries, layout.unreduced, reduced_axes=layout.reduced
        )


def rank_of(type: ir.Type) -> int:
    if not isinstance(type, ir.RankedTensorType):
        raise Error(f"expected a ranked tensor, not {type}")
    return type.rank


def collective(
    name: str,
    input: object,
    mesh: object,
    mesh_axes: object,
    *,
    cut: tuple[str, int] | None = None,
    joined: tuple[str, int] | None = None,
    member: tuple[str, object] | None = None,
    element_type: object = None,
    **attributes: ir.Attribute | None,
) -> ir.Value:
    """Emits a collective. `cut`, `joined` and `member` are each an attribute's name and value."""
    operands = [as_value(input)]
    cluster = Cluster(mesh)
    axes = cluster.numbers(mesh_axes)
    attributes.update((dim[0], index_attr(dim[1], dim[0])) for dim in (cut, joined) if dim)
    if member:
        what, coordinates = member[0], items(member[1], member[0])
        dynamic = ir.Value | ir.Operation | ir.OpView
        operands += [as_value(c) for c in coordinates if isinstance(c, dynamic)]
        static = [DYNAMIC if isinstance(c, dynamic) else as_integer(c, what) for c in coordinates]
        attributes[what] = ir.DenseI64ArrayAttr.get(static)

    dims = (int(dim[1]) if dim else -1 for dim in (cut, joined))
    type = _meshir.infer_collective_type(operands[0].type, cluster.op, axes, *dims)
    if element_type is not None and isinstance(type, ir.RankedTensorType):
        type = with_elements(type, element_type)
    attributes.update(mesh=cluster.symbol, mesh_axes=cluster.axes(axes))
    return emit(f"mesh.{name}", operands, [type], None, **attributes).result


def with_elements(type: ir.RankedTensorType, element: object) -> ir.Type:
    if not isinstance(element, ir.Type):
        element = element_type(as_dtype(element))
    if element.context is not type.context:
        raise Error(f"the type {element} belongs to another program; make it in this one")
    with diagnostics(type.context, f"a tensor cannot hold {element}"):
        return ir.RankedTensorType.get(type.shape, element, type.encoding, loc=caller_location())
