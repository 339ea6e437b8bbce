"""Imports StableHLO, with Shardy's or GSPMD's shardings. Only its use needs JAX installed.

`sources` and `reader` turn a file into the plain data of `syntax`. `interpreter` then runs that on
the symbolic values of `tensor`, with a file of rules for each family of ops.
"""

import os
from pathlib import Path
from typing import TYPE_CHECKING

from meshir._core.errors import Error
from meshir._core.foreign import require_jax

if TYPE_CHECKING:
    from meshir._frontends.stablehlo.function import ImportedFunction


def _read(source: object) -> tuple[bytes, str]:
    """The contents, and what messages call them."""
    if isinstance(source, bytes | bytearray | memoryview):
        return bytes(source), "<bytes>"
    # No module can be written without a brace.
    if isinstance(source, str) and ("{" in source or "\n" in source or not source.strip()):
        return source.encode(errors="replace"), "<text>"
    if not isinstance(source, str | os.PathLike):
        raise Error(f"from_stablehlo takes text, bytes or a path, not a {type(source).__name__}")
    try:
        return Path(source).read_bytes(), os.fspath(source)
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", error)
        raise Error(f"cannot read {os.fspath(source):.200}: {cause}") from None


def from_stablehlo(source: str | bytes | os.PathLike[str]) -> "ImportedFunction":
    """Makes the entry of a StableHLO module traceable by `jit`. Its shardings act as constraints.

    `source` is text, bytecode, a portable artifact or a serialized `jax.export`, or the path of
    one. The result has `.arg_types`, and the `.mesh` of its shardings or `None`. It returns one
    value or a tuple. Outside a trace it runs with XLA, which is then what `check` compares with.
    """
    require_jax("from_stablehlo")
    from meshir._frontends.stablehlo.function import ImportedFunction

    return ImportedFunction(*_read(source))
