#include "lib/CAPI/Structure.h"

#include "dialect/mesh/UnitDims.h"
#include "mlir/CAPI/IR.h"
#include "mlir/CAPI/Support.h"
#include "mlir/IR/BuiltinAttributes.h"
#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/DialectResourceBlobManager.h"
#include "mlir/Interfaces/CallInterfaces.h"
#include "mlir/Interfaces/LoopLikeInterface.h"

using namespace mlir;

MlirOperation meshirGetCallee(MlirOperation op) {
  auto call = dyn_cast<CallOpInterface>(unwrap(op));
  // The op need not be valid.
  Operation *callee =
      call && call.getCallableForCallee() ? call.resolveCallable() : nullptr;
  return wrap(isa_and_present<CallableOpInterface>(callee) ? callee : nullptr);
}

bool meshirIsLoop(MlirOperation op) {
  return isa<LoopLikeOpInterface>(unwrap(op));
}

MlirStringRef meshirGetElementBytes(MlirAttribute elements) {
  ArrayRef<char> bytes;
  if (auto resource = dyn_cast<DenseResourceElementsAttr>(unwrap(elements)))
    bytes = resource.getData();
  if (auto dense = dyn_cast<DenseElementsAttr>(unwrap(elements))) {
    if (dense.getElementType().isInteger(1))
      dense = dense.mapValues(IntegerType::get(dense.getContext(), 8),
                              [](const APInt &bit) { return bit.zext(8); });
    bytes = dense.getRawData();
  }
  return wrap(StringRef(bytes.data(), bytes.size()));
}

bool meshirGetInsertedOrDeletedUnitDims(intptr_t preRank, const int64_t *pre,
                                        intptr_t postRank, const int64_t *post,
                                        MeshirUnitDimCallback onDim,
                                        void *userData) {
  std::optional<mesh::ShapeEqualityDescriptor> descriptor =
      mesh::getInsertedOrDeletedUnitDims(ArrayRef(pre, pre + preRank),
                                         ArrayRef(post, post + postRank));
  if (!descriptor)
    return false;
  for (int64_t dim : descriptor->deletedDimensions)
    onDim(false, dim, userData);
  for (int64_t dim : descriptor->insertedDimensions)
    onDim(true, dim, userData);
  return true;
}
