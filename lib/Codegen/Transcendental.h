// exp, tanh, log and their kin.

#ifndef MESHIR_LIB_CODEGEN_TRANSCENDENTAL_H
#define MESHIR_LIB_CODEGEN_TRANSCENDENTAL_H

#include "lib/Codegen/Emitter.h"

namespace mlir::mesh::codegen {

bool isTranscendental(Operation *op);

/// Emits `op` on f32 or f64 registers. The functions that models spend time in
/// are vector code; the rest call the C library lane by lane.
Values emitTranscendental(Emitter &e, Operation *op, ValueRange operands);

} // namespace mlir::mesh::codegen

#endif // MESHIR_LIB_CODEGEN_TRANSCENDENTAL_H
