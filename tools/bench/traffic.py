"""Bytes moved per device, given shardings on arguments and results only, beside two peers."""

from jax._src.sharding import IndivisibleError  # Its public base, ValueError, would hide our bugs.
from rich.console import Console
from rich.table import Table

from _models import WORKLOADS
from _rivals import our_executable, our_program, their_lowering
from _shardy import shardy_traffic
from _xla import traffic


def main() -> None:
    table = Table("workload", "XLA", "Shardy", "meshir", "compiled by XLA", "ratio to the better")
    table.caption = "XLA's all-reduce and slice count as a reduce-scatter"
    for name, workload in WORKLOADS.items():
        program = our_program(workload)
        ours = program.report().bytes_per_device
        columns = f"{ours:,}", f"{traffic(our_executable(program)):,}"
        try:
            lowered = their_lowering(workload)
            peers = shardy_traffic(lowered, workload.mesh), traffic(lowered.compile())
        except IndivisibleError:
            table.add_row(name, "refused", "refused", *columns)
        else:
            table.add_row(
                name, f"{peers[1]:,}", f"{peers[0]:,}", *columns, f"{ours / min(peers):.2f}"
            )
    Console().print(table)


if __name__ == "__main__":
    main()
