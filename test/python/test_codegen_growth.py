"""Code and memory traffic grow no faster than the program."""

import re

import numpy as np
import pytest

import meshir as mi

ROWS, WIDTH = 37, 50
CARRY_BYTES = ROWS * WIDTH * 4


def workspace_bytes(program):
    text = str(program.run_passes("mesh-collapse-matmul,mesh-to-llvm"))
    call = re.search(r"llvm.call @meshirWorkspace\(%\w+, (%\w+)\)", text)
    return int(re.search(rf"{call[1]} = llvm.mlir.constant\((\d+)", text)[1]) if call else 0


def test_ops_that_differ_only_in_their_bodies_stay_apart():
    def scale(x):
        return [x * (k % 5 + 2) for k in range(15)], np.roll(np.roll(x, 1), 1), np.roll(x, 1)

    f, x = mi.jit(scale, mesh=mi.Mesh(3)), np.arange(7, dtype=np.float32)
    assert mi.check(f, x) == 0
    text = str(f.trace(x).partition())
    assert text.count("arith.mulf") == 5
    assert "fingerprint" not in text


def bump(a, i):
    row = mi.dynamic_slice(a, [i, 0], [1, WIDTH])
    return mi.dynamic_update_slice(a, row * 2 + 1, [i, 0])


def in_the_first_branch(i, a):
    return mi.cond(i % 3 == 0, lambda: bump(a, i), lambda: a)


def in_the_second_branch(i, a):
    return mi.cond(i % 3 == 0, lambda: a, lambda: bump(a, i))


def in_both_branches(i, a):
    return mi.cond(i % 3 == 0, lambda: bump(a, i), lambda: bump(bump(a, 0), i))


def in_a_nested_branch(i, a):
    return mi.cond(i % 2 == 0, lambda: a, lambda: in_the_first_branch(i, a))


def in_a_loop_in_a_branch(i, a):
    return mi.cond(i % 9 == 0, lambda: mi.fori_loop(0, i, in_the_first_branch, a), lambda: a)


def in_two_branches_in_turn(i, a):
    return in_the_second_branch(ROWS - 1 - i, in_the_first_branch(i, a))


def with_a_row_read_before_the_branch(i, a):
    row = mi.dynamic_slice(a, [ROWS - 1 - i, 0], [1, WIDTH])
    return mi.cond(i % 3 == 0, lambda: mi.dynamic_update_slice(a, row, [i, 0]), lambda: a)


def by_fori_loop(step, a):
    return mi.fori_loop(0, ROWS, step, a)


def by_while_loop(step, a):
    return mi.while_loop(lambda c: c[0] < ROWS, lambda c: (c[0] + 1, step(*c)), (0, a))[1]


def by_scan(step, a):
    return mi.scan(lambda a, i: (step(i, a), None), a, np.arange(ROWS))[0]


@pytest.mark.xfail(strict=True, reason="a branch copies what it captures")
@pytest.mark.parametrize("loop", [by_fori_loop, by_while_loop, by_scan])
@pytest.mark.parametrize(
    "step",
    [
        in_the_first_branch,
        in_the_second_branch,
        in_both_branches,
        in_a_nested_branch,
        in_a_loop_in_a_branch,
        in_two_branches_in_turn,
        with_a_row_read_before_the_branch,
    ],
)
def test_a_branch_updates_a_row_of_the_carry_in_place(loop, step):
    f = mi.jit(lambda a: loop(step, a), mesh=mi.Mesh(1))
    a = np.arange(ROWS * WIDTH, dtype=np.float32).reshape(ROWS, WIDTH)
    np.testing.assert_array_equal(f(a), loop(step, a))
    assert workspace_bytes(f.trace(a).partition()) < CARRY_BYTES
