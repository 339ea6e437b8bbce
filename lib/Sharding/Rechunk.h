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
/// holds `oldChunk` elements from `p * oldChunk` on. It is to hold `newChunk`
/// elements of a new dimension from `p * getStep()` on, whose element `i` is
/// element `offset + i * stride` of the old one. Only those below `oldSize`
/// that land below `newSize` matter, and the others are unspecified.
struct Rechunk {
  int64_t devices = 1;
  int64_t oldSize = 0, oldChunk = 0;
  int64_t newSize = 0, newChunk = 0;
  int64_t offset = 0;
  Order order = Order::Ascending;
  /// How far each new chunk reaches into the next.
  int64_t halo = 0;
  int64_t stride = 1;

  int64_t getStep() const { return newChunk - halo; }

  auto key() const {
    return std::tuple(devices, oldSize, oldChunk, newSize, newChunk, offset,
                      llvm::to_underlying(order), halo, stride);
  }
  bool isIdentity() const {
    return oldChunk == newChunk && offset == 0 && order == Order::Ascending &&
           halo == 0 && stride == 1;
  }
};

} // namespace mlir::mesh

#endif // MESHIR_LIB_SHARDING_RECHUNK_H
