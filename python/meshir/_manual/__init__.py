"""Code that is written per device over some axes of the mesh."""

from meshir._manual.collectives import (
    all_gather,
    all_to_all,
    axis_index,
    pcast,
    pmax,
    pmin,
    ppermute,
    psum,
    psum_scatter,
)
from meshir._manual.shard_map import shard_map

__all__ = [
    "all_gather",
    "all_to_all",
    "axis_index",
    "pcast",
    "pmax",
    "pmin",
    "ppermute",
    "psum",
    "psum_scatter",
    "shard_map",
]
