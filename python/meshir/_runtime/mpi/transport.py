"""Carries out the runtime's requests with MPI's collectives.

The runtime has made sure that the members' requests match, and does the small ones itself: see
lib/Runtime/MpiTransport.h.
"""

import ctypes
from collections import deque
from collections.abc import Callable
from typing import Any

import numpy as np
from mpi4py import MPI

from meshir._core.errors import ProgramError
from meshir._runtime.mpi import datatypes
from meshir._runtime.mpi.datatypes import pieces_of
from meshir._runtime.mpi.reductions import find_reduction
from meshir._runtime.mpi.watchdog import Watchdog
from meshir.mlir._mlir_libs._meshir import MpiLibrary

# A native Request, whose buffers are arrays of rows x pieces x bytes.
Request = Any

_HANDSHAKE, _READY, _MESSAGE, _PAYLOAD = range(4)
_NOBODY = -1
# Of all inputs of a group together.
SMALL_BYTES = 16 << 10
_LONG_BLOCK_BYTES = 256 << 10


class Transport:
    def __init__(self, comm: MPI.Intracomm, watchdog: Watchdog):
        self._comm = comm.Dup()
        self._watchdog = watchdog
        self.library = _find_library(self._comm)
        self._groups: dict[tuple[int, ...], MPI.Intracomm] = {}
        self._sends: deque[MPI.Request] = deque()
        # Messages of this call that went to, and came from, each rank.
        self._sent = np.zeros(comm.size, np.int64)
        self._received = np.zeros(comm.size, np.int64)

    def __call__(self, request: Request) -> None:
        members = tuple(request.members)
        if request.name == "send":
            return self._send(request, members[request.target])
        if request.name == "recv":
            return self._recv(request, members)
        if request.name in ("shift", "permute"):
            return self._permute(request, members)
        if request.input.size:
            _COLLECTIVES[request.name](self._group(members), request)
        return None

    def wait(self, is_done: Callable[[], bool], place: bytes) -> None:
        """For the runtime, once a wait of its own has become long."""
        self._watchdog.wait(is_done, place.decode(errors="replace"))

    def drop_messages(self) -> None:
        """Discards what was sent and never received, so no later call gets it. Collective."""
        due = np.empty_like(self._sent)
        self._watchdog.wait_all([self._comm.Ialltoall(self._sent, due)], "finished")
        for rank, count in enumerate(due - self._received):
            for _ in range(count):
                status = MPI.Status()
                self._comm.Probe(rank, _MESSAGE, status)
                self._take(rank, np.empty((1, 1, status.Get_elements(MPI.BYTE)), np.uint8))
        MPI.Request.Waitall(self._sends)
        self._sends.clear()
        self._sent[:] = self._received[:] = 0

    def close(self) -> None:
        for comm in (*self._groups.values(), self._comm):
            comm.Free()

    def _group(self, members: tuple[int, ...]) -> MPI.Intracomm:
        # Unlike Split, Create_group involves only the members: other groups may skip the op.
        if members not in self._groups:
            everyone = self._comm.Get_group()
            group = everyone.Incl(members)
            self._groups[members] = self._comm.Create_group(group)
            group.Free()
            everyone.Free()
        return self._groups[members]

    def _permute(self, request: Request, members: tuple[int, ...]) -> None:
        source, target = (
            MPI.PROC_NULL if position == _NOBODY else members[position]
            for position in (request.source, request.target)
        )
        # The handshake cannot tell whether the members agree on the pairs.
        empty = bytearray()
        ready = [self._comm.Issend(empty, target, _READY), self._comm.Irecv(empty, source, _READY)]
        self._watchdog.wait_all(ready, f"waiting in {request.description}")
        with pieces_of(request.input) as outgoing, pieces_of(request.output) as incoming:
            self._comm.Sendrecv(outgoing, target, _PAYLOAD, incoming, source, _PAYLOAD)

    def _send(self, request: Request, rank: int) -> None:
        # A send must not block, and its input may be reused at once. The request owns the copy.
        while self._sends and self._sends[0].Test():
            self._sends.popleft()
        with pieces_of(request.input.copy()) as message:
            self._sends.append(self._comm.Isend(message, rank, _MESSAGE))
        self._sent[rank] += 1

    def _recv(self, request: Request, members: tuple[int, ...]) -> None:
        senders = members if request.source == _NOBODY else [members[request.source]]
        status = MPI.Status()
        self._watchdog.wait(
            lambda: any(self._comm.Iprobe(rank, _MESSAGE, status) for rank in senders),
            f"waiting in {request.description}",
        )
        if (size := status.Get_elements(MPI.BYTE)) != request.output.size:
            raise ProgramError(
                f"{request.description} got a message of {size} bytes from device {status.source}"
            )
        self._take(status.source, request.output)

    def _take(self, rank: int, buffer: np.ndarray) -> None:
        with pieces_of(buffer) as message:
            self._comm.Recv(message, rank, _MESSAGE)
        self._received[rank] += 1


def _find_library(comm: MPI.Intracomm) -> MpiLibrary:
    """The MPI that mpi4py has loaded, for the runtime to call."""
    library = ctypes.CDLL(MPI.__file__)
    functions = library.MPI_Isend, library.MPI_Irecv, library.MPI_Test
    isend, irecv, test = (ctypes.cast(each, ctypes.c_void_p).value or 0 for each in functions)
    return MpiLibrary(isend, irecv, test, MPI.BYTE.handle, comm.handle, _HANDSHAKE, SMALL_BYTES)


def _move(operation: Callable[..., None]) -> Callable[[MPI.Intracomm, Request], None]:
    def perform(comm: MPI.Intracomm, request: Request) -> None:
        root = () if request.root == _NOBODY else (request.root,)
        with pieces_of(request.input) as outgoing, pieces_of(request.output) as incoming:
            operation(comm, outgoing, incoming, *root)

    return perform


def _broadcast(comm: MPI.Intracomm, request: Request) -> None:
    if comm.rank == request.root:
        request.output[...] = request.input
    with pieces_of(request.output) as message:
        comm.Bcast(message, request.root)


def _reduce(operation: Callable[..., None]) -> Callable[[MPI.Intracomm, Request], None]:
    def perform(comm: MPI.Intracomm, request: Request) -> None:
        op, dtype, encode, decode = find_reduction(request.element, request.reduction)
        root = () if request.root == _NOBODY else (request.root,)
        # MPI's own operations take no derived types, so the pieces must follow one another.
        pieces = request.input.view(dtype).swapaxes(0, 1)
        pieces = pieces.reshape(len(pieces), -1)
        result = request.output.view(dtype).reshape(-1)
        step = max(datatypes.MAX_COUNT // len(pieces), 1)
        for start in range(0, result.size, step):
            ours = np.ascontiguousarray(pieces[:, start : start + step])
            part = result[start : start + step]
            if encode and decode:
                with np.errstate(all="ignore"):
                    ours = encode(ours)
                    reduced = np.zeros_like(ours[0])
                    operation(comm, ours, reduced, op, *root)
                    part[...] = decode(reduced)
            else:
                in_place = np.may_share_memory(ours, part)
                operation(comm, MPI.IN_PLACE if in_place else ours, part, op, *root)

    return perform


def _all_reduce(comm: MPI.Intracomm, ours: Any, result: np.ndarray, op: MPI.Op) -> None:
    """Reduces a long array as blocks, which spares the copy that Allreduce begins with."""
    length = result.size // comm.size
    if ours is MPI.IN_PLACE or length * result.itemsize < _LONG_BLOCK_BYTES:
        return comm.Allreduce(ours, result, op)
    ours, even = ours.reshape(-1), length * comm.size
    comm.Reduce_scatter_block(ours[:even], result[comm.rank * length :][:length], op)
    comm.Allgather(MPI.IN_PLACE, result[:even])
    if even < result.size:
        comm.Allreduce(ours[even:], result[even:], op)
    return None


_COLLECTIVES = {
    "all_gather": _move(MPI.Intracomm.Allgather),
    "gather": _move(MPI.Intracomm.Gather),
    "scatter": _move(MPI.Intracomm.Scatter),
    "all_to_all": _move(MPI.Intracomm.Alltoall),
    "broadcast": _broadcast,
    "all_reduce": _reduce(_all_reduce),
    "reduce": _reduce(MPI.Intracomm.Reduce),
    "reduce_scatter": _reduce(MPI.Intracomm.Reduce_scatter_block),
}
