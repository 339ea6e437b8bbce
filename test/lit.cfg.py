# ruff: noqa: F821 (lit defines `config`)
import os
import shutil
import sys

import lit.formats

config.name = "meshir"
config.test_format = lit.formats.ShTest()
config.suffixes = [".mlir"]
config.excludes = ["Inputs", "python"]
config.test_source_root = os.path.dirname(__file__)
config.environment["PATH"] = os.pathsep.join([*config.tool_dirs, os.environ["PATH"]])

if os.environ.get("MESHIR_NO_SKIPS"):
    # lit pickles the format for its workers, so its class must be in a module.
    sys.path.append(config.test_source_root)
    from lit_formats import UnskippableShTest

    config.test_format = UnskippableShTest()

# LLVM's own FileCheck is not part of every MLIR installation.
if not shutil.which("FileCheck", path=config.environment["PATH"]):
    config.substitutions.append(("FileCheck", "filecheck"))
