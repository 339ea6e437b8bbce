meshir_add_library(MeshSimplify
  Passes.cpp

  PASSES
  LINK_LIBS
  MeshDialect
  MLIRPass
)
