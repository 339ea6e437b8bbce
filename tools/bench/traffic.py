"""Bytes moved per device, given shardings on arguments and results only, beside XLA's."""

from jax._src.sharding import IndivisibleError  # Its public base, ValueError, would hide our bugs.
from rich.console import Console
from rich.table import Table

from _models import WORKLOADS
from _rivals import our_program, their_executable
from _xla import traffic


def main() -> None:
    table = Table("workload", "XLA", "meshir", "ratio")
    table.caption = "XLA's all-reduce and slice count as a reduce-scatter"
    for name, workload in WORKLOADS.items():
        ours = our_program(workload).report().bytes_per_device
        try:
            executable = their_executable(workload)
        except IndivisibleError:
            table.add_row(name, "refused", f"{ours:,}")
        else:
            theirs = traffic(executable)
            table.add_row(name, f"{theirs:,}", f"{ours:,}", f"{ours / theirs:.2f}")
    Console().print(table)


if __name__ == "__main__":
    main()
