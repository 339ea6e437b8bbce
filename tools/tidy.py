"""Runs clang-tidy on the C++ that differs from a revision: tidy.py REVISION.

A changed header is read through the source file of the same name.
"""

import json
import os
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


def changed_commands(revision: str) -> list[dict[str, str]]:
    diff = ["git", "diff", "-z", "--name-only", revision, "--", "*.cpp", "*.h"]
    names = subprocess.check_output(diff, cwd=ROOT, text=True).split("\0")[:-1]
    changed = {(ROOT / name).with_suffix(".cpp") for name in names}
    commands = json.loads((ROOT / "build/compile_commands.json").read_text(encoding="utf-8"))
    return list({c["file"]: c for c in commands if Path(c["file"]) in changed}.values())


def is_tidy(entry: dict[str, str]) -> bool:
    flags = shlex.split(entry["command"])[1:]
    # clang-tidy cannot load g++'s precompiled header, and would parse all of it for each file.
    for option in {"-include", "-o", "-c"}.intersection(flags):
        position = flags.index(option)
        del flags[position : position + 2]
    return subprocess.call(["clang-tidy", "--quiet", entry["file"], "--", *flags]) == 0


if __name__ == "__main__":
    sources = changed_commands(sys.argv[1])
    print(f"clang-tidy: {len(sources)} changed files", flush=True)
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        sys.exit(not all(list(pool.map(is_tidy, sources))))
