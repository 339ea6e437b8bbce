"""Turns NumPy code into IR, by running it on values that record what is done to them."""

# Importing a module registers the NumPy functions that it implements.
from meshir._trace import contraction, joining, reductions  # noqa: F401
from meshir._trace.annotations import asarray, constrain, typeof
from meshir._trace.control import cond, fori_loop, scan, while_loop
from meshir._trace.indexing import dynamic_slice, dynamic_update_slice

__all__ = [
    "asarray",
    "cond",
    "constrain",
    "dynamic_slice",
    "dynamic_update_slice",
    "fori_loop",
    "scan",
    "typeof",
    "while_loop",
]
