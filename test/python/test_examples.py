"""The examples, run as users run them."""

import re
import runpy
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from huggingface_hub import snapshot_download

import meshir as mi
from meshir import Mesh, P

EXAMPLES = Path(__file__).parents[2] / "examples"
GPT2 = SimpleNamespace(**runpy.run_path(EXAMPLES / "gpt2.py"))
TRANSFORMERS = np.load(Path(__file__).parent / "Inputs/distilgpt2.npz")


def run(*command):
    done = subprocess.run(command, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_the_mlp_runs_from_python_and_from_a_file(tmp_path):
    saved, local = tmp_path / "mlp.mlir", tmp_path / "local.mlir"
    output = run(sys.executable, EXAMPLES / "mlp.py", "--save", saved)
    assert output.count("mesh.all_reduce") == 1
    assert "4,718,592" in output
    for source in (saved, EXAMPLES / "mlp.mlir"):
        assert "4,718,592" in run("mesh-run", source, "--check", "--report")
        run("mesh-opt", source, "--mesh-spmd", "-o", local)
        run("mesh-run", local)


@pytest.mark.parametrize(
    ("name", "trips"),
    [("ring_matmul", r"permute .* 3 "), ("accumulate_gradients", "all_reduce .* 1 ")],
)
def test_the_manual_examples_match_numpy(name, trips):
    output = run(sys.executable, EXAMPLES / f"{name}.py")
    assert len(re.findall(trips, output)) == 1
    assert "matches NumPy" in output


@pytest.mark.parametrize("backend", ["threads", "mpi"])
def test_the_plate_reaches_its_exact_temperature(backend):
    launcher = ["mpiexec", "-n", "4"] if backend == "mpi" else []
    options = ["--points=33", "--mesh", "2", "2", "--backend", backend]
    output = run(*launcher, sys.executable, EXAMPLES / "heat.py", *options)
    ((steps, error),) = re.findall(r"in (\d+) steps.*: (\S+)", output)
    assert int(steps) < 200
    assert float(error) < 1e-4


@pytest.fixture(scope="module")
def distilgpt2():
    try:
        return snapshot_download("distilbert/distilgpt2", allow_patterns=GPT2.FILES)
    except OSError as error:
        pytest.skip(f"cannot download distilbert/distilgpt2: {error}")


@pytest.mark.parametrize("devices", [4, 5])
def test_gpt2_gives_the_logits_of_transformers(distilgpt2, devices):
    config, weights, _ = GPT2.load(distilgpt2)
    logits = mi.jit(
        GPT2.logits,
        mesh=Mesh((devices,), ("model",)),
        in_specs=(GPT2.weight_specs(config["n_layer"]), P()),
        static_argnames="epsilon",
    )(weights, TRANSFORMERS["tokens"], config["layer_norm_epsilon"])
    sample = np.asarray(logits)[:, TRANSFORMERS["words"]]
    np.testing.assert_allclose(sample, TRANSFORMERS["logits"], rtol=0, atol=5e-3)


@pytest.mark.parametrize("backend", ["threads", "mpi"])
def test_gpt2_continues_a_prompt(distilgpt2, backend):
    launcher = ["mpiexec", "-n", "3"] if backend == "mpi" else []
    options = ["--model", distilgpt2, "--tokens=6", "--devices=3", "--backend", backend]
    text = run(
        *launcher, sys.executable, EXAMPLES / "gpt2.py", *options, str(TRANSFORMERS["prompt"])
    )
    assert text == f"{TRANSFORMERS['text']}\n"
