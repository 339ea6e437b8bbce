"""Bytes moved per device, given shardings on arguments and results only, beside XLA's."""

from rich.console import Console
from rich.table import Table

from _models import WORKLOADS
from _rivals import our_program, their_executable
from _xla import traffic


def main() -> None:
    table = Table("workload", "XLA", "meshir", "ratio")
    table.caption = "XLA for CPUs runs a reduce-scatter as an all-reduce and a slice"
    for name, workload in WORKLOADS.items():
        ours = our_program(workload).report().bytes_per_device
        try:
            theirs = traffic(their_executable(workload))
        except ValueError:  # It refuses sizes that the mesh does not divide.
            table.add_row(name, "refused", f"{ours:,}")
        else:
            table.add_row(name, f"{theirs:,}", f"{ours:,}", f"{ours / theirs:.2f}")
    Console().print(table)


if __name__ == "__main__":
    main()
