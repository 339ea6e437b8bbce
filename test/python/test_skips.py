"""CI fails on a test that does not run, and a user's run does not."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

TESTS = Path(__file__).parents[1]


def passes(command, no_skips):
    environment = os.environ | {"MESHIR_NO_SKIPS": "1" * no_skips}
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0 or "MESHIR_NO_SKIPS is set" in done.stdout, done
    return done.returncode == 0


@pytest.mark.parametrize(
    ("source", "is_skip"),
    [
        ("pytest.importorskip('absent')", True),
        ("@pytest.mark.skip\ndef test(): pass", True),
        ("@pytest.mark.xfail\ndef test(): assert False", False),
    ],
)
def test_pytest(tmp_path, source, is_skip):
    shutil.copy(TESTS / "python/conftest.py", tmp_path)
    (tmp_path / "test_it.py").write_text(f"import pytest\n{source}\n")
    (tmp_path / "test_other.py").write_text("def test(): pass\n")
    command = [sys.executable, "-m", "pytest", tmp_path]
    assert passes(command, no_skips=False)
    assert passes(command, no_skips=True) != is_skip


def test_lit(tmp_path):
    (tmp_path / "lit.cfg.py").write_text(
        "config.tool_dirs = []\n"
        f"lit_config.load_config(config, {str(TESTS / 'lit.cfg.py')!r})\n"
        f"config.test_source_root = config.test_exec_root = {str(tmp_path)!r}\n"
    )
    (tmp_path / "runs.mlir").write_text("// RUN: true\n")
    (tmp_path / "unsupported.mlir").write_text("// REQUIRES: absent\n// RUN: true\n")
    assert passes(["lit", "-v", tmp_path], no_skips=False)
    assert not passes(["lit", "-v", tmp_path], no_skips=True)
