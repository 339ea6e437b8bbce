"""Spells numbers and places briefly."""

import os

from meshir._display.displayable import printable


def scaled(count: int, base: int, units: str) -> str:
    """`4,718,592 (4.5 MiB)`: exact, and then at a glance."""
    for power, unit in reversed(list(enumerate(units.split(), 1))):
        if count >= base**power:
            return f"{count:,} ({count / base**power:.4g} {unit})"
    return str(count)


def _brief(value: float, units: dict[str, float]) -> str:
    fitting = (item for item in units.items() if abs(value) >= 0.9995 * item[1])
    unit, size = next(fitting, list(units.items())[-1])
    return (
        f"{value / size:.3g} {unit}" if abs(value / size) < 999.5 else f"{value / size:,.0f} {unit}"
    )


def size(count: float) -> str:
    """`4.72 MB`."""
    return _brief(count, {"PB": 1e15, "TB": 1e12, "GB": 1e9, "MB": 1e6, "kB": 1e3, "B": 1})


def duration(seconds: float) -> str:
    """`12.5 ms`."""
    units = {"s": 1, "ms": 1e-3, "us": 1e-6, "ns": 1e-9}
    return _brief(seconds, units) if abs(seconds) >= 1e-11 else "0"


def clipped(text: str, width: int) -> str:
    """The ends of `text`, which tell names and places apart."""
    text = printable(text)
    if len(text) <= width:
        return text
    head = (width - 1) // 3
    return f"{text[:head]}…{text[head + 1 - width :]}"


def place(location: str, width: int = 26) -> str:
    """A location without its folder."""
    return clipped(os.path.basename(location) or "?", width)
