meshir_add_library(MeshCost
  Memory.cpp
  Objective.cpp
  ProgramCost.cpp
  Traffic.cpp
  Trips.cpp

  LINK_LIBS
  MeshRules
  MLIRAnalysis
  MLIRLinalgDialect
  MLIRTensorDialect
)
