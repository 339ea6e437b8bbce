// Slices that lie close to each other, or to where they are put back.

#include "lib/Raise/Accumulation.h"
#include "lib/Raise/Families.h"
#include "lib/Raise/Frame.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::mesh;

/// The widest halo, in elements.
static constexpr int64_t kMaxReach = 16;

/// Computes `block` in the frame of the result of `op`, which puts it at
/// `offsets` into what `buildRest` makes.
static void computeInFrame(Rewriter &b, Operation *op, Value block,
                           ArrayRef<int64_t> offsets,
                           function_ref<Value()> buildRest,
                           DenseSet<Operation *> &seen) {
  ArrayRef<int64_t> shape = getShape(op->getResult(0));
  auto isNear = [&](const Shift &shift) {
    for (auto [offset, size, frame] :
         llvm::zip_equal(shift.offsets, getShape(shift.source), shape))
      if (std::abs(offset) > kMaxReach ||
          std::abs(size - frame) > 2 * kMaxReach)
        return false;
    return true;
  };
  FramedExpression expression(block, shape, offsets, isNear, seen);
  size_t numSlices = expression.getSlices().size();
  if (numSlices == 0 || expression.countCrossings() > numSlices)
    return;
  Value inside = expression.build(
      b, [&](const Shift &shift) { return buildShift(b, shift, shape); });
  b.moveTo(op);
  b.replace(op,
            buildSelection(b, offsets, getShape(block), inside, buildRest()));
  expression.replaceRemainingUses(b);
}

/// Whether `value` is what `insert` overwrites.
static bool isOverwritten(Value value, tensor::InsertSliceOp insert) {
  auto slice = getProducer<tensor::ExtractSliceOp>(skipUnitReshapes(value));
  return slice && slice.getSource() == insert.getDest() &&
         slice.getMixedOffsets() == insert.getMixedOffsets() &&
         slice.getMixedSizes() == insert.getMixedSizes() &&
         slice.getMixedStrides() == insert.getMixedStrides();
}

static Sizes getCutDims(tensor::InsertSliceOp insert) {
  ArrayRef<int64_t> shape = getShape(insert);
  return llvm::filter_to_vector(
      llvm::seq<int64_t>(shape.size()),
      [&](int64_t dim) { return insert.getStaticSize(dim) != shape[dim]; });
}

static void replaceByUpdate(Rewriter &b, tensor::InsertSliceOp insert,
                            Value updates, PartialAttr reduction) {
  Sizes cut = getCutDims(insert);
  auto starts = llvm::map_to_vector(cut, [&](int64_t dim) {
    return buildUniform(b, {},
                        b.getI64IntegerAttr(insert.getStaticOffset(dim)));
  });
  Value updated = UpdateOp::create(
      b, insert.getType(), insert.getDest(), updates, starts, cut, Sizes(),
      llvm::to_vector(llvm::seq(insert.getType().getRank())), reduction);
  b.replace(insert, updated);
}

/// `u[10:20] = 0` needs no block at all in the frame of `u`. A small one
/// becomes an update, whose work is only the block's.
static void raiseUniformInsertion(Rewriter &b, tensor::InsertSliceOp insert,
                                  OpFoldResult element) {
  ArrayRef<int64_t> sizes = insert.getStaticSizes(), shape = getShape(insert);
  b.moveTo(insert);
  if (!isMostOf(sizes, shape))
    return replaceByUpdate(b, insert, buildUniform(b, sizes, element), {});
  b.replace(insert,
            buildSelection(b, insert.getStaticOffsets(), sizes,
                           buildUniform(b, shape, element), insert.getDest()));
}

/// `u[10:20] += v` becomes an update, which needs `v` on every device but never
/// moves `u`.
static void raiseSmallUpdate(Rewriter &b, tensor::InsertSliceOp insert) {
  Value block = insert.getSource(), table = insert.getDest();
  auto op = getProducer<linalg::GenericOp>(skipUnitReshapes(block));
  if (!op || op->getNumResults() != 1 || !op->hasOneUse() ||
      !block.hasOneUse() || !isMemoryEffectFree(op) ||
      !op.getIndexingMapsArray().back().isIdentity() ||
      !op.getRegionOutputArgs()[0].use_empty() ||
      getElementTypeOrSelf(table).isInteger(1))
    return;
  SmallVector<OpOperand *> inputs = op.getDpsInputOperands();
  auto *old = llvm::find_if(inputs, [&](OpOperand *input) {
    return op.getMatchingIndexingMap(input).isIdentity() &&
           isOverwritten(input->get(), insert);
  });
  if (old == inputs.end())
    return;
  Value running = op.getMatchingBlockArgument(*old);
  Value next = op.getBody()->getTerminator()->getOperand(0);
  Operation *last = next.getDefiningOp();
  bool subtracts = isa_and_present<arith::SubFOp, arith::SubIOp>(last) &&
                   last->getOperand(0) == running;
  std::optional<Accumulation> step =
      subtracts ? Accumulation{Partial::Sum, last->getOperand(1)}
                : Accumulation::match(next, running);
  if (!step || !step->getNeutral() || !running.hasOneUse() || !next.hasOneUse())
    return;

  // A thick block that may be split is cheaper to move than to gather.
  ArrayRef<int64_t> sizes = getShape(block);
  bool isThin = llvm::all_of(
      getCutDims(insert), [&](int64_t dim) { return sizes[dim] <= kMaxReach; });
  inputs.erase(old);
  if (!isThin && llvm::any_of(inputs, [&](OpOperand *input) {
        return op.getMatchingIndexingMap(input).isPermutation() &&
               !matchUniform(input->get());
      }))
    return;

  auto buildTerm = [&](ImplicitLocOpBuilder &b, ValueRange elements) -> Value {
    IRMapping mapping;
    for (auto [input, element] : llvm::zip_equal(inputs, elements))
      mapping.map(op.getMatchingBlockArgument(input), element);
    for (Operation &inner : op.getBody()->without_terminator())
      if (&inner != last)
        b.clone(inner, mapping);
    Value term = mapping.lookupOrDefault(step->term);
    if (!subtracts)
      return term;
    if (isa<FloatType>(term.getType()))
      return arith::NegFOp::create(b, term);
    return arith::SubIOp::create(
        b, arith::ConstantOp::create(b, b.getZeroAttr(term.getType())), term);
  };
  b.moveTo(op);
  Value terms = buildMap(
      b, getShape(op.getResult(0)), next.getType(),
      llvm::map_to_vector(inputs, [](OpOperand *use) { return use->get(); }),
      buildTerm, llvm::map_to_vector(inputs, [&](OpOperand *input) {
        return op.getMatchingIndexingMap(input);
      }));
  b.moveTo(insert);
  replaceByUpdate(b, insert, buildReshape(b, terms, sizes),
                  PartialAttr::get(b.getContext(), step->kind));
}

void mesh::raiseInsertions(Rewriter &b, ArrayRef<Operation *> ops) {
  DenseSet<Operation *> seen;
  for (Operation *op : ops) {
    if (b.isErased(op) || !isa<tensor::InsertSliceOp, tensor::PadOp>(op))
      continue;
    Value block = op->getOperand(0);
    ArrayRef<int64_t> shape = getShape(op->getResult(0));
    if (getShape(block) == shape)
      continue;
    if (auto pad = dyn_cast<tensor::PadOp>(op)) {
      OpFoldResult padding = matchPadding(pad);
      if (padding && isMostOf(getShape(block), shape))
        computeInFrame(
            b, op, block, pad.getStaticLow(),
            [&] { return buildUniform(b, shape, padding); }, seen);
      continue;
    }
    auto insert = cast<tensor::InsertSliceOp>(op);
    if (!isStaticBlock(insert, block))
      continue;
    if (OpFoldResult element = matchUniform(block))
      raiseUniformInsertion(b, insert, element);
    else if (isMostOf(getShape(block), shape))
      computeInFrame(
          b, op, block, insert.getStaticOffsets(),
          [&]() -> Value { return insert.getDest(); }, seen);
    else
      raiseSmallUpdate(b, insert);
  }
}

namespace {

/// An op that gives a shifted copy of a tensor, with `padding` outside it.
struct Tap {
  Operation *op;
  Shift shift;
  OpFoldResult padding;
};

/// Taps of one tensor and one shape, and the bounds of their offsets.
struct Stencil {
  explicit Stencil(const Tap &tap)
      : taps{tap}, least(tap.shift.offsets), greatest(least) {}

  bool tryToAdd(const Tap &tap) {
    Sizes low = least, high = greatest;
    for (auto [from, to, offset, size] : llvm::zip_equal(
             low, high, tap.shift.offsets, getShape(tap.op->getResult(0)))) {
      from = std::min(from, offset);
      to = std::max(to, offset);
      if (to - from > std::min(kMaxReach, size / 2))
        return false;
    }
    taps.push_back(tap);
    least = low;
    greatest = high;
    return true;
  }

  SmallVector<Tap, 2> taps;
  Sizes least, greatest;
};

} // namespace

static std::optional<Tap> matchTap(Operation *op) {
  if (op->getNumResults() != 1)
    return std::nullopt;
  Value result = op->getResult(0);
  std::optional<Shift> shift;
  if (auto shifted = dyn_cast<ShiftedSlicesOp>(op))
    shift = {shifted.getInput(), Sizes(shifted.getOffsetsOf(0))};
  else if (isa<tensor::ExtractSliceOp>(op))
    shift = matchSlice(result);
  else if (isa<tensor::PadOp>(op) &&
           llvm::none_of(
               op->getUsers(),
               llvm::IsaPred<tensor::ExtractSliceOp, ShiftedSlicesOp>))
    shift = {result, Sizes(getShape(result).size())};
  if (!shift)
    return std::nullopt;

  Tap tap{op, *shift, {}};
  if (auto pad = getProducer<tensor::PadOp>(shift->source);
      pad && (tap.padding = matchPadding(pad))) {
    tap.shift.source = pad.getSource();
    for (auto [offset, low] :
         llvm::zip_equal(tap.shift.offsets, pad.getStaticLow()))
      offset -= low;
  }
  ArrayRef<int64_t> source = getShape(tap.shift.source);
  if (!isMostOf(getShape(result), source) ||
      !isMostOf(source, getShape(result)))
    return std::nullopt;
  return tap;
}

static void mergeTaps(Rewriter &b, ArrayRef<Tap> taps) {
  llvm::MapVector<Attribute, unsigned> results;
  for (const Tap &tap : taps)
    results.insert({b.getDenseI64ArrayAttr(tap.shift.offsets), results.size()});
  if (results.size() < 2)
    return;
  Value source = taps[0].shift.source;
  b.moveTo(taps[0].op);
  auto merged = ShiftedSlicesOp::create(
      b, SmallVector<Type>(results.size(), taps[0].op->getResultTypes()[0]),
      source, b.getArrayAttr(llvm::to_vector(results.keys())));
  for (const Tap &tap : taps) {
    b.moveTo(tap.op);
    Value result =
        merged.getResult(results[b.getDenseI64ArrayAttr(tap.shift.offsets)]);
    if (!tap.padding) {
      b.replace(tap.op, result);
      continue;
    }
    Value outside = buildUniform(b, getShape(result), tap.padding);
    Sizes start = llvm::map_to_vector(tap.shift.offsets, std::negate<>());
    b.replace(tap.op,
              buildSelection(b, start, getShape(source), result, outside));
    b.eraseIfDead(outside.getDefiningOp());
  }
}

void mesh::shareHalos(Rewriter &b, ArrayRef<Operation *> ops) {
  SmallVector<Stencil, 0> stencils;
  DenseMap<std::tuple<Block *, Value, Type>, size_t> latest;
  for (Operation *op : ops) {
    std::optional<Tap> tap = matchTap(op);
    if (!tap)
      continue;
    auto [entry, isFirst] = latest.try_emplace(
        {op->getBlock(), tap->shift.source, op->getResultTypes()[0]});
    if (isFirst || !stencils[entry->second].tryToAdd(*tap)) {
      entry->second = stencils.size();
      stencils.emplace_back(*tap);
    }
  }
  // Backwards, as the source of one may be a tap of an earlier one.
  for (Stencil &stencil : llvm::reverse(stencils)) {
    llvm::erase_if(stencil.taps,
                   [&](const Tap &tap) { return b.isErased(tap.op); });
    mergeTaps(b, stencil.taps);
  }
}
