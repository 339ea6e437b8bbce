"""Shares a machine's cores among its ranks."""

import os
from collections import Counter
from collections.abc import Sequence, Set
from fractions import Fraction

from mpi4py import MPI

from meshir.mlir._mlir_libs._meshir import read_core_quota


def share_of(own: Set[int], affinities: Sequence[Set[int]], quota: int) -> int:
    """Each core is divided among the ranks that may run on it, and the quota among all."""
    users = Counter(core for affinity in affinities for core in affinity)
    share = int(sum(Fraction(1, users[core]) for core in own))
    return max(min(share, quota // len(affinities)), 1)


def count_own_cores(comm: MPI.Intracomm) -> int:
    """Collective."""
    own, machine = os.sched_getaffinity(0), comm.Split_type(MPI.COMM_TYPE_SHARED)
    affinities = machine.allgather(own)
    machine.Free()
    return share_of(own, affinities, read_core_quota())
