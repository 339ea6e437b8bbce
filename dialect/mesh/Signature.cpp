#include "dialect/mesh/Signature.h"

#include "dialect/mesh/MeshDialect.h"

using namespace mlir;
using namespace mlir::mesh;

SmallVector<MeshShardingAttr> mesh::getShardings(FunctionOpInterface function) {
  SmallVector<MeshShardingAttr> shardings;
  for (unsigned index : llvm::seq(function.getNumArguments()))
    shardings.push_back(
        function.getArgAttrOfType<MeshShardingAttr>(index, kShardingAttrName));
  for (unsigned index : llvm::seq(function.getNumResults()))
    shardings.push_back(function.getResultAttrOfType<MeshShardingAttr>(
        index, kShardingAttrName));
  return shardings;
}

bool mesh::hasShardings(FunctionOpInterface function) {
  return llvm::any_of(getShardings(function), [](MeshShardingAttr sharding) {
    return sharding != nullptr;
  });
}
