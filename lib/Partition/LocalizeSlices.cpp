// Ops that read or write part of a tensor. Each device handles the elements
// that fall in its own shard.

#include "lib/Partition/Localize.h"
#include "lib/Reshard/Identity.h"
#include "lib/Rules/BuiltinRules.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"

using namespace mlir;
using namespace mlir::mesh;

static Value toValue(ImplicitLocOpBuilder &b, OpFoldResult index) {
  return getValueOrCreateConstantIndexOp(b, b.getLoc(), index);
}

/// Fails the run unless `count` elements from `offset` on lie in a dimension.
/// On a shard, the others would pass for another device's.
static void checkBounds(Share &share, unsigned port, unsigned dim,
                        OpFoldResult offset, OpFoldResult count,
                        OpFoldResult stride) {
  if (!share.getSplitFactor(port, dim))
    return;
  ImplicitLocOpBuilder &b = share.builder;
  int64_t size = share.getRule().getPort(port).type.getDimSize(dim);
  Value first = toValue(b, offset);
  Value steps =
      arith::ConstantIndexOp::create(b, *getConstantIntValue(count) - 1);
  Value last = b.createOrFold<arith::AddIOp>(
      first, b.createOrFold<arith::MulIOp>(steps, toValue(b, stride)));
  auto isInside = [&](Value index) {
    std::optional<int64_t> known = getConstantIntValue(index);
    return known && *known >= 0 && *known < size ? Value()
                                                 : buildInRange(b, index, size);
  };
  if (Value fits = buildAnd(b, isInside(first),
                            last == first ? Value() : isInside(last)))
    cf::AssertOp::create(
        b, fits, "an index is out of bounds for size " + std::to_string(size));
}

static void checkBounds(Share &share, unsigned port, ValueRange indices) {
  OpFoldResult one = share.builder.getIndexAttr(1);
  for (auto [dim, index] : llvm::enumerate(indices))
    checkBounds(share, port, dim, index, one, one);
}

static void checkBounds(Share &share, unsigned port,
                        OffsetSizeAndStrideOpInterface op) {
  for (auto [dim, offset, size, stride] : llvm::enumerate(
           op.getMixedOffsets(), op.getMixedSizes(), op.getMixedStrides()))
    checkBounds(share, port, dim, offset, size, stride);
}

//===----------------------------------------------------------------------===//
// Reading
//===----------------------------------------------------------------------===//

Value mesh::localizeLookup(ImplicitLocOpBuilder &b, Share &share, unsigned port,
                           MutableArrayRef<Value> indices,
                           unsigned firstFactor) {
  Value isOwned;
  for (auto [dim, index] : llvm::enumerate(indices)) {
    std::optional<unsigned> factor = share.getSplitFactor(port, dim);
    if (!factor || *factor < firstFactor || !index)
      continue;
    Value local = arith::SubIOp::create(b, index, share.getStart(*factor));
    isOwned =
        buildAnd(b, isOwned, buildInRange(b, local, share.getLength(*factor)));
    index = buildClamp(b, local, share.getLength(*factor));
  }
  return isOwned;
}

Value mesh::buildContribution(ImplicitLocOpBuilder &b, Value isOwned,
                              Value element) {
  Type type = element.getType();
  Value nothing = arith::ConstantOp::create(
      b, getIdentity(*getLookupReduction(type), type));
  return arith::SelectOp::create(b, isOwned, element, nothing);
}

Value mesh::localizeSlice(tensor::ExtractOp op, Share &share) {
  ImplicitLocOpBuilder &b = share.builder;
  SmallVector<Value> indices(op.getIndices());
  checkBounds(share, 0, indices);
  Value isOwned = localizeLookup(b, share, 0, indices);
  Value element = tensor::ExtractOp::create(b, op.getTensor(), indices);
  return share.reduceScalar(buildContribution(b, isOwned, element),
                            *getLookupReduction(op.getType()),
                            "an element of a split tensor");
}

Value mesh::localizeSlice(tensor::ExtractSliceOp op, Share &share) {
  checkBounds(share, 0, op);
  const FactorRule &rule = share.getRule();
  llvm::SmallBitVector dropped =
      getDroppedDims(op.getStaticSizes(), rule.results[0].type);
  SmallVector<OpFoldResult> offsets = op.getMixedOffsets(),
                            sizes = op.getMixedSizes(),
                            strides = op.getMixedStrides();
  ImplicitLocOpBuilder &b = share.builder;
  llvm::SmallBitVector lookedUp(offsets.size());
  for (unsigned dim : llvm::seq(offsets.size())) {
    std::optional<unsigned> factor = share.getSplitFactor(0, dim);
    if (factor && rule.factors[*factor].kind == Factor::Reduction) {
      lookedUp.set(dim);
    } else if (factor) {
      offsets[dim] = b.getIndexAttr(op.getStaticOffset(dim) -
                                    rule.operands[0].dims[dim].offset);
      sizes[dim] = b.getIndexAttr(share.getLength(*factor));
    }
  }
  RankedTensorType type = share.getLocalType(1);
  if (lookedUp.none())
    return tensor::ExtractSliceOp::create(b, type, op.getSource(), offsets,
                                          sizes, strides);

  return buildElementwise(
      b, type, nullptr, [&](ImplicitLocOpBuilder &b, ValueRange at, Value) {
        SmallVector<Value> indices, sought(offsets.size());
        for (unsigned dim : llvm::seq(offsets.size())) {
          Value index = toValue(b, offsets[dim]);
          if (!dropped.test(dim)) {
            index = b.createOrFold<arith::AddIOp>(
                b.createOrFold<arith::MulIOp>(at.front(),
                                              toValue(b, strides[dim])),
                index);
            at = at.drop_front();
          }
          indices.push_back(index);
          if (lookedUp.test(dim))
            sought[dim] = index;
        }
        Value isOwned = localizeLookup(b, share, 0, sought);
        for (unsigned dim : lookedUp.set_bits())
          indices[dim] = sought[dim];
        return buildContribution(
            b, isOwned, tensor::ExtractOp::create(b, op.getSource(), indices));
      });
}

//===----------------------------------------------------------------------===//
// Writing
//===----------------------------------------------------------------------===//

Value mesh::localizeSlice(tensor::InsertOp op, Share &share) {
  ImplicitLocOpBuilder &b = share.builder;
  SmallVector<Value> indices(op.getIndices());
  checkBounds(share, 0, indices);
  Value isOwned = localizeLookup(b, share, 0, indices);
  Value old = tensor::ExtractOp::create(b, op.getDest(), indices);
  return tensor::InsertOp::create(
      b, arith::SelectOp::create(b, isOwned, op.getScalar(), old), op.getDest(),
      indices);
}

namespace {
/// A part of the result, and where it goes in the global tensor.
struct Piece {
  Value value;
  unsigned port;
  SmallVector<OpFoldResult> offsets, sizes, strides;
  /// The dimensions of the result that `value` lacks.
  llvm::SmallBitVector dropped;
};

/// How a piece meets one dimension of a shard, if it covers only some of it.
struct Overlap {
  /// The position in the piece of the first element that is rewritten.
  Value first;
  int64_t size;
  /// Whether the piece was cut to match the shard, or else is whole.
  bool isAligned;
};
} // namespace

/// Writes what falls in this device's shard of the result into `dest`.
static Value insertPiece(Share &share, Value dest, Piece piece) {
  ImplicitLocOpBuilder &b = share.builder;
  unsigned rank = piece.offsets.size(),
           result = share.getRule().operands.size();
  SmallVector<std::optional<Overlap>> overlaps(rank);
  for (unsigned dim = 0, kept = 0; dim < rank;
       kept += !piece.dropped.test(dim++)) {
    std::optional<unsigned> factor = share.getSplitFactor(result, dim);
    if (!factor)
      continue;
    int64_t size = *getConstantIntValue(piece.sizes[dim]);
    int64_t length = share.getLength(*factor);
    bool isAligned =
        !piece.dropped.test(dim) && share.getSplitFactor(piece.port, kept);
    int64_t rewritten = isAligned ? length : std::min(size, length);
    OpFoldResult start = b.getIndexAttr(0);
    if (!isAligned || size != share.getRule().factors[*factor].size) {
      Value offset = arith::SubIOp::create(b, toValue(b, piece.offsets[dim]),
                                           share.getStart(*factor));
      if (rewritten != length)
        start = buildClamp(b, offset, length - rewritten + 1);
      overlaps[dim] = {arith::SubIOp::create(b, toValue(b, start), offset),
                       size, isAligned};
    }
    piece.offsets[dim] = start;
    piece.sizes[dim] = b.getIndexAttr(rewritten);
  }

  Value update = piece.value;
  if (llvm::any_of(overlaps,
                   [](auto &overlap) { return overlap.has_value(); })) {
    auto old = tensor::ExtractSliceOp::create(b, dest, piece.offsets,
                                              piece.sizes, piece.strides);
    update = buildElementwise(
        b, old.getType(), old,
        [&](ImplicitLocOpBuilder &b, ValueRange at, Value element) {
          Value isInside;
          SmallVector<Value> indices;
          for (auto [dim, overlap] : llvm::enumerate(overlaps)) {
            Value index = at[dim];
            if (overlap) {
              Value position = arith::AddIOp::create(b, index, overlap->first);
              isInside = buildAnd(b, isInside,
                                  buildInRange(b, position, overlap->size));
              if (!overlap->isAligned)
                index = buildClamp(b, position, overlap->size);
            }
            if (!piece.dropped.test(dim))
              indices.push_back(index);
          }
          return arith::SelectOp::create(
              b, isInside, tensor::ExtractOp::create(b, piece.value, indices),
              element);
        });
  }
  return tensor::InsertSliceOp::create(b, update, dest, piece.offsets,
                                       piece.sizes, piece.strides);
}

/// Inserts operand `port` so that it starts at `offsets`.
static Value insertOperand(Operation *op, Share &share, Value dest,
                           unsigned port, ArrayRef<int64_t> offsets) {
  ArrayRef<int64_t> shape = share.getRule().operands[port].type.getShape();
  if (llvm::is_contained(shape, 0))
    return dest;
  MLIRContext *context = op->getContext();
  return insertPiece(
      share, dest,
      {op->getOperand(port), port, getAsIndexOpFoldResult(context, offsets),
       getAsIndexOpFoldResult(context, shape),
       SmallVector<OpFoldResult>(shape.size(), share.builder.getIndexAttr(1)),
       llvm::SmallBitVector(shape.size())});
}

Value mesh::localizeSlice(tensor::InsertSliceOp op, Share &share) {
  RankedTensorType source = share.getRule().operands[0].type;
  if (llvm::is_contained(source.getShape(), 0))
    return op.getDest();
  checkBounds(share, 1, op);
  return insertPiece(share, op.getDest(),
                     {op.getSource(), 0, op.getMixedOffsets(),
                      op.getMixedSizes(), op.getMixedStrides(),
                      getDroppedDims(op.getStaticSizes(), source)});
}

Value mesh::localizeSlice(tensor::PadOp op, Share &share) {
  if (llvm::none_of(op.getPaddedDims().set_bits(),
                    [&](unsigned dim) { return share.getSplitFactor(1, dim); }))
    return nullptr;
  ImplicitLocOpBuilder &b = share.builder;
  Value padding = op.getConstantPaddingValue();
  if (op->isAncestor(padding.getParentRegion()->getParentOp()))
    padding = b.clone(*padding.getDefiningOp())->getResult(0);
  Value dest = tensor::EmptyOp::create(b, share.getLocalType(1), ValueRange());
  dest = linalg::FillOp::create(b, padding, dest).getResult(0);
  return insertOperand(op, share, dest, 0, op.getStaticLow());
}

Value mesh::localizeSlice(tensor::ConcatOp op, Share &share) {
  unsigned result = op.getNumOperands(), dim = op.getDim();
  if (!share.getSplitFactor(result, dim))
    return nullptr;
  Value dest = tensor::EmptyOp::create(
      share.builder, share.getLocalType(result), ValueRange());
  SmallVector<int64_t> offsets(op.getRank());
  for (auto [port, piece] : llvm::enumerate(share.getRule().operands)) {
    dest = insertOperand(op, share, dest, port, offsets);
    offsets[dim] += piece.type.getDimSize(dim);
  }
  return dest;
}
