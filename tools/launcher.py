#!/usr/bin/env python
"""Becomes the native tool of this script's name, which lives in the package beside its libraries.

A console script would import the package first, and that takes longer than most runs of the tool.
"""

import os
import sys
from importlib.util import find_spec

package = os.path.dirname(find_spec("meshir").origin)
name = os.path.basename(os.path.realpath(__file__))
os.execv(os.path.join(package, "mlir", "_mlir_libs", name), sys.argv)
