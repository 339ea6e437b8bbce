"""The mesh dialect."""

from ._mesh_ops_gen import *  # noqa: F403
