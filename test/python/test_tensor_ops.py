"""The tensor ops agree with NumPy, as they are compiled and as they expand into upstream's."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import meshir as mi
from tensor_op_cases import CASES


def run(case, passes=None):
    program = mi.Program.parse(case.function())
    if passes:
        program = program.run_passes(passes)
    results = program.compile().per_device(*(x[None] for x in case.inputs))
    case.check([x[0] for x in (results if isinstance(results, tuple) else [results])])


@pytest.mark.parametrize("name", CASES)
@settings(max_examples=40)
@given(data=st.data())
def test_an_op_agrees_with_numpy(name, data):
    run(data.draw(CASES[name]()))


@pytest.mark.parametrize("name", CASES)
@settings(max_examples=20)
@given(data=st.data())
def test_an_expanded_op_agrees_with_numpy(name, data):
    run(data.draw(CASES[name]()), "mesh-expand-tensor-ops")
