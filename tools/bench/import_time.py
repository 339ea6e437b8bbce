"""The time that `import meshir` adds to the interpreter's start, beside JAX's."""

import functools
import subprocess
import sys

from _timing import alternate

if __name__ == "__main__":
    runs = [
        functools.partial(subprocess.check_call, [sys.executable, "-c", statement])
        for statement in ("pass", "import meshir", "import jax")
    ]
    start, *totals = alternate(*runs, rounds=7)
    ours, theirs = (total - start for total in totals)
    print(__doc__)
    print(f"meshir {ours:.3f} s   JAX {theirs:.3f} s   ratio {ours / theirs:.2f}")
