#ifndef MESHIR_LIB_SHARDING_LAYOUT_H
#define MESHIR_LIB_SHARDING_LAYOUT_H

#include "dialect/mesh/MeshAttributes.h"
#include "lib/Sharding/Axes.h"
#include "llvm/ADT/Hashing.h"

#include <string>

namespace mlir::mesh {

class ClusterOp;

/// How a tensor lies on a mesh: a sharding as plain, editable data.
struct Layout {
  /// One entry per dimension.
  SmallVector<AxisList, 4> split;
  /// Sorted.
  AxisList partial;
  /// Means nothing while `partial` is empty.
  Partial kind = Partial::Sum;

  static Layout replicated(int64_t rank);
  /// Ignores `reduced` axes, along which devices hold equal data anyway.
  static Layout get(MeshShardingAttr sharding, int64_t rank);
  MeshShardingAttr getAttr(FlatSymbolRefAttr mesh) const;

  /// For messages: "[-, model]" or "[(x, y)] pending sum over z".
  std::string str(ClusterOp mesh) const;

  bool operator==(const Layout &other) const {
    return split == other.split && partial == other.partial &&
           (partial.empty() || kind == other.kind);
  }
  bool operator!=(const Layout &other) const { return !(*this == other); }
};

llvm::hash_code hash_value(const Layout &layout);

} // namespace mlir::mesh

#endif // MESHIR_LIB_SHARDING_LAYOUT_H
