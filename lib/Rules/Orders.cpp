// Scans, sorts and selections. Each device works on its own part of the
// dimension, and then gathers what it needs to know of the others'.

#include "dialect/mesh/Reductions.h"
#include "lib/Rules/Indexing.h"
#include "lib/Rules/Models.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::mesh;

static void shareOtherDims(FactorRule &rule, unsigned except) {
  for (unsigned dim : llvm::seq(rule.operands[0].dims.size()))
    if (dim != except)
      rule.shareDim(dim);
}

static RankedTensorType getTypeWith(Value like, int64_t dim, int64_t size) {
  auto type = cast<RankedTensorType>(like.getType());
  SmallVector<int64_t> shape(type.getShape());
  shape[dim] = size;
  return type.clone(shape);
}

/// Builds index `index` of dimension `dim`, which stays with size 1.
static Value takeOne(ImplicitLocOpBuilder &b, Value tensor, int64_t dim,
                     int64_t index) {
  RankedTensorType type = getTypeWith(tensor, dim, 1);
  SmallVector<int64_t> offsets(type.getRank()), strides(type.getRank(), 1);
  offsets[dim] = index;
  return tensor::ExtractSliceOp::create(b, type, tensor, ValueRange(),
                                        ValueRange(), ValueRange(), offsets,
                                        type.getShape(), strides);
}

/// Combines the totals of the devices that come before this one in `op`.
static Value buildPrefix(ScanOp op, Localizer &local, Value totals,
                         unsigned factor) {
  ImplicitLocOpBuilder &b = local.builder;
  auto type = cast<RankedTensorType>(totals.getType());
  Value position = local.getPosition(factor);
  Value identity = arith::ConstantOp::create(
      b, getIdentity(op.getReduction(), type.getElementType()));
  auto isBefore =
      op.getReverse() ? arith::CmpIPredicate::sgt : arith::CmpIPredicate::slt;
  Value before = buildElementwise(
      b, type, totals,
      [&](ImplicitLocOpBuilder &b, ValueRange at, ValueRange elements) {
        return arith::SelectOp::create(
            b, arith::CmpIOp::create(b, isBefore, at[op.getDim()], position),
            elements[0], identity);
      });
  Value running = ScanOp::create(b, before, op.getDim(), op.getReduction());
  return takeOne(b, running, op.getDim(), type.getDimSize(op.getDim()) - 1);
}

/// Combines each index of dimension `dim` of `tensor` with the one of `prefix`.
static Value combineWithPrefix(ImplicitLocOpBuilder &b, Partial kind,
                               Value prefix, Value tensor, int64_t dim) {
  auto type = cast<RankedTensorType>(tensor.getType());
  AffineMap identity = b.getMultiDimIdentityMap(type.getRank());
  AffineMap first = identity.replace(
      b.getAffineDimExpr(dim), b.getAffineConstantExpr(0), type.getRank(), 0);
  Value init = tensor::EmptyOp::create(b, type, ValueRange());
  auto combined = linalg::GenericOp::create(
      b, type, ValueRange{prefix, tensor}, init,
      ArrayRef{first, identity, identity},
      SmallVector<utils::IteratorType>(type.getRank(),
                                       utils::IteratorType::parallel),
      [&](OpBuilder &nested, Location loc, ValueRange elements) {
        linalg::YieldOp::create(
            nested, loc,
            createCombiner(nested, loc, kind, elements[0], elements[1]));
      });
  return combined.getResult(0);
}

/// Candidates carry 32-bit indices where those will do, padding included.
static IntegerType getCandidateIndexType(Operation *op, int64_t size) {
  return IntegerType::get(op->getContext(), llvm::isInt<31>(size) ? 32 : 64);
}

namespace {

struct ScanModel final : RuleModel<ScanModel, ScanOp> {
  void populateFactorRule(Operation *operation, FactorRule &rule) const {
    auto op = cast<ScanOp>(operation);
    if (op.getType().getNumElements() == 0)
      return;
    rule.shareAllDims();
    rule.summary = {static_cast<unsigned>(op.getDim()), 1,
                    getElementBytes(op.getType().getElementType())};
  }

  OperandRole getOperandLinearity(Operation *op, OpOperand &) const {
    return cast<ScanOp>(op).getReduction() == Partial::Sum
               ? OperandRole::Addend
               : OperandRole::Coefficient;
  }

  Work estimateWork(Operation *op) const {
    RankedTensorType type = cast<ScanOp>(op).getType();
    return {0, type.getElementType().isFloat() ? countElements(type.getShape())
                                               : 0};
  }

  SmallVector<Value> buildLocalForm(Operation *operation,
                                    Localizer &local) const {
    auto op = cast<ScanOp>(operation);
    unsigned dim = op.getDim();
    if (!local.isSplit(dim))
      return local.retype();
    ImplicitLocOpBuilder &b = local.builder;
    Value input = op.getInput();
    // Forwards, padding comes last, and so reaches only padding.
    if (op.getReverse())
      input = local.mask(
          input, 0, dim,
          getIdentity(op.getReduction(), op.getType().getElementType()));
    Value own =
        ScanOp::create(b, input, dim, op.getReduction(), op.getReverse());
    Value total =
        takeOne(b, own, dim, op.getReverse() ? 0 : local.getLength(dim) - 1);
    Value totals = local.gather(total, dim, dim, "the totals of a scan");
    return {combineWithPrefix(b, op.getReduction(),
                              buildPrefix(op, local, totals, dim), own, dim)};
  }
};

struct SortModel final : RuleModel<SortModel, SortOp> {
  void populateFactorRule(Operation *op, FactorRule &rule) const {
    shareOtherDims(rule, cast<SortOp>(op).getDim());
  }
};

struct TopKModel final : RuleModel<TopKModel, TopKOp> {
  void populateFactorRule(Operation *operation, FactorRule &rule) const {
    auto op = cast<TopKOp>(operation);
    unsigned dim = op.getDim();
    shareOtherDims(rule, dim);
    TensorMap &input = rule.operands[0];
    Type element = input.type.getElementType();
    if (op.getK() == 0 || !getIdentity(Partial::Max, element))
      return;
    int64_t size = input.type.getDimSize(dim);
    input.dims[dim].factors = {rule.addFactor(size)};
    rule.summary = {dim, op.getK(),
                    getElementBytes(element) +
                        getElementBytes(getCandidateIndexType(op, size))};
  }

  /// Candidates are gathered in the order of their indices, so ties still go to
  /// the lower one, and never to padding.
  SmallVector<Value> buildLocalForm(Operation *operation,
                                    Localizer &local) const {
    auto op = cast<TopKOp>(operation);
    unsigned dim = op.getDim();
    std::optional<unsigned> factor = local.getSplitFactor(0, dim);
    if (!factor)
      return local.retype();
    ImplicitLocOpBuilder &b = local.builder;
    Type index =
        getCandidateIndexType(op, local.getRule().factors[*factor].size);
    auto select = [&](Value from, int64_t k) {
      RankedTensorType type = getTypeWith(from, dim, k);
      return TopKOp::create(b, type, type.clone(index), from, dim);
    };
    auto convert = [&](Value indices, Type element, Value shift) {
      return buildElementwise(
          b, cast<RankedTensorType>(indices.getType()).clone(element), indices,
          [&](ImplicitLocOpBuilder &b, ValueRange, ValueRange elements) {
            Value position =
                arith::IndexCastOp::create(b, b.getIndexType(), elements[0]);
            if (shift)
              position = arith::AddIOp::create(b, position, shift);
            return arith::IndexCastOp::create(b, element, position);
          });
    };

    Value input = local.mask(
        op.getInput(), 0, *factor,
        getIdentity(Partial::Max, getElementTypeOrSelf(op.getInput())));
    TopKOp own = select(input, std::min(op.getK(), local.getLength(*factor)));
    constexpr StringLiteral kReason = "the candidates of a top_k";
    Value values = local.gather(own.getValues(), dim, *factor, kReason);
    Value indices =
        local.gather(convert(own.getIndices(), index, local.getStart(*factor)),
                     dim, *factor, kReason);
    TopKOp best = select(values, op.getK());
    RankedTensorType type = best.getIndices().getType();
    indices =
        buildLookupAlong(b, indices, dim, best.getIndices(),
                         llvm::to_vector(llvm::seq(type.getRank())), type);
    return {best.getValues(),
            convert(indices, getElementTypeOrSelf(op.getIndices()), nullptr)};
  }
};

} // namespace

void mesh::attachOrderModels(Dialect *dialect) {
  attachModels<ScanModel, SortModel, TopKModel>(dialect);
}
