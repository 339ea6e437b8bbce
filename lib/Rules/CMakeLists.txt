meshir_add_library(MeshRules
  Empty.cpp

  LINK_LIBS
  MeshDialect
)
