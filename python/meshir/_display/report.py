"""What a per-device function costs, from the analysis in lib/Cost/ProgramCost.h."""

import dataclasses
import json
import os
from html import escape

from rich import box
from rich.console import Group
from rich.table import Column, Table
from rich.text import Text

from meshir._core.mesh import Axis
from meshir._display.displayable import Displayable, printable
from meshir._ir.context import diagnostics, format_location, isolated
from meshir._ir.entry import find_entry, symbols_of
from meshir._ir.types import shape_of
from meshir.mlir import ir
from meshir.mlir._mlir_libs import _meshir

_COLUMNS = ("collective", "axes", "operand", "trips", "bytes", "location", "reason")
_NUMERIC = ("trips", "bytes")


@dataclasses.dataclass(frozen=True)
class Collective:
    """One op that communicates. `bytes` covers all `trips`, or one if that is `None`."""

    __module__ = "meshir"

    op: str
    axes: tuple[Axis, ...]
    operand: str
    bytes: int
    trips: int | None
    location: str
    reason: str


def _spell(type: ir.Type) -> str:
    """Such as `8x?xf32`."""
    element = type.element_type if isinstance(type, ir.RankedTensorType) else type
    return "".join(f"{'?' if size is None else size}x" for size in shape_of(type)) + str(element)


def _describe(
    op: ir.Operation, clusters: dict[str, ir.Operation], moved: int, trips: int | None
) -> Collective:
    attributes = op.attributes
    cluster = clusters[attributes["mesh"].value].attributes
    axes = list(attributes["mesh_axes"]) if "mesh_axes" in attributes else []
    if "names" in cluster:
        axes = [cluster["names"][axis].value for axis in axes]
    return Collective(
        op=op.name.removeprefix("mesh."),
        axes=tuple(axes),
        operand=_spell(op.operands[0].type),
        bytes=moved,
        trips=trips,
        location=format_location(op.location),
        reason=attributes["mesh.reason"].value
        if "mesh.reason" in attributes
        else "written in the program",
    )


def _scaled(count: int, base: int, units: str) -> str:
    """`4,718,592 (4.5 MiB)`: exact, and then at a glance."""
    for power, unit in reversed(list(enumerate(units.split(), 1))):
        if count >= base**power:
            return f"{count:,} ({count / base**power:.4g} {unit})"
    return str(count)


class Report(Displayable):
    """What one run of a function costs each device. `Program.report` makes one."""

    __module__ = "meshir"

    bytes_per_device: int
    # Two for each multiply-add of a contraction or a convolution.
    flops_per_device: int
    # One for every other floating-point operation on an element.
    other_flops_per_device: int
    peak_bytes: int
    collectives: list[Collective]

    @isolated
    def __init__(self, module: ir.Module, entry: str | None = None) -> None:
        function = find_entry(module, entry)
        with diagnostics(module.context, "cannot make a report"):
            *totals, found = _meshir.get_cost(function)
        self.bytes_per_device, self.flops_per_device = totals[:2]
        self.other_flops_per_device, self.peak_bytes = totals[2:]
        clusters = symbols_of(module, "mesh.cluster")
        self.collectives = [_describe(op, clusters, *figures) for op, *figures in found]

    def to_json(self) -> str:
        """An object with the report's attributes as keys."""
        return json.dumps(vars(self), default=dataclasses.asdict, indent=2)

    def _rows(self) -> list[list[str]]:
        here = os.path.join(os.path.abspath("."), "")
        rows = [
            [
                c.op,
                ", ".join(map(str, c.axes)),
                c.operand,
                "?" if c.trips is None else f"{c.trips:,}",
                f"{c.bytes:,}",
                c.location.removeprefix(here),
                c.reason,
            ]
            for c in self.collectives
        ]
        return [[printable(cell) for cell in row] for row in rows]

    def _totals(self) -> dict[str, str]:
        sizes, counts = (1024, "KiB MiB GiB TiB PiB"), (1000, "k M G T P")
        moved = _scaled(self.bytes_per_device, *sizes)
        if any(c.trips is None for c in self.collectives):
            moved += ", with ? counted as one trip"
        return {
            "bytes moved per device": moved,
            "matmul FLOPs per device": _scaled(self.flops_per_device, *counts),
            "other FLOPs per device": _scaled(self.other_flops_per_device, *counts),
            "peak bytes per device": _scaled(self.peak_bytes, *sizes),
        }

    def __rich__(self) -> Group:
        columns = [
            Column(name, justify="right" if name in _NUMERIC else "left", overflow="fold")
            for name in _COLUMNS
        ]
        for column in columns[:-2]:
            column.no_wrap = True
        table = Table(
            *columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0)
        )
        for row in self._rows():
            table.add_row(*map(Text, row))
        totals = Table.grid(Column(style="bold"), Column(), padding=(0, 2))
        for name, figure in self._totals().items():
            totals.add_row(name, figure)
        return Group(table if self.collectives else Text("no collectives"), Text(), totals)

    def _repr_html_(self) -> str:
        def line(tag: str, cells: list[str] | tuple[str, ...]) -> str:
            sides = ("right" if name in _NUMERIC else "left" for name in _COLUMNS)
            row = "".join(
                f'<{tag} style="text-align:{side};padding:2px 8px">{escape(cell)}</{tag}>'
                for side, cell in zip(sides, cells, strict=False)
            )
            return f"<tr>{row}</tr>"

        rows = "".join(line("td", row) for row in self._rows())
        table = f"<table><thead>{line('th', _COLUMNS)}</thead><tbody>{rows}</tbody></table>"
        totals = "".join(line("td", row) for row in self._totals().items())
        return f"<div>{table if rows else '<p>no collectives</p>'}<br><table>{totals}</table></div>"
