meshir_add_library(MeshMatmul
  CollapseMatmul.cpp
  CollapseVectorContraction.cpp
  LoopGroups.cpp
  RaiseContraction.cpp

  PASSES
  LINK_LIBS
  MeshDialect
  MLIRControlFlowDialect
  MLIRLinalgDialect
  MLIRPass
  MLIRTensorDialect
  MLIRVectorDialect
)
