// Chooses the kernel of a contraction.

#include "dialect/mesh/MeshOps.h"
#include "lib/Codegen/Elements.h"
#include "lib/Codegen/LoopKernels.h"
#include "lib/Codegen/Lowering.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::mesh;
using namespace mlir::mesh::codegen;

bool codegen::isFoldedIntoPacking(Operation *op) {
  return isa_and_present<tensor::CollapseShapeOp>(op) &&
         llvm::all_of(op->getUses(), [&](OpOperand &use) {
           return isa<MatmulOp>(use.getOwner()) && use.getOperandNumber() < 2;
         });
}

/// The type that sums of `element` are kept in.
static Type getSumType(Type element) {
  if (isNarrowFloat(element))
    return Float32Type::get(element.getContext());
  if (isa<FloatType>(element) || element.isInteger(1))
    return element;
  return IntegerType::get(element.getContext(),
                          element.getIntOrFloatBitWidth() > 32 ? 64 : 32);
}

static bool isZero(const Formula &formula) {
  Value value = formula.terms.back().value;
  return formula.isSplat() && (matchPattern(value, m_AnyZeroFloat()) ||
                               matchPattern(value, m_Zero()));
}

namespace {

/// Where the batch, free and contracting dimensions are in an operand's
/// formula.
struct Operand {
  Operand(Lowering &l, Value value, ArrayRef<int64_t> batch,
          ArrayRef<int64_t> free, ArrayRef<int64_t> depth);

  Value value;
  SmallVector<int64_t> dims[3];
  /// One for each dimension that the op lists.
  Sizes sizes[3];
};

class Contraction {
public:
  Contraction(Lowering &l, MatmulOp op);
  Formula lower();

private:
  Factor getFactor(const Operand &operand);
  Formula getAccumulator();
  Formula multiply();
  bool prefersReduction(const Factor &left, const Factor &right) const;
  Formula reduce(Factor left, Factor right, const Formula &acc);

  Lowering &l;
  Emitter &e;
  MatmulOp op;
  Type element, sumType;
  Operand lhs, rhs;
  /// The sizes of the product before it is permuted.
  Sizes sizes;
  Index batch, rows, columns, depth;
};

} // namespace

Operand::Operand(Lowering &l, Value value, ArrayRef<int64_t> batch,
                 ArrayRef<int64_t> free, ArrayRef<int64_t> depth)
    : value(value) {
  SmallVector<ReassociationIndices> parts;
  if (isFoldedIntoPacking(value.getDefiningOp()))
    parts = value.getDefiningOp<tensor::CollapseShapeOp>()
                .getReassociationIndices();
  else
    for (int64_t dim : llvm::seq(cast<ShapedType>(value.getType()).getRank()))
      parts.push_back({dim});
  ArrayRef<Index> all = l.getTensor(value).sizes;
  ArrayRef<int64_t> groups[] = {batch, free, depth};
  for (auto [i, group] : llvm::enumerate(groups)) {
    for (int64_t dim : group) {
      llvm::append_range(dims[i], parts[dim]);
      sizes[i].push_back(product(all.slice(parts[dim][0], parts[dim].size())));
    }
  }
  // A collapse to rank 0 drops dimensions of size 1.
  if (parts.empty())
    llvm::append_range(dims[1], llvm::seq<int64_t>(all.size()));
}

Contraction::Contraction(Lowering &l, MatmulOp op)
    : l(l), e(l.e), op(op), element(op.getType().getElementType()),
      sumType(getSumType(element)),
      lhs(l, op.getLhs(), op.getLhsBatch(), op.getLhsFree(),
          op.getLhsContracting()),
      rhs(l, op.getRhs(), op.getRhsBatch(), op.getRhsFree(),
          op.getRhsContracting()),
      batch(product(lhs.sizes[0])), rows(product(lhs.sizes[1])),
      columns(product(rhs.sizes[1])), depth(product(lhs.sizes[2])) {
  for (int group : {0, 2})
    for (auto [left, right] : llvm::zip(lhs.sizes[group], rhs.sizes[group]))
      e.checkSize(right, left);
  llvm::append_range(
      sizes, llvm::concat<Index>(lhs.sizes[0], lhs.sizes[1], rhs.sizes[1]));
}

Factor Contraction::getFactor(const Operand &operand) {
  const auto &[batchDims, freeDims, depthDims] = operand.dims;
  auto order = llvm::to_vector_of<int64_t>(
      llvm::concat<const int64_t>(batchDims, freeDims, depthDims));
  Factor factor = {l.getTensor(operand.value).transpose(order)};
  Formula &formula = factor.formula;
  factor.numBatch = formula.coalesce(0, batchDims.size());
  factor.numFree = formula.coalesce(factor.numBatch, freeDims.size());
  formula.coalesce(factor.numBatch + factor.numFree, depthDims.size());
  formula = formula.convertTo(element, false).convertTo(sumType, false);
  return factor;
}

Formula Contraction::getAccumulator() {
  Formula acc = l.getTensor(op.getAcc());
  if (!op.getPermutation().empty())
    acc = acc.transpose(invertPermutationVector(op.getPermutation()));
  for (auto [size, expected] : llvm::zip_equal(acc.sizes, sizes))
    e.checkSize(std::exchange(size, expected), expected);
  return acc;
}

/// Tiles would be mostly empty, or packing would cost as much as the product.
bool Contraction::prefersReduction(const Factor &left,
                                   const Factor &right) const {
  int64_t m = rows.getStaticOr(INT32_MAX), n = columns.getStaticOr(INT32_MAX);
  return sumType.isInteger(1) || n == 1 || (m == 1 && !right.runsAlongFree()) ||
         (n <= 3 && left.runsAlongDepth() && right.runsAlongDepth());
}

Formula Contraction::reduce(Factor left, Factor right, const Formula &acc) {
  Formula nest = {{batch, rows, columns, depth}, {}};
  auto spread = [&](const Formula &formula, unsigned second, unsigned third) {
    return formula.reindex(
        nest.sizes, {{0, {{0, 1}}}, {0, {{second, 1}}}, {0, {{third, 1}}}});
  };
  auto add = [&](Formula formula, unsigned second, unsigned third) {
    Sizes shape = {batch, nest.sizes[second], nest.sizes[third]};
    return nest.add(
        spread(l.storage.reshape(std::move(formula), shape), second, third));
  };
  Term step(Term::Arithmetic, sumType,
            {add(std::move(left.formula), 1, 3),
             add(std::move(right.formula), 2, 3)});
  unsigned init = add(acc, 1, 2);
  Operation *combiner;
  if (isa<FloatType>(sumType)) {
    step.op = l.getPrototype<arith::MulFOp>(sumType);
    combiner = l.getPrototype<arith::AddFOp>(sumType);
  } else {
    step.op = l.getPrototype<arith::MulIOp>(sumType);
    combiner = sumType.isInteger(1) ? l.getPrototype<arith::OrIOp>(sumType)
                                    : l.getPrototype<arith::AddIOp>(sumType);
  }
  l.storage.flush();
  Formula output = l.storage.allocate(sumType, {batch, rows, columns});
  nest.addStore(spread(output, 1, 2).getView(e), {nest.add(step), init});
  nest.terms.back().op = combiner;
  emitReduction(e, std::move(nest));
  return output;
}

Formula Contraction::multiply() {
  // Packing evaluates the left operand once for each block of columns, and work
  // on another product is better done in that one's epilogue.
  bool isRepacked =
      columns.getStaticOr(INT64_MAX) > getBlockColumns(e.target, sumType);
  for (Value value : {lhs.value, rhs.value}) {
    const Formula &formula = l.getTensor(value);
    bool isConversion =
        formula.terms.size() == 2 && getByteSize(formula.terms[0].element) <
                                         getByteSize(formula.getElement());
    if (!isConversion &&
        ((isRepacked && value == lhs.value) || !value.hasOneUse() ||
         l.storage.awaitsProduct(formula)))
      l.getStored(value);
  }
  Factor left = getFactor(lhs), right = getFactor(rhs);
  Formula acc = getAccumulator();
  bool accumulates = !isZero(acc);
  acc = acc.convertTo(sumType, false);
  l.release(op);
  if (prefersReduction(left, right))
    return reduce(std::move(left), std::move(right), acc);

  l.storage.flush();
  Sizes shape = {batch, rows, columns};
  Formula output = accumulates ? l.storage.makeOwned(std::move(acc))
                               : l.storage.allocate(sumType, shape);
  output = Formula::load(View::dense(output.getView(e).data, sumType, shape),
                         output.getBuffer());
  l.storage.defer({std::move(left), std::move(right), output, depth,
                   accumulates, std::nullopt});
  return output;
}

Formula Contraction::lower() {
  if (llvm::any_of(ArrayRef<Index>{batch, rows, columns, depth},
                   [](Index size) { return size.is(0); })) {
    getAccumulator();
    return l.getTensor(op.getAcc());
  }
  Formula output = multiply();
  Formula result =
      Formula::load(View::dense(output.getView(e).data, sumType, sizes),
                    output.getBuffer())
          .convertTo(element, false);
  return op.getPermutation().empty() ? result
                                     : result.transpose(op.getPermutation());
}

void codegen::lowerMatmul(Lowering &l, Operation *op) {
  l.define(op->getResult(0), Contraction(l, cast<MatmulOp>(op)).lower());
}
