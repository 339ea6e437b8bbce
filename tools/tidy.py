"""Runs clang-tidy on the C++ that differs from a revision: tidy.py REVISION.

A changed header is read through the source file of the same name.

Nine tenths of a file's time go to MLIR's headers. A precompiled header does not help, since the
checks walk all of it. So a large change is read as one translation unit for each CMake target.
"""

import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]

# Up to this many files are each read alone, which also shows an include that one lacks.
MAX_ALONE = 16

USING_DECLARATION = re.compile(r"^using [\w:]+;", re.MULTILINE)
COMPILER_ERROR = re.compile(r"^(.+?):\d+:\d+: error: .*\[clang-diagnostic-", re.MULTILINE)

Flags = tuple[str, ...]


def changed_commands(revision: str) -> list[dict[str, str]]:
    diff = ["git", "diff", "-z", "--name-only", revision, "--", "*.cpp", "*.h"]
    names = subprocess.check_output(diff, cwd=ROOT, text=True).split("\0")[:-1]
    changed = {(ROOT / name).with_suffix(".cpp") for name in names}
    commands = json.loads((ROOT / "build/compile_commands.json").read_text(encoding="utf-8"))
    return list({c["file"]: c for c in commands if Path(c["file"]) in changed}.values())


def flags_of(command: str) -> Flags:
    flags = shlex.split(command)[1:]
    # clang-tidy cannot load g++'s precompiled header, and would parse all of it for each file.
    for option in {"-include", "-o", "-c"}.intersection(flags):
        position = flags.index(option)
        del flags[position : position + 2]
    return tuple(flags)


def make_units(commands: list[dict[str, str]]) -> list[tuple[list[str], Flags]]:
    """The files to read together, and their flags. The longest come first."""
    units = defaultdict(list)
    for entry in commands:
        file, target = entry["file"], entry["output"].partition(".dir/")[0]
        # misc-unused-using-decls looks only at the main file.
        has_using = USING_DECLARATION.search(Path(file).read_text(encoding="utf-8"))
        is_alone = has_using or len(commands) <= MAX_ALONE
        units[file if is_alone else target, flags_of(entry["command"])].append(file)
    return sorted(((files, key[1]) for key, files in units.items()), key=lambda u: -len(u[0]))


def run_clang_tidy(files: list[str], flags: Flags) -> subprocess.CompletedProcess[str]:
    with tempfile.NamedTemporaryFile("w", encoding="utf-8", suffix=".cpp") as unit:
        unit.writelines(f'#include "{file}"\n' for file in files)
        unit.flush()
        main = files[0] if len(files) == 1 else unit.name
        command = ["clang-tidy", "--quiet", f"--config-file={ROOT}/.clang-tidy", main, "--", *flags]
        return subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)


def is_tidy(files: list[str], flags: Flags) -> bool:
    done = run_clang_tidy(files, flags)
    blamed = COMPILER_ERROR.findall(done.stdout)
    if len(files) == 1 or not blamed:
        print(done.stdout, end="", flush=True)
        return done.returncode == 0
    # Two files may each have a private name of the same spelling. Those are read apart.
    apart = [file for file in files[1:] if file in blamed] or files[len(files) // 2 :]
    rest = [file for file in files if file not in apart]
    return all([is_tidy(rest, flags), is_tidy(apart, flags)])


if __name__ == "__main__":
    sources = changed_commands(sys.argv[1])
    print(f"clang-tidy: {len(sources)} changed files", flush=True)
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        sys.exit(not all(list(pool.map(lambda unit: is_tidy(*unit), make_units(sources)))))
