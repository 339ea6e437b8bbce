#include "lib/Partition/Localize.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/Matchers.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::mesh;

bool mesh::isSafeOnPadding(Operation *op) {
  // These claim to be pure, but trap on some operands.
  if (isa<tensor::ExtractOp, math::IPowIOp>(op))
    return false;
  if (isa<arith::DivSIOp, arith::DivUIOp, arith::RemSIOp, arith::RemUIOp,
          arith::CeilDivSIOp, arith::CeilDivUIOp, arith::FloorDivSIOp>(op)) {
    APInt divisor;
    return matchPattern(op->getOperand(1), m_ConstantInt(&divisor)) &&
           divisor.isStrictlyPositive();
  }
  return op->getNumRegions() == 0 && isPure(op);
}

/// Keeps an integer op on whole tensors from dividing by padding.
static void maskElementwise(Operation *op, Share &share) {
  auto factors =
      llvm::to_vector(llvm::seq<unsigned>(share.getRule().factors.size()));
  unsigned port = 0;
  for (OpOperand &operand : op->getOpOperands()) {
    auto type = dyn_cast<RankedTensorType>(operand.get().getType());
    if (!type)
      continue;
    if (type.getElementType().isIntOrIndex())
      operand.set(share.mask(operand.get(), port, factors,
                             share.builder.getOneAttr(type.getElementType())));
    ++port;
  }
}

static void localizeShape(tensor::ExpandShapeOp op, RankedTensorType type) {
  SmallVector<int64_t> shape(op.getStaticOutputShape());
  for (auto [size, local] : llvm::zip_equal(shape, type.getShape()))
    if (ShapedType::isStatic(size) && ShapedType::isStatic(local))
      size = local;
  op.setStaticOutputShape(shape);
}

static void localizeShape(tensor::ReshapeOp op, RankedTensorType type,
                          ImplicitLocOpBuilder &b) {
  op.getShapeMutable().assign(
      arith::ConstantOp::create(b, b.getIndexTensorAttr(type.getShape())));
}

SmallVector<Value> mesh::localize(Operation *op, Share &share) {
  unsigned firstResult = share.getRule().operands.size();
  Value replacement;
  TypeSwitch<Operation *>(op)
      .Case([&](FactorRuleOpInterface) {})
      .Case([&](linalg::LinalgOp linalg) { op = localizeBody(linalg, share); })
      .Case([&](MatmulOp) { maskContraction(op, share); })
      .Case<tensor::ConcatOp, tensor::ExtractOp, tensor::ExtractSliceOp,
            tensor::InsertOp, tensor::InsertSliceOp, tensor::PadOp>(
          [&](auto slice) { replacement = localizeSlice(slice, share); })
      .Case([&](tensor::ExpandShapeOp expand) {
        localizeShape(expand, share.getLocalType(firstResult));
      })
      .Case([&](tensor::ReshapeOp reshape) {
        localizeShape(reshape, share.getLocalType(firstResult), share.builder);
      })
      .Case([&](arith::ConstantOp constant) {
        constant.setValueAttr(cast<SplatElementsAttr>(constant.getValue())
                                  .resizeSplat(share.getLocalType(0)));
      })
      .Default([&](auto) {
        if (op->hasTrait<OpTrait::Elementwise>() && !isSafeOnPadding(op))
          maskElementwise(op, share);
      });
  if (replacement)
    return {replacement};

  unsigned port = firstResult;
  for (OpResult result : op->getResults())
    if (isa<RankedTensorType>(result.getType()))
      result.setType(share.getLocalType(port++));
  return op->getResults();
}
