"""From a Python function to machine code for a chain of MLP layers on 2x4, beside JAX."""

import functools
import statistics
from collections.abc import Callable, Sequence
from types import ModuleType

import jax
from rich.console import Console
from rich.table import Table

import meshir as mi
from _models import COLUMNS, DOWN, GRID, ROWS, UP, Array, Workload, X, mlp
from _rivals import our_program, their_lowering
from _timing import sample

# Each call of these makes a new function, which no cache knows.


def unrolled(layers: int) -> Workload:
    def model(xp: ModuleType, x: Array, *weights: Array) -> Array:
        pairs = zip(weights[::2], weights[1::2], strict=True)
        return functools.reduce(lambda x, pair: mlp(xp, x, *pair), pairs, x)

    specs = [("d",), *[COLUMNS, ROWS] * layers]
    return Workload(model, GRID, [X, *[UP, DOWN] * layers], specs, ("d",))


def scanned(layers: int) -> Workload:
    def model(xp: ModuleType, x: Array, *weights: Array) -> Array:
        scan = jax.lax.scan if xp is jax.numpy else mi.scan
        return scan(lambda x, pair: (mlp(xp, x, *pair), None), x, weights)[0]

    specs = [("d",), (None, *COLUMNS), (None, *ROWS)]
    return Workload(model, GRID, [X, (layers, *UP), (layers, *DOWN)], specs, ("d",))


def spread(values: Sequence[float]) -> str:
    return f"{statistics.median(values):.3g} ({min(values):.3g} to {max(values):.3g})"


def compare(chain: Callable[[int], Workload], layers: int, rounds: int) -> list[str]:
    ours, theirs = sample(
        lambda: our_program(chain(layers)).compile(),
        lambda: their_lowering(chain(layers)).compile(),
        rounds=rounds,
    )
    ratios = [their / our for our, their in zip(ours, theirs, strict=True)]
    return [f"{layers:,} {chain.__name__}", *map(spread, (ours, theirs, ratios))]


def main() -> None:
    table = Table("layers", "meshir, s", "JAX, s", "speed-up", title=__doc__)
    table.caption = "the median of the rounds, and their range"
    for chain, layers, rounds in [
        (scanned, 10, 9),
        (scanned, 1000, 9),
        (unrolled, 10, 9),
        (unrolled, 100, 5),
        (unrolled, 1000, 3),
    ]:
        table.add_row(*compare(chain, layers, rounds))
    Console(width=100).print(table)


if __name__ == "__main__":
    main()
