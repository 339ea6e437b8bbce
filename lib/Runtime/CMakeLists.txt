meshir_add_library(MeshRuntime
  Empty.cpp

  NO_MLIR
)
