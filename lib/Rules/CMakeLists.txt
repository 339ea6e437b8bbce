set(LLVM_TARGET_DEFINITIONS FactorRuleInterface.td)
mlir_tablegen(FactorRuleInterface.h.inc -gen-op-interface-decls)
mlir_tablegen(FactorRuleInterface.cpp.inc -gen-op-interface-defs)
add_public_tablegen_target(MeshFactorRuleInterfaceIncGen)

meshir_add_library(MeshRules
  FactorRule.cpp
  LinalgRules.cpp
  ReshapeRules.cpp
  Rules.cpp
  SliceRules.cpp

  DEPENDS
  MeshFactorRuleInterfaceIncGen

  LINK_LIBS
  MeshAnalysis
  MeshDialect
  MeshReshard
  MLIRControlFlowDialect
  MLIRLinalgDialect
)
