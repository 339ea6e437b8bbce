"""meshir in a process that it does not own: its stacks, its modes, its threads and its exit."""

import ctypes
import os
import platform
import subprocess
import sys
import textwrap
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest

import meshir as mi
from collective_cases import per_device
from faulty_programs import T
from meshir import Mesh, P
from meshir.mlir._mlir_libs import _meshir

HERE = Path(__file__).parent
BYTECODE = HERE.parent / "Dialect" / "Bytecode" / "version-1.mlirbc"


def run_script(source):
    prelude = "import os, threading, time, numpy as np, meshir as mi\n"
    command = [sys.executable, "-c", prelude + textwrap.dedent(source)]
    job = subprocess.run(command, cwd=HERE, capture_output=True, text=True, timeout=240)
    assert job.returncode == 0, job.stderr
    return job.stdout


def test_a_thread_with_a_small_stack_calls_compiles_and_parses(tmp_path):
    run_script(f"""
        from concurrent.futures import ThreadPoolExecutor
        from test_input import nested_regions

        def work():
            x = np.arange(512 * 512, dtype=np.float32).reshape(512, 512) % 5
            for devices in (1, 3):
                product = mi.jit(lambda a, b: a @ b, mesh=mi.Mesh(devices), in_specs=mi.P(0))
                np.testing.assert_array_equal(product(x, x), x.astype(int) @ x.astype(int))
            program = mi.Program.parse(nested_regions(250))
            program.save("{tmp_path}/deep.mlirbc")
            assert str(mi.Program.load("{tmp_path}/deep.mlirbc")) == str(program)
            assert program.report().bytes_per_device == 0
            assert program.compile().per_device() == ()

        threading.stack_size(256 << 10)
        ThreadPoolExecutor().submit(work).result()
    """)


@contextmanager
def unusual_float_mode():
    """Rounds up and flushes subnormals, by editing glibc's fenv_t."""
    offset, bits = {"x86_64": (7, 0xC040), "aarch64": (0, 0x1400000)}[platform.machine()]
    libm, saved = ctypes.CDLL("libm.so.6"), (ctypes.c_uint32 * 8)()
    libm.fegetenv(saved)
    changed = type(saved)(*saved)
    changed[offset] |= bits
    libm.fesetenv(changed)
    try:
        yield
    finally:
        libm.fesetenv(saved)


@pytest.mark.parametrize("devices", [1, 3, 37])
def test_the_callers_floating_point_mode_changes_no_result(devices):
    x = np.float32([[1e-40, 1]] * devices)
    y = np.float32([[2e-40, 1e-10]] * devices)
    body = f"""%z = arith.addf %x, %y : {T}
        %all = mesh.all_reduce %z on @m mesh_axes = [0] reduction = <max> : {T} -> {T}
        return %z, %all : {T}, {T}"""
    addends = mi.ShardedArray.from_shards([x[0], y[0]], Mesh(2), P(unreduced=0), (2,))
    expected = (x + y).tobytes()
    with unusual_float_mode():
        results = per_device(devices, f"(%x: {T}, %y: {T}) -> ({T}, {T})", body)(x, y)
        total = np.asarray(addends)
        callers_own = x + y
    assert [result.tobytes() for result in results] == [expected] * 2
    assert total.tobytes() * devices == expected
    assert callers_own[0, 0] == 0 and callers_own[0, 1] > 1


@pytest.mark.parametrize(
    "work",
    [
        "run(x, [0] * 4)",
        "run(x, [2**62] * 4)",
        "mi.jit(lambda x: np.tanh(x @ x.T).sum(0), mesh=mi.Mesh(2), in_specs=mi.P(0))(x)",
        "mi.Program.parse(HAND_WRITTEN + GLOBAL + 'mesh.cluster @m(shape = 3)').report('by_hand')",
        "pytest.raises(mi.Error, mi.Program.parse, 'func.func @f() { return %x : i1 }')",
    ],
    ids=["short calls", "an endless call", "compiles", "reports", "diagnostics"],
)
def test_python_may_exit_while_daemon_threads_work(work):
    run_script(f"""
        import sys, pytest
        from collective_cases import per_device
        from faulty_programs import SPIN, T
        from test_entries import GLOBAL, HAND_WRITTEN
        run = per_device(4, f"(%x: {{T}}, %n: index) -> {{T}}", SPIN)
        x = np.ones((4, 2), np.float32)

        def work():
            while True:
                {work}

        class Lingering:
            # Gives the threads time to ask for the GIL while Python is being torn down.
            def __del__(self, sleep=time.sleep):
                sleep(0.3)

        sys.lingering = Lingering()
        sys.setswitchinterval(1e-5)
        for _ in range(6):
            threading.Thread(target=work, daemon=True).start()
        time.sleep(0.5)
    """)


def test_reading_bytecode_does_not_fork():
    output = run_script(f"""
        import ctypes, signal
        forks = []
        handler = ctypes.CFUNCTYPE(None)(lambda: forks.append(1))
        ctypes.CDLL(None)["__register_atfork"](handler, None, None, None)
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        os.close(0)
        assert "mesh.cluster" in str(mi.Program.load("{BYTECODE}"))
        print(len(forks))
        if os.fork() == 0:
            os._exit(0)
        print(len(forks))
    """)
    assert output.split() == ["0", "1"]


def test_a_checker_that_cannot_start_is_not_blamed_on_the_file(monkeypatch, tmp_path):
    monkeypatch.setattr(_meshir, "__file__", os.fspath(tmp_path / "native.so"))
    with pytest.raises(mi.Error, match="cannot start .*mesh-opt to check the bytecode: No such"):
        mi.Program.load(BYTECODE)
