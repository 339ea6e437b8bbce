#ifndef MESHIR_LIB_RULES_LINALGBODY_H
#define MESHIR_LIB_RULES_LINALGBODY_H

#include "lib/Rules/Localizer.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"

namespace mlir::mesh {

/// Makes the body of `op`, which runs over a part of its loops, see the
/// positions in the whole. `getStart` gives null for a loop that is not cut.
using LoopStart = function_ref<Value(ImplicitLocOpBuilder &, unsigned loop)>;
void offsetIndices(linalg::LinalgOp op, LoopStart getStart);

/// Makes the body of `op` right for one device's ranges of its loops. Returns
/// `op`, or the generic op that replaces it. Result types are left as they are.
Operation *localizeBody(linalg::LinalgOp op, Localizer &local);

} // namespace mlir::mesh

#endif // MESHIR_LIB_RULES_LINALGBODY_H
