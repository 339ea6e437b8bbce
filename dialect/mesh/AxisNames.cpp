#include "dialect/mesh/AxisNames.h"

#include "dialect/mesh/MeshDialect.h"
#include "mlir/IR/Builders.h"

using namespace mlir;
using namespace mlir::mesh;

AxisNames &AxisNames::get(MLIRContext *context) {
  return *context->getLoadedDialect<MeshDialect>()
              ->getRegisteredInterface<AxisNames>();
}

void AxisNames::declare(StringAttr cluster, ArrayAttr names) {
  std::lock_guard<std::mutex> lock(mutex);
  namesByCluster[cluster] = names;
}

ParseResult AxisNames::parseAxis(AsmParser &parser, FlatSymbolRefAttr cluster,
                                 int16_t &axis) {
  SMLoc loc = parser.getCurrentLocation();
  std::string name;
  if (failed(parser.parseOptionalString(&name)))
    return parser.parseInteger(axis);

  std::lock_guard<std::mutex> lock(mutex);
  auto declared = namesByCluster.find(cluster.getAttr());
  if (declared == namesByCluster.end())
    return parser.emitError(loc)
           << "axis \"" << name << "\" is named before mesh.cluster " << cluster
           << " is declared; move the cluster up, or give the axis's number";
  ArrayAttr names = declared->second;
  if (!names)
    return parser.emitError(loc) << "mesh " << cluster << " has no axis \""
                                 << name << "\", since it has no `names`";
  const auto *found =
      llvm::find(names, parser.getBuilder().getStringAttr(name));
  if (found == names.end())
    return parser.emitError(loc) << "mesh " << cluster << " has no axis \""
                                 << name << "\"; its axes are " << names;
  axis = static_cast<int16_t>(found - names.begin());
  return success();
}
