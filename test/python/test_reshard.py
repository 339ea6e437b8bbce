"""Runs changes of sharding on every device, and compares each shard with NumPy's."""

import itertools
import math
import random
from typing import NamedTuple

import numpy as np
import pytest

import meshir as mi
from _pairs import measure, pairs

REDUCERS = {
    "sum": np.add,
    "max": np.maximum,
    "min": np.minimum,
    "product": np.multiply,
    "bitwise_xor": np.bitwise_xor,
    "bitwise_and": np.bitwise_and,
}
POISON = 10**9 + 7


class Sharding(NamedTuple):
    split: list
    partial: tuple = ()
    kind: str = "sum"

    def __str__(self):
        pending = f", partial = {self.kind}{list(self.partial)}" if self.partial else ""
        return f"{{mesh.sharding = #mesh.shard<@m, {self.split or [[]]}{pending}>}}"


def identities(mesh, cases):
    """One function that reshards an argument for each (shape, source, target)."""
    types = [f"tensor<{''.join(f'{n}x' for n in shape)}i32>" for shape, _, _ in cases]
    names = [f"%x{i}" for i in range(len(cases))]
    arguments = ", ".join(f"{x}: {t} {c[1]}" for x, t, c in zip(names, types, cases, strict=True))
    results = ", ".join(f"{t} {c[2]}" for t, c in zip(types, cases, strict=True))
    return mi.Program.parse(f"""
        mesh.cluster @m(shape = {"x".join(map(str, mesh))})
        func.func @main({arguments}) -> ({results}) {{
          return {", ".join(names)} : {", ".join(types)}
        }}""")


def devices(mesh, shape, sharding):
    """For each device: its block of the array, its buffer's shape, and which term it holds."""
    for coordinates in itertools.product(*map(range, mesh)):

        def position(axes, at=coordinates):
            return sum(
                at[a] * math.prod(mesh[b] for b in axes[i + 1 :]) for i, a in enumerate(axes)
            )

        counts = [math.prod(mesh[a] for a in axes) for axes in sharding.split]
        chunks = [-(-size // count) for size, count in zip(shape, counts, strict=True)]
        starts = [position(axes) * n for axes, n in zip(sharding.split, chunks, strict=True)]
        block = tuple(slice(start, start + n) for start, n in zip(starts, chunks, strict=True))
        yield block, chunks, position(sharding.partial)


def corner(array):
    return tuple(map(slice, np.shape(array)))


def scatter(mesh, shape, sharding, terms):
    buffers = []
    for block, chunks, term in devices(mesh, shape, sharding):
        buffers.append(np.full(chunks, POISON, np.int32))
        buffers[-1][corner(terms[term][block])] = terms[term][block]
    return np.stack(buffers)


def collect(mesh, shape, sharding, buffers):
    """The terms that `buffers` hold. Replicas must agree."""
    terms = np.zeros((math.prod(mesh[a] for a in sharding.partial), *shape), np.int32)
    held = list(zip(devices(mesh, shape, sharding), buffers, strict=True))
    for (block, chunks, term), buffer in held:
        assert list(buffer.shape) == chunks
        terms[(term, *block)] = buffer[corner(terms[term][block])]
    for (block, _, term), buffer in held:
        np.testing.assert_array_equal(terms[term][block], buffer[corner(terms[term][block])])
    return terms


def run_and_compare(mesh, cases):
    rng = np.random.default_rng(0)
    given = [
        rng.integers(-999, 999, (math.prod(mesh[a] for a in source.partial), *shape), np.int32)
        for shape, source, _ in cases
    ]
    inputs = [scatter(mesh, *case[:2], terms) for case, terms in zip(cases, given, strict=True)]
    outputs = identities(mesh, cases).compile().per_device(*inputs)
    outputs = outputs if len(cases) > 1 else [outputs]
    for (shape, source, target), terms, output in zip(cases, given, outputs, strict=True):
        np.testing.assert_array_equal(
            REDUCERS[target.kind].reduce(collect(mesh, shape, target, output), dtype=np.int32),
            REDUCERS[source.kind].reduce(terms, dtype=np.int32),
            err_msg=f"{shape} on {mesh} from {source} to {target}",
        )


def random_sharding(rng, mesh, rank, pending):
    lists = [[] for _ in range(rank + 1 + pending)]
    for axis in rng.sample(range(len(mesh)), len(mesh)):
        rng.choice(lists).append(axis)
    kind = rng.choice(["sum"] * 6 + list(REDUCERS))
    return Sharding(lists[:rank], tuple(sorted(lists[-1])) if pending else (), kind)


def random_cases(seed, mesh, sizes, pending, count=16):
    rng = random.Random(seed)
    shapes = [tuple(rng.choices(sizes, k=rng.randint(1 - pending, 3))) for _ in range(count)]
    return [(s, *(random_sharding(rng, mesh, len(s), pending) for _ in range(2))) for s in shapes]


MESHES = [(2, 4), (2, 3), (6, 2), (3, 1, 4), (2, 2, 2, 2)]


@pytest.mark.parametrize("mesh", MESHES, ids=str)
def test_even_sizes(mesh):
    run_and_compare(mesh, random_cases(1, mesh, [math.prod(mesh)], pending=False))


@pytest.mark.parametrize("mesh", MESHES, ids=str)
def test_uneven_and_empty_shards(mesh):
    run_and_compare(mesh, random_cases(2, mesh, [0, 1, 2, 5, 7, 10, 13, 25, 50], pending=False))


@pytest.mark.parametrize("mesh", MESHES, ids=str)
def test_pending_reductions(mesh):
    run_and_compare(mesh, random_cases(3, mesh, [1, 5, 12, 16, 17], pending=True))


def collectives(mesh, shape, source, target):
    report = identities(mesh, [(shape, source, target)]).report()
    return [(c.op, c.bytes) for c in report.collectives]


def test_chunks_that_do_not_nest_move_only_their_boundaries():
    # Pairs of chunks of 251 hold 502 and 500 elements, where 501 each are needed.
    case = (1002,), Sharding([[0, 1]]), Sharding([[0]])
    assert collectives((2, 2), *case) == [("all_gather", 251 * 4), ("permute", 4)]
    run_and_compare((2, 2), [case])


@pytest.mark.parametrize("mesh", [(2, 3), (4, 3)], ids=str)
def test_blocks_go_straight_to_their_owners_on_coprime_axes(mesh):
    shape = (math.prod(mesh),) * 2
    cases = [(shape, Sharding(source), Sharding(target)) for source, target in pairs(2, 2)]
    run_and_compare(mesh, random.Random(0).sample(cases, 24))
    swap = shape, Sharding([[0], [1]]), Sharding([[1], [0]])
    assert sum(moved for _, moved in collectives(mesh, *swap)) == 4 * math.prod(mesh)
    run_and_compare(mesh, [swap, ((*shape, 5), *(Sharding([*s.split, []]) for s in swap[1:]))])


def test_pending_sum_is_scattered_before_it_is_reduced():
    found = collectives((2, 4), (64,), Sharding([[]], (0, 1)), Sharding([[1]]))
    assert found == [("reduce_scatter", 192), ("all_reduce", 64)]


def test_becoming_pending_moves_nothing():
    assert collectives((2, 4), (64,), Sharding([[0]]), Sharding([[]], (0, 1))) == []


def test_mesh_with_more_prime_factors_than_axes():
    found = collectives((2**10, 2**10), (2**20,), Sharding([[0, 1]]), Sharding([[1, 0]]))
    assert found == [("permute", 4)]


@pytest.mark.parametrize(
    ("mesh", "shape", "limit"),
    [((2, 4), (64, 64), 399_360), ((2, 4), (16, 16, 16), 1_096_704)],
    ids=str,
)
def test_traffic_and_memory_over_all_pairs(mesh, shape, limit):
    moved, held = zip(
        *(measure(mesh, shape, *p) for p in pairs(len(mesh), len(shape))), strict=True
    )
    assert sum(moved) <= limit
    assert max(held) <= 1
