"""The command mesh-run on threads."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import collective_cases as cases
from meshir._cli import run as _run
from meshir._runtime import npy as _npy

MATMUL = """mesh.cluster @m(shape = 2x3)
func.func @main(%a: tensor<5x7xf32> {mesh.sharding = #mesh.shard<@m, [[0], [1]]>},
                %b: tensor<7x4xf32> {mesh.sharding = #mesh.shard<@m, [[1]]>})
    -> (tensor<5x4xf32> {mesh.sharding = #mesh.shard<@m, [[0]]>}, tensor<5x7xf32>) {
  %zero = arith.constant dense<0.0> : tensor<5x4xf32>
  %c = linalg.matmul ins(%a, %b : tensor<5x7xf32>, tensor<7x4xf32>)
                     outs(%zero : tensor<5x4xf32>) -> tensor<5x4xf32>
  return %c, %a : tensor<5x4xf32>, tensor<5x7xf32>
}"""
A = np.arange(35, dtype=np.float32).reshape(5, 7)
B = np.arange(28, dtype=np.float32).reshape(7, 4)
FILES = "--input a.npy b.npy --output c.npy d.npy"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for module in (_npy, _run):
        monkeypatch.setattr(module, "CHUNK_BYTES", 24)
    Path("p.mlir").write_text(MATMUL)
    np.save("a.npy", A)
    np.save("b.npy", B)


@pytest.fixture
def run(capsys):
    def run(arguments, status=0):
        try:
            actual = _run.main(arguments.split())
        except SystemExit as exit:
            actual = exit.code
        output = capsys.readouterr()
        assert actual == status, output.err
        return output.err if status else output.out

    return run


@pytest.mark.parametrize("form", [np.asarray, np.asfortranarray, lambda x: x.astype(">f4", "F")])
def test_files_in_and_out(run, form):
    np.save("a.npy", form(A))
    assert "check passed" in run(f"p.mlir {FILES} --check")
    np.testing.assert_array_equal(np.load("c.npy"), A @ B, strict=True)
    np.testing.assert_array_equal(np.load("d.npy"), A, strict=True)


def test_an_output_may_replace_an_input(run):
    run("p.mlir --input a.npy --input b.npy --output a.npy --output b.npy")
    np.testing.assert_array_equal(np.load("a.npy"), A @ B)


def test_random_inputs_are_seeded_and_ignore_the_mesh(run):
    Path("p.mlir").write_text(MATMUL.replace("2x3)", "?x?)"))
    run("p.mlir --mesh-shape 2x2 --output c.npy d.npy")
    run("p.mlir --mesh-shape 1x5 --output e.npy f.npy --check")
    np.testing.assert_array_equal(np.load("d.npy"), np.load("f.npy"))
    assert len(np.unique(np.load("d.npy"))) == 35
    assert "--mesh-shape" in run("p.mlir", 1)


def test_json(run):
    output = json.loads(run("p.mlir --report --check --json"))
    assert output["bytes_per_device"] > 0 and output["error"] < 1e-5 and output["devices"] == 6
    assert output["results"][0]["shape"] == [5, 4]


def test_a_report_needs_no_devices(run):
    Path("p.mlir").write_text(MATMUL.replace("2x3)", "64x64)"))
    assert "all_reduce" in run("p.mlir --report")
    assert "1,024" in run("p.mlir", 1)


def test_a_failed_check_writes_nothing(run):
    # In float32 this sum depends on its order.
    np.save("a.npy", np.float32([[2**30, 0, 0, -(2**30), 1, 0, 0]] * 5))
    np.save("b.npy", np.ones_like(B))
    assert "result 0" in run(f"p.mlir {FILES} --check", 1)
    assert not Path("c.npy").exists()


@pytest.mark.parametrize("element", ["i1", "i16", "bf16", "f64"])
def test_every_collective(run, element, monkeypatch):
    monkeypatch.setattr(_run, "CHUNK_BYTES", 1 << 20)
    x = cases.random_input((6, 6, 1, 6), element)
    text, expected = cases.build((2, 3), [[1, 0]], element, x)
    Path("p.mlir").write_text(text)
    np.save("x.npy", x)
    run("p.mlir --input x.npy --output " + " ".join(f"{i}.npy" for i in range(len(expected))))
    for i, (line, value) in enumerate(expected):
        np.testing.assert_array_equal(np.load(f"{i}.npy").view(x.dtype), value, line)
    assert "is a per-device function" in run("p.mlir --check", 1)


def test_scalars_and_empty_tensors(run):
    Path("p.mlir").write_text("""func.func @f(%s: f32, %t: tensor<i8>, %e: tensor<0x3xf32>)
        -> (f32, tensor<i8>, tensor<0x3xf32>) {
      return %s, %t, %e : f32, tensor<i8>, tensor<0x3xf32>
    }""")
    values = {"s.npy": np.float32(2.5), "t.npy": np.int8(-3), "e.npy": np.ones((0, 3), np.float32)}
    for name, value in values.items():
        np.save(name, value)
    run("p.mlir --check")
    run("p.mlir --check --input s.npy t.npy e.npy --output os.npy ot.npy oe.npy")
    for name, value in values.items():
        np.testing.assert_array_equal(np.load("o" + name), value, strict=True)


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("", 2, "required: FILE"),
        ("p.mlir --mesh-shape 2x0", 2, "positive sizes such as 2x4"),
        ("p.mlir --backend gpu", 2, "invalid choice"),
        ("p.mlir --input a.npy", 2, "has 2 arguments"),
        ("p.mlir --output c.npy", 2, "has 2 results"),
        ("p.mlir --output c.npy ./c.npy", 2, "one file twice"),
        ("missing.mlir", 1, "cannot read missing.mlir: No such file"),
        ("a.npy", 1, "a.npy:1:1: error"),
        ("p.mlir --entry g", 1, "no function 'g'; it has 'main'"),
        (
            "p.mlir --input b.npy a.npy",
            1,
            "b.npy: argument 0 of @main must be float32[5,7], but is float32[7,4]",
        ),
        ("p.mlir --input p.mlir b.npy", 1, "p.mlir is not a .npy file"),
        ("p.mlir --input . b.npy", 1, "not a regular file"),
        ("p.mlir --input short.npy b.npy", 1, "short.npy is cut short"),
        ("p.mlir --input objects.npy b.npy", 1, "but is object[5,7]"),
        ("p.mlir --output c.npy missing/d.npy", 1, "cannot write missing/d.npy"),
    ],
)
def test_errors_change_no_file(run, arguments, status, message):
    Path("short.npy").write_bytes(Path("a.npy").read_bytes()[:-1])
    np.save("objects.npy", A.astype(object))
    Path("c.npy").write_text("old")
    before = sorted(Path().iterdir())
    assert message in run(arguments, status)
    assert sorted(Path().iterdir()) == before and Path("c.npy").read_text() == "old"


def test_standard_input():
    command = [sys.executable, "-m", "meshir._cli.run", "-", "--input", "a.npy", "b.npy"]
    output = subprocess.run(command, input=MATMUL, capture_output=True, text=True, check=True)
    assert str(A @ B) in output.stdout
