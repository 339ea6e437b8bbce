#ifndef MESHIR_LIB_SHARDING_AXES_H
#define MESHIR_LIB_SHARDING_AXES_H

#include "mlir/Support/LLVM.h"
#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/SmallVector.h"

namespace mlir::mesh {

/// Mesh axes, slowest first.
using AxisList = SmallVector<int16_t, 4>;

/// A set of mesh axes, one bit each.
using AxisSet = uint32_t;

AxisSet toAxisSet(ArrayRef<int16_t> axes);
AxisList toAxisList(AxisSet axes);
void removeAxes(AxisList &list, AxisSet axes);

} // namespace mlir::mesh

#endif // MESHIR_LIB_SHARDING_AXES_H
