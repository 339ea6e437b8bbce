#ifndef MESHIR_LIB_INPUT_TRIAL_H
#define MESHIR_LIB_INPUT_TRIAL_H

#include "mlir/Support/LLVM.h"
#include "llvm/Support/Error.h"

#include <optional>

namespace mlir::mesh {

/// Runs `job` in a child process, with time and memory in proportion to
/// `inputSize`. Returns its answer, or nothing if it crashed or ran out.
llvm::Expected<std::optional<bool>> runTrial(size_t inputSize,
                                             function_ref<bool()> job);

} // namespace mlir::mesh

#endif // MESHIR_LIB_INPUT_TRIAL_H
