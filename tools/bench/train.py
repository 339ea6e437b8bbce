"""Bytes moved per device by one training step of examples/train.py, beside XLA's."""

import runpy
from pathlib import Path
from types import SimpleNamespace

import jax
import numpy as np
from rich.console import Console
from rich.table import Table

from _xla import traffic


def main() -> None:
    jax.config.update("jax_num_cpu_devices", 8)
    example = SimpleNamespace(**runpy.run_path(Path(__file__).parents[2] / "examples/train.py"))
    mesh = jax.sharding.Mesh(np.reshape(jax.devices(), example.MESH.shape), example.MESH.axis_names)
    arguments = *example.initial_state(), *example.make_batch(np.random.default_rng(0))

    table = Table("training step", "XLA", "meshir", "ratio")
    for name, plan in example.PLANS.items():
        ours = example.partitioned_step(plan).trace(*arguments).report().bytes_per_device
        inputs, outputs = jax.tree.map(
            lambda spec: jax.NamedSharding(mesh, jax.P(*spec)), example.specs_of(plan)
        )
        step = jax.jit(example.step, in_shardings=inputs, out_shardings=outputs)
        theirs = traffic(step.lower(*arguments).compile())
        table.add_row(name, f"{theirs:,}", f"{ours:,}", f"{ours / theirs:.2f}")
    Console().print(table)


if __name__ == "__main__":
    main()
