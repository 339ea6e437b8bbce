#ifndef MESHIR_LIB_SHARDING_RECHUNK_H
#define MESHIR_LIB_SHARDING_RECHUNK_H

#include "dialect/mesh/Geometry.h"
#include "llvm/ADT/STLForwardCompat.h"

#include <tuple>

namespace mlir::mesh {

/// How the members' new chunks follow each other in the old dimension.
enum class Order : uint8_t {
  Ascending,
  /// The last member gets the first chunk.
  Descending,
  /// Past its end, the old dimension starts again.
  Cyclic,
};

/// A change in where one dimension is cut over a group of devices. Member p
/// holds `oldChunk` elements from `p * oldChunk` on, and is to hold `newChunk`
/// from `p * newChunk + offset` on. Only those below `oldSize` that land below
/// `newSize` matter.
struct Rechunk {
  /// Both dimensions are cut into shards. Element `i` of the new one is element
  /// `i + offset` of the old one, or unspecified if there is none.
  static Rechunk between(int64_t devices, int64_t oldSize, int64_t newSize,
                         int64_t offset, Order order) {
    return {devices,
            oldSize,
            getShardSize(oldSize, devices),
            newSize,
            getShardSize(newSize, devices),
            offset,
            order};
  }

  int64_t devices = 1;
  int64_t oldSize = 0, oldChunk = 0;
  int64_t newSize = 0, newChunk = 0;
  int64_t offset = 0;
  Order order = Order::Ascending;

  auto key() const {
    return std::tuple(devices, oldSize, oldChunk, newSize, newChunk, offset,
                      llvm::to_underlying(order));
  }
  bool isIdentity() const {
    return oldChunk == newChunk && offset == 0 && order == Order::Ascending;
  }
};

} // namespace mlir::mesh

#endif // MESHIR_LIB_SHARDING_RECHUNK_H
