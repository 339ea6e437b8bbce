"""`--mesh-to-upstream` gives what upstream's own tools read, lower and run."""

import re
import subprocess
import sysconfig
from pathlib import Path

import llvm
import ml_dtypes
import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import collective_cases as collectives
import meshir as mi
import tensor_op_cases as ops
from meshir import Mesh, P

MLIR = Path(llvm.__file__).parents[1] / "mlir"
MPICH = Path(sysconfig.get_path("data"))
# The wheel's mlir-opt asserts when it lowers a load of an i1.
NUMBERS = ops.DTYPES.filter(lambda dtype: dtype.kind != "b")
ROUND_TRIP = "mesh-to-upstream,mesh-from-upstream"
# As in docs/partitioning.md.
LOWERING = [
    "--convert-elementwise-to-linalg",
    "--one-shot-bufferize=bufferize-function-boundaries allow-return-allocs-from-loops",
    "--convert-linalg-to-loops",
    "--expand-strided-metadata",
    "--lower-affine",
    "--convert-scf-to-cf",
    "--convert-to-llvm",
    "--reconcile-unrealized-casts",
]


def upstream_opt(text, *flags):
    job = subprocess.run(
        [MLIR / "bin/mlir-opt", *flags], input=text, text=True, capture_output=True
    )
    assert job.returncode == 0, job.stderr
    return job.stdout


def write_call(name, inputs, outputs):
    """Reads each argument from standard input, and writes each result to standard output."""

    def transfer(tag, x, function, descriptor):
        return f"""%p{tag} = memref.extract_aligned_pointer_as_index %m{tag} : {memref(x)} -> index
            %n{tag} = arith.constant {x.nbytes} : index
            %d{tag} = arith.constant {descriptor} : i32
            func.call @{function}(%d{tag}, %p{tag}, %n{tag}) : (i32, index, index) -> ()"""

    def memref(x):
        return ops.type_of(x).replace("tensor", "memref")

    lines = []
    for i, x in enumerate(inputs):
        lines += [f"%mx{i} = memref.alloc() : {memref(x)}", transfer(f"x{i}", x, "read", 0)]
        lines += [
            f"%x{i} = bufferization.to_tensor %mx{i} restrict : {memref(x)} to {ops.type_of(x)}"
        ]
    arguments = ", ".join(f"%x{i}" for i in range(len(inputs)))
    types = f"({ops.types_of(inputs)}) -> ({ops.types_of(outputs)})"
    lines.append(f"%y:{len(outputs)} = func.call @{name}({arguments}) : {types}")
    for i, y in enumerate(outputs):
        lines += [
            f"%my{i} = memref.alloc() : {memref(y)}",
            f"bufferization.materialize_in_destination %y#{i} in writable %my{i}",
            f": ({ops.type_of(y)}, {memref(y)}) -> ()",
            transfer(f"y{i}", y, "write", 1),
        ]
    return "\n".join([f"func.func @call_{name}() {{", *lines, "return }"])


def run_upstream(folder, program, calls):
    """`calls` has each function's inputs and sample outputs, with a leading entry per device."""
    devices = len(next(iter(calls.values()))[0][0])
    steps = [f"func.call @call_{name}() : () -> ()" for name in calls]
    steps = (
        ["%0 = mpi.init : !mpi.retval", *steps, "%1 = mpi.finalize : !mpi.retval"]
        if devices > 1
        else steps
    )
    driver = [
        *(f"func.func private @{name}(i32, index, index)" for name in ("read", "write")),
        *(write_call(name, *([x[0] for x in xs] for xs in call)) for name, call in calls.items()),
        *["func.func @run() {", *steps, "return }}"],
    ]
    text = str(program.run_passes("mesh-to-upstream")).rstrip().removesuffix("}")
    command = [MLIR / "bin/mlir-runner", "-O0", "-e=run", "--entry-point-result=void", "p.mlir"]
    command += [f"--shared-libs={MLIR}/lib/libmlir_c_runner_utils.so"]
    command = ["sh", "-c", 'exec "$@" <in${PMI_RANK:-0} >out${PMI_RANK:-0}', "-", *command]
    lowering = LOWERING
    if devices > 1:
        # Told nothing else, upstream lowers for MPICH.
        lowering = ["--convert-shard-to-mpi", *LOWERING]
        command = [MPICH / "bin/mpiexec", "-n", str(devices), *command]
        command += [f"--shared-libs={MPICH}/lib/libmpi.so.12"]
    text = upstream_opt("\n".join([text, *driver]), *lowering)
    # Upstream's lowering leaves the grid behind.
    (folder / "p.mlir").write_text(re.sub(r"shard\.grid .*", "", text) if devices > 1 else text)
    for device in range(devices):
        data = (x[device].tobytes() for inputs, _ in calls.values() for x in inputs)
        (folder / f"in{device}").write_bytes(b"".join(data))
    subprocess.run(command, cwd=folder, check=True, timeout=120)

    files = [(folder / f"out{device}").open("rb") for device in range(devices)]
    results = {
        name: [
            np.frombuffer(b"".join(f.read(y[0].nbytes) for f in files), y.dtype).reshape(y.shape)
            for y in outputs
        ]
        for name, (_, outputs) in calls.items()
    }
    for file in files:
        file.close()
    return results


def on_one_device(*lists):
    return tuple([np.asarray(x)[None] for x in arrays] for arrays in lists)


@settings(max_examples=4, phases=[Phase.generate])
@given(cases=st.fixed_dictionaries({name: draw(NUMBERS) for name, draw in ops.CASES.items()}))
def test_upstream_runs_the_tensor_ops(cases, tmp_path):
    text = "\n".join(case.function().replace("@main", f"@{name}") for name, case in cases.items())
    calls = {name: on_one_device(case.inputs, case.expected) for name, case in cases.items()}
    for name, results in run_upstream(tmp_path, mi.Program.parse(text), calls).items():
        cases[name].check([x[0] for x in results])


def model(table, tokens, w, halves):
    def step(h, _):
        return np.tanh(h @ w), h.max()

    h, peaks = mi.scan(step, table[tokens], np.arange(3))
    p = np.exp(h - h.max(-1, keepdims=True))
    summed = mi.shard_map(lambda x: mi.psum(x.sum(0), "d"), in_specs=P("d"), out_specs=P())(h)
    h = np.cumsum(h[::-1], 0)
    return p / p.sum(-1, keepdims=True), np.sort(h, 1), peaks, summed, halves @ halves


def trace_model(devices):
    generator = np.random.default_rng(0)
    table, w = (generator.normal(size=shape).astype(np.float32) for shape in [(7, 5), (5, 5)])
    inputs = [table, np.array([6, -1, 0, 3, 2, 2]), w, np.full(600, 0.5, ml_dtypes.bfloat16)]
    specs = P("d"), P("d"), P(None, "d"), P()
    run = mi.jit(model, mesh=Mesh(devices, "d"), in_specs=specs)
    return run.trace(*inputs).partition(), inputs, [np.asarray(y) for y in run(*inputs)]


def test_upstream_runs_a_program_for_one_device(tmp_path):
    program, inputs, expected = trace_model(1)
    results = run_upstream(tmp_path, program, {"model": on_one_device(inputs, expected)})
    for result, value in zip(results["model"], expected, strict=True):
        np.testing.assert_allclose(result[0].astype(float), value.astype(float), 1e-5, 1e-6)
    assert results["model"][-1] == 150


def test_a_partitioned_program_comes_back():
    program, inputs, expected = trace_model(3)
    text = upstream_opt(str(program.run_passes("mesh-to-upstream")))
    assert "shard.all_reduce" in text and "mesh." not in text
    results = mi.Program.parse(text).run_passes("mesh-from-upstream").compile()(*inputs)
    assert results[0].mesh == Mesh(3, "d")
    for result, value in zip(results, expected, strict=True):
        np.testing.assert_allclose(np.asarray(result, float), value.astype(float), 1e-5, 1e-6)


def test_a_global_program_comes_back():
    x = np.ones((6, 4), np.float32)
    run = mi.jit(lambda x: mi.constrain(x, P(None, "d")) + 1, mesh=Mesh(2, "d"), in_specs=P("d"))
    result = run.trace(x).run_passes(ROUND_TRIP)
    assert [c.op for c in result.report().collectives] == ["all_to_all"]
    assert result.compile()(x).spec == P(None, "d")


def only_cases(monkeypatch, keeps):
    every = collectives.cases_for
    monkeypatch.setattr(collectives, "cases_for", lambda *args: filter(keeps, every(*args)))


@pytest.mark.parametrize(("element", "dynamic"), [("i1", False), ("i8", True), ("f32", False)])
def test_collectives_keep_their_meaning(element, dynamic, monkeypatch):
    only_cases(monkeypatch, lambda case: case.op != "permute")
    x = collectives.random_input((6, 6, 2, 12), element)
    text, expected = collectives.build((2, 1, 3), [[2, 0], [1]], element, x, dynamic)
    program = mi.Program.parse(
        upstream_opt(str(mi.Program.parse(text).run_passes("mesh-to-upstream")))
    )
    results = program.run_passes("mesh-from-upstream").compile().per_device(x)
    for result, (line, value) in zip(results, expected, strict=True):
        np.testing.assert_array_equal(result, value, line, strict=True)


@pytest.mark.parametrize(("kind", "reference"), [("maxnum", np.fmax), ("minnum", np.fmin)])
def test_nan_is_ignored(kind, reference):
    x = np.array([[np.nan, np.nan, -2, -np.inf], [np.nan, -1, -3, np.nan]], np.float32)
    program = mi.Program.parse(f"""mesh.cluster @m(shape = 2)
    func.func @f(%x: tensor<4xf32>) -> tensor<4xf64> {{
      %y = mesh.all_reduce %x on @m mesh_axes = [0] reduction = <{kind}>
          : tensor<4xf32> -> tensor<4xf64>
      return %y : tensor<4xf64>
    }}""")
    result = program.run_passes(ROUND_TRIP).compile().per_device(x)
    np.testing.assert_array_equal(result, [reference.reduce(x)] * 2)


def test_upstream_runs_permutations_on_mpi(tmp_path, monkeypatch):
    only_cases(monkeypatch, lambda case: case.op == "permute")
    ring = collectives.Case("permute", "pairs = [[0, 2], [2, 1], [1, 0]]", lambda xs: xs[[1, 2, 0]])
    every = collectives.cases_for
    monkeypatch.setattr(
        collectives, "cases_for", lambda m, axes, e: [*every(m, axes, e), *[ring] * (axes == [1])]
    )
    # Too long for MPI to buffer.
    x = collectives.random_input((6, 3, 1, 20_000), "bf16")
    text, expected = collectives.build((2, 3), [[1, 0], [1]], "bf16", x)
    calls = {"f": ([x], [value for _, value in expected])}
    results = run_upstream(tmp_path, mi.Program.parse(text), calls)["f"]
    for result, (line, value) in zip(results, expected, strict=True):
        np.testing.assert_array_equal(result, value, line)


def test_a_damaged_sharding_is_refused():
    text = "func.func private @f(tensor<2xf32> {meshir.sharding = {grid = @m, split_axes = [0]}})"
    with pytest.raises(mi.ProgramError, match=":1:.*is not a sharding as --mesh-to-upstream"):
        mi.Program.parse(text).run_passes("mesh-from-upstream")
