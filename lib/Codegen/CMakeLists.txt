meshir_add_library(MeshCodegen
  Passes.cpp

  PASSES
  LINK_LIBS
  MeshDialect
  MLIRPass
)
