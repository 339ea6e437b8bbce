meshir_add_library(MeshMatmul
  Passes.cpp

  PASSES
  LINK_LIBS
  MeshDialect
  MLIRPass
)
