// A running reduction that is written as a loop over rows:
//
//   for i in range(n):  total = combine(total, x[i]);  out[i] = total

#include "lib/Raise/Accumulation.h"
#include "lib/Raise/Families.h"
#include "lib/Raise/Tensors.h"

using namespace mlir;
using namespace mlir::mesh;

/// Returns the dimension of `whole` of which `op` takes or fills the row that
/// `loop` is at, if the loop visits every row.
static std::optional<unsigned> matchRow(OffsetSizeAndStrideOpInterface op,
                                        Value whole, scf::ForOp loop) {
  if (op.getOffsets().size() != 1 ||
      op.getOffsets()[0] != loop.getInductionVar())
    return std::nullopt;
  ArrayRef<int64_t> offsets = op.getStaticOffsets();
  unsigned dim = llvm::find(offsets, ShapedType::kDynamic) - offsets.begin();
  Sizes row(getShape(whole));
  int64_t numRows = std::exchange(row[dim], 1);
  if (op.getStaticSizes() != ArrayRef(row) ||
      llvm::any_of(op.getStaticStrides(),
                   [](int64_t stride) { return stride != 1; }) ||
      getConstantIntValue(loop.getLowerBound()) != 0 ||
      getConstantIntValue(loop.getStep()) != 1 ||
      getConstantIntValue(loop.getUpperBound()) != numRows)
    return std::nullopt;
  return dim;
}

/// Matches an elementwise `next = combine(running, term)` on tensors.
static std::optional<Accumulation> matchStep(Value next, Value running) {
  auto op = getProducer<linalg::GenericOp>(next);
  if (!op || op.getNumDpsInputs() != 2 || op.getNumResults() != 1 ||
      llvm::count(op.getInputs(), running) != 1 ||
      !llvm::all_of(op.getIndexingMapsArray(),
                    [](AffineMap map) { return map.isIdentity(); }))
    return std::nullopt;
  Block &body = *op.getBody();
  unsigned ofTerm = op.getInputs()[0] == running;
  auto step = Accumulation::match(body.getTerminator()->getOperand(0),
                                  body.getArgument(1 - ofTerm));
  if (!step || step->term != body.getArgument(ofTerm))
    return std::nullopt;
  return Accumulation{step->kind, op.getInputs()[ofTerm]};
}

void mesh::raiseScan(Rewriter &b, scf::ForOp loop) {
  if (loop.getNumResults() != 2 || !loop.getResult(0).use_empty())
    return;
  Value running = loop.getRegionIterArg(0), next = loop.getYieldedValues()[0];
  auto insert = getProducer<tensor::InsertSliceOp>(loop.getYieldedValues()[1]);
  if (!insert || insert.getDest() != loop.getRegionIterArg(1) ||
      skipUnitReshapes(insert.getSource()) != next)
    return;
  std::optional<Accumulation> step = matchStep(next, running);
  auto row =
      step && isa<TensorType>(step->term.getType())
          ? getProducer<tensor::ExtractSliceOp>(skipUnitReshapes(step->term))
          : nullptr;
  if (!row || !loop.isDefinedOutsideOfLoop(row.getSource()) ||
      row.getSourceType() != insert.getType() || !isMemoryEffectFree(loop))
    return;
  Value input = row.getSource(), start = loop.getInitArgs()[0];
  std::optional<unsigned> dim = matchRow(row, input, loop);
  Type element = row.getType().getElementType();
  if (!dim || dim != matchRow(insert, insert, loop) || element.isIndex())
    return;

  // The start is combined last, which must not round differently. Nor may a
  // scan that keeps its total in a wider type.
  OpFoldResult first = matchUniform(start);
  bool isNeutral = isConstant(first, getIdentity(step->kind, element));
  bool isZeroSum =
      step->kind == Partial::Sum && isConstant(first, b.getZeroAttr(element));
  if (isa<FloatType>(element) && !isIdempotent(step->kind) &&
      (!(isNeutral || isZeroSum) || element.getIntOrFloatBitWidth() < 32))
    return;

  Value result = ScanOp::create(b, input.getType(), input, *dim, step->kind,
                                /*reverse=*/false);
  if (!isNeutral) {
    Sizes shape(getShape(input));
    shape.erase(shape.begin() + *dim);
    AffineMap all = b.getMultiDimIdentityMap(shape.size() + 1);
    result = buildMap(
        b, getShape(input), element, {buildReshape(b, start, shape), result},
        [&](ImplicitLocOpBuilder &b, ValueRange pair) {
          return createCombiner(b, b.getLoc(), step->kind, pair[0], pair[1]);
        },
        all.dropResult(*dim));
  }
  b.replace(loop, {Value(), result});
}
