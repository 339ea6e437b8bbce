"""Times rivals in alternation, so that a noisy machine treats them alike."""

import statistics
import time
from collections.abc import Callable


def sample(
    *calls: Callable[[], object],
    rounds: int,
    repeats: int = 1,
    settle: float = 0,
) -> list[tuple[float, ...]]:
    """The seconds of each call in each round. One round that warms up is not counted.

    Untimed calls come first for `settle` seconds, while the last rival's threads stop spinning.
    """

    def seconds(call: Callable[[], object]) -> float:
        settled = time.perf_counter() + settle
        while time.perf_counter() < settled:
            call()
        start = time.perf_counter()
        for _ in range(repeats):
            call()
        return (time.perf_counter() - start) / repeats

    times = [[seconds(call) for call in calls] for _ in range(rounds + 1)]
    return list(zip(*times[1:], strict=True))


def alternate(
    *calls: Callable[[], object],
    rounds: int = 15,
    repeats: int = 1,
    settle: float = 0,
) -> list[float]:
    """The median seconds of each call."""
    return [
        statistics.median(times)
        for times in sample(*calls, rounds=rounds, repeats=repeats, settle=settle)
    ]
