"""The references that are generated from TableGen."""

import re
import subprocess
import sys
from pathlib import Path

import meshir as mi

ROOT = Path(__file__).parents[2]


def test_the_references_are_current():
    subprocess.run([sys.executable, ROOT / "tools/references.py", "--check"], check=True)


def test_each_example_of_an_op_is_valid():
    examples = re.findall(r"```mlir\n(%.*?)```", (ROOT / "docs/dialect.md").read_text(), re.DOTALL)
    assert len(examples) > 15
    types = {"x": "4x3", "a": "2x3x4", "b": "2x4x5", "acc": "3x2x5"}
    arguments = [f"%{name}: tensor<{shape}xf32>" for name, shape in types.items()]
    for example in examples:
        defined = example.partition("=")[0]
        indices = [f"%{name}: index" for name in ("i", "size") if f"%{name}" not in defined]
        mi.Program.parse(
            "mesh.cluster @m(shape = 2x3)\n"
            f"func.func @f({', '.join(arguments + indices)}) {{\n{example}return\n}}"
        )
