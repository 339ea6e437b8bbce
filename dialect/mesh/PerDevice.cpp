#include "dialect/mesh/PerDevice.h"

#include "dialect/mesh/MeshOps.h"
#include "mlir/Interfaces/CallInterfaces.h"
#include "mlir/Interfaces/FunctionInterfaces.h"

using namespace mlir;
using namespace mlir::mesh;

PerDeviceFunctions::PerDeviceFunctions(ModuleOp module) {
  SymbolTableCollection symbols;
  DenseMap<Operation *, SmallVector<Operation *>> callers;
  SmallVector<Operation *> worklist;
  for (auto function : module.getOps<FunctionOpInterface>()) {
    function->walk<WalkOrder::PreOrder>([&](Operation *op) {
      if (isa<CollectiveOpInterface, ProcessLinearIndexOp, ProcessMultiIndexOp>(
              op))
        worklist.push_back(function);
      else if (auto call = dyn_cast<CallOpInterface>(op))
        callers[call.resolveCallableInTable(&symbols)].push_back(function);
      return isa<ManualOp>(op) ? WalkResult::skip() : WalkResult::advance();
    });
  }
  while (!worklist.empty()) {
    Operation *function = worklist.pop_back_val();
    if (deviceAware.insert(function).second)
      llvm::append_range(worklist, callers.lookup(function));
  }
}

bool PerDeviceFunctions::contains(Operation *function) const {
  return deviceAware.contains(function) ||
         function->hasAttr(kPerDeviceAttrName);
}
