"""A device spreads its large kernels over idle cores."""

import numpy as np
import pytest

import meshir as mi
from meshir import Mesh, P
from meshir.mlir._mlir_libs._meshir import read_core_quota
from test_hosts import run_script
from test_memory_limit import write_control_groups


def kernels(x, w, stack, rows):
    h = np.tanh(x @ w)
    return (
        *(h, x[:3] @ w, x @ w[:, :5], stack @ stack.swapaxes(1, 2)),
        *(np.exp(x).T, np.sin(x.reshape(-1)[3:]), x[rows] * 2 + 1),
        *((h * h).sum(0), (h * h).sum(1), x.argmax(1), np.cumsum(x * x, 0), np.cumsum(x * x, 1)),
    )


@pytest.mark.parametrize("devices", [1, 2])
def test_results_do_not_depend_on_the_cores(devices):
    generator = np.random.default_rng(0)
    shapes = (1031, 709), (709, 1093), (7, 130, 150)
    args = [generator.normal(0, 0.1, shape).astype(np.float32) for shape in shapes]
    args.append(generator.integers(-1031, 1031, 901))
    program = mi.jit(kernels, mesh=Mesh(devices), in_specs=(P(0), P(), P(), P())).trace(*args)
    executable, results = program.compile(), []
    for threads in (1, 2 * devices, 7 * devices):
        executable._launcher._num_cores = threads
        results.append([np.asarray(y) for y in executable(*args)])
    for expected, first, *others in zip(kernels(*args), *results, strict=True):
        np.testing.assert_allclose(first, expected, 1e-4, 1e-5)
        assert all(first.tobytes() == other.tobytes() for other in others)


def test_sizes_may_be_dynamic(monkeypatch):
    monkeypatch.setenv("MESHIR_NUM_THREADS", "3")
    run = mi.Program.parse("""func.func @f(%x: tensor<?x?xf32>) -> tensor<?x?xf32> {
      %y = arith.mulf %x, %x : tensor<?x?xf32>
      return %y : tensor<?x?xf32>
    }""").compile()
    for shape in [(0, 5), (5, 0), (1, 1), (1, 900_001), (900_001, 1), (1001, 1003)]:
        x = np.random.default_rng(0).random((1, *shape), np.float32)
        np.testing.assert_array_equal(run.per_device(x), x * x)


def test_a_fault_on_any_core_is_raised(monkeypatch):
    monkeypatch.setenv("MESHIR_NUM_THREADS", "4")
    pick, x = mi.jit(lambda x, i: x[i] + 1, mesh=Mesh(1)), np.ones(5)
    for position in (0, 400_000, -1):
        indices = np.zeros(1_000_000, np.int32)
        assert np.asarray(pick(x, indices)).sum() == 2_000_000
        indices[position] = 77
        with pytest.raises(mi.ProgramError, match="77 is out of"):
            pick(x, indices)


def test_threads_stay_within_the_affinity_and_survive_a_fork():
    counts = run_script("""
        import os
        x = np.ones(1 << 22, np.float32)

        def count_new_threads():
            before = len(os.listdir("/proc/self/task"))
            assert np.asarray(mi.jit(np.exp, mesh=mi.Mesh(1))(x)).min() > 2
            return len(os.listdir("/proc/self/task")) - before

        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
        print(count_new_threads())
        os.environ["MESHIR_NUM_THREADS"] = "3"
        print(count_new_threads(), count_new_threads(), flush=True)
        if (child := os.fork()) == 0:
            os._exit(count_new_threads())
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
    """)
    assert counts.split() == ["0", "2", "0", "2"]


@pytest.mark.parametrize("setting", ["0", "-1", "two", "1e3", "1025"])
def test_a_bad_number_of_threads_is_named(setting, monkeypatch):
    monkeypatch.setenv("MESHIR_NUM_THREADS", setting)
    with pytest.raises(mi.Error, match="MESHIR_NUM_THREADS must be from 1 to 1024"):
        mi.jit(np.exp, mesh=Mesh(1))(np.ones(2))


V1 = "40 36 0:36 / /sys/fs/cgroup rw - cgroup cgroup rw,cpu,cpuacct"
V2 = "46 36 0:42 / /sys/fs/cgroup rw - cgroup2 cgroup2 rw"


@pytest.mark.parametrize(
    ("groups", "mount", "files", "cores"),
    [
        ("0::/a/b", V2, {"a/cpu.max": "250000 100000", "a/b/cpu.max": "max 100000"}, 2),
        ("0::/a", V2, {"cpu.max": "800000 100000", "a/cpu.max": "5000 100000"}, 1),
        ("0::/", V2, {"cpu.max": "max 100000"}, 2**63 - 1),
        (
            "3:cpuset:/x\n2:cpu,cpuacct:/",
            V1,
            {"cpu.cfs_quota_us": 300, "cpu.cfs_period_us": 100},
            3,
        ),
        ("2:cpu,cpuacct:/", V1, {"cpu.cfs_quota_us": -1, "cpu.cfs_period_us": 100}, 2**63 - 1),
    ],
)
def test_control_groups_limit_cores(tmp_path, groups, mount, files, cores):
    write_control_groups(tmp_path, groups, mount, files)
    assert read_core_quota(str(tmp_path)) == cores
