meshir_add_library(MeshAnalysis
  Cost.cpp
  CostModel.cpp
  Passes.cpp

  PASSES
  LINK_LIBS
  MeshDialect
  MLIRAnalysis
  MLIRLinalgDialect
  MLIRPass
)
