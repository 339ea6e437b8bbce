meshir_add_library(MeshSimplify
  CollectivePatterns.cpp
  LowerProcessIndex.cpp
  ReductionPatterns.cpp
  Simplify.cpp
  UnitDimPatterns.cpp
  UnitReshape.cpp

  PASSES
  LINK_LIBS
  MeshAnalysis
  MeshDialect
  MLIRAffineDialect
  MLIRLinalgDialect
  MLIRPass
  MLIRTensorDialect
  MLIRTransforms
)
