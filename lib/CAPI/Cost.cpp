#include "lib/CAPI/Cost.h"

#include "lib/Cost/ProgramCost.h"
#include "mlir/CAPI/IR.h"
#include "mlir/CAPI/Support.h"

using namespace mlir;

MlirLogicalResult meshirGetCost(MlirOperation function, MeshirCost *cost,
                                MeshirCollectiveCallback onCollective,
                                void *userData) {
  auto entry = dyn_cast<FunctionOpInterface>(unwrap(function));
  if (!entry)
    return wrap(LogicalResult(unwrap(function)->emitOpError("is no function")));
  FailureOr<mesh::Cost> found = mesh::getCost(entry);
  if (failed(found))
    return mlirLogicalResultFailure();
  *cost = {found->bytes, found->flops, found->otherFlops, found->peakBytes};
  for (const auto &[op, trips, bytes] : found->collectives)
    onCollective(wrap(op), bytes, trips ? &*trips : nullptr, userData);
  return mlirLogicalResultSuccess();
}
