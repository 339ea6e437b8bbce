"""Runs the benchmarks that are named, or all of them: python tools/bench [NAME...]."""

import os
import subprocess
import sys
from pathlib import Path

scripts = {path.stem: path for path in sorted(Path(__file__).parent.glob("[!_]*.py"))}
names = sys.argv[1:] or list(scripts)
if unknown := [name for name in names if name not in scripts]:
    sys.exit(f"no benchmark {unknown[0]}; there are {', '.join(scripts)}")

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")  # XLA warns of each plan that it finds poor.

# A process each, since JAX and OpenBLAS read their settings once.
failed = []
for name in names:
    print(f"\n== {name} ==", flush=True)
    if subprocess.call([sys.executable, scripts[name]]):
        failed.append(name)
sys.exit(f"failed: {', '.join(failed)}" if failed else 0)
