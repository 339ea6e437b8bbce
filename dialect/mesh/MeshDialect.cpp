#include "dialect/mesh/MeshDialect.h"

#include "dialect/mesh/MeshDialect.cpp.inc"

void mlir::mesh::MeshDialect::initialize() {}
