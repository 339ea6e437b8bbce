cmake_minimum_required(VERSION 3.24)
project(toy LANGUAGES C CXX)

set(CMAKE_CXX_STANDARD 17)

# This also finds the MLIR that meshir was built with.
find_package(Meshir 0.1 REQUIRED CONFIG)
list(APPEND CMAKE_MODULE_PATH "${MLIR_CMAKE_DIR}" "${LLVM_CMAKE_DIR}")
include(TableGen)
include(AddLLVM)
include(AddMLIR)
include_directories(SYSTEM ${LLVM_INCLUDE_DIRS} ${MLIR_INCLUDE_DIRS} ${MESHIR_INCLUDE_DIRS}
                    "${PROJECT_BINARY_DIR}")

set(LLVM_TARGET_DEFINITIONS Toy.td)
mlir_tablegen(ToyDialect.h.inc -gen-dialect-decls)
mlir_tablegen(ToyDialect.cpp.inc -gen-dialect-defs)
mlir_tablegen(ToyOps.h.inc -gen-op-decls)
mlir_tablegen(ToyOps.cpp.inc -gen-op-defs)
add_public_tablegen_target(ToyIncGen)

add_executable(toy-opt toy-opt.cpp)
add_dependencies(toy-opt ToyIncGen)
llvm_update_compile_flags(toy-opt)
target_link_libraries(toy-opt PRIVATE MeshPipelines MeshRules MLIROptLib)
