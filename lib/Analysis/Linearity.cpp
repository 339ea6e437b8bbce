#include "lib/Analysis/Linearity.h"

#include "dialect/mesh/MeshOps.h"
#include "lib/Analysis/ManualSolver.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/UB/IR/UBOps.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::mesh;

static unsigned getWidth(Type type) {
  return type.isIntOrFloat() ? type.getIntOrFloatBitWidth()
                             : IndexType::kInternalStorageBitWidth;
}

static bool isLinearConversion(Type from, Type to, Conversions conversions) {
  if (from == to)
    return true;
  if (from.isInteger(1) || to.isInteger(1) || (from.isFloat() && !to.isFloat()))
    return false;
  if (conversions == Conversions::Numeric)
    return true;
  if (from.isFloat())
    return getWidth(to) > getWidth(from);
  return !to.isFloat() && getWidth(to) <= getWidth(from);
}

OperandRole mesh::getOperandRole(OpOperand &operand, Conversions conversions) {
  using Role = OperandRole;
  Operation *op = operand.getOwner();
  if (op->getNumResults() != 1)
    return Role::Coefficient;
  unsigned number = operand.getOperandNumber();
  Type element = getElementTypeOrSelf(op->getResult(0));
  auto when = [&](bool condition, Role role) {
    return condition && isLinearConversion(getElementTypeOrSelf(operand.get()),
                                           element, conversions)
               ? role
               : Role::Coefficient;
  };
  // The sum of booleans is their disjunction.
  bool isBool = element.isInteger(1);

  return TypeSwitch<Operation *, Role>(op)
      .Case<arith::AddFOp, arith::AddIOp, arith::NegFOp, arith::SubFOp,
            arith::SubIOp>([&](auto) { return when(!isBool, Role::Addend); })
      .Case([&](arith::OrIOp) { return when(isBool, Role::Addend); })
      .Case([&](arith::AndIOp) { return when(isBool, Role::Factor); })
      .Case<arith::MulFOp, arith::MulIOp>([](auto) { return Role::Factor; })
      .Case<MatmulOp, math::FmaOp>([&](auto) {
        // If neither input is converted linearly, the product is an offset.
        auto converts = [&](Value input) {
          return isLinearConversion(getElementTypeOrSelf(input), element,
                                    conversions);
        };
        if (number == 2)
          return when(llvm::any_of(op->getOperands().take_front(2), converts),
                      Role::Addend);
        return converts(operand.get()) ? Role::Factor : Role::Coefficient;
      })
      .Case([&](arith::SelectOp) { return when(number > 0, Role::Addend); })
      .Case<arith::ExtFOp, arith::ExtSIOp, arith::ExtUIOp, arith::IndexCastOp,
            arith::IndexCastUIOp, arith::SIToFPOp, arith::TruncFOp,
            arith::TruncIOp, arith::UIToFPOp, tensor::ConcatOp,
            tensor::FromElementsOp>(
          [&](auto) { return when(true, Role::Addend); })
      .Case<tensor::InsertOp, tensor::InsertSliceOp, tensor::ScatterOp>(
          [&](auto) { return when(number < 2, Role::Addend); })
      .Case<AllReduceOp, ReduceOp, ReduceScatterOp>([&](auto reduce) {
        return when(number == 0 && reduce.getReduction() == Partial::Sum,
                    Role::Addend);
      })
      .Case<CollectiveOpInterface, PCastOp, ShardOp, arith::DivFOp,
            arith::ShLIOp, tensor::CastOp, tensor::CollapseShapeOp,
            tensor::ExpandShapeOp, tensor::ExtractOp, tensor::ExtractSliceOp,
            tensor::GatherOp, tensor::PadOp, tensor::ReshapeOp,
            tensor::SplatOp>(
          [&](auto) { return when(number == 0, Role::Addend); })
      .Case<tensor::DimOp, tensor::RankOp>(
          [&](auto) { return number == 0 ? Role::Shape : Role::Coefficient; })
      .Default(Role::Coefficient);
}

bool mesh::makesZero(Operation *op) {
  if (isa<tensor::EmptyOp, ub::PoisonOp>(op))
    return true;
  Attribute value;
  if (!matchPattern(op, m_Constant(&value)))
    return false;
  if (auto elements = dyn_cast<ElementsAttr>(value);
      elements && elements.empty())
    return true;
  APFloat number(0.0);
  if (matchPattern(value, m_ConstantFloat(&number)))
    return number.isZero() || number.isNaN();
  return matchPattern(value, m_Zero());
}

bool mesh::isLinear(Operation *op, ArrayRef<OpOperand *> operands) {
  // Along a made-up axis, unreduced operands must give unreduced results.
  manual::Axis axis;
  axis.conversions = Conversions::Exact;
  manual::Solver solver(axis);
  solver.enqueue(op);
  op->walk([&](Operation *nested) {
    for (OpOperand &use : nested->getOpOperands()) {
      Value value = use.get();
      if (op->isAncestor(value.getParentRegion()->getParentOp()))
        continue;
      Operation *def = value.getDefiningOp();
      if (llvm::is_contained(operands, &use))
        solver.pin(use, {manual::State::Unreduced});
      else if (isa<ShapedType>(value.getType()) || !def || !makesZero(def))
        solver.pin(use, {manual::State::Invariant});
    }
  });
  solver.solve();
  return !solver.getViolation() &&
         llvm::all_of(op->getResults(), [&](Value result) {
           return solver.get(result).isAddend();
         });
}
