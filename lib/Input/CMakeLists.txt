meshir_add_library(MeshInput
  Nesting.cpp
  Output.cpp
  Source.cpp
  Trial.cpp
  Verification.cpp

  LINK_LIBS
  MeshDialect
  MLIRBytecodeReader
  MLIRParser
)
