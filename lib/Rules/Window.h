#ifndef MESHIR_LIB_RULES_WINDOW_H
#define MESHIR_LIB_RULES_WINDOW_H

#include "lib/Rules/Factors.h"
#include "lib/Sharding/MeshContext.h"

namespace mlir::mesh {

/// The part of a dimension that one device works on: `length` elements.
struct Window {
  AxisList axes;
  int64_t length;
  /// From an operand's shards to the windows, or from those to a result's.
  Rechunk rechunk;
};

/// `factorAxes` holds the axes that split each factor of `rule`.
Window getWindow(const FactorRule &rule, ArrayRef<AxisList> factorAxes,
                 const MeshContext &mesh, unsigned port, unsigned dim);

/// Returns the axes that split a reduction.
AxisSet getReductionAxes(const FactorRule &rule, ArrayRef<AxisList> factorAxes);

} // namespace mlir::mesh

#endif // MESHIR_LIB_RULES_WINDOW_H
