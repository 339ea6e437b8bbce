meshir_add_library(MeshPropagation
  CalleeCopies.cpp
  Propagate.cpp
  Search.cpp
  SubAxes.cpp

  PASSES
  LINK_LIBS
  MeshGraph
  MeshSolver
  MLIRPass
)
