#include "lib/Reshard/Resharder.h"

#include "lib/Reshard/Emitter.h"
#include "llvm/Support/MathExtras.h"

using namespace mlir;
using namespace mlir::mesh;

/// Axes are split into primes unless that could take more than a cluster has.
static MeshParts::Grain getGrain(ArrayRef<int64_t> shape) {
  int64_t axes =
      MeshParts(shape, MeshParts::Primes).count() + llvm::count(shape, 1);
  return axes <= ClusterOp::kMaxRank ? MeshParts::Primes : MeshParts::WholeAxes;
}

Resharder::Resharder(ClusterOp mesh, SymbolTable &symbols)
    : planner(mesh.getShape(), getGrain(mesh.getShape())),
      meshes(mesh, symbols) {}

int64_t Resharder::cost(ArrayRef<int64_t> globalShape, const Layout &from,
                        const Layout &to) {
  if (llvm::is_contained(globalShape, 0))
    return 0;
  double elements = planner.search(globalShape, from, to).elements;
  return elements < 0x1p63 ? int64_t(elements)
                           : std::numeric_limits<int64_t>::max();
}

Value Resharder::emit(OpBuilder &builder, Location loc, Value local,
                      ArrayRef<int64_t> globalShape, const Layout &from,
                      const Layout &to, StringRef reason) {
  const MeshParts &parts = planner.getParts();
  Emitter emitter(builder, loc, parts, meshes, reason);
  if (from != to && llvm::is_contained(globalShape, 0)) {
    SmallVector<int64_t> shape(globalShape);
    for (auto [size, axes] : llvm::zip_equal(shape, to.split))
      if (ShapedType::isStatic(size))
        size = llvm::divideCeilSigned(size, parts.sizeOf(parts.partsOf(axes)));
    return emitter.getFilled(local, shape, {});
  }

  Plan plan;
  planner.search(globalShape, from, to, &plan);
  for (const Step &step : plan)
    local = emitter.apply(step, local, from.kind, to.kind);
  return local;
}

Recut Resharder::getRecut(ArrayRef<int16_t> axes, int64_t oldSize,
                          int64_t newSize, int64_t offset, Order order) {
  const MeshParts &parts = planner.getParts();
  int64_t devices = parts.sizeOf(parts.partsOf(axes));
  return {devices,
          oldSize,
          llvm::divideCeilSigned(oldSize, devices),
          newSize,
          llvm::divideCeilSigned(newSize, devices),
          offset,
          order};
}

Value Resharder::realign(OpBuilder &builder, Location loc, Value local,
                         int64_t dim, ArrayRef<int16_t> axes,
                         const Recut &recut, StringRef reason) {
  const MeshParts &parts = planner.getParts();
  return Emitter(builder, loc, parts, meshes, reason)
      .realign(local, dim, parts.partsOf(axes), recut);
}

Value Resharder::position(OpBuilder &builder, Location loc,
                          ArrayRef<int16_t> axes) {
  const MeshParts &parts = planner.getParts();
  return Emitter(builder, loc, parts, meshes, /*reason=*/"")
      .getPosition(parts.partsOf(axes));
}
