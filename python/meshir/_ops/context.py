"""The state of a running trace: where ops go, and which line they are blamed on."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

from meshir._core.errors import Error, user_frame
from meshir._core.mesh import Layout, Mesh
from meshir._core.tree import MAX_DEPTH
from meshir._core.types import DType, ManualAxisType, check_limits
from meshir._ir.context import file_location
from meshir._ir.types import element_type
from meshir._ops.region import Region
from meshir.mlir import ir

if TYPE_CHECKING:
    from meshir._ops.calls import Callee, Calls

MESH_SYMBOL = "mesh"

_trace: ContextVar["Trace | None"] = ContextVar("trace", default=None)
_reference: ContextVar["Reference | None"] = ContextVar("reference", default=None)


class Reference(NamedTuple):
    """A jitted function that `check` is running on NumPy."""

    mesh: Mesh
    # NumPy's arrays have none, so `typeof` repeats what it said when the function was traced.
    manual_types: dict[Any, ManualAxisType]


@dataclass
class Rehearsal:
    """A trace of a loop's body that may serve only to find types."""

    # An inner loop has left its body with outdated types, so the trace must be discarded.
    is_spoiled: bool = False


@dataclass(eq=False)
class Scope:
    """A block being traced. Its values may be used until it is closed."""

    trace: "Trace"
    depth: int = 0
    # The innermost manual region around the block.
    region: Region | None = None
    # The function that holds the block, unless that is the entry.
    callee: "Callee | None" = None
    rehearsal: Rehearsal | None = None
    is_open: bool = True


class Trace:
    """Appends ops to a function. They are made by name, which spares us importing dialects."""

    def __init__(self, mesh: Mesh, module: ir.Module, body: ir.Block) -> None:
        self.mesh = mesh
        self.scope = Scope(self)
        self.point = ir.InsertionPoint(body)
        # Set where the running line is known already, or is not the one to blame.
        self.fixed_location: ir.Location | None = None
        self.has_regions = False
        # How often the user has asked for a manual type, and the last answer at each place.
        self.type_queries = 0
        self.manual_types: dict[Any, ManualAxisType] = {}
        # The position of each argument, by the `id` of its tracer.
        self.positions: dict[int, int] = {}
        # Arguments that are Python integers, each with a type that it must fit.
        self.narrowed: set[tuple[int, DType]] = set()
        # Global settings that the trace has read: a getter for each, and its answer.
        self.settings: dict[Callable[[], Any], Any] = {}
        self.calls: Calls | None = None
        self._module = module
        self._functions = 0
        self._cache: dict[Any, Any] = {}

    def cached(self, make: Callable[..., Any], *args: Any) -> Any:
        """`make(*args)`, computed once per trace: types and attributes belong to its context."""
        key = (make, args)
        if (result := self._cache.get(key)) is None:
            result = self._cache[key] = make(*args)
        return result

    def type(self, shape: tuple[int, ...], dtype: DType) -> ir.Type:
        return self.cached(_tensor_type, shape, dtype)

    def sharding(self, layout: Layout) -> ir.Attribute:
        return self.cached(_sharding, layout)

    def location(self) -> ir.Location:
        if self.fixed_location is not None:
            return self.fixed_location
        if (frame := user_frame()) is None:
            return ir.Location.unknown()
        return self.cached(file_location, frame.f_code.co_filename, frame.f_lineno)

    def emit(
        self,
        name: str,
        operands: Sequence[ir.Value] = (),
        types: Sequence[ir.Type] = (),
        attributes: dict[str, ir.Attribute] | None = None,
        regions: int = 0,
    ) -> Any:
        """Appends the op `name`, with empty regions."""
        return ir.Operation.create(
            name, types, operands, attributes, None, regions, self.location(), self.point
        )

    def add_block(self, region: ir.Region, types: Sequence[ir.Type]) -> ir.Block:
        return ir.Block.create_at_start(region, types, [self.location()] * len(types))

    def add_function(self, name: str) -> tuple[ir.Attribute, ir.Operation]:
        """A symbol, and a private function of that name that has no type or body yet."""
        self._functions += 1
        symbol = f"{name}.{self._functions}"
        attributes = {
            "sym_name": ir.StringAttr.get(symbol),
            "sym_visibility": ir.StringAttr.get("private"),
        }
        end = ir.InsertionPoint(self._module.body)
        op = ir.Operation.create("func.func", [], [], attributes, None, 1, self.location(), end)
        return ir.FlatSymbolRefAttr.get(symbol), op

    def inside(
        self, block: ir.Block, region: Region | None = None
    ) -> AbstractContextManager[ir.Block]:
        """Traces into `block`. Values from outside may be used there, but not the reverse."""
        outer = self.scope
        scope = Scope(self, outer.depth + 1, region or outer.region, outer.callee, outer.rehearsal)
        return self.entering(scope, block)

    @contextmanager
    def entering(self, scope: Scope, block: ir.Block) -> Iterator[ir.Block]:
        if scope.depth > MAX_DEPTH:
            raise Error(f"loops, branches, calls and regions nest past the limit of {MAX_DEPTH}")
        outer = self.scope, self.point
        self.scope = scope
        self.point = ir.InsertionPoint(block)
        try:
            yield block
        finally:
            self.scope.is_open = False
            self.scope, self.point = outer

    @contextmanager
    def drafts(self) -> Iterator[Callable[[Sequence[ir.Type]], ir.Block]]:
        """Gives a maker of blocks for an op whose type is known only once they are traced.

        Blocks that are not moved to their op with `append_to` are erased at the end.
        """
        holders = []

        def draft(types: Sequence[ir.Type]) -> ir.Block:
            holders.append(self.emit("scf.execute_region", regions=1))
            return self.add_block(holders[-1].regions[0], types)

        try:
            yield draft
        finally:
            for holder in reversed(holders):
                if self.scope.region:
                    self.scope.region.forget(holder)
                holder.erase()

    @contextmanager
    def located(self, location: ir.Location) -> Iterator[None]:
        """Gives `location` to the ops that the block emits."""
        outer, self.fixed_location = self.fixed_location, location
        try:
            yield
        finally:
            self.fixed_location = outer


def _tensor_type(shape: tuple[int, ...], dtype: DType) -> ir.Type:
    check_limits(shape, dtype)
    return ir.RankedTensorType.get(shape, element_type(dtype))


def _sharding(layout: Layout) -> ir.Attribute:
    split = [list(axes) for axes in layout.split]
    while split and not split[-1]:
        split.pop()
    parts = [f"@{MESH_SYMBOL}", str(split or [[]])]
    if layout.unreduced:
        parts.append(f"partial = sum{list(layout.unreduced)}")
    if layout.reduced:
        parts.append(f"reduced = {list(layout.reduced)}")
    return ir.Attribute.parse(f"#mesh.shard<{', '.join(parts)}>")


def i64_array(values: Sequence[int]) -> ir.Attribute:
    return ir.DenseI64ArrayAttr.get(list(values))


def segment_sizes(*sizes: int) -> dict[str, ir.Attribute]:
    return {"operandSegmentSizes": ir.DenseI32ArrayAttr.get(list(sizes))}


def active_trace() -> Trace | None:
    return _trace.get()


def current_trace() -> Trace:
    if (trace := _trace.get()) is None:
        raise Error(
            "a traced value is used after its function was traced, or on another thread; "
            "return it from the function"
        )
    return trace


def active_reference() -> Reference | None:
    return _reference.get()


@contextmanager
def tracing(trace: Trace) -> Iterator[Trace]:
    scope, token = trace.scope, _trace.set(trace)
    try:
        yield trace
    finally:
        scope.is_open = False
        _trace.reset(token)


@contextmanager
def running_reference(reference: Reference) -> Iterator[None]:
    token = _reference.set(reference)
    try:
        yield
    finally:
        _reference.reset(token)
