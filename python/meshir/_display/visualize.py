"""Draws which device holds which block of an array."""

import colorsys
import math
from collections.abc import Iterator, Sequence
from html import escape
from typing import NamedTuple

from rich import box
from rich.console import Console, ConsoleOptions, Group
from rich.table import Column, Table
from rich.text import Text

from meshir._core.errors import Error
from meshir._core.foreign import from_jax_mesh
from meshir._core.mesh import Mesh, PartitionSpec, layout_of
from meshir._core.types import ShapedArray, format_type, from_jax_type
from meshir._display.displayable import Displayable, printable
from meshir._runtime.array import ShardedArray
from meshir._runtime.placement import Axes, Placement, count, placement_of

# Past these numbers, the middle is left out.
_MAX_BLOCKS = 8
_MAX_GRIDS = 8
_MAX_DEVICES = 8
_GAP = "..."

# A position in each dimension, or `None` for those that are left out.
_Block = dict[int, int | None]


class _Cell(NamedTuple):
    text: str
    colour: str | None = None


class _Grid(NamedTuple):
    """The blocks of two dimensions. Row 0 and column 0 give their index ranges."""

    title: str
    rows: list[list[_Cell]]


def _abridged(total: int, limit: int) -> list[int | None]:
    """The numbers below `total`, with `None` for the middle if there are too many."""
    return [*range(total)] if total <= limit else [*range(limit - 2), None, total - 1]


def _offset(axes: Axes, position: int) -> int:
    """What being at `position` along `axes` adds to a device's linear index."""
    offset = 0
    for size, stride in reversed(axes):
        position, coordinate = divmod(position, size)
        offset += coordinate * stride
    return offset


def _unused_axes(placement: Placement) -> Axes:
    """The axes along which devices hold the same block, as copies or as terms."""
    axes, stride = [], 1
    used = sorted((stride, size) for axes in placement.split for size, stride in axes)
    for start, size in [*used, (placement.num_devices, 1)]:
        axes.append((start // stride, stride))
        stride = start * size
    return tuple(reversed(axes))


def _span(placement: Placement, dim: int, position: int | None) -> str:
    if position is None:
        return _GAP
    cut = placement.region(_offset(placement.split[dim], position))[dim]
    return f"{cut.start}:{cut.stop}"


def _cell(placement: Placement, block: _Block) -> _Cell:
    """The holders of the block with the given position in each dimension."""
    first = 0
    for dim, position in block.items():
        if position is None:
            return _Cell(_GAP)
        first += _offset(placement.split[dim], position)
    unused = _unused_axes(placement)
    terms: dict[int, list[str]] = {}
    term = 0
    for position in _abridged(count(unused), _MAX_DEVICES):
        device = None if position is None else first + _offset(unused, position)
        term = term if device is None else placement.original(device)
        terms.setdefault(term, []).append(_GAP if device is None else str(device))
    text = " + ".join(",".join(copies) for copies in terms.values())
    if any(cut.start == cut.stop for cut in placement.region(first)):
        return _Cell(f"{text} (empty)")
    # Steps of the golden ratio keep the hues of any few devices apart.
    red, green, blue = (round(255 * c) for c in colorsys.hls_to_rgb(first * 0.618 % 1, 0.8, 0.6))
    return _Cell(text, f"#{red:02x}{green:02x}{blue:02x}")


def _grids(placement: Placement) -> Iterator[_Grid]:
    counts = [count(axes) for axes in placement.split]
    # The last two split dimensions span a grid, and others get a grid for each of their blocks.
    ranked = sorted(range(len(counts)), key=lambda dim: (counts[dim] > 1, dim))
    drawn, outer = sorted(ranked[-2:]), [dim for dim in ranked[:-2] if counts[dim] > 1]
    row_dim, column_dim = [None, None, *drawn][-2:]

    def positions(dim: int | None) -> list[_Block]:
        return [{}] if dim is None else [{dim: p} for p in _abridged(counts[dim], _MAX_BLOCKS)]

    def heading(block: _Block) -> _Cell:
        return _Cell("".join(_span(placement, *item) for item in block.items()))

    for number in _abridged(math.prod(counts[dim] for dim in outer), _MAX_GRIDS):
        if number is None:
            yield _Grid(_GAP, [])
            continue
        fixed: _Block = {}
        for dim in reversed(outer):
            number, fixed[dim] = divmod(number, counts[dim])
        index = [_span(placement, d, fixed[d]) if d in fixed else ":" for d in range(len(counts))]
        for dim, word in zip(drawn, ("rows", "columns"), strict=False):
            index[dim] = word
        rows = [[_Cell(""), *map(heading, positions(column_dim))]]
        for row in positions(row_dim):
            cells = (_cell(placement, fixed | row | column) for column in positions(column_dim))
            rows.append([heading(row), *cells])
        yield _Grid(f"[{', '.join(index)}]" if len(counts) > 2 else "", rows)


class Picture(Displayable):
    """Grids of an array's blocks, each with the linear indices of the devices that hold it."""

    def __init__(self, title: str, placement: Placement) -> None:
        self._title = printable(title)
        self._grids = list(_grids(placement))

    def __rich__(self) -> Group:
        parts: list[Text | _Fitted] = [Text(self._title, style="bold")]
        for title, rows in self._grids:
            if title:
                parts.append(Text(title))
            if rows:
                parts.append(_Fitted(rows))
        return Group(*parts)

    def _repr_html_(self) -> str:
        grids = "".join(
            f"<div>{escape(title)}</div>{_as_html(rows)}" for title, rows in self._grids
        )
        return f'<div style="font-family:monospace"><b>{escape(self._title)}</b>{grids}</div>'


class _Fitted:
    """A grid that leaves out more of its middle columns if the terminal is narrow."""

    def __init__(self, rows: list[list[_Cell]]) -> None:
        self._rows = rows

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> Iterator[Table]:
        rows = self._rows
        width = max(len(cell.text) for row in rows for cell in row[1:]) + 2
        labels = max(len(row[0].text) for row in rows) + 4
        room = max((options.max_width - labels) // (width + 1), 3)
        if len(rows[0]) - 1 > room:
            rows = [[*row[: room - 1], _Cell(_GAP), row[-1]] for row in rows]
        yield _as_table(rows, width)


def _as_table(rows: Sequence[Sequence[_Cell]], width: int) -> Table:
    columns = [Column(cell.text, justify="center", overflow="fold") for cell in rows[0]]
    table = Table(*columns, box=box.SQUARE, show_lines=True, header_style="", padding=0)
    for label, *cells in rows[1:]:
        blocks = (
            Text(text.center(width), f"black on {colour}" if colour else "", justify="left")
            for text, colour in cells
        )
        table.add_row(f" {label.text} ", *blocks)
    return table


def _as_html(rows: Sequence[Sequence[_Cell]]) -> str:
    def as_html(cell: _Cell, is_heading: bool) -> str:
        style = "padding:4px 8px" if is_heading else "padding:14px 18px;border:1px solid gray"
        if cell.colour:
            style += f";background:{cell.colour};color:black"
        return f'<td style="text-align:center;{style}">{cell.text}</td>'

    lines = "".join(
        f"<tr>{''.join(as_html(cell, 0 in (i, j)) for j, cell in enumerate(row))}</tr>"
        for i, row in enumerate(rows)
    )
    return f'<table style="border-collapse:collapse;margin-bottom:8px">{lines}</table>'


def visualize(x: ShardedArray | ShapedArray, mesh: Mesh | None = None) -> None:
    """Draws which devices hold which block of `x`, in the terminal or the notebook.

    A `ShapedArray` needs `mesh`, and no devices.
    """
    picture = draw(x, mesh)
    console = Console()
    if console.is_jupyter:
        from IPython.display import display

        display(picture)
    else:
        console.print(picture)


def draw(x: object, mesh: Mesh | None = None) -> Picture:
    mesh = from_jax_mesh(mesh or getattr(getattr(x, "sharding", None), "mesh", None))
    x = from_jax_type(x)
    if isinstance(x, ShardedArray) and mesh in (None, x.mesh):
        mesh, spec, placement = x.mesh, x.spec, x._placement
    elif (
        isinstance(x, ShapedArray) and isinstance(mesh, Mesh) and mesh.size and None not in x.shape
    ):
        spec = PartitionSpec() if x.spec is None else x.spec
        placement = placement_of(x.shape, x.dtype, mesh, layout_of(mesh, spec, x.ndim))
    else:
        raise Error(
            "visualize takes a ShardedArray, as device_put makes, or a static ShapedArray and "
            f"Mesh, not {type(x).__name__} and mesh={mesh!r}"
        )
    return Picture(f"{format_type(x.shape, x.dtype)} as {spec} on {mesh}", placement)
