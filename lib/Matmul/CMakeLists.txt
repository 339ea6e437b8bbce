meshir_add_library(MeshMatmul
  CollapseMatmul.cpp
  RaiseContraction.cpp

  PASSES
  LINK_LIBS
  MeshDialect
  MLIRControlFlowDialect
  MLIRLinalgDialect
  MLIRPass
  MLIRTensorDialect
)
