#ifndef MESHIR_DIALECT_MESH_PERDEVICE_H
#define MESHIR_DIALECT_MESH_PERDEVICE_H

#include "mlir/IR/BuiltinOps.h"
#include "llvm/ADT/DenseSet.h"

namespace mlir::mesh {

/// On a function that the next `--mesh-simplify` is to leave alone.
inline constexpr StringLiteral kAsWrittenAttrName = "mesh.as_written";

/// The functions of a module that are written for one device: those that have
/// `mesh.per_device`, and those that use a collective or a process index
/// outside `mesh.manual`, themselves or through a callee.
class PerDeviceFunctions {
public:
  explicit PerDeviceFunctions(ModuleOp module);

  bool contains(Operation *function) const;

private:
  DenseSet<Operation *> deviceAware;
};

} // namespace mlir::mesh

#endif // MESHIR_DIALECT_MESH_PERDEVICE_H
