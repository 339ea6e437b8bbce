"""Carries out the runtime's requests with MPI's collectives."""

import functools
import hashlib
from collections import deque
from collections.abc import Callable
from typing import Any

import numpy as np
from mpi4py import MPI

from meshir._core.errors import DeadlockError, ProgramError
from meshir._runtime.mpi import datatypes
from meshir._runtime.mpi.datatypes import pieces_of
from meshir._runtime.mpi.reductions import find_reduction
from meshir._runtime.mpi.watchdog import Watchdog, list_ranks

# A native Request, whose buffers are arrays of rows x pieces x bytes.
Request = Any

_HANDSHAKE, _READY, _MESSAGE, _PAYLOAD = range(4)
_NOBODY = -1
_GREETING_BYTES = 256
_DIGEST_BYTES = 16
_LONG_BLOCK_BYTES = 256 << 10


class Transport:
    def __init__(self, comm: MPI.Intracomm, watchdog: Watchdog):
        self._comm = comm.Dup()
        self._watchdog = watchdog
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
        self._shake_hands(request, members)
        if request.name in ("shift", "permute"):
            return self._permute(request, members)
        if request.input.size:
            _COLLECTIVES[request.name](self._group(members), request)
        return None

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

    def _shake_hands(self, request: Request, members: tuple[int, ...]) -> None:
        """A watched barrier that compares requests: MPI hangs on collectives that differ."""
        name = "permute" if request.name == "shift" else request.name
        shapes = request.input.shape, request.output.shape
        terms = name, members, shapes, request.element, request.reduction, request.root
        place = f"waiting in {request.description}"
        own, position = _greeting(terms, place), members.index(self._comm.rank)
        for step in range((len(members) - 1).bit_length()):
            source = members[position - 2**step]
            target = members[(position + 2**step) % len(members)]
            other = bytearray(_GREETING_BYTES)
            receiving = self._comm.Irecv(other, source, _HANDSHAKE)
            self._watchdog.wait_all([receiving, self._comm.Isend(own, target, _HANDSHAKE)], place)
            if other[:_DIGEST_BYTES] != own[:_DIGEST_BYTES]:
                theirs = bytes(other[_DIGEST_BYTES:].rstrip(b"\0"))
                places = {source: theirs, self._comm.rank: place.encode()}
                raise DeadlockError("collectives do not match:" + list_ranks(places))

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


@functools.lru_cache(4096)
def _greeting(terms: tuple[object, ...], place: str) -> bytes:
    digest = hashlib.blake2b(repr(terms).encode(), digest_size=_DIGEST_BYTES).digest()
    return (digest + place.encode())[:_GREETING_BYTES]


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
