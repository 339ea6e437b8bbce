"""Runs clang-tidy on the C++ that differs from a revision: tidy.py REVISION.

A changed header is read through the source file of the same name.
"""

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


def changed_sources(revision: str) -> list[Path]:
    diff = ["git", "diff", "-z", "--name-only", revision, "--", "*.cpp", "*.h"]
    names = subprocess.check_output(diff, cwd=ROOT, text=True).split("\0")[:-1]
    commands = json.loads((ROOT / "build/compile_commands.json").read_text(encoding="utf-8"))
    compiled = {Path(command["file"]) for command in commands}
    return sorted(compiled & {(ROOT / name).with_suffix(".cpp") for name in names})


def is_tidy(source: Path) -> bool:
    return subprocess.call(["clang-tidy", "--quiet", "-p", ROOT / "build", source]) == 0


if __name__ == "__main__":
    sources = changed_sources(sys.argv[1])
    print(f"clang-tidy: {len(sources)} changed files", flush=True)
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        sys.exit(not all(list(pool.map(is_tidy, sources))))
