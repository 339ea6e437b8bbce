meshir_add_library(MeshAnalysis
  Passes.cpp

  PASSES
  LINK_LIBS
  MeshDialect
  MLIRPass
)
