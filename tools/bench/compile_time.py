"""From a Python function to machine code for a chain of MLP layers on 2x4, beside JAX."""

import functools
from types import ModuleType

from _models import COLUMNS, DOWN, GRID, ROWS, UP, Array, Workload, X, mlp
from _rivals import our_program, their_executable
from _timing import alternate


def chain(layers: int) -> Workload:
    # A new function each time, which no cache knows.
    def model(xp: ModuleType, x: Array, *weights: Array) -> Array:
        pairs = zip(weights[::2], weights[1::2], strict=True)
        return functools.reduce(lambda x, pair: mlp(xp, x, *pair), pairs, x)

    specs = [("d",), *[COLUMNS, ROWS] * layers]
    return Workload(model, GRID, [X, *[UP, DOWN] * layers], specs, ("d",))


def compare(layers: int, rounds: int) -> None:
    ours, theirs = alternate(
        lambda: our_program(chain(layers)).compile(),
        lambda: their_executable(chain(layers)),
        rounds=rounds,
    )
    times = f"meshir {ours:6.3f} s   JAX {theirs:6.3f} s"
    print(f"{layers:5} layers   {times}   speed-up {theirs / ours:.1f}")


if __name__ == "__main__":
    print(__doc__)
    compare(10, rounds=9)
    compare(100, rounds=5)
    compare(1000, rounds=1)
