// From per-device functions to the LLVM dialect.

#ifndef MESHIR_LIB_CODEGEN_TOLLVM_H
#define MESHIR_LIB_CODEGEN_TOLLVM_H

#include "lib/Codegen/Target.h"
#include "mlir/IR/BuiltinOps.h"

namespace mlir::mesh::codegen {

/// Returns a module with a `runtime::Entry` for each of `entries`, or null
/// after a diagnostic. `module` is simplified on the way.
OwningOpRef<ModuleOp> lowerToLLVM(ModuleOp module, ArrayRef<StringRef> entries,
                                  const Target &target);

/// The symbol of an entry. No name of the user's can clash with the C library.
std::string getEntrySymbol(StringRef entry);

} // namespace mlir::mesh::codegen

#endif // MESHIR_LIB_CODEGEN_TOLLVM_H
