"""The package's exception, and the search for the user's line that it reports."""

import sys
from types import FrameType

# Packages whose frames can stand between the user's line and ours.
_LIBRARIES = frozenset({"meshir", "numpy", "jax", "opt_einsum", "contextlib", "functools"})


def user_frame() -> FrameType | None:
    """The innermost running frame that belongs to the user's code."""
    frame: FrameType | None = sys._getframe(1)
    while frame and str(frame.f_globals.get("__name__")).partition(".")[0] in _LIBRARIES:
        frame = frame.f_back
    return frame


class Error(Exception):
    """Base of every error that meshir raises.

    `str(error)` is `location: message`, where `location` is the user's file and line.
    """

    __module__ = "meshir"

    def __init__(self, message: str) -> None:
        super().__init__(message)
        frame = user_frame()
        self.message = message
        self.location = f"{frame.f_code.co_filename}:{frame.f_lineno}" if frame else None

    def __str__(self) -> str:
        return f"{self.location}: {self.message}" if self.location else self.message
