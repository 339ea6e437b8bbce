set(LLVM_TARGET_DEFINITIONS MeshOps.td)
mlir_tablegen(MeshDialect.h.inc -gen-dialect-decls -dialect=mesh)
mlir_tablegen(MeshDialect.cpp.inc -gen-dialect-defs -dialect=mesh)
add_public_tablegen_target(MeshDialectIncGen)

meshir_add_library(MeshDialect
  MeshDialect.cpp

  DEPENDS
  MeshDialectIncGen

  LINK_LIBS
  MLIRIR
)
