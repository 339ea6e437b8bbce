#include "lib/Rules/Slices.h"

#include "lib/Rules/Indexing.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"

using namespace mlir;
using namespace mlir::mesh;

TensorMap::Access mesh::getAccess(OffsetSizeAndStrideOpInterface op) {
  return op.getOffsets().empty() ? TensorMap::StaticSlice
                                 : TensorMap::DynamicSlice;
}

llvm::SmallBitVector mesh::getDroppedDims(ArrayRef<int64_t> sizes,
                                          RankedTensorType slice) {
  llvm::SmallBitVector dropped(sizes.size());
  ArrayRef<int64_t> shape = slice.getShape();
  for (auto [dim, size] : llvm::enumerate(sizes)) {
    if (!shape.empty() && shape.front() == size)
      shape = shape.drop_front();
    else
      dropped.set(dim);
  }
  return dropped;
}

void mesh::forEachSlicedDim(OffsetSizeAndStrideOpInterface op, TensorMap &slice,
                            function_ref<void(unsigned, DimMap *)> bind) {
  llvm::SmallBitVector dropped =
      getDroppedDims(op.getStaticSizes(), slice.type);
  ArrayRef<int64_t> shape = slice.type.getShape();
  unsigned next = 0;
  for (unsigned dim : llvm::seq(dropped.size())) {
    DimMap *kept = dropped.test(dim) ? nullptr : &slice.dims[next++];
    if (kept && shape[next - 1] <= 0)
      continue;
    bool isPlaced = !op.isDynamicOffset(dim) && !op.isDynamicStride(dim) &&
                    op.getStaticStride(dim) > 0;
    bind(dim, isPlaced ? kept : nullptr);
  }
}

Value mesh::toValue(ImplicitLocOpBuilder &b, OpFoldResult index) {
  return getValueOrCreateConstantIndexOp(b, b.getLoc(), index);
}

/// Fails the run unless `count` elements from `offset` on lie in a dimension.
static void checkRange(Localizer &local, unsigned port, unsigned dim,
                       OpFoldResult offset, OpFoldResult count,
                       OpFoldResult stride) {
  if (!local.getSplitFactor(port, dim))
    return;
  ImplicitLocOpBuilder &b = local.builder;
  int64_t size = local.getRule().getPort(port).type.getDimSize(dim);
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

void mesh::checkBounds(Localizer &local, unsigned port, ValueRange indices) {
  OpFoldResult one = local.builder.getIndexAttr(1);
  for (auto [dim, index] : llvm::enumerate(indices))
    checkRange(local, port, dim, index, one, one);
}

void mesh::checkBounds(Localizer &local, unsigned port,
                       OffsetSizeAndStrideOpInterface op) {
  for (auto [dim, offset, size, stride] : llvm::enumerate(
           op.getMixedOffsets(), op.getMixedSizes(), op.getMixedStrides()))
    checkRange(local, port, dim, offset, size, stride);
}
