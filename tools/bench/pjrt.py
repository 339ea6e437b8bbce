"""The speed of our plan beside that of JAX's own, both compiled by XLA for the same devices."""

import argparse
import dataclasses

import jax
import numpy as np
from rich.console import Console
from rich.table import Table

from _models import SEQUENCE, WORKLOADS, Workload
from _rivals import ours, placed_arguments, theirs
from _timing import alternate


def shortened(workload: Workload, length: int) -> Workload:
    shapes = [tuple(length if n == SEQUENCE else n for n in shape) for shape in workload.shapes]
    return dataclasses.replace(workload, shapes=shapes)


def measure(workload: Workload, rounds: int) -> list[float]:
    """Seconds for a call of each, on arguments that are in place."""
    our_function, their_function = ours(workload, "jax"), theirs(workload)
    our_arguments, their_arguments = placed_arguments(workload, "jax")
    with jax.default_matmul_precision("highest"):
        expected = their_function(*their_arguments)
        np.testing.assert_allclose(our_function(*our_arguments), expected, rtol=1e-3, atol=1e-3)
        return alternate(
            lambda: our_function(*our_arguments),
            lambda: their_function(*their_arguments).block_until_ready(),
            rounds=rounds,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sequence", type=int, default=64, help="a multiple of 4")
    parser.add_argument("--rounds", type=int, default=9)
    options = parser.parse_args()
    table = Table("workload", "JAX, ms", "meshir, ms", "speed")
    table.caption = f"8 devices of {jax.devices()[0].device_kind}, sequences of {options.sequence}"
    for name, workload in WORKLOADS.items():
        # JAX refuses arguments that the mesh does not divide.
        if all(size % 2 == 0 for shape in workload.shapes for size in shape):
            our_time, their_time = measure(shortened(workload, options.sequence), options.rounds)
            times = f"{their_time * 1e3:.1f}", f"{our_time * 1e3:.1f}"
            table.add_row(name, *times, f"{their_time / our_time:.2f}x")
    Console().print(table)


if __name__ == "__main__":
    main()
