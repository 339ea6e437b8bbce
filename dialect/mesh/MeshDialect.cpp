#include "dialect/mesh/MeshDialect.h"

#include "dialect/mesh/AxisNames.h"
#include "dialect/mesh/MeshOps.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Transforms/InliningUtils.h"

using namespace mlir;
using namespace mlir::mesh;

#include "dialect/mesh/MeshDialect.cpp.inc"

namespace {
struct MeshInliner final : DialectInlinerInterface {
  using DialectInlinerInterface::DialectInlinerInterface;

  bool isLegalToInline(Operation *, Region *, bool, IRMapping &) const final {
    return true;
  }
  /// A manual region has one block.
  bool isLegalToInline(Region *, Region *callee, bool,
                       IRMapping &) const final {
    return callee->hasOneBlock();
  }
};
} // namespace

void MeshDialect::initialize() {
  addOperations<
#define GET_OP_LIST
#include "dialect/mesh/MeshOps.cpp.inc"
      >();
  registerAttributes();
  registerBytecodeInterface();
  addInterfaces<AxisNames, MeshInliner>();
}

Operation *MeshDialect::materializeConstant(OpBuilder &builder, Attribute value,
                                            Type type, Location loc) {
  return arith::ConstantOp::materialize(builder, value, type, loc);
}
