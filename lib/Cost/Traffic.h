// What collectives move, as they do on a ring.

#ifndef MESHIR_LIB_COST_TRAFFIC_H
#define MESHIR_LIB_COST_TRAFFIC_H

#include "dialect/mesh/MeshOps.h"

namespace mlir::mesh {

/// The ways in which data moves. A rooted collective counts as its root's.
enum class Collective {
  AllGather,
  ReduceScatter,
  AllToAll,
  AllReduce,
  Permute
};

/// How `op` moves data; a `recv` does not, as a message counts where it is
/// sent.
std::optional<Collective> getCollective(CollectiveOpInterface op);

/// What moving data costs a device.
struct Expense {
  Expense &operator+=(const Expense &other) {
    bytes += other.bytes;
    seconds += other.seconds;
    return *this;
  }

  double bytes = 0;
  /// 0 unless the hardware is known.
  double seconds = 0;
};

/// What a member of a group of `devices` sends, in the unit that the size of
/// its `operand` is given in. The exact form rounds up, and saturates.
double getTraffic(Collective kind, double operand, int64_t devices);
uint64_t getTraffic(Collective kind, uint64_t operand, int64_t devices);

} // namespace mlir::mesh

#endif // MESHIR_LIB_COST_TRAFFIC_H
