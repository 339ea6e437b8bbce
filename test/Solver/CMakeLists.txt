add_executable(mesh-solver-test SolverTest.cpp)
llvm_update_compile_flags(mesh-solver-test)
target_link_libraries(mesh-solver-test PRIVATE MeshSolver)
set_target_properties(mesh-solver-test PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
