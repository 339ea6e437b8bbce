meshir_add_library(MeshReshard
  Empty.cpp

  LINK_LIBS
  MeshDialect
)
