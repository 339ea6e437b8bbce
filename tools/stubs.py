"""Writes type stubs beside the native modules of the package that the argument names."""

import sys
import types
from pathlib import Path

from nanobind import stubgen

root = Path(sys.argv[1])
libraries = root / "mlir" / "_mlir_libs"

# The package's own __init__ may import what a build environment lacks.
package = sys.modules["meshir"] = types.ModuleType("meshir")
package.__path__ = [str(root)]

for name, flags in (("_mlir", ["--recursive"]), ("_meshir", [])):
    module = f"meshir.mlir._mlir_libs.{name}"
    stubgen.main(["--quiet", "--module", module, "--output-dir", str(libraries), *flags])

# Upstream's signatures use these names bare.
stub = libraries / "_meshir.pyi"
stub.write_text(f"from meshir.mlir.ir import Context, TypeID\n{stub.read_text()}")
