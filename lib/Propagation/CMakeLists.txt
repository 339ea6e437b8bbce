meshir_add_library(MeshPropagation
  CalleeCopies.cpp
  PairwiseProblem.cpp
  Propagate.cpp
  Search.cpp

  PASSES
  LINK_LIBS
  MeshGraph
  MLIRPass
)
