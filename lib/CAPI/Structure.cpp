#include "lib/CAPI/Structure.h"

#include "dialect/mesh/UnitDims.h"
#include "mlir/CAPI/IR.h"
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
