// From a per-device function to machine code.

#ifndef MESHIR_LIB_CODEGEN_JIT_JIT_H
#define MESHIR_LIB_CODEGEN_JIT_JIT_H

#include "lib/Runtime/Abi.h"
#include "mlir/IR/BuiltinOps.h"

#include <memory>

namespace llvm::orc {
class LLJIT;
} // namespace llvm::orc

namespace mlir::mesh {

/// Owns the machine code of one per-device function.
class Jit {
public:
  /// Collapses the matmuls of a copy of `module` and compiles `entry` for
  /// `cpu`, an LLVM processor name, or for the host if that is empty. Emits a
  /// diagnostic and returns null on failure.
  ///
  /// The code reads tensor constants where the module's context keeps them, so
  /// it must not run after that context is gone.
  static std::unique_ptr<Jit> compile(ModuleOp module, StringRef entry,
                                      StringRef cpu = {});
  ~Jit();

  runtime::Entry getEntry() const { return entry; }

private:
  Jit(std::unique_ptr<llvm::orc::LLJIT> engine, runtime::Entry entry);

  std::unique_ptr<llvm::orc::LLJIT> engine;
  runtime::Entry entry;
};

} // namespace mlir::mesh

#endif // MESHIR_LIB_CODEGEN_JIT_JIT_H
