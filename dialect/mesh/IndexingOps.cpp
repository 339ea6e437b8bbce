#include "dialect/mesh/Checks.h"

using namespace mlir;
using namespace mlir::mesh;

/// `selection` is what a lookup makes, or what an update writes.
template <typename Op>
static LogicalResult verifySelection(Op op, RankedTensorType selection) {
  RankedTensorType table = op.getTable().getType();
  ArrayRef<int64_t> indexed = op.getIndexedDims(), follows = op.getFollows();
  if (failed(verifyTensorLimits(op)) ||
      failed(verifyDistinctDims(op, "indexed_dims", indexed,
                                table.getRank()))) // C1
    return failure();
  if (indexed.size() != op.getIndices().size())
    return op.emitOpError()
           << "has " << op.getIndices().size() << " index tensors for "
           << indexed.size() << " indexed_dims";

  if (failed(verifyDistinctDims(op, "index_dims", op.getIndexDims(),
                                selection.getRank()))) // C2
    return failure();
  auto shape = llvm::map_to_vector(op.getIndexDims(), [&](int64_t dim) {
    return selection.getDimSize(dim);
  });
  for (Type type : op.getIndices().getTypes())
    if (cast<ShapedType>(type).getShape() != ArrayRef(shape))
      return op.emitOpError() << "index_dims need indices of shape [" << shape
                              << "], not " << type;

  if (static_cast<int64_t>(follows.size()) != table.getRank()) // C3
    return op.emitOpError()
           << "follows has " << follows.size()
           << " entries, but the table has rank " << table.getRank();
  auto followed =
      llvm::filter_to_vector(follows, [](int64_t dim) { return dim != -1; });
  if (failed(verifyDistinctDims(op, "follows", followed, selection.getRank())))
    return failure();
  for (auto [dim, other] : llvm::enumerate(follows)) // C4
    if (!llvm::is_contained(indexed, static_cast<int64_t>(dim)) &&
        (other == -1 || selection.getDimSize(other) != table.getDimSize(dim)))
      return op.emitOpError()
             << "dimension " << dim
             << " of the table is not indexed, so it must follow one of size "
             << table.getDimSize(dim);
  return success();
}

LogicalResult LookupOp::verify() {
  if (getFill() && getFill()->getType() != getType().getElementType()) // C5
    return emitOpError() << "fill is " << getFill()->getType()
                         << ", but the elements are "
                         << getType().getElementType();
  return verifySelection(*this, getType());
}

LogicalResult UpdateOp::verify() {
  if (getReduction() && // C5
      failed(
          verifyIdentity(*this, *getReduction(), getType().getElementType())))
    return failure();
  return verifySelection(*this, getUpdates().getType());
}

LogicalResult ReverseOp::verify() {
  if (failed(verifyTensorLimits(*this)))
    return failure();
  return verifyDistinctDims(*this, "dims", getDims(),
                            getType().getRank()); // C1
}

OpFoldResult ReverseOp::fold(FoldAdaptor) {
  bool movesNothing = llvm::all_of(
      getDims(), [&](int64_t dim) { return getType().getDimSize(dim) <= 1; });
  return movesNothing ? getInput() : OpFoldResult();
}

int64_t RollOp::getShift(int64_t dim) {
  int64_t size = getType().getDimSize(dim);
  return size == 0 ? 0 : llvm::mod(getShifts()[dim], size);
}

LogicalResult RollOp::verify() {
  if (static_cast<int64_t>(getShifts().size()) != getType().getRank()) // C1
    return emitOpError() << "has " << getShifts().size()
                         << " shifts for a tensor of rank "
                         << getType().getRank();
  return verifyTensorLimits(*this);
}

OpFoldResult RollOp::fold(FoldAdaptor) {
  bool movesNothing =
      llvm::all_of(llvm::seq(getType().getRank()),
                   [&](int64_t dim) { return getShift(dim) == 0; });
  return movesNothing ? getInput() : OpFoldResult();
}

LogicalResult ShiftedSlicesOp::verify() {
  RankedTensorType input = getInput().getType();
  if (getNumResults() == 0 || !llvm::all_equal(getResultTypes())) // C1
    return emitOpError("needs one or more results, of one type");
  auto slice = cast<RankedTensorType>(getType(0));
  if (slice.getRank() != input.getRank() ||
      slice.getElementType() != input.getElementType())
    return emitOpError() << slice << " is no slice of " << input;
  if (getOffsets().size() != getNumResults()) // C2
    return emitOpError() << "has " << getOffsets().size() << " offsets for "
                         << getNumResults() << " results";
  for (unsigned result : llvm::seq(getNumResults()))
    if (static_cast<int64_t>(getOffsetsOf(result).size()) != input.getRank() ||
        llvm::any_of(getOffsetsOf(result), [](int64_t offset) {
          return offset < -kMaxOffset || offset > kMaxOffset;
        }))
      return emitOpError() << "needs " << input.getRank()
                           << " offsets of at most 2^40 for each result, not ["
                           << getOffsetsOf(result) << "]";
  return verifyTensorLimits(*this);
}
