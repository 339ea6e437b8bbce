// The processor that code is generated for.

#ifndef MESHIR_LIB_CODEGEN_TARGET_H
#define MESHIR_LIB_CODEGEN_TARGET_H

#include "mlir/IR/Location.h"

#include <string>
#include <vector>

namespace mlir::mesh::codegen {

struct Target {
  /// Describes `cpu`, an LLVM processor name. Empty strings stand for the host.
  static FailureOr<Target> get(Location loc, StringRef cpu,
                               StringRef triple = {});

  std::string cpu;
  /// In LLVM's notation, beyond what `cpu` implies.
  std::vector<std::string> features;
  /// An instruction set that `cpu` uses and the host lacks, if any.
  std::string missingOnHost;
  int64_t vectorBytes = 16;
  int64_t vectorRegisters = 16;
  /// Whether the code will run in this process, and so may point into it.
  bool isInProcess = false;
};

} // namespace mlir::mesh::codegen

#endif // MESHIR_LIB_CODEGEN_TARGET_H
