// Rules for ops that read or write part of a tensor. Where the part's position
// is static, it is a shifted view of the same factor, so only the elements that
// cross a shard's edge move. Elsewhere each device handles what falls in its
// own shard.

#include "lib/Rules/BuiltinRules.h"

using namespace mlir;
using namespace mlir::mesh;

static bool isStatic(const FactorRule &rule) {
  return llvm::all_of(llvm::seq(rule.getNumPorts()), [&](unsigned port) {
    return rule.getPort(port).type.hasStaticShape();
  });
}

static void addLookupFactor(FactorRule &rule, unsigned dim) {
  TensorMap &source = rule.operands[0];
  std::optional<Partial> kind =
      getLookupReduction(source.type.getElementType());
  if (!kind)
    return;
  source.dims[dim].factors = {
      rule.addFactor(source.type.getDimSize(dim), Factor::Reduction)};
  for (TensorMap &result : rule.results)
    result.reduction = *kind;
}

void mesh::populateRule(FactorRule &rule, tensor::ExtractOp op) {
  for (unsigned dim : llvm::seq(op.getIndices().size()))
    addLookupFactor(rule, dim);
}

void mesh::populateRule(FactorRule &rule, tensor::InsertOp) {
  rule.shareAllDims();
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

/// Calls `bind` for each dimension of the sliced tensor, with the map of the
/// slice's matching dimension if the slice has a static place in it.
template <typename SliceOp>
static void forEachSlicedDim(SliceOp op, TensorMap &slice,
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

void mesh::populateRule(FactorRule &rule, tensor::ExtractSliceOp op) {
  TensorMap &source = rule.operands[0];
  forEachSlicedDim(op, rule.results[0], [&](unsigned dim, DimMap *placed) {
    if (source.type.isDynamicDim(dim))
      return;
    int64_t size = op.getStaticSize(dim);
    if (placed && (size > 1 || source.type.getDimSize(dim) == 1)) {
      placed->factors = {rule.addFactor(size)};
      // The part of the offset that is below a stride stays in the local slice.
      int64_t stride = size > 1 ? op.getStaticStride(dim) : 1;
      source.dims[dim] = {placed->factors, stride,
                          op.getStaticOffset(dim) / stride * stride};
    } else if (isStatic(rule)) {
      addLookupFactor(rule, dim);
    }
  });
}

void mesh::populateRule(FactorRule &rule, tensor::InsertSliceOp op) {
  TensorMap &dest = rule.operands[1];
  forEachSlicedDim(op, rule.operands[0], [&](unsigned dim, DimMap *placed) {
    int64_t size = op.getStaticSize(dim);
    bool isFull = placed && size == dest.type.getDimSize(dim);
    if (op.getStaticStrides()[dim] != 1 || !(isFull || isStatic(rule)))
      return;
    dest.dims[dim].factors = {rule.addFactor(dest.type.getDimSize(dim))};
    if (isFull || (placed && size > 1))
      *placed = {dest.dims[dim].factors, 1, -op.getStaticOffset(dim)};
  });
  rule.results[0].dims = dest.dims;
}

void mesh::populateRule(FactorRule &rule, tensor::PadOp op) {
  Value padding = op.getConstantPaddingValue();
  if (!padding || rule.operands.size() != 1)
    return;
  TensorMap &source = rule.operands[0], &result = rule.results[0];
  bool canShift = isStatic(rule) && op.getLow().empty() &&
                  op.getHigh().empty() &&
                  llvm::all_of(llvm::concat<const int64_t>(op.getStaticLow(),
                                                           op.getStaticHigh()),
                               [](int64_t width) { return width >= 0; });
  for (auto [dim, low, high] :
       llvm::enumerate(op.getStaticLow(), op.getStaticHigh())) {
    if (low == 0 && high == 0) {
      rule.shareDim(dim);
    } else if (canShift) {
      result.dims[dim].factors = {rule.addFactor(result.type.getDimSize(dim))};
      if (source.type.getDimSize(dim) > 1)
        source.dims[dim] = {result.dims[dim].factors, 1, -low};
    }
  }
}

void mesh::populateRule(FactorRule &rule, tensor::ConcatOp op) {
  TensorMap &result = rule.results[0];
  unsigned joined = op.getDim();
  for (unsigned dim : llvm::seq(result.dims.size()))
    if (dim != joined)
      rule.shareDim(dim);
  if (!isStatic(rule))
    return;
  result.dims[joined].factors = {
      rule.addFactor(result.type.getDimSize(joined))};
  int64_t start = 0;
  for (TensorMap &piece : rule.operands) {
    int64_t size = piece.type.getDimSize(joined);
    if (size > 1 || size == result.type.getDimSize(joined))
      piece.dims[joined] = {result.dims[joined].factors, 1, -start};
    start += size;
  }
}
