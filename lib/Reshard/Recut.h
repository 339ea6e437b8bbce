#ifndef MESHIR_LIB_RESHARD_RECUT_H
#define MESHIR_LIB_RESHARD_RECUT_H

#include "mlir/Support/LLVM.h"
#include "llvm/ADT/STLForwardCompat.h"
#include "llvm/ADT/SmallVector.h"

#include <optional>
#include <tuple>
#include <vector>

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
struct Recut {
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

/// Elements that one member has and one member needs.
struct Transfer {
  int64_t sender, receiver;
  /// Where they start in the sender's old chunk, and in the receiver's new one.
  int64_t from, to;
  int64_t length;
};

/// Transfers with distinct senders and distinct receivers: one permute.
struct Round {
  /// The greatest length, which is what every member sends.
  int64_t width = 0;
  std::vector<Transfer> transfers;
};

struct RecutPlan {
  /// What members keep of their own chunks.
  Round kept;
  SmallVector<Round> rounds;
};

/// Moves only what changes hands. Returns nothing where one collective on the
/// smaller of the two chunks is as cheap, or where listing the transfers would
/// take too much IR.
std::optional<RecutPlan> planRecut(const Recut &recut);

/// The indices of the dimension that each member moves.
int64_t getRecutCost(const Recut &recut);

} // namespace mlir::mesh

#endif // MESHIR_LIB_RESHARD_RECUT_H
