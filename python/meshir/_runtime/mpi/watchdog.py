"""Waits that find out when every rank of the job is stuck."""

import os
import time
from collections.abc import Callable

import numpy as np
from mpi4py import MPI

from meshir._core.errors import DeadlockError

_PERIOD = 1.5
_SPIN_TIME = 0.002
_STATE = np.dtype([("wait", np.int64), ("place", "S248")])


def list_ranks(places: dict[int, bytes]) -> str:
    """One line for each distinct place, with the ranks that are there."""
    ranks: dict[bytes, list[str]] = {}
    for rank, place in sorted(places.items()):
        ranks.setdefault(place, []).append(str(rank))
    return "".join(
        f"\n  rank{'s' * (len(group) > 1)} {', '.join(group)}: {place.decode(errors='replace')}"
        for place, group in ranks.items()
    )


class Watchdog:
    """A rank that has waited for a period joins a census of who waits where.

    A busy rank does not join, so a census ends only when all have waited. Two in a row with
    every rank in the same wait prove a deadlock, given that only tiny messages are awaited.
    """

    def __init__(self, comm: MPI.Intracomm):
        self._comm = comm.Dup()
        self._waits = 0
        self._censuses = 0
        self._census = MPI.REQUEST_NULL
        self._own = np.zeros(1, _STATE)
        self._states = np.zeros(comm.size, _STATE)
        self._previous = self._states.copy()

    def wait(self, is_done: Callable[[], object], place: str) -> None:
        """Polls until `is_done`. Unlike a blocking MPI call, this yields the core and to Ctrl-C."""
        self._waits += 1
        start = last_census = time.monotonic()
        while not is_done():
            now = time.monotonic()
            if now - start < _SPIN_TIME:
                os.sched_yield()
                continue
            time.sleep(min((now - start) / 50, 0.005))
            if self._census:
                self._review_census()
                last_census = now
            elif now - last_census > _PERIOD:
                self._join_census(place)

    def wait_all(self, requests: list[MPI.Request], place: str) -> None:
        self.wait(lambda: MPI.Request.Testall(requests), place)

    def close(self, comm: MPI.Intracomm) -> None:
        """Completes a census that only some ranks have joined. Collective over `comm`."""
        most = np.array([self._censuses])
        comm.Allreduce(MPI.IN_PLACE, most, MPI.MAX)
        self._census.Wait()
        if self._censuses < most[0]:
            self._join_census("")
            self._census.Wait()
        self._comm.Free()

    def _join_census(self, place: str) -> None:
        self._own[0] = self._waits, place.encode(errors="replace")
        self._censuses += 1
        self._census = self._comm.Iallgather(self._own.view(np.uint8), self._states.view(np.uint8))

    def _review_census(self) -> None:
        if not self._census.Test():
            return
        if np.array_equal(self._states["wait"], self._previous["wait"]):
            places = dict(enumerate(self._states["place"].tolist()))
            raise DeadlockError("deadlock: no rank can go on:" + list_ranks(places))
        self._previous = self._states.copy()
