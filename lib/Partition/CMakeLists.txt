meshir_add_library(MeshPartition
  Passes.cpp

  PASSES
  LINK_LIBS
  MeshDialect
  MLIRPass
)
