#ifndef MESHIR_PYTHON_BINDINGS_OWNINGMODULE_H
#define MESHIR_PYTHON_BINDINGS_OWNINGMODULE_H

#include "mlir-c/IR.h"
#include "mlir/Bindings/Python/Nanobind.h"

namespace meshir {

/// Returns the Python module that owns `op`, or a null object if none does.
/// MeshirKeepModulesAlive.cmake adds the calls to upstream's bindings.
template <typename LiveModules>
nanobind::object findOwningModule(MlirOperation op,
                                  const LiveModules &modules) {
  MlirOperation root = op;
  for (; !mlirOperationIsNull(op); op = mlirOperationGetParentOperation(op))
    root = op;
  return nanobind::borrow(modules.lookup(root.ptr).first);
}

} // namespace meshir

#endif // MESHIR_PYTHON_BINDINGS_OWNINGMODULE_H
