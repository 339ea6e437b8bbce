meshir_add_library(MeshBindShape
  BindShape.cpp

  PASSES
  LINK_LIBS
  MeshDialect
  MLIRPass
)
