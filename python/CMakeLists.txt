# Assembles the package in <build>/python/meshir, with upstream's bindings
# embedded as meshir.mlir.

include(MLIRDetectPythonEnv)
mlir_configure_python_dev_packages()
include(AddMLIRPython)
include(MeshirKeepModulesAlive)
meshir_keep_modules_alive()

set(MLIR_BINDINGS_PYTHON_NB_DOMAIN meshir)
add_compile_definitions(MLIR_PYTHON_PACKAGE_PREFIX=meshir.mlir.)
set(package_dir "${CMAKE_CURRENT_BINARY_DIR}/meshir")
set(libs_dir meshir/mlir/_mlir_libs)

declare_mlir_python_sources(MeshirPythonSources)
add_subdirectory(meshir/mlir mesh-bindings)

file(GLOB bindings CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" bindings/*.cpp)
list(REMOVE_ITEM bindings bindings/NanobindWrappers.cpp bindings/SiteInitialize.cpp)
declare_mlir_python_extension(MeshirPythonSources.Native
  MODULE_NAME _meshir
  ADD_TO_PARENT MeshirPythonSources
  SOURCES ${bindings}
  PRIVATE_LINK_LIBS LLVMSupport
  # Upstream's core module calls into MLIRCAPITransforms without declaring it.
  EMBED_CAPI_LINK_LIBS MeshCAPI MLIRCAPITransforms)
declare_mlir_python_extension(MeshirPythonSources.SiteInitialize
  MODULE_NAME _site_initialize_0
  ADD_TO_PARENT MeshirPythonSources
  SOURCES bindings/SiteInitialize.cpp
  PRIVATE_LINK_LIBS LLVMSupport)

set(sources affine arith builtin cf complex func linalg math scf tensor)
list(TRANSFORM sources PREPEND MLIRPythonSources.Dialects.)
list(APPEND sources MLIRPythonSources.Core MeshirPythonSources)

add_mlir_python_common_capi_library(MeshirPythonCAPI
  INSTALL_COMPONENT python
  INSTALL_DESTINATION ${libs_dir}
  OUTPUT_DIRECTORY "${package_dir}/mlir/_mlir_libs"
  DECLARED_SOURCES ${sources})
# Exporting only the C API lets the linker drop unused code, and speeds up import.
target_link_options(MeshirPythonCAPI PRIVATE "LINKER:--exclude-libs,ALL" "LINKER:--gc-sections")
# The compile cache tells builds apart by this.
target_link_options(MeshirPythonCAPI PRIVATE "LINKER:--build-id")

add_mlir_python_modules(python
  ROOT_PREFIX "${package_dir}/mlir"
  INSTALL_PREFIX meshir/mlir
  DECLARED_SOURCES ${sources}
  COMMON_CAPI_LINK_LIBS MeshirPythonCAPI)
install(IMPORTED_RUNTIME_ARTIFACTS LLVM LIBRARY DESTINATION ${libs_dir} COMPONENT python)

set(nanobind nanobind-${MLIR_BINDINGS_PYTHON_NB_DOMAIN})
target_sources(${nanobind} PRIVATE bindings/NanobindWrappers.cpp)
foreach(function PyImport_Import PyImport_ImportModule PyObject_GetAttr PyObject_GetAttrString
                 PyObject_Vectorcall PyObject_VectorcallMethod)
  target_link_options(${nanobind} PRIVATE "LINKER:--wrap=${function}")
endforeach()

set(stubs "${package_dir}/mlir/_mlir_libs")
add_custom_command(
  OUTPUT "${stubs}/_meshir.pyi"
  COMMAND Python::Interpreter "${PROJECT_SOURCE_DIR}/tools/stubs.py" "${package_dir}"
  DEPENDS python "${PROJECT_SOURCE_DIR}/tools/stubs.py" ${bindings}
  COMMENT "Writing type stubs")
add_custom_target(MeshirStubs ALL DEPENDS "${stubs}/_meshir.pyi")
install(FILES "${stubs}/_meshir.pyi" DESTINATION ${libs_dir} COMPONENT python)
install(DIRECTORY "${stubs}/_mlir" DESTINATION ${libs_dir} COMPONENT python)

# The package tries bytecode out with the mesh-opt beside its libraries.
file(MAKE_DIRECTORY "${stubs}")
file(CREATE_LINK ../../../../bin/mesh-opt "${stubs}/mesh-opt" SYMBOLIC)

# Links, so that an edit to the Python source needs no build.
file(GLOB links "${package_dir}/*")
foreach(link IN LISTS links)
  if(NOT EXISTS "${link}")
    file(REMOVE "${link}")
  endif()
endforeach()
file(GLOB modules CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}/meshir" meshir/*)
list(REMOVE_ITEM modules mlir __pycache__)
foreach(module IN LISTS modules)
  file(CREATE_LINK "${CMAKE_CURRENT_SOURCE_DIR}/meshir/${module}" "${package_dir}/${module}" SYMBOLIC)
endforeach()
install(DIRECTORY meshir DESTINATION . COMPONENT python
  PATTERN mlir EXCLUDE
  PATTERN __pycache__ EXCLUDE)
