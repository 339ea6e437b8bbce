# Our addition to meshir.mlir.

declare_mlir_dialect_python_bindings(
  ADD_TO_PARENT MeshirPythonSources
  ROOT_DIR "${CMAKE_CURRENT_SOURCE_DIR}"
  TD_FILE dialects/MeshOps.td
  SOURCES dialects/mesh.py
  DIALECT_NAME mesh)
