"""Bytes moved between pairs of shardings of a float32 tensor, beside XLA's."""

import argparse

import jax
import numpy as np
from rich.console import Console
from rich.progress import track
from rich.table import Table

from _pairs import CASES, SAMPLE_SIZE, Split, measure, sample
from _xla import traffic


def xla_bytes(mesh: tuple[int, ...], shape: tuple[int, ...], *splits: Split) -> int:
    names = "xyz"[: len(mesh)]
    devices = jax.sharding.Mesh(np.reshape(jax.devices(), mesh), tuple(names))
    source, target = (
        jax.NamedSharding(devices, jax.P(*[tuple(names[a] for a in axes) for axes in split]))
        for split in splits
    )
    identity = jax.jit(lambda x: x, in_shardings=source, out_shardings=target)
    return traffic(identity.lower(jax.ShapeDtypeStruct(shape, np.float32)).compile())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pairs", type=int, default=SAMPLE_SIZE, help="the most for each row")
    limit = parser.parse_args().pairs
    jax.config.update("jax_num_cpu_devices", 8)

    table = Table("mesh", "shape", "pairs", "XLA", "meshir", "ratio", "worse", "memory")
    table.caption = "worse: pairs that move more than with XLA\nmemory: largest tensor / shard"
    for mesh, shape in CASES:
        chosen = sample(len(mesh), len(shape), limit)
        ours, held, theirs = np.transpose(
            [
                (*measure(mesh, shape, *pair), xla_bytes(mesh, shape, *pair))
                for pair in track(chosen, f"{shape} on {mesh}", transient=True)
            ]
        )
        table.add_row(
            *("x".join(map(str, sizes)) for sizes in (mesh, shape)),
            *(f"{n:,.0f}" for n in (len(chosen), theirs.sum(), ours.sum())),
            f"{ours.sum() / theirs.sum():.2f}",
            str(np.sum(ours > theirs)),
            f"{held.max():.2f}",
        )
    Console().print(table)


if __name__ == "__main__":
    main()
