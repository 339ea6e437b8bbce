// From linalg to mesh.matmul.

#include "dialect/mesh/MeshOps.h"
#include "lib/Matmul/CollapseMatmul.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Linalg/IR/LinalgInterfaces.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"

using namespace mlir;
using namespace mlir::mesh;

/// Looks through a conversion that `mesh.matmul` makes by itself.
static Value skipConversion(Value value) {
  Operation *op = value.getDefiningOp();
  if (isa_and_present<arith::ExtSIOp, arith::SIToFPOp, arith::ExtFOp,
                      arith::TruncIOp, arith::TruncFOp>(op) &&
      !op->getOperand(0).getType().isInteger(1) && !op->hasAttr("roundingmode"))
    return op->getOperand(0);
  return value;
}

bool mesh::isMultiplyAdd(Block &body) {
  Value acc = body.getArgument(2);
  Operation *add = body.getTerminator()->getOperand(0).getDefiningOp();
  if (!isa_and_present<arith::AddFOp, arith::AddIOp>(add) ||
      !llvm::is_contained(add->getOperands(), acc))
    return false;
  Operation *multiply =
      add->getOperand(add->getOperand(0) == acc).getDefiningOp();
  if (!isa_and_present<arith::MulFOp, arith::MulIOp>(multiply))
    return false;
  Value factors[] = {skipConversion(multiply->getOperand(0)),
                     skipConversion(multiply->getOperand(1))};
  return llvm::is_contained(factors, body.getArgument(0)) &&
         llvm::is_contained(factors, body.getArgument(1)) &&
         llvm::all_of(body, [](Operation &op) { return isPure(&op); });
}

static bool holdsNumbers(Type type) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  return tensor && tensor.getElementType().isSignlessIntOrFloat() &&
         !tensor.getElementType().isInteger(1);
}

void mesh::raiseContraction(RewriterBase &rewriter, Operation *op) {
  auto structured = dyn_cast<linalg::LinalgOp>(op);
  if (!structured || op->getNumOperands() != 3 || op->getNumResults() != 1 ||
      !structured.getNumReductionLoops() ||
      !llvm::all_of(op->getOperandTypes(), holdsNumbers) ||
      !isMultiplyAdd(*structured.getBlock()))
    return;
  SmallVector<AffineMap> maps = structured.getIndexingMapsArray();
  if (!llvm::all_of(maps,
                    [](AffineMap map) { return map.isProjectedPermutation(); }))
    return;

  // `order` lists where the result has each dimension of the product.
  SmallVector<int64_t> batch[2], contracting[2], order, free;
  for (auto [dim, loop] : llvm::enumerate(maps[0].getResults())) {
    std::optional<unsigned> inRhs = maps[1].getResultPosition(loop);
    std::optional<unsigned> inResult = maps[2].getResultPosition(loop);
    if (!inRhs && !inResult)
      return;
    if (inResult)
      (inRhs ? order : free).push_back(*inResult);
    if (inRhs) {
      (inResult ? batch : contracting)[0].push_back(dim);
      (inResult ? batch : contracting)[1].push_back(*inRhs);
    }
  }
  for (AffineExpr loop : maps[1].getResults()) {
    if (maps[0].getResultPosition(loop))
      continue;
    std::optional<unsigned> inResult = maps[2].getResultPosition(loop);
    if (!inResult)
      return;
    free.push_back(*inResult);
  }
  order.append(free);
  if (order.size() != maps[2].getNumResults())
    return;

  rewriter.setInsertionPoint(op);
  rewriter.replaceOpWithNewOp<MatmulOp>(
      op, op->getResult(0).getType(), op->getOperand(0), op->getOperand(1),
      op->getOperand(2), batch[0], batch[1], contracting[0], contracting[1],
      isIdentityPermutation(order) ? SmallVector<int64_t>()
                                   : invertPermutationVector(order));
}
