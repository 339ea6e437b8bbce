"""Every writer gives a file all of its new contents, or leaves the old ones."""

import os
import resource
import stat
import subprocess
import sys
from pathlib import Path

import pytest

PROGRAM = f"""func.func @f() -> tensor<300xi64> {{
  %0 = arith.constant dense<{list(range(300))}> : tensor<300xi64>
  return %0 : tensor<300xi64>
}}"""
SAVE = "import sys, meshir; meshir.Program.load('p.mlir').save(sys.argv[1])"
WRITERS = {
    "mesh-opt": ["mesh-opt", "p.mlir", "-o"],
    "mesh-run": [sys.executable, "-m", "meshir._cli.run", "p.mlir", "--output"],
    "save": [sys.executable, "-c", SAVE],
}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("p.mlir").write_text(PROGRAM)


@pytest.fixture(params=WRITERS)
def write(request):
    def write(path, **options):
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "timeout": 60} | options
        return subprocess.run([*WRITERS[request.param], path], **options)

    return write


def test_a_write_that_fails_changes_nothing(write):
    Path("old").write_text("old")
    for name in ("old", "new"):
        job = write(name, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (99, 99)))
        assert job.returncode == 1 and b"File too large" in job.stderr
    assert Path("old").read_text() == "old" and sorted(os.listdir()) == ["old", "p.mlir"]


def test_links_and_modes_survive(write):
    Path("100%").mkdir()
    target, link = Path("100%/target"), Path("100%/link")
    link.symlink_to("target")
    assert write(link, umask=0o027).returncode == 0
    assert stat.S_IMODE(target.stat().st_mode) == 0o640
    contents = target.read_bytes()
    target.write_text("old")
    target.chmod(0o604)
    assert write(link).returncode == 0
    assert link.is_symlink() and target.read_bytes() == contents
    assert stat.S_IMODE(target.stat().st_mode) == 0o604


def test_devices_pipes_and_open_files_are_written_in_place(write):
    assert write(os.devnull).returncode == 0 and Path(os.devnull).is_char_device()
    os.mkfifo("pipe")
    reader = os.open("pipe", os.O_RDONLY | os.O_NONBLOCK)
    assert write("pipe").returncode == 0
    contents = os.read(reader, 1 << 16)
    os.close(reader)
    with open("held", "w+b") as held:
        assert write(f"/dev/fd/{held.fileno()}", pass_fds=[held.fileno()]).returncode == 0
        assert held.read() == contents != b""


@pytest.mark.parametrize("tool", ["mesh-opt", "mesh-run"])
def test_a_full_standard_output_is_an_error(tool):
    with open("/dev/full", "w") as full:
        job = subprocess.run(WRITERS[tool][:-1], stdout=full, stderr=subprocess.PIPE, text=True)
    assert job.returncode == 1 and job.stderr.count("\n") == 1
    assert "No space left on device" in job.stderr
