meshir_add_library(MeshPropagation
  Passes.cpp

  PASSES
  LINK_LIBS
  MeshDialect
  MLIRPass
)
