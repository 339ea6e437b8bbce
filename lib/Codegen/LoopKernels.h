// Vectorized loops over formulas.

#ifndef MESHIR_LIB_CODEGEN_LOOPKERNELS_H
#define MESHIR_LIB_CODEGEN_LOOPKERNELS_H

#include "lib/Codegen/Formula.h"

namespace mlir::mesh::codegen {

/// Writes `formula` to `output`. It may read `output` at the same position.
void emitMap(Emitter &e, Formula formula, const View &output);

/// Whether a reduction by `op` may combine elements in any order.
bool isCombiner(Operation *op);

/// Emits the stores that `nest` ends with. They have stride 0 along reduced
/// dimensions, and their operands are (step, initial value). Either each has a
/// combiner as its `op` and the step is the element to combine, or none has and
/// the step is the next value of the accumulator.
void emitReduction(Emitter &e, Formula nest);

} // namespace mlir::mesh::codegen

#endif // MESHIR_LIB_CODEGEN_LOOPKERNELS_H
