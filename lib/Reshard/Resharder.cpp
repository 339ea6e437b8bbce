#include "lib/Reshard/Resharder.h"

#include "lib/Reshard/PlanEmitter.h"

using namespace mlir;
using namespace mlir::mesh;

/// Axes are split into primes unless that could take more than a cluster has.
static MeshParts getParts(const MeshContext &mesh) {
  ArrayRef<int64_t> shape = mesh.getCluster().getShape(),
                    declared = mesh.getDeclaredCluster().getShape();
  MeshParts primes(shape, declared, MeshParts::Primes);
  if (primes.count() + llvm::count(declared, 1) <= ClusterOp::kMaxRank)
    return primes;
  return {shape, declared, MeshParts::WholeAxes};
}

Resharder::Resharder(MeshContext &mesh, const TimeModel *time)
    : planner(getParts(mesh), time),
      meshes(mesh.getDeclaredCluster(), mesh.getSymbols()) {}

Expense Resharder::getExpense(RankedTensorType type, const Layout *from,
                              const Layout *to) {
  if (from == to || llvm::is_contained(type.getShape(), 0))
    return {};
  auto [entry, isNew] = expenses.try_emplace({type, from, to});
  if (isNew) {
    Price price = planner.search(type, *from, *to);
    entry->second = {price.elements * static_cast<double>(getElementBytes(
                                          type.getElementType())),
                     price.seconds};
  }
  return entry->second;
}

Expense Resharder::getExpense(Collective kind, double operandBytes,
                              ArrayRef<int16_t> axes) const {
  if (operandBytes == 0)
    return {};
  PartList group = planner.getParts().partsOf(axes);
  return {getTraffic(kind, operandBytes, planner.getParts().sizeOf(group)),
          planner.getSeconds(kind, operandBytes, group)};
}

Value Resharder::reshard(OpBuilder &builder, Location loc, Value shard,
                         ArrayRef<int64_t> globalShape, const Layout &from,
                         const Layout &to, StringRef reason) {
  const MeshParts &parts = planner.getParts();
  PlanEmitter emitter(builder, loc, parts, meshes, reason);
  if (from != to && llvm::is_contained(globalShape, 0)) {
    SmallVector<int64_t> shape(globalShape);
    for (auto [size, axes] : llvm::zip_equal(shape, to.split))
      size = getShardSize(size, parts.sizeOf(parts.partsOf(axes)));
    return emitter.getFilled(shard, shape, {});
  }

  Plan plan;
  planner.search(cast<ShapedType>(shard.getType()).clone(globalShape), from, to,
                 &plan);
  for (const Step &step : plan)
    shard = emitter.apply(step, shard, from.kind, to.kind);
  return shard;
}

Value Resharder::rechunk(OpBuilder &builder, Location loc, Value shard,
                         int64_t dim, ArrayRef<int16_t> axes,
                         const Rechunk &rechunk, StringRef reason) {
  const MeshParts &parts = planner.getParts();
  return PlanEmitter(builder, loc, parts, meshes, reason)
      .rechunk(shard, dim, parts.partsOf(axes), rechunk);
}

Value Resharder::getPosition(OpBuilder &builder, Location loc,
                             ArrayRef<int16_t> axes) {
  const MeshParts &parts = planner.getParts();
  return PlanEmitter(builder, loc, parts, meshes, /*reason=*/"")
      .getPosition(parts.partsOf(axes));
}
