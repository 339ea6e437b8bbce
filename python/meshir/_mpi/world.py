"""The ranks of the job, which take every step together or end together."""

import atexit
import contextlib
import functools
import threading
import traceback
from collections.abc import Iterator, Mapping

import numpy as np
from mpi4py import MPI

from meshir._backend import end_job
from meshir._errors import Error
from meshir._mpi.datatypes import bytes_of
from meshir._mpi.transport import Transport
from meshir._mpi.watchdog import Watchdog, list_ranks

_LABEL_BYTES = 96


class World:
    def __init__(self) -> None:
        self._comm = MPI.COMM_WORLD.Dup()
        self.rank, self.size = self._comm.rank, self._comm.size
        self._watchdog = Watchdog(self._comm)
        self.transport = Transport(self._comm, self._watchdog)
        self._lock = threading.RLock()
        self._is_serialized = MPI.Query_thread() >= MPI.THREAD_SERIALIZED
        self._is_open = True
        # mpi4py finalizes when Python is gone. If the user does, MPI first deletes this attribute.
        atexit.register(self._close)
        MPI.COMM_SELF.Set_attr(MPI.Comm.Create_keyval(delete_fn=lambda *_: self._close()), None)

    @contextlib.contextmanager
    def step(self, action: str) -> Iterator[None]:
        """Checks that all ranks are about to do the same, and ends the job if one then fails."""
        if not self._is_open:
            raise Error("MPI has been finalized")
        if not (self._is_serialized or MPI.Is_thread_main()):
            raise Error("this MPI serves only its first thread: ask for THREAD_SERIALIZED")
        label = action.encode().ljust(_LABEL_BYTES)
        with self._lock:
            labels = self._gather_labels(label)
            if labels != label * self.size:
                places = np.char.strip(np.frombuffer(labels, f"S{_LABEL_BYTES}")).tolist()
                raise Error(
                    "the ranks must run the same programs in the same order, but they differ:"
                    + list_ranks(dict(enumerate(places)))
                )
            with self._fatal_errors():
                yield

    @contextlib.contextmanager
    def sending(self, arrays: Mapping[int, np.ndarray]) -> Iterator[None]:
        """Sends a contiguous array to each of some ranks, while the block receives."""
        sends = []
        for rank, array in arrays.items():
            with bytes_of(array) as message:
                sends.append(self._comm.Isend(message, rank))
        yield
        MPI.Request.Waitall(sends)

    def receive(self, rank: int, array: np.ndarray) -> np.ndarray:
        with bytes_of(array) as message:
            self._comm.Recv(message, rank)
        return array

    @contextlib.contextmanager
    def _fatal_errors(self) -> Iterator[None]:
        # The other ranks may be waiting for this one, so there is nothing to return to.
        try:
            yield
        except BaseException as error:
            if self.size > 1:
                end_job(str(error) if isinstance(error, Error) else traceback.format_exc())
            raise

    def _gather_labels(self, label: bytes) -> bytearray:
        labels = bytearray(_LABEL_BYTES * self.size)
        with self._fatal_errors():
            self._watchdog.wait_all([self._comm.Iallgather(label, labels)], "finished")
        return labels

    def _close(self) -> None:
        if not self._is_open:
            return
        self._is_open = False
        # Until all have come here, answer their steps, which then fail instead of hanging.
        label = b"has exited".ljust(_LABEL_BYTES)
        while self._gather_labels(label) != label * self.size:
            pass
        self._watchdog.close(self._comm)
        self.transport.close()
        self._comm.Free()


@functools.cache
def get_world() -> World:
    if not MPI.Is_initialized():
        MPI.Init_thread(MPI.THREAD_SERIALIZED)
        atexit.register(MPI.Finalize)
    return World()
