// A scatter that is written as a reduction over all updates for each element of
// the table, which takes the product of their sizes:
//
//   table[r, c] += fits[u] && r == start[u] ? updates[u, c] : 0
//
// With a window `w` along the rows, the test is `r - w == start[u]`.

#include "lib/Raise/Accumulation.h"
#include "lib/Raise/Families.h"
#include "lib/Raise/Tensors.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::mesh;

namespace {

/// Which updates hit an element of the table.
struct Hit {
  bool addCondition(linalg::GenericOp op, Value condition);
  bool addEquation(linalg::GenericOp op, arith::CmpIOp equation);

  /// For each dimension of the table, where the window starts, as an `i64` in
  /// the body, and the dimension of the updates that runs along it.
  SmallVector<Value> starts;
  Sizes follows;
  /// Arguments of the body that must be true.
  SmallVector<BlockArgument> masks;
};

} // namespace

/// Matches a loop's index as an `i64`.
static std::optional<unsigned> matchLoop(linalg::GenericOp op, Value value) {
  auto conversion = value.getDefiningOp<arith::IndexCastOp>();
  auto index = conversion ? conversion.getIn().getDefiningOp<linalg::IndexOp>()
                          : nullptr;
  if (!index || index->getParentOp() != op || !value.getType().isInteger(64))
    return std::nullopt;
  return index.getDim();
}

/// Matches the element of an input other than the updates, extended or not.
static BlockArgument matchIndexInput(linalg::GenericOp op, Value value) {
  if (isa_and_present<arith::ExtSIOp, arith::ExtUIOp>(value.getDefiningOp()))
    value = value.getDefiningOp()->getOperand(0);
  return llvm::is_contained(op.getRegionInputArgs().drop_front(), value)
             ? cast<BlockArgument>(value)
             : nullptr;
}

static int64_t findLoop(AffineMap map, unsigned loop) {
  std::optional<unsigned> dim =
      map.getResultPosition(getAffineDimExpr(loop, map.getContext()));
  return dim ? static_cast<int64_t>(*dim) : -1;
}

bool Hit::addEquation(linalg::GenericOp op, arith::CmpIOp equation) {
  Value position = equation.getLhs(), start = equation.getRhs();
  int64_t window = -1;
  if (auto difference = position.getDefiningOp<arith::SubIOp>()) {
    position = difference.getLhs();
    if (std::optional<unsigned> loop = matchLoop(op, difference.getRhs()))
      window = findLoop(op.getIndexingMapsArray()[0], *loop);
    if (window == -1 ? !matchPattern(difference.getRhs(), m_Zero())
                     : llvm::is_contained(follows, window))
      return false;
  }
  std::optional<unsigned> dim = matchLoop(op, position);
  if (equation.getPredicate() != arith::CmpIPredicate::eq || !dim ||
      *dim >= starts.size() || starts[*dim] || follows[*dim] != -1 ||
      !(matchIndexInput(op, start) || matchPattern(start, m_Zero())))
    return false;
  starts[*dim] = start;
  follows[*dim] = window;
  return true;
}

bool Hit::addCondition(linalg::GenericOp op, Value condition) {
  // A chain of conjunctions leans left.
  for (Value rest = condition; rest;) {
    auto both = rest.getDefiningOp<arith::AndIOp>();
    Value term = both ? both.getRhs() : rest;
    rest = both ? both.getLhs() : Value();
    auto equation = term.getDefiningOp<arith::CmpIOp>();
    if (BlockArgument mask = matchIndexInput(op, term))
      masks.push_back(mask);
    else if (!equation || !addEquation(op, equation))
      return false;
  }
  return true;
}

/// Builds the starts along `dim`. A masked window starts past the table.
static Value buildStarts(Rewriter &b, linalg::GenericOp op, const Hit &hit,
                         size_t dim) {
  auto buildStart = [&](ImplicitLocOpBuilder &b, ValueRange elements) {
    auto getElement = [&](BlockArgument argument) {
      return elements[argument.getArgNumber() - 1];
    };
    Value start = hit.starts[dim];
    BlockArgument input = matchIndexInput(op, start);
    IRMapping mapping;
    if (input)
      mapping.map(input, getElement(input));
    start = input == start
                ? getElement(input)
                : b.clone(*start.getDefiningOp(), mapping)->getResult(0);
    for (BlockArgument mask : hit.masks)
      start = arith::SelectOp::create(
          b, getElement(mask), start,
          arith::ConstantIntOp::create(b, getShape(op.getResult(0))[dim], 64));
    return start;
  };
  return buildMap(b, getShape(op.getInputs()[1]), b.getI64Type(),
                  op.getInputs().drop_front(), buildStart);
}

void mesh::raiseScatter(Rewriter &b, linalg::GenericOp op) {
  if (op.getNumResults() != 1 || op.getNumDpsInputs() < 2)
    return;
  Block &body = *op.getBody();
  auto step = Accumulation::match(body.getTerminator()->getOperand(0),
                                  body.getArguments().back());
  auto select = step ? step->term.getDefiningOp<arith::SelectOp>() : nullptr;
  if (!select || select.getTrueValue() != body.getArgument(0) ||
      !isMemoryEffectFree(op) ||
      !llvm::all_of(op->getOperandTypes(), llvm::IsaPred<TensorType>))
    return;

  Value table = op.getOutputs()[0];
  size_t rank = getShape(table).size();
  SmallVector<AffineMap> maps = op.getIndexingMapsArray();
  AffineMap ofUpdates = maps[0], ofIndices = maps[1];
  if (maps.back() !=
          b.getMultiDimIdentityMap(op.getNumLoops()).getMajorSubMap(rank) ||
      !ofUpdates.isProjectedPermutation() ||
      !ofIndices.isProjectedPermutation() ||
      !llvm::all_equal(ArrayRef(maps).drop_front().drop_back()))
    return;
  Sizes indexDims;
  for (unsigned dim : llvm::seq(ofIndices.getNumResults()))
    indexDims.push_back(findLoop(ofUpdates, ofIndices.getDimPosition(dim)));
  Hit hit;
  hit.starts.resize(rank);
  for (unsigned dim : llvm::seq(rank))
    hit.follows.push_back(findLoop(ofUpdates, dim));
  if (llvm::is_contained(indexDims, -1) ||
      !hit.addCondition(op, select.getCondition()))
    return;
  Sizes indexedDims;
  for (size_t dim : llvm::seq(rank)) {
    if (hit.starts[dim])
      indexedDims.push_back(dim);
    else if (hit.follows[dim] == -1)
      return;
  }

  // What a miss contributes must change nothing, but for the sign of a zero.
  OpFoldResult miss = getAsOpFoldResult(select.getFalseValue());
  bool addsZero = step->kind == Partial::Sum &&
                  isConstant(miss, b.getZeroAttr(select.getType()));
  bool isAbsorbed =
      isConstant(miss, step->getNeutral()) ||
      (miss == matchUniform(table) && (addsZero || isIdempotent(step->kind)));
  if (indexedDims.empty() || !(isAbsorbed || addsZero))
    return;
  if (!isAbsorbed)
    table = buildCombination(b, Partial::Sum, table,
                             buildUniform(b, getShape(table), miss));

  auto indices = llvm::map_to_vector(
      indexedDims, [&](int64_t dim) { return buildStarts(b, op, hit, dim); });
  Value updated = UpdateOp::create(
      b, table.getType(), table, op.getInputs()[0], indices, indexedDims,
      indexDims, hit.follows, PartialAttr::get(b.getContext(), step->kind));
  b.replace(op, updated);
}
