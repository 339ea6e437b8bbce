# ruff: noqa: F821 (lit defines `config`)
import os
import shutil

import lit.formats

config.name = "meshir"
config.test_format = lit.formats.ShTest()
config.suffixes = [".mlir"]
config.excludes = ["Inputs", "python"]
config.test_source_root = os.path.dirname(__file__)
config.environment["PATH"] = os.pathsep.join([*config.tool_dirs, os.environ["PATH"]])

# LLVM's own FileCheck is not part of every MLIR installation.
if not shutil.which("FileCheck", path=config.environment["PATH"]):
    config.substitutions.append(("FileCheck", "filecheck"))
