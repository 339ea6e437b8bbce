"""The counter behind XLA's column in the benchmarks."""

import numpy as np
import pytest

from _xla import count_bytes, traffic

# 192 bytes on each of 4 devices.
SCATTERED, REDUCED = 144, 288
GROUPS = "replica_groups=[2,4]<=[8]"
SUM = f"%sum = f32[8,6]{{1,0}} all-reduce(%x), {GROUPS}"
FUSED = """
%fused (a: f32[8,6], b: f32[8,6], i: s32[]) -> f32[6,2] {
  %a = f32[8,6]{1,0} parameter(0)
  %b = f32[8,6]{1,0} parameter(1)
  %i = s32[] parameter(2)
  %turned = f32[6,8]{0,1} transpose(%b), dimensions={1,0}
  %block = f32[6,2]{1,0} dynamic-slice(%turned, %i, %i), dynamic_slice_sizes={6,2}
  ROOT %out = f32[6,2]{1,0} custom-call(%a, %block)
}
"""


def computation(head, *lines):
    *body, root = lines
    return "\n".join([f"{head} () -> () {{", *body, f"ROOT {root}", "}\n"])


def count(*lines, others=FUSED):
    return count_bytes(others + computation("ENTRY %main", *lines))


def rows(n, of="%sum"):
    return f"%rows = f32[{n},6]{{1,0}} dynamic-slice({of}, %i, %zero)"


@pytest.mark.parametrize(
    ("users", "expected"),
    [
        ([], REDUCED),
        ([rows(2)], SCATTERED),
        ([rows(4)], SCATTERED + 2 * 6 * 4),
        ([rows(2), "%all = f32[8,6]{1,0} negate(%sum)"], REDUCED),
        ([rows(2, of="%sum.1"), "%all = f32[8,6]{1,0} copy(%sum)"], REDUCED),
        (["%f = f32[6,2]{1,0} fusion(%x, %sum, %i), kind=kLoop, calls=%fused"], SCATTERED),
        (["%f = f32[6,2]{1,0} fusion(%sum, %x, %i), kind=kLoop, calls=%fused"], REDUCED),
        (["%f = f32[6,2]{1,0} fusion(%sum, %sum, %i), kind=kLoop, calls=%fused"], REDUCED),
    ],
)
def test_an_all_reduce_counts_by_how_much_of_it_is_read(users, expected):
    assert count(SUM, *users) == expected


def test_the_parts_of_a_combined_all_reduce_count_apart():
    moved = count(
        f"%both = (f32[4]{{0}}, /*index=1*/f32[8,6]{{1,0}}) all-reduce(%v, %x), {GROUPS}",
        "%first = f32[4]{0} get-tuple-element(%both), index=0",
        "%sum = f32[8,6]{1,0} get-tuple-element(%both), index=1",
        rows(2),
        "%out = (f32[4]{0}, f32[2,6]{1,0}) tuple(%first, %rows)",
    )
    assert moved == 24 + SCATTERED


@pytest.mark.parametrize(
    ("op", "expected"),
    [
        (f"f32[8,6]{{1,0}} all-gather(%x), {GROUPS}", 144),
        ("bf16[2,6]{1,0} reduce-scatter(%x), replica_groups={{0,1,2},{3,4,5}}", 48),
        ("(s8[6]{0}, s8[6]{0}) all-to-all(%x, %y), replica_groups=mesh['a'=2,'b'=4] {'a'}", 6),
        ("pred[5]{0} collective-permute(%x), source_target_pairs={{0,1}}", 5),
    ],
)
def test_other_collectives_count_as_in_a_report(op, expected):
    assert count(f"%y = {op}") == expected


def test_a_loop_counts_by_its_trips():
    loop = '%w = f32[2,6] while(%x), body=%body, backend_config={"known_trip_count":{"n":"7"}}'
    assert count(loop, others=computation("%body", SUM, rows(2))) == 7 * SCATTERED


def test_groups_that_cannot_be_read_are_an_error():
    with pytest.raises(ValueError, match="cannot read the device groups"):
        count("%y = f32[8] all-gather(%x), replica_groups=unheard_of")


@pytest.mark.parametrize(("result", "expected"), [(None, REDUCED), ("m", SCATTERED)])
def test_a_program_that_xla_compiled(result, expected):
    jax = pytest.importorskip("jax")
    mesh = jax.sharding.Mesh(jax.devices()[:4], "m")
    a, b, out = (jax.NamedSharding(mesh, jax.P(*s)) for s in [(None, "m"), ("m",), (result,)])
    f = jax.jit(lambda a, b: jax.numpy.tanh(a @ b), in_shardings=(a, b), out_shardings=out)
    compiled = f.lower(np.ones((8, 400), np.float32), np.ones((400, 6), np.float32)).compile()
    assert traffic(compiled) == expected
