#include "lib/Sharding/Axes.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/bit.h"

using namespace mlir;
using namespace mlir::mesh;

AxisSet mesh::toAxisSet(ArrayRef<int16_t> axes) {
  AxisSet set = 0;
  for (int16_t axis : axes)
    set |= 1U << axis;
  return set;
}

AxisList mesh::toAxisList(AxisSet axes) {
  AxisList list;
  for (; axes; axes &= axes - 1)
    list.push_back(static_cast<int16_t>(llvm::countr_zero(axes)));
  return list;
}

void mesh::removeAxes(AxisList &list, AxisSet axes) {
  llvm::erase_if(list, [&](int16_t axis) { return axes >> axis & 1; });
}
