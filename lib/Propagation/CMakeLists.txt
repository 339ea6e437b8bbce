meshir_add_library(MeshPropagation
  CalleeCopies.cpp
  PairwiseProblem.cpp
  Propagate.cpp
  Search.cpp
  SubAxes.cpp

  PASSES
  LINK_LIBS
  MeshGraph
  MLIRPass
)
