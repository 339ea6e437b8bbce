add_executable(mesh-runtime-stress Stress.cpp)
llvm_update_compile_flags(mesh-runtime-stress)
target_link_libraries(mesh-runtime-stress PRIVATE MeshRuntime)
set_target_properties(mesh-runtime-stress PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
