"""The time that an import adds to the interpreter's start, beside JAX's."""

import functools
import subprocess
import sys

from _timing import alternate

STATEMENTS = ["import meshir", "from meshir import jit"]

if __name__ == "__main__":
    start, theirs, *ours = alternate(
        *[
            functools.partial(subprocess.check_call, [sys.executable, "-c", statement])
            for statement in ["pass", "import jax", *STATEMENTS]
        ],
        rounds=7,
    )
    print(__doc__)
    for statement, seconds in zip(STATEMENTS, ours, strict=True):
        print(
            f"{statement:24} {seconds - start:.3f} s   JAX {theirs - start:.3f} s   "
            f"ratio {(seconds - start) / (theirs - start):.2f}"
        )
