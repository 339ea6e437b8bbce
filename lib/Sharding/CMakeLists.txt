meshir_add_library(MeshSharding
  Axes.cpp
  Layout.cpp
  MeshContext.cpp

  LINK_LIBS
  MeshDialect
)
