#ifndef MESHIR_LIB_RESHARD_RESHARDER_H
#define MESHIR_LIB_RESHARD_RESHARDER_H

#include "dialect/mesh/MeshOps.h"
#include "lib/Reshard/FactoredMeshes.h"
#include "lib/Reshard/Layout.h"
#include "lib/Reshard/Planner.h"
#include "mlir/IR/Builders.h"
#include "mlir/IR/SymbolTable.h"

namespace mlir::mesh {

/// Prices and emits changes of layout on one static mesh. Every collective that
/// it emits carries `reason` as its `mesh.reason`.
class Resharder {
public:
  /// Where a plan needs part of an axis, a cluster with that axis factored is
  /// added to `symbols`.
  Resharder(ClusterOp mesh, SymbolTable &symbols);

  /// The elements that `emit` moves per device, with `?` counted as 1. Takes
  /// microseconds on any mesh.
  int64_t cost(ArrayRef<int64_t> globalShape, const Layout &from,
               const Layout &to);

  /// Turns a shard laid out as `from` into one laid out as `to`. A dimension
  /// that either splits must be static. Axes can become partial only if the
  /// kind has an identity (see `getIdentity`).
  Value emit(OpBuilder &builder, Location loc, Value local,
             ArrayRef<int64_t> globalShape, const Layout &from,
             const Layout &to, StringRef reason);

  /// Describes a new cut of a dimension that is split over `axes`: element i of
  /// the new global dimension is element i + `offset` of the old one, or
  /// unspecified if there is none.
  Recut getRecut(ArrayRef<int16_t> axes, int64_t oldSize, int64_t newSize,
                 int64_t offset, Order order);

  /// Carries it out. Only elements that change hands are moved.
  Value realign(OpBuilder &builder, Location loc, Value local, int64_t dim,
                ArrayRef<int16_t> axes, const Recut &recut, StringRef reason);

  /// The indices of the dimension that `realign` moves per device.
  int64_t realignCost(const Recut &recut) { return planner.getCost(recut); }

  /// This device's position in its group over `axes`, as an index.
  Value position(OpBuilder &builder, Location loc, ArrayRef<int16_t> axes);

private:
  Planner planner;
  FactoredMeshes meshes;
};

} // namespace mlir::mesh

#endif // MESHIR_LIB_RESHARD_RESHARDER_H
