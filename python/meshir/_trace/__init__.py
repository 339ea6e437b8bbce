"""Turns NumPy code into IR, by running it on values that record what is done to them."""

from meshir._trace.annotations import asarray, constrain, typeof

__all__ = ["asarray", "constrain", "typeof"]
