"""The geometry of a sliding window."""

from typing import NamedTuple


class Slide(NamedTuple):
    """How a window moves along one dimension. Padding may be negative."""

    stride: int = 1
    low: int = 0
    high: int = 0
    input_dilation: int = 1
    window_dilation: int = 1

    def count_windows(self, size: int, window: int) -> int:
        """How many windows fit."""
        padded = self.low + max((size - 1) * self.input_dilation + 1, 0) + self.high
        span = max((window - 1) * self.window_dilation + 1, 0)
        return 0 if padded <= 0 or span > padded else (padded - span) // self.stride + 1
