#include "dialect/mesh/Encodings.h"

#include "dialect/mesh/Checks.h"
#include "mlir/IR/AttrTypeSubElements.h"
#include "mlir/Interfaces/FunctionInterfaces.h"

using namespace mlir;
using namespace mlir::mesh;

static MeshShardingAttr getEncoding(Type type) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  return tensor ? dyn_cast_if_present<MeshShardingAttr>(tensor.getEncoding())
                : nullptr;
}

/// Returns whether `module` has any encodings.
static FailureOr<bool> verifyEncodings(ModuleOp module) {
  SymbolTableCollection symbols;
  bool found = false;
  auto isValid = [&](Operation *op, Type type, Attribute declared = {}) {
    MeshShardingAttr encoding = getEncoding(type);
    if (!encoding)
      return true;
    found = true;
    if (declared && declared != encoding)
      return succeeded(emitError(op->getLoc())
                       << type << " contradicts its " << kShardingAttrName
                       << ' ' << declared);
    return succeeded(
        verifySharding(op, encoding, cast<RankedTensorType>(type), &symbols));
  };
  WalkResult result = module.walk<WalkOrder::PreOrder>([&](Operation *op) {
    bool valid = llvm::all_of(op->getResultTypes(),
                              [&](Type type) { return isValid(op, type); });
    if (auto function = dyn_cast<FunctionOpInterface>(op)) {
      for (auto [i, type] : llvm::enumerate(function.getArgumentTypes()))
        valid = valid &&
                isValid(op, type, function.getArgAttr(i, kShardingAttrName));
      for (auto [i, type] : llvm::enumerate(function.getResultTypes()))
        valid = valid &&
                isValid(op, type, function.getResultAttr(i, kShardingAttrName));
    }
    return WalkResult(success(valid));
  });
  if (result.wasInterrupted())
    return failure();
  return found;
}

LogicalResult mesh::convertShardingEncodings(ModuleOp module) {
  FailureOr<bool> found = verifyEncodings(module);
  if (failed(found) || !*found)
    return found;

  module.walk([](FunctionOpInterface function) {
    for (auto [index, type] : llvm::enumerate(function.getArgumentTypes()))
      if (MeshShardingAttr encoding = getEncoding(type))
        function.setArgAttr(index, kShardingAttrName, encoding);
    for (auto [index, type] : llvm::enumerate(function.getResultTypes()))
      if (MeshShardingAttr encoding = getEncoding(type))
        function.setResultAttr(index, kShardingAttrName, encoding);
  });

  auto strip = [](ShapedType type) -> ShapedType {
    return getEncoding(type) ? cast<RankedTensorType>(type).dropEncoding()
                             : type;
  };
  AttrTypeReplacer replacer;
  replacer.addReplacement([&](RankedTensorType type) { return strip(type); });
  replacer.addReplacement([&](DenseElementsAttr constant) {
    return constant.reshape(strip(constant.getType()));
  });
  replacer.recursivelyReplaceElementsIn(module, /*replaceAttrs=*/true,
                                        /*replaceLocs=*/false,
                                        /*replaceTypes=*/true);
  return success();
}
