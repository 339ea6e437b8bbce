"""Builds a `mesh.manual` from a Python function, inferring the types inside and outside it."""

from collections.abc import Sequence

from meshir._core.errors import Error
from meshir._ir.builders import (
    Cluster,
    as_value,
    check_open,
    emit,
    is_closed,
    items,
    rank_of,
    verify,
)
from meshir._ir.context import caller_location
from meshir.mlir import ir
from meshir.mlir._mlir_libs import _meshir


def _across(
    values: Sequence[ir.Value],
    shardings: object,
    what: str,
    cluster: Cluster,
    manual: list[int],
    change: str,
) -> tuple[list[ir.Type], ir.Attribute]:
    """The types of `values` on the region's other side, and their shardings.

    `change` is what the manual axes do to a dimension: "cut_dim" or "joined_dim".
    """
    listed = items(shardings, what)
    if len(listed) != len(values):
        raise Error(f"{what} needs one entry for each of {len(values)} values, not {len(listed)}")
    types, attributes = [], []
    for value, sharding in zip(values, listed, strict=True):
        type = value.type
        attributes.append(cluster.sharding(sharding, rank_of(type)))
        for dim, axes in enumerate(attributes[-1].split_axes):
            if taken := [axis for axis in axes if axis in manual]:
                type = _meshir.infer_collective_type(type, cluster.op, taken, **{change: dim})
        types.append(type)
    return types, ir.ArrayAttr.get(attributes)


def build_manual(
    inputs: object,
    cluster: Cluster,
    manual_axes: object,
    in_shardings: object,
    out_shardings: object,
    body: object,
) -> tuple[ir.Value, ...]:
    """If `body` or the verifier raises, the op stays: the user may hold values in it."""
    if not callable(body):
        raise Error(f"body must be a function of the inputs' blocks, not {body!r}")
    point, location = check_open(), caller_location()
    operands = [as_value(value) for value in items(inputs, "inputs")]
    manual = cluster.numbers(manual_axes)
    # Refuses bad axes before there is an op to leave behind.
    _meshir.infer_collective_type(ir.RankedTensorType.get([], ir.F32Type.get()), cluster.op, manual)
    blocks, shardings = _across(operands, in_shardings, "in_shardings", cluster, manual, "cut_dim")
    attributes = {
        "mesh": cluster.symbol,
        "manual_axes": cluster.axes(manual),
        "in_shardings": shardings,
        "out_shardings": ir.ArrayAttr.get([]),
    }

    def create(types: Sequence[ir.Type]) -> ir.Operation:
        return ir.Operation.create(
            "mesh.manual", types, operands, attributes, None, 1, location, point
        )

    # An op cannot gain results, so the body is built in a draft and then moved.
    draft = create([])
    block = ir.Block.create_at_start(draft.regions[0], blocks, [location] * len(blocks))
    with ir.InsertionPoint(block):
        returned = body(*block.arguments)
        if not is_closed(block):
            results = returned if isinstance(returned, Sequence | None) else [returned]
            emit("mesh.yield", [as_value(value) for value in results or ()])
    yielded = list(block.operations[-1].operands)
    types, attributes["out_shardings"] = _across(
        yielded, out_shardings, "out_shardings", cluster, manual, "joined_dim"
    )
    op = create(types)
    block.append_to(op.regions[0])
    draft.operation.erase()
    verify(op)
    return tuple(op.results)
