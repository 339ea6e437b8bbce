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

/// What a member of a group of `devices` sends, in the unit that the size of
/// its `operand` is given in. The exact form rounds up, and saturates.
double getTraffic(Collective kind, double operand, int64_t devices);
uint64_t getTraffic(Collective kind, uint64_t operand, int64_t devices);

/// The bytes that one run of `op` moves per device.
uint64_t getTraffic(CollectiveOpInterface op, int64_t devices);

} // namespace mlir::mesh

#endif // MESHIR_LIB_COST_TRAFFIC_H
