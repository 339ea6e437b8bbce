"""Runs meshir's solver on an instance of the ASPLOS 2025 contest on operator parallelism (IOPDDL).

The last line of the output is the chosen strategy of each node, as a JSON list.
"""

import time

STARTED = time.monotonic()

# ruff: noqa: E402 (importing counts against the time)
import argparse
import gzip
import json
import math
import re
import sys
import zlib
from pathlib import Path
from typing import Any

import numpy as np

from meshir.mlir._mlir_libs import _meshir

FORBIDDEN = 1e17  # The format has no infinity, and writes about 1e18 for it.
NUMBERS = re.compile(rb"\[([^\[\]{}\"]*)\]")


def read(path: Path) -> tuple[dict[str, Any], list[np.ndarray]]:
    """The problem, with each list of numbers replaced by its place among the distinct ones.

    A deep model repeats a few matrices, so this is many times faster than parsing them all.
    """
    text = path.read_bytes()
    if text.startswith(b"\x1f\x8b"):
        text = gzip.decompress(text)
    places: dict[bytes, bytes] = {}

    def place(match: re.Match[bytes]) -> bytes:
        return places.setdefault(match[1], b"%d" % len(places)) if match[1].strip() else b"[]"

    problem = json.loads(NUMBERS.sub(place, text))["problem"]
    return problem, [np.fromstring(numbers, sep=",") for numbers in places]


def solve(path: Path, deadline: float) -> tuple[list[int], float, float, float]:
    """The strategies, their cost, their peak and the limit."""
    problem, lists = read(path)
    nodes, edges = problem["nodes"], problem["edges"]
    limit = problem.get("usage_limit", math.inf)
    for place in {*nodes["costs"], *edges["costs"]}:
        lists[place][lists[place] >= FORBIDDEN] = math.inf

    def pairs(places: list[int]) -> list[tuple[int, int]]:
        return [(int(a), int(b)) for a, b in (lists[place].tolist() for place in places)]

    variables = zip(nodes["costs"], nodes["usages"], pairs(nodes["intervals"]), strict=True)
    links = zip(pairs(edges["nodes"]), edges["costs"], strict=True)
    variables, links = list(variables), list(links)
    found = _meshir.solve_budgeted(lists, variables, links, limit, deadline - time.monotonic())
    return *found, limit


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path, nargs="?", help="an instance, as .json or .json.gz")
    parser.add_argument("--seconds", type=float, default=60, help="in all, reading included")
    options = parser.parse_args()
    if options.file is None:
        print("Give this one an instance from https://github.com/google/iopddl.")
        return

    # Python's own start and end, and the solver's last step, come out of the time too.
    deadline = STARTED + 0.97 * options.seconds - 0.5
    try:
        strategies, cost, peak, limit = solve(options.file, deadline)
    except KeyError as error:
        sys.exit(f"{options.file}: there is no field {error}")
    except (OSError, EOFError, OverflowError, TypeError, ValueError, zlib.error) as error:
        sys.exit(f"cannot read {options.file} as an instance: {str(error).splitlines()[0]}")
    print(f"cost {cost:,.0f}, peak {peak:,.0f} of {limit:,.0f}, {time.monotonic() - STARTED:.1f} s")
    print(json.dumps(strategies))


if __name__ == "__main__":
    main()
