#include "dialect/mesh/Checks.h"

using namespace mlir;
using namespace mlir::mesh;

static LogicalResult verifyDim(Operation *op, int64_t dim) {
  if (failed(verifyTensorLimits(op)))
    return failure();
  auto type = cast<ShapedType>(op->getOperand(0).getType());
  return verifyDistinctDims(op, "dim", dim, type.getRank());
}

LogicalResult ScanOp::verify() {
  if (failed(verifyDim(*this, getDim()))) // C1
    return failure();
  return verifyIdentity(*this, getReduction(),
                        getType().getElementType()); // C2
}

LogicalResult SortOp::verify() {
  if (getNumKeys() < 1 || getNumKeys() > getNumOperands()) // C2
    return emitOpError() << "has " << getNumOperands()
                         << " inputs, and so cannot have "
                         << static_cast<int64_t>(getNumKeys()) << " keys";
  for (Type type : getOperandTypes()) // C1
    if (failed(verifyCompatibleShape(type, getType(0))))
      return emitOpError() << "cannot sort " << type << " with " << getType(0)
                           << ": the shapes differ";
  return verifyDim(*this, getDim());
}

LogicalResult TopKOp::verify() {
  if (failed(verifyDim(*this, getDim()))) // C1
    return failure();
  RankedTensorType input = getInput().getType(), values = getValues().getType();
  int64_t size = input.getDimSize(getDim());
  SmallVector<int64_t> shape(input.getShape());
  if (values.getRank() == input.getRank()) // C2
    shape[getDim()] = std::min(size, getK());
  if (values.getShape() != ArrayRef(shape))
    return emitOpError() << "cannot take " << values << " from dimension "
                         << getDim() << " of " << input;
  if (!llvm::isIntN(getIndices().getType().getElementTypeBitWidth(),
                    size - 1)) // C3
    return emitOpError() << "the indices of " << size
                         << " elements need 64 bits";
  return success();
}
