// A device runs a linalg op's loops over its own ranges. The body must then see
// global indices, read tables by local ones, and leave the padding out.

#include "lib/Rules/LinalgBody.h"

#include "dialect/mesh/Reductions.h"
#include "lib/Rules/Elementwise.h"
#include "lib/Rules/Indexing.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Interfaces/CastInterfaces.h"

using namespace mlir;
using namespace mlir::mesh;

static SmallVector<unsigned>
getPaddedLoops(const Localizer &local, unsigned numLoops, bool reductionsOnly) {
  return llvm::filter_to_vector(llvm::seq(numLoops), [&](unsigned loop) {
    return local.isPadded(loop) &&
           (!reductionsOnly ||
            local.getRule().factors[loop].kind == Factor::Reduction);
  });
}

/// Whether `op` adds nothing at a point of `loops` where both inputs are zero.
static bool isPlainContraction(linalg::LinalgOp op, const FactorRule &rule,
                               ArrayRef<unsigned> loops) {
  if (rule.flops == 0 || op.getNumDpsInputs() != 2 ||
      rule.operands.size() != 3 ||
      !rule.results[0].type.getElementType().isIntOrFloat())
    return false;
  for (unsigned port : {0, 1}) {
    AffineMap map = op.getIndexingMapsArray()[port];
    if (!llvm::all_of(loops,
                      [&](unsigned i) { return map.isFunctionOfDim(i); }))
      return false;
  }
  // Upstream's test of the body looks through any unary op, and its test for a
  // convolution does not look at the body at all.
  auto isMultiplyAdd = [](Operation *multiply, Operation *add) {
    return isa<arith::MulFOp, arith::MulIOp>(multiply) &&
           isa<arith::AddFOp, arith::AddIOp>(add);
  };
  return rule.results[0].reduction == Partial::Sum &&
         linalg::detail::isContractionBody(*op.getBlock(), isMultiplyAdd) &&
         llvm::all_of(
             op.getBlock()->without_terminator(), [](Operation &inner) {
               return isa<CastOpInterface, arith::AddFOp, arith::AddIOp,
                          arith::MulFOp, arith::MulIOp>(inner);
             });
}

/// A named op's body cannot be changed.
static linalg::GenericOp generalize(linalg::LinalgOp op, Localizer &local) {
  if (auto generic = dyn_cast<linalg::GenericOp>(op.getOperation()))
    return generic;
  auto generic = linalg::GenericOp::create(
      local.builder, op->getResultTypes(), op.getDpsInputs(), op.getDpsInits(),
      op.getIndexingMapsArray(), op.getIteratorTypesArray());
  generic.getRegion().takeBody(op->getRegion(0));
  local.builder.setInsertionPoint(generic);
  return generic;
}

/// Makes the body read each table at local indices. One that follows a loop has
/// been cut to match the loop's range.
static void localizeTables(linalg::LinalgOp op, Localizer &local) {
  for (auto [port, use] : llvm::enumerate(getTensorUses(op))) {
    auto extract = dyn_cast<tensor::ExtractOp>(use->getOwner());
    if (!extract)
      continue;
    ImplicitLocOpBuilder b(extract.getLoc(), extract);
    SmallVector<Value> indices(extract.getIndices());
    Value isOwned = localizeLookup(b, local, port, indices, op.getNumLoops());
    for (auto [dim, index] : llvm::enumerate(indices)) {
      std::optional<unsigned> loop = local.getSplitFactor(port, dim);
      if (!loop || *loop >= op.getNumLoops())
        continue;
      auto atStart = OpBuilder::atBlockBegin(op.getBlock());
      index = linalg::IndexOp::create(atStart, op.getLoc(), *loop);
      if (local.getRule().operands[port].dims[dim].order == Order::Descending)
        index = arith::SubIOp::create(
            b, arith::ConstantIndexOp::create(b, local.getLength(*loop) - 1),
            index);
    }
    extract.getIndicesMutable().assign(indices);
    if (isOwned) {
      OpOperand &yielded = *extract->use_begin();
      b.setInsertionPointAfter(extract);
      yielded.set(buildContribution(b, isOwned, extract));
    }
  }
}

void mesh::offsetIndices(linalg::LinalgOp op, LoopStart getStart) {
  op->walk([&](linalg::IndexOp index) {
    if (index->getParentOfType<linalg::LinalgOp>() != op)
      return;
    ImplicitLocOpBuilder b(index.getLoc(), op.getContext());
    b.setInsertionPointAfter(index);
    if (Value start = getStart(b, index.getDim())) {
      auto whole = arith::AddIOp::create(b, index, start);
      index.getResult().replaceAllUsesExcept(whole, whole);
    }
  });
}

/// Leaves the results as they are wherever one of `loops` is in the padding.
static void skipPadding(linalg::GenericOp op, Localizer &local,
                        ArrayRef<unsigned> loops, bool isSafe) {
  Block *body = op.getBody();
  Operation *first = &body->front(), *yield = body->getTerminator();
  ImplicitLocOpBuilder b(op.getLoc(), first);
  Value inBounds;
  for (unsigned loop : loops)
    inBounds =
        buildAnd(b, inBounds,
                 local.isInBounds(b, loop, linalg::IndexOp::create(b, loop)));
  ValueRange old = op.getRegionOutputArgs();

  // Each result has one combiner, which stays last so that it vectorizes.
  if (isSafe) {
    for (auto [accumulator, result] :
         llvm::zip_equal(old, local.getRule().results)) {
      OpOperand &use = *accumulator.use_begin();
      OpOperand &step =
          use.getOwner()->getOpOperand(1 - use.getOperandNumber());
      b.setInsertionPoint(use.getOwner());
      Value identity = arith::ConstantOp::create(
          b, getIdentity(result.reduction, accumulator.getType()));
      step.set(arith::SelectOp::create(b, inBounds, step.get(), identity));
    }
    return;
  }
  b.setInsertionPoint(yield);
  auto guard = scf::IfOp::create(b, yield->getOperandTypes(), inBounds,
                                 /*withElseRegion=*/true);
  // `linalg.index` has to stay directly in the body.
  for (Operation &inner : llvm::make_early_inc_range(
           llvm::make_range(first->getIterator(), guard->getIterator())))
    if (!isa<linalg::IndexOp>(inner))
      inner.moveBefore(guard.thenBlock(), guard.thenBlock()->end());
  b.setInsertionPointToEnd(guard.thenBlock());
  scf::YieldOp::create(b, yield->getOperands());
  b.setInsertionPointToEnd(guard.elseBlock());
  scf::YieldOp::create(b, old);
  yield->setOperands(guard.getResults());
}

Operation *mesh::localizeBody(linalg::LinalgOp op, Localizer &local) {
  bool isSafe =
      llvm::all_of(op.getBlock()->without_terminator(),
                   [](Operation &inner) { return isSafeOnPadding(&inner); });
  SmallVector<unsigned> padded =
      getPaddedLoops(local, op.getNumLoops(), /*reductionsOnly=*/isSafe);
  if (!padded.empty() && isSafe &&
      isPlainContraction(op, local.getRule(), padded)) {
    local.maskContraction();
    return op;
  }

  bool skips = !padded.empty() && op->getNumResults() != 0;
  bool readsPositions =
      op->walk([](Operation *nested) {
          return isa<linalg::IndexOp, tensor::ExtractOp>(nested)
                     ? WalkResult::interrupt()
                     : WalkResult::advance();
        }).wasInterrupted();
  if (!skips && !readsPositions)
    return op;
  linalg::GenericOp generic = generalize(op, local);
  offsetIndices(generic, [&](ImplicitLocOpBuilder &, unsigned loop) {
    return local.isSplit(loop) ? local.getStart(loop) : Value();
  });
  localizeTables(generic, local);
  if (skips)
    skipPadding(generic, local, padded, isSafe);
  return generic;
}
