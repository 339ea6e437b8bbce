# Parsing MLIR's headers is most of each file's compile time, so do it once.
file(CONFIGURE OUTPUT "${PROJECT_BINARY_DIR}/Precompiled.cpp" CONTENT "")
add_library(MeshirPrecompiled OBJECT "${PROJECT_BINARY_DIR}/Precompiled.cpp")
llvm_update_compile_flags(MeshirPrecompiled)
target_precompile_headers(MeshirPrecompiled PRIVATE cmake/Precompiled.h)

# Stands for every generated header.
add_custom_target(MeshIncGen)

# meshir_add_library(<name> <source>... [PASSES] [NO_MLIR]
#                    [DEPENDS <target>...] [LINK_LIBS <library>...])
#
# PASSES generates Passes.h.inc from the folder's Passes.td, with the function
# register<name>Passes. NO_MLIR is for code that includes nothing from MLIR.
function(meshir_add_library name)
  cmake_parse_arguments(ARG "PASSES;NO_MLIR" "" "DEPENDS;LINK_LIBS" ${ARGN})
  if(ARG_PASSES)
    set(LLVM_TARGET_DEFINITIONS Passes.td)
    mlir_tablegen(Passes.h.inc -gen-pass-decls -name ${name})
    add_public_tablegen_target(${name}PassesIncGen)
    list(APPEND ARG_DEPENDS ${name}PassesIncGen)
  endif()

  add_library(${name} STATIC ${ARG_UNPARSED_ARGUMENTS})
  llvm_update_compile_flags(${name})
  target_link_libraries(${name} PUBLIC ${ARG_LINK_LIBS})
  if(ARG_DEPENDS)
    add_dependencies(${name} ${ARG_DEPENDS})
    add_dependencies(MeshIncGen ${ARG_DEPENDS})
  endif()
  if(NOT ARG_NO_MLIR AND NOT CMAKE_DISABLE_PRECOMPILE_HEADERS)
    target_precompile_headers(${name} REUSE_FROM MeshirPrecompiled)
  endif()
  set_property(GLOBAL APPEND PROPERTY MESHIR_LIBRARIES ${name})
endfunction()
