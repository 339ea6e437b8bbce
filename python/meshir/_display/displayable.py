"""Shows one picture in a terminal, in a string and in a notebook."""

import io
from abc import ABC, abstractmethod

from rich.console import Console, RenderableType


def printable(text: str) -> str:
    """`text` with control characters spelled out, so that a terminal does not act on them."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


class Displayable(ABC):
    """`rich.print` shows it in colour, `print` as plain text, and a notebook as HTML."""

    @abstractmethod
    def __rich__(self) -> RenderableType: ...

    @abstractmethod
    def _repr_html_(self) -> str: ...

    def __repr__(self) -> str:
        text = io.StringIO()
        # Wide enough that no line wraps, which keeps the text searchable.
        console = Console(file=text, width=10_000, color_system=None, force_jupyter=False)
        console.print(self.__rich__())
        return "\n".join(line.rstrip() for line in text.getvalue().splitlines()).strip("\n")
